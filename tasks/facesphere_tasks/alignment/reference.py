"""The head that scans are aligned to: an average, and the main ways in which it bends.

It is symmetric, so only the half with x ≥ 0 is held. Its skin is where a grid of signed distances
crosses 0, which suits the side of the nose as well as the front. Nodes on the skin carry the modes.
It is frozen in reference.npz, which `alignment.building` makes.
"""

from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from facesphere_tasks.jit import empty, inlined, vector_kernel

FILE = Path(__file__).with_name("reference.npz")
IDENTITY_MODES, EXPRESSION_MODES = 40, 16

STEP_MM = 2.5
BOTTOM, BACK, FRONT = -100.0, -135.0, 30.0
AXIS_X = np.arange(0, 100.1, STEP_MM)
AXIS_Y = np.arange(BOTTOM, 110.1, STEP_MM)
AXIS_Z = np.arange(BACK, FRONT + 0.1, STEP_MM)
WIDE, HIGH, DEEP = len(AXIS_X), len(AXIS_Y), len(AXIS_Z)
DISTANCE_STEP_MM = 0.125
"""Distances are int8, in this unit."""
BLOCK = 128
"""Points that are looked up together."""

NODE_AROUND = np.r_[1.25:30:2.5, 31.875:67.5:3.75, 71.25:105:7.5]
NODE_HEIGHT = np.arange(-83.75, 86, 2.5)
"""Nodes lie in rows, at these heights and these distances around the skull from the midline."""


class Reference(NamedTuple):
    """In millimetres, in the face's frame."""

    distance: np.ndarray
    """Over (AXIS_X, AXIS_Y, AXIS_Z), flattened: how far outside the skin, in steps."""
    nearest: np.ndarray
    """Over the same grid: the nearest node."""
    planes: np.ndarray
    """(nodes, 4): the skin's unit normal, and its product with the node's position."""
    trust: np.ndarray
    """(nodes,) from 0 to 1: how much a place says about pose. Little at the mouth and the hair."""
    modes: np.ndarray
    """(nodes, 3, modes): how the skin moves for one standard deviation of each mode."""
    relief: np.ndarray
    """(nodes,): how far the skin stands out from that of a head without features."""
    outward_modes: np.ndarray
    """(nodes, modes): `modes` along the normal. The file does not hold it."""


@cache
def reference() -> Reference:
    with np.load(FILE) as file:
        arrays = {name: file[name].astype(np.float32) for name in file}
    arrays["distance"] = arrays["distance"].ravel().astype(np.int8)
    arrays["nearest"] = arrays["nearest"].ravel().astype(np.uint16)
    outward = arrays["planes"][:, None, :3] @ arrays["modes"]
    return Reference(**arrays, outward_modes=outward[:, 0])


@inlined
def grid_cell(x: np.float32, y: np.float32, z: np.float32, shift: np.float32) -> tuple:
    """The flat index of the cell that holds a place, or -1; and how far along it the place lies.

    With a `shift` of 0.5, the cell's first corner is the one nearest to the place.
    """
    step, zero = np.float32(STEP_MM), np.float32(0)
    u, v = abs(x) / step + shift, (y - np.float32(BOTTOM)) / step + shift
    w, less = (z - np.float32(BACK)) / step + shift, np.float32(1) - shift - shift
    inside = (u < np.float32(WIDE) - less) & (v < np.float32(HIGH) - less)
    inside &= (w < np.float32(DEEP) - less) & (v >= zero) & (w >= zero)
    cell = (np.floor(u) * np.float32(HIGH) + np.floor(v)) * np.float32(DEEP) + np.floor(w)
    return cell if inside else np.float32(-1), u - np.floor(u), v - np.floor(v), w - np.floor(w)


