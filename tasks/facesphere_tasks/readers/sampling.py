"""From triangles to an evenly covered surface."""

import math

import numpy as np

from facesphere_tasks.jit import kernel

_PLASTIC = 1.324717957244746  # steps of 1/p and 1/p² cover the unit square evenly (R2 sequence)


def sample_surface(points: np.ndarray, triangles: np.ndarray, count: int) -> np.ndarray:
    """(count, 3) points spread over the triangles by area; none if they have no area."""
    corners, area = np.ascontiguousarray(points, np.float64), np.empty(len(triangles))
    triangles = np.ascontiguousarray(triangles, np.uint32)
    _areas(corners, triangles, area)
    if not area.any():
        return points[:0]
    # A floor or backdrop of a few vast triangles must not take the samples from the face.
    total = np.cumsum(np.minimum(area, 20 * np.quantile(area[area > 0], 0.9, method="lower")))
    samples = np.empty((count, 3))
    _scatter(corners, triangles, np.rint(total / total[-1] * count).astype(np.int64), samples)
    return samples.astype(points.dtype, copy=False)


@kernel
def _areas(points: np.ndarray, triangles: np.ndarray, area: np.ndarray) -> None:
    """Fill in twice each triangle's area, or 0 where that is not finite."""
    for row in range(len(triangles)):
        a, b, c = triangles[row, 0], triangles[row, 1], triangles[row, 2]
        x, y, z = points[a, 0], points[a, 1], points[a, 2]
        ux, uy, uz = points[b, 0] - x, points[b, 1] - y, points[b, 2] - z
        vx, vy, vz = points[c, 0] - x, points[c, 1] - y, points[c, 2] - z
        x, y, z = uy * vz - uz * vy, uz * vx - ux * vz, ux * vy - uy * vx
        twice = math.sqrt(x * x + y * y + z * z)
        area[row] = twice if math.isfinite(twice) else 0


@kernel
def _scatter(
    points: np.ndarray, triangles: np.ndarray, stops: np.ndarray, samples: np.ndarray
) -> None:
    """Each triangle takes the samples from the stop of the one before it to its own."""
    for row in range(len(triangles)):
        a, b, c = triangles[row, 0], triangles[row, 1], triangles[row, 2]
        for sample in range(stops[row - 1] if row else 0, stops[row]):
            u, v = (sample + 1) / _PLASTIC, (sample + 1) / _PLASTIC**2
            u, v = u - np.floor(u), v - np.floor(v)
            outside = u + v > 1  # that half of the parallelogram folds back onto the triangle
            u, v = abs(outside - u), abs(outside - v)
            for axis in range(3):
                start = points[a, axis]
                along_u, along_v = points[b, axis] - start, points[c, axis] - start
                samples[sample, axis] = start + u * along_u + v * along_v
