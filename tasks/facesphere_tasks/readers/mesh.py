"""Polygons to sound triangles."""

import numpy as np

COARSE_VERTICES = 100_000  # a mesh with fewer has its faces read and sampled
SURFACE_POINTS = 150_000  # vertices and samples together
NO_VERTEX = -2  # not -1, which is the first vertex of an OBJ that counts from 0

_JUDGED_VERTICES = 500  # with fewer, long edges are no sign of damage
_SCRAMBLED = 0.4  # of the distance between any two vertices; a sound mesh of 1,000 has 0.1


def is_coarse(vertices: int) -> bool:
    return 0 < vertices < COARSE_VERTICES


def triangulate(
    corners: np.ndarray, sizes: np.ndarray, starts: np.ndarray, strips: bool = False
) -> np.ndarray:
    """(T, 3) fans, or strips, of the polygons `corners[start : start + size]`."""
    corners = np.fmin(np.fmax(corners, float(NO_VERTEX)), 2.0**31 - 2).astype(np.int32)
    if (sizes == 3).all():
        first, second = starts, starts + 1
    else:
        fans = np.maximum(sizes - 2, 0)
        first = np.repeat(starts, fans)
        second = first + 1 + np.arange(len(first)) - np.repeat(np.cumsum(fans) - fans, fans)
    first = second - 1 if strips else first
    return np.stack([corners[first], corners[second], corners[second + 1]], axis=1)


def triangulate_packed(corners: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """As `triangulate`, for polygons that follow one another with nothing between."""
    return triangulate(corners, sizes, np.cumsum(sizes) - sizes)


def mended_triangles(
    points: np.ndarray, triangles: np.ndarray, notes: list[str]
) -> np.ndarray | None:
    """Counted from the right vertex, and without those that lack a corner. None if scrambled."""
    count, least, greatest = len(points), int(triangles.min()), int(triangles.max())
    shifts = [shift for shift in (0, 1, -1) if least + shift >= 0 and greatest + shift < count]
    if not shifts:
        whole = ((triangles >= 0) & (triangles < count)).all(axis=1)
        notes.append(f"{(~whole).sum():,} triangles name missing vertices and were left out")
        triangles, shifts = triangles[whole], [0]
    shift = shifts[0]
    if count >= _JUDGED_VERTICES and len(triangles) >= _JUDGED_VERTICES:
        sample = triangles[:: len(triangles) // 64].astype(np.intp)
        reach = {shift: _reach(points[sample + shift]) for shift in shifts}
        shift = min(shifts, key=lambda other: reach[other] * (1 if other == shifts[0] else 2))
        if reach[shift] > _SCRAMBLED:
            notes.append(
                "its faces join vertices that lie far apart, so only the vertices are used"
            )
            return None
    if shift:
        notes.append(f"its faces count vertices from {int(shift < 0)}, against the format's rule")
    return triangles.astype(np.int32) + shift if shift else triangles


def _reach(corners: np.ndarray) -> float:
    """Of triangles (T, 3, 3): the usual longer edge, over the usual distance between triangles."""
    first = corners[:, 0]
    edges = np.abs(corners[:, 1:] - first[:, None]).sum(axis=2).max(axis=1)
    apart = np.abs(first - first[::-1]).sum(axis=1)
    return float(np.sort(edges)[len(edges) // 2] / (np.sort(apart)[len(apart) // 2] + 1e-30))
