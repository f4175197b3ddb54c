"""The spherical depth map (SDM): the face as distances from the centre of a fitted sphere.

θ is measured down from the face's y axis and φ from its z axis towards x, so the window is
centred on the bridge of the nose. Alignment has set the pose and put the symmetry plane at x = 0.
"""

import math
from typing import NamedTuple

import numpy as np

from facesphere_tasks.jit import empty, vector_kernel
from facesphere_tasks.maps.grid import NOSE_COLUMN, NOSE_ROW, PIXEL_MM, SIZE, RangeImage, Y

VERSION = 2
"""Raised whenever the map of a given range image changes."""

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
    )
).astype(np.float32)

NOSE_ANGLE = 0.68
"""Radians from nose tip to nasion, seen from the centre."""
CENTRE_LEVEL = 0.7
"""The centre's height, from the nose tip at 0 to the nasion at 1.

This and the angle lie mid-way in a broad optimum of `shf`'s verification rate on simulated scans.
They put the nose, the eyes and the brow in the window, and the mouth outside it.
"""
TAPER = (np.cos(2 * PHI)[:, None] ** 2 * np.cos(2 * PHI) ** 2).astype(np.float32)
"""A Hann window. A map that ended in a step would spread its rim over every harmonic."""


class Sphere(NamedTuple):
    """In millimetres, in the face's frame."""

    centre: np.ndarray
    radius: float
    distances: np.ndarray
    """(CELLS, CELLS) over THETA and PHI: from the centre to the face."""


def find_nasion(depth: np.ndarray) -> tuple[float, float]:
    """y and z in mm of the lowest point of the profile between the nose tip and the forehead."""
    rows = (Y[:, 0] > 15) & (Y[:, 0] < 62)
    y, z = Y[rows, 0], depth[rows, SIZE // 2 - 2 : SIZE // 2 + 2].mean(1)
    hollow = z - np.interp(y, y[[-1, 0]], z[[-1, 0]])
    weights = np.exp((hollow.min() - hollow) / 1.5)  # a soft minimum does not jump with noise
    return float(weights @ y / weights.sum()), float(weights @ z / weights.sum())


def fit_sphere(depth: np.ndarray) -> Sphere:
    """The least-squares sphere about the point from which the nose spans `NOSE_ANGLE`.

    A free fit to a cropped face wanders between scans. So the centre is held on the symmetry
    plane at `CENTRE_LEVEL`, where the angle fixes its depth.
    """
    height, hollow = find_nasion(depth)
    below, above, slope = CENTRE_LEVEL * height, (1 - CENTRE_LEVEL) * height, np.tan(NOSE_ANGLE)
    # With tan a = below / d and tan b = above / (d + hollow), tan(a + b) = slope is quadratic in d.
    linear, constant = hollow - height / slope, -below * (above + hollow / slope)
    distance = (math.sqrt(max(linear**2 - 4 * constant, 0)) - linear) / 2
    centre = np.array([0, below, -distance])
    distances = np.full((CELLS, CELLS), distance, np.float32)
    flat = depth.astype(np.float32, copy=False).ravel()
    _cast(flat, np.float32(below), np.float32(-distance), _RAYS, distances)
    return Sphere(centre, float(np.average(distances, weights=TAPER * CELL_AREA)), distances)


def spherical_depth_map(image: RangeImage) -> np.ndarray:
    """(CELLS, CELLS) float32 over THETA and PHI: the height above the sphere, in radii.

    The sphere is let slide in x and y to fit best, and the map fades into it by `TAPER`.
    """
    sphere = fit_sphere(image.depth)
    heights = sphere.distances / np.float32(sphere.radius) - 1
    weights = TAPER * CELL_AREA
    for axis in range(2):  # to first order a slide adds a ray's component; these are orthogonal
        slide = _RAYS[axis]
        heights -= slide * (np.vdot(weights * slide, heights) / np.vdot(weights * slide, slide))
    return heights * TAPER


@vector_kernel
def _cast(
    depth: np.ndarray, y: np.float32, z: np.float32, rays: np.ndarray, distances: np.ndarray
) -> None:
    """Correct guesses of how far each ray from (0, y, z) runs before it leaves the surface.

    By bisection. `depth` is flat. It is read in a loop of its own, so that the others vectorise.
    """
    per_mm, least, most = np.float32(1 / PIXEL_MM), np.float32(0), np.float32(SIZE - 1.001)
    work = empty((7, CELLS), np.float32)  # two fractions, a pixel, and the four depths there
    for a in range(CELLS):
        step = distances[a, 0] / np.float32(3)
        for _ in range(12):
            for b in range(CELLS):
                column = np.float32(NOSE_COLUMN) + distances[a, b] * rays[0, a, b] * per_mm
                row = np.float32(NOSE_ROW) - (y + distances[a, b] * rays[1, a, b]) * per_mm
                row, column = min(max(least, row), most), min(max(least, column), most)
                work[0, b], work[1, b] = row - np.floor(row), column - np.floor(column)
                work[2, b] = np.floor(row) * np.float32(SIZE) + np.floor(column)
            for b in range(CELLS):
                at = np.uint32(work[2, b])
                work[3, b], work[4, b] = depth[at], depth[at + 1]
                work[5, b], work[6, b] = depth[at + SIZE], depth[at + SIZE + 1]
            for b in range(CELLS):
                top = work[3, b] + work[1, b] * (work[4, b] - work[3, b])
                bottom = work[5, b] + work[1, b] * (work[6, b] - work[5, b])
                above = top + work[0, b] * (bottom - top) - z - distances[a, b] * rays[2, a, b]
                distances[a, b] += step if above > 0 else -step
            step *= np.float32(0.5)
