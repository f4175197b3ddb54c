"""A face's relief: how its normals differ from the average face's, whatever its size.

Normals do not change with size, but their places do. So the average face is first scaled and
shifted onto the range image, and the normals are read at its places. Each place on the right half
of the face is kept beside its mirror twin.
"""

import math
from typing import NamedTuple

import numpy as np

from facesphere_tasks.jit import empty, vector_kernel
from facesphere_tasks.maps.filters import blur
from facesphere_tasks.maps.grid import NOSE_COLUMN, NOSE_ROW, PIXEL_MM, SIZE

STEP_MM = 2.5


def _oval(x: np.ndarray, y: np.ndarray, wide: float, high: float) -> np.ndarray:
    """(2, places): the points of a grid that lie on a face of these half extents."""
    grid = np.array(np.meshgrid(x, y), np.float32)
    return grid[:, np.abs(grid[0] / wide) ** 2.6 + np.abs((grid[1] - 1) / high) ** 2.6 < 1]


PLACES = _oval(np.arange(STEP_MM / 2, 63, STEP_MM), np.arange(72.5, -73, -STEP_MM), 63, 73)
"""(2, places): x and y in mm, on the right half of the average face."""
_BOTH_SIDES = np.hstack([PLACES, PLACES * np.array([[-1], [1]], np.float32)])
_ANCHORS = _oval(np.arange(-52.5, 53, 5), np.arange(65, -66, -5), 56, 66)
_TRUST = (1 - 0.93 / (1 + np.exp((_ANCHORS[1] + 16) / 4))) * np.clip(
    (80 - _ANCHORS[1] - _ANCHORS[0] ** 2 / 120) / 20, 0, 1
)
"""How much each anchor says about size: little where the jaw moves and where hair falls."""
_ROUNDS = 7
_OUTLIER = 0.25
"""A difference of normals at which an anchor counts half."""


class AverageFace(NamedTuple):
    anchors: np.ndarray
    """(3, 2, anchors): x and y of its blurred normals; and how they change along x, and along y."""
    normals: np.ndarray
    """(2, places): x and y of its normals."""


class Relief(NamedTuple):
    """Of N faces. The axis before the last is the side: right, then left as in a mirror."""

    normals: np.ndarray
    """(N, 2, 2, places): x and y of the normals, less the average face's."""
    seen: np.ndarray
    """(N, 2, places), from 0 to 1."""
    roughness: np.ndarray
    """(N, 2, 2, places) in mm: the detail finer than a millimetre, and that of a few."""
    breadth: np.ndarray
    """(N,): how broad the face is for its height, in standard deviations."""


def relief(depth: np.ndarray, seen: np.ndarray, average: AverageFace) -> Relief:
    """Of range images (N, SIZE, SIZE)."""
    depth, seen = depth.astype(np.float32), seen.astype(np.float32)
    warp = _register(*_coarse(depth, seen), average.anchors)
    smooth = blur(depth, 0.9)
    values = _sample(smooth, depth, seen, _moved(_BOTH_SIDES, warp)).reshape(len(depth), 5, 2, -1)
    values[:, 0, 1] *= -1
    return Relief(values[:, :2] - average.normals[:, None], values[:, 2], values[:, 3:], warp[:, 2])


def average_face(depth: np.ndarray, seen: np.ndarray) -> AverageFace:
    """Of range images (N, SIZE, SIZE), registered to each other."""
    coarse, coarse_seen = _coarse(depth.astype(np.float32), seen.astype(np.float32))
    warp = np.zeros((len(depth), 3), np.float32)
    for _ in range(3):
        here, right, left, up, down = (
            _sample(coarse, coarse, coarse_seen, _moved(_ANCHORS + shift, warp))[:, :2].mean(0)
            for shift in np.array([(0, 0), (1, 0), (-1, 0), (0, 1), (0, -1)], np.float32)[..., None]
        )
        anchors = np.stack([here, (right - left) / 2, (up - down) / 2])
        warp = _register(coarse, coarse_seen, anchors)
        warp -= warp.mean(0)
    plain = relief(depth, seen, AverageFace(anchors, np.zeros_like(PLACES)))
    return AverageFace(anchors, plain.normals.mean((0, 2)))