@inlined
def skin_distances(
    places: np.ndarray,
    count: int,
    distance: np.ndarray,
    nearest: np.ndarray,
    warp: np.ndarray,
    found: np.ndarray,
) -> None:
    """For the first `count` of places (3, N), fill in `found` (5, N): the node, or -1 off the grid;
    the distance outside the skin; and the skin's normal, of any length, on the half with x ≥ 0.

    `warp` (3, nodes) is how the skin has moved. A place is moved back, and looked up there. Loops
    that look up alternate with loops that compute, so that those vectorise. All is float32.
    """
    work = empty((13, BLOCK), np.float32)  # a place, a cell, a node, and the cell's corners
    for start in range(0, count, BLOCK):
        size, first = min(count - start, BLOCK), np.uint64(start)
        for axis in range(3):
            for k in range(size):
                work[axis, k] = places[axis, first + np.uint64(k)]
        for k in range(size):
            work[4, k] = 0
        for turn in range(3):  # twice to the nearest node, and then into a cell
            shift = np.float32(0.5 if turn < 2 else 0)
            for k in range(size):
                cell, u, v, w = grid_cell(work[0, k], work[1, k], work[2, k], shift)
                work[0, k], work[1, k], work[2, k] = u, v, w
                work[3, k] = cell if cell > 0 else np.float32(0)
                work[4, k] = cell if cell < 0 else work[4, k]
            for k in range(size if turn < 2 else 0):
                node, point = nearest[np.uint32(work[3, k])], first + np.uint64(k)
                work[0, k] = abs(places[0, point]) - warp[0, node]
                work[1, k] = places[1, point] - warp[1, node]
                work[2, k] = places[2, point] - warp[2, node]
                work[4, k] = np.float32(node) if work[4, k] >= 0 else work[4, k]
        for k in range(size):
            at = np.uint32(work[3, k])
            for corner in range(8):
                offset = ((corner >> 2) * HIGH + (corner >> 1 & 1)) * DEEP + (corner & 1)
                work[5 + corner, k] = distance[at + offset]
        for k in range(size):
            u, v, w, one = work[0, k], work[1, k], work[2, k], np.float32(1)
            gap = nx = ny = nz = np.float32(0)
            for a in range(2):
                for b in range(2):
                    back, front = work[5 + 4 * a + 2 * b, k], work[6 + 4 * a + 2 * b, k]
                    value = back + w * (front - back)
                    across, up = u if a else one - u, v if b else one - v
                    gap += across * up * value
                    nx += (up if a else -up) * value
                    ny += (across if b else -across) * value
                    nz += across * up * (front - back)
            work[5, k] = gap * np.float32(DISTANCE_STEP_MM)
            work[6, k], work[7, k], work[8, k] = nx, ny, nz
        for row in range(5):
            for k in range(size):
                found[row, first + np.uint64(k)] = work[4 + row, k]


def front_depth(x: np.ndarray, y: np.ndarray, warp: np.ndarray) -> np.ndarray:
    """(y, x): z of the foremost skin, or `BACK` beside the head. x rises from the midline."""
    depth = np.full((len(y), len(x)), BACK, np.float32)
    rays, model = np.empty((11, len(y)), np.float32), reference()
    _trace(x, y, model.distance, model.nearest, warp, rays[:6], rays[6:], depth)
    return depth


@vector_kernel
def _trace(
    x: np.ndarray,
    y: np.ndarray,
    distance: np.ndarray,
    nearest: np.ndarray,
    warp: np.ndarray,
    rays: np.ndarray,
    found: np.ndarray,
    depth: np.ndarray,
) -> None:
    """Sphere tracing, with a ray for each row of `depth`, which goes from column to column.

    A column of `rays` is a place, its row and column, and the distance at the step before or -1.
    """
    count = len(y)
    for ray in range(count):
        rays[0, ray], rays[1, ray], rays[2, ray] = x[0], y[ray], FRONT - 1
        rays[3, ray], rays[4, ray], rays[5, ray] = ray, 0, -1
    while count:
        skin_distances(rays, count, distance, nearest, warp, found)
        for ray in range(count - 1, -1, -1):
            row, column, before = int(rays[3, ray]), int(rays[4, ray]), rays[5, ray]
            z, gap = rays[2, ray], found[1, ray] if found[0, ray] >= 0 else 3.0
            if gap < 0:
                depth[row, column] = z if before < 0 else z + (before + 1) * gap / (gap - before)
            rays[2, ray], rays[5, ray] = z - gap - 1, gap
            if gap >= 0 and z - gap - 1 > BACK:
                continue
            if column + 1 < len(x):  # no skin rises more steeply outwards than this
                rays[2, ray] = min(depth[row, column] + 12, FRONT - 1.0)
                rays[0, ray], rays[4, ray], rays[5, ray] = x[column + 1], column + 1, -1
            else:
                count -= 1
                for k in range(6):
                    rays[k, ray] = rays[k, count]
