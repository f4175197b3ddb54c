"""Polygons to triangles, and triangles to an evenly covered surface."""

import numpy as np

COARSE_VERTICES = 100_000  # a mesh with fewer has its faces read and sampled
SURFACE_POINTS = 150_000  # vertices and samples together

_PLASTIC = 1.324717957244746  # steps of 1/p and 1/p² cover the unit square evenly (R2 sequence)


def is_coarse(vertices: int) -> bool:
    return 0 < vertices < COARSE_VERTICES


def triangulate(corners: np.ndarray, sizes: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """(T, 3) fans of the polygons `corners[start : start + size]`. NaN becomes -1."""
    corners = np.fmin(np.fmax(corners, -1.0), 2.0**31 - 1).astype(np.int32)
    if (sizes == 3).all():
        first, second = starts, starts + 1
    else:
        fans = np.maximum(sizes - 2, 0)
        first = np.repeat(starts, fans)
        second = first + 1 + np.arange(len(first)) - np.repeat(np.cumsum(fans) - fans, fans)
    return np.stack([corners[first], corners[second], corners[second + 1]], axis=1)


def triangulate_packed(corners: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """As `triangulate`, for polygons that follow one another with nothing between."""
    return triangulate(corners, sizes, np.cumsum(sizes) - sizes)


def sample_surface(points: np.ndarray, triangles: np.ndarray, count: int) -> np.ndarray:
    """(count, 3) points spread over the triangles by area; none if they have no area."""
    origin, u, v = (points.take(corner, axis=0).astype(np.float64) for corner in triangles.T)
    with np.errstate(over="ignore", invalid="ignore"):
        u -= origin
        v -= origin
        area = np.linalg.norm(np.cross(u, v), axis=1)
    area[~np.isfinite(area)] = 0
    if not area.any():
        return points[:0]
    # A floor or backdrop of a few vast triangles must not take the samples from the face.
    area = np.minimum(area, 20 * np.quantile(area[area > 0], 0.9, method="lower"))
    total = np.cumsum(area)
    each = np.diff(np.rint(total / total[-1] * count).astype(np.int64), prepend=0)
    steps = np.arange(1, count + 1) / np.array([[_PLASTIC], [_PLASTIC**2]])
    a, b = steps - np.floor(steps)
    outside = a + b > 1  # that half of the parallelogram folds back onto the triangle
    a, b = np.abs(outside - a), np.abs(outside - b)
    samples = np.empty((count, 3), points.dtype)
    for axis in range(3):
        start, along_u, along_v = (np.repeat(part[:, axis], each) for part in (origin, u, v))
        samples[:, axis] = start + a * along_u + b * along_v
    return samples