def _coarse(depth: np.ndarray, seen: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """At half the resolution. A place counts as seen if its twin was, from which it was filled."""
    seen = blur(seen, 2.5, 2)
    return blur(depth, 2.5, 2), np.maximum(seen, seen[..., ::-1])


def _motions(places: np.ndarray) -> np.ndarray:
    """(3, 2, places) in mm: one standard deviation of size, of a shift upwards, and of breadth."""
    x, y = places
    return np.array([(0.1 * x, 0.1 * y), (0 * x, 0 * y + 3), (0.05 * x, -0.03 * y)], np.float32)


def _moved(places: np.ndarray, warp: np.ndarray) -> np.ndarray:
    """(N, 2, places): where the average face's places lie under each warp (N, 3)."""
    return places + np.tensordot(warp, _motions(places), 1)


def _register(depth: np.ndarray, seen: np.ndarray, anchors: np.ndarray) -> np.ndarray:
    """(N, 3): the amounts of `_motions` that fit best, by robust Gauss-Newton steps."""
    normals, along_x, along_y = anchors
    motions = _motions(_ANCHORS)
    nod = np.zeros_like(normals) - np.array([[0], [0.05]], np.float32)  # leftover pitch
    jacobian = np.concatenate([motions[:, :1] * along_x + motions[:, 1:] * along_y, nod[None]])
    squares = np.einsum("kcp,lcp->pkl", jacobian, jacobian).reshape(-1, 16)
    fit = np.zeros((len(depth), 4), np.float32)
    for _ in range(_ROUNDS):
        values = _sample(depth, depth, seen, _moved(_ANCHORS, fit[:, :3]))
        gaps = values[:, :2] - normals + fit[:, 3, None, None] * nod
        weights = 6 * _TRUST * (0.05 + values[:, 2]) / (1 + (gaps * gaps).sum(1) / _OUTLIER**2)
        pull = (gaps * weights[:, None]).reshape(len(fit), -1) @ jacobian.reshape(4, -1).T + fit
        system = (weights @ squares).reshape(-1, 4, 4) + np.eye(4, dtype=np.float32)
        fit -= np.linalg.solve(system, pull[..., None])[..., 0]
    return fit[:, :3]


def _sample(
    depth: np.ndarray, unsmoothed: np.ndarray, seen: np.ndarray, places: np.ndarray
) -> np.ndarray:
    """(N, 5, places): the normal's x and y, `seen` and two roughnesses at places (N, 2, places).

    The images (N, side, side) span the range image, at any resolution.
    """
    side = depth.shape[1]
    depth, unsmoothed, seen = (own.reshape(-1, side * side) for own in (depth, unsmoothed, seen))
    return _sample_flat(side, depth, unsmoothed, seen, places)


@vector_kernel
def _sample_flat(
    side: int, depth: np.ndarray, unsmoothed: np.ndarray, seen: np.ndarray, places: np.ndarray
) -> np.ndarray:
    shrink = np.float32(SIZE / side)
    pixel, corner = shrink * np.float32(PIXEL_MM), (shrink - np.float32(1)) / np.float32(2)
    middle_column = (np.float32(NOSE_COLUMN) - corner) / shrink
    middle_row = (np.float32(NOSE_ROW) - corner) / shrink
    one, last = np.float32(1), np.float32(side - 2.001)
    values, count = empty((len(depth), 5, places.shape[2]), np.float32), places.shape[2]
    corners, u, v = empty(count, np.uint32), empty(count, np.float32), empty(count, np.float32)
    right, below = np.uintp(1), np.uintp(side)
    for face in range(len(depth)):
        for place in range(count):
            column = middle_column + places[face, 0, place] / pixel
            row = middle_row - places[face, 1, place] / pixel
            column = min(column if column > one else one, last)
            row = min(row if row > one else one, last)
            top, left = np.int32(row), np.int32(column)
            corners[place] = top * side + left
            u[place], v[place] = column - np.float32(left), row - np.float32(top)
        z, raw, shown = depth[face], unsmoothed[face], seen[face]
        out = values[face]
        for place in range(count):
            across = up = known = fine = broad = np.float32(0)
            for step in range(4):
                at = corners[place] + np.uintp(step & 1) + np.uintp(step >> 1) * below
                w = u[place] if step & 1 else one - u[place]
                w *= v[place] if step >> 1 else one - v[place]
                west, east, north, south = (
                    z[at - right],
                    z[at + right],
                    z[at - below],
                    z[at + below],
                )
                across += w * (west - east)
                up += w * (south - north)
                known += w * shown[at]
                fine += w * abs(raw[at] - z[at])
                broad += w * abs(west + east + north + south - np.float32(4) * z[at])
            out[0, place], out[1, place], out[2, place] = across, up, known
            out[3, place], out[4, place] = fine, broad
        for place in range(count):
            across, up = out[0, place], out[1, place]
            length = math.sqrt(across * across + up * up + np.float32(4) * pixel * pixel)
            out[0, place], out[1, place] = across / length, up / length
    return values
