"""The spherical depth map (SDM): the face as distances from the centre of a fitted sphere.

θ is measured down from the face's y axis and φ from its z axis towards x, so the nose tip is at
θ = π/2, φ = 0. Alignment has already put the symmetry plane at x = 0.
"""

from typing import NamedTuple

import numpy as np

from facesphere_tasks.jit import kernel
from facesphere_tasks.maps.grid import MASK, NOSE_COLUMN, NOSE_ROW, PIXEL_MM, SIZE, RangeImage, X, Y

CELLS = 64
WINDOW = np.pi / 2
PHI = ((np.arange(CELLS) + 0.5) / CELLS - 0.5) * WINDOW
THETA = np.pi / 2 + PHI
CELL_AREA = (np.sin(THETA)[:, None] * (WINDOW / CELLS) ** 2).astype(np.float32)
_RAYS = np.stack(
    np.broadcast_arrays(
        np.outer(np.sin(THETA), np.sin(PHI)),
        np.cos(THETA)[:, None],
        np.outer(np.sin(THETA), np.cos(PHI)),
    ),
    -1,
)

RADIUS_MM = 70.0
NASION_MM = 36.0
STEADY = 0.25
LIFT = 0.0
_RIGID = MASK & (Y > -15) & (np.abs(X) < 50)


class Sphere(NamedTuple):
    centre: np.ndarray
    radius: float


def nasion_height(depth: np.ndarray) -> float:
    """Millimetres from the nose tip up to the lowest point of the profile below the forehead."""
    rows = (Y[:, 0] > 15) & (Y[:, 0] < 62)
    y, z = Y[rows, 0], depth[rows, SIZE // 2 - 2 : SIZE // 2 + 2].mean(1)
    hollow = z - np.interp(y, y[[-1, 0]], z[[-1, 0]])
    weights = np.exp((hollow.min() - hollow) / 1.5)
    return float(weights @ y / weights.sum())


def fit_sphere(image: RangeImage) -> Sphere:
    radius = RADIUS_MM * (nasion_height(image.depth) / NASION_MM) ** STEADY
    points = np.stack([X[_RIGID], Y[_RIGID] - LIFT, image.depth[_RIGID]], 1)[::5]
    z = -25.0 - radius
    for _ in range(3):
        offsets = points - np.float32([0, 0, z])
        distance = np.linalg.norm(offsets, axis=1)
        lean = offsets[:, 2] / distance
        z += float(lean @ (distance - radius) / (lean @ lean))
    return Sphere(np.array([0, LIFT, z]), radius)


def spherical_depth_map(image: RangeImage) -> np.ndarray:
    sphere = fit_sphere(image)
    return _cast(image.depth, sphere.centre, _RAYS, sphere.radius) / np.float32(sphere.radius) - 1


@kernel
def _cast(depth: np.ndarray, centre: np.ndarray, rays: np.ndarray, radius: float) -> np.ndarray:
    """How far each ray from the centre runs before it leaves the surface, by bisection."""
    distance = np.full(rays.shape[:2], radius, np.float32)
    step = radius / 3
    for _ in range(12):
        for a in range(CELLS):
            for b in range(CELLS):
                r = distance[a, b]
                column = min(
                    max(NOSE_COLUMN + (centre[0] + r * rays[a, b, 0]) / PIXEL_MM, 0), SIZE - 1.001
                )
                row = min(
                    max(NOSE_ROW - (centre[1] + r * rays[a, b, 1]) / PIXEL_MM, 0), SIZE - 1.001
                )
                i, j = np.uint32(row), np.uint32(column)
                top = depth[i, j] + (column - j) * (depth[i, j + 1] - depth[i, j])
                bottom = depth[i + 1, j] + (column - j) * (depth[i + 1, j + 1] - depth[i + 1, j])
                above = top + (row - i) * (bottom - top) - centre[2] - r * rays[a, b, 2]
                distance[a, b] = r + step if above > 0 else r - step
        step /= 2
    return distance
