"""The head that scans are aligned to: an average, and the main ways in which it bends.

It is symmetric, so only the half with x ≥ 0 is held. Its skin is where a grid of signed distances
crosses 0, which suits the side of the nose as well as the front. Nodes on the skin carry the modes.
It is frozen in reference.npz, which `alignment.building` makes.
"""

from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from facesphere_tasks.jit import vector_kernel
from facesphere_tasks.rotations import in_frame

FILE = Path(__file__).with_name("reference.npz")
IDENTITY_MODES, EXPRESSION_MODES = 40, 16

STEP_MM = 2.5
BOTTOM, BACK, FRONT = -100.0, -135.0, 30.0
AXIS_X = np.arange(0, 100.1, STEP_MM)
AXIS_Y = np.arange(BOTTOM, 110.1, STEP_MM)
AXIS_Z = np.arange(BACK, FRONT + 0.1, STEP_MM)
WIDE, HIGH, DEEP = len(AXIS_X), len(AXIS_Y), len(AXIS_Z)
DISTANCE_STEP_MM = 0.125
"""The file holds distances as int8, in this unit."""

NODE_AROUND = np.r_[1.25:30:2.5, 31.875:67.5:3.75, 71.25:105:7.5]
NODE_HEIGHT = np.arange(-83.75, 86, 2.5)
"""Nodes lie in rows, at these heights and these distances around the skull from the midline."""


class Reference(NamedTuple):
    """In millimetres, in the face's frame."""

    distance: np.ndarray
    """Over (AXIS_X, AXIS_Y, AXIS_Z), flattened: how far outside the skin."""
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
    arrays["distance"] = arrays["distance"].ravel() * DISTANCE_STEP_MM
    arrays["nearest"] = arrays["nearest"].ravel().astype(np.uint16)
    outward = arrays["planes"][:, None, :3] @ arrays["modes"]
    return Reference(**arrays, outward_modes=outward[:, 0])


@vector_kernel
def nearest_cell(x: float, y: float, z: float) -> int:
    """The grid's flat index nearest to a place, or -1 if that is off the grid."""
    u, v, w = abs(x) / STEP_MM + 0.5, (y - BOTTOM) / STEP_MM + 0.5, (z - BACK) / STEP_MM + 0.5
    inside = (u < WIDE) & (v >= 0) & (v < HIGH) & (w >= 0) & (w < DEEP)
    return (int(u) * HIGH + int(v)) * DEEP + int(w) if inside else -1


@vector_kernel
def skin_distances(
    points: np.ndarray,
    matrix: np.ndarray,
    origin: np.ndarray,
    distance: np.ndarray,
    nearest: np.ndarray,
    warp: np.ndarray,
    nodes: np.ndarray,
    found: np.ndarray,
) -> None:
    """Place points (N, 3 or more) at `(points - origin) @ matrix`, and fill in two arrays.

    `nodes` (N,) gets each one's node, or -1 off the grid. `found` (N, 7) gets its place, its
    distance outside the skin, and the skin's normal, of any length, on the half with x ≥ 0.

    `warp` (nodes, 3) is how the skin has moved. A place is moved back, and looked up there. Each
    look-up waits for the last, so each has its own loop, where the points' waits overlap.
    """
    for point in range(len(points)):
        x, y, z = in_frame(points, point, matrix, origin)
        found[point, 0], found[point, 1], found[point, 2] = x, y, z
        nodes[point] = nearest_cell(x, y, z)
    for again in (True, False):
        for point in range(len(points)):
            if nodes[point] >= 0:
                nodes[point] = nearest[np.uint32(nodes[point])]
        for point in range(len(points)):
            if nodes[point] >= 0:
                node = np.uint32(nodes[point])
                x = abs(abs(found[point, 0]) - warp[node, 0])
                y, z = found[point, 1] - warp[node, 1], found[point, 2] - warp[node, 2]
                if again:
                    nodes[point] = nearest_cell(x, y, z)
                else:
                    found[point, 4], found[point, 5] = x / STEP_MM, (y - BOTTOM) / STEP_MM
                    found[point, 6] = (z - BACK) / STEP_MM
    for point in range(len(points)):
        u, v, w = found[point, 4], found[point, 5], found[point, 6]
        if nodes[point] < 0 or not (u < WIDE - 1 and 0 <= v < HIGH - 1 and 0 <= w < DEEP - 1):
            nodes[point] = -1
            continue
        corner = np.uint32((int(u) * HIGH + int(v)) * DEEP + int(w))
        u, v, w = u - int(u), v - int(v), w - int(w)
        gap = nx = ny = nz = 0.0
        for a in range(2):
            for b in range(2):
                at = corner + (a * HIGH + b) * DEEP
                back, front = distance[at], distance[at + 1]
                value, across, up = back + w * (front - back), u if a else 1 - u, v if b else 1 - v
                gap += across * up * value
                nx += (2 * a - 1) * up * value
                ny += (2 * b - 1) * across * value
                nz += across * up * (front - back)
        found[point, 3], found[point, 4], found[point, 5], found[point, 6] = gap, nx, ny, nz


def front_depth(x: np.ndarray, y: np.ndarray, warp: np.ndarray) -> np.ndarray:
    """(y, x): z of the foremost skin, or `BACK` beside the head. x rises from the midline."""
    depth = np.full((len(y), len(x)), BACK, np.float32)
    rays, model = len(y), reference()
    scratch = np.empty((rays, 3), np.float32), np.empty(rays, np.int64), np.empty((rays, 7))
    _trace(x, y, np.eye(3), np.zeros(3), model.distance, model.nearest, warp, *scratch, depth)
    return depth


@vector_kernel
def _trace(
    x: np.ndarray,
    y: np.ndarray,
    matrix: np.ndarray,
    origin: np.ndarray,
    distance: np.ndarray,
    nearest: np.ndarray,
    warp: np.ndarray,
    places: np.ndarray,
    nodes: np.ndarray,
    found: np.ndarray,
    depth: np.ndarray,
) -> None:
    """Sphere tracing, with one ray in each row of `depth`, which goes from column to column."""
    rays = np.empty((len(y), 3))  # the row, the column, and the distance at the step before
    count = len(y)
    for ray in range(count):
        places[ray, 0], places[ray, 1], places[ray, 2] = x[0], y[ray], FRONT - 1
        rays[ray, 0], rays[ray, 1], rays[ray, 2] = ray, 0, -1
    while count:
        skin_distances(places[:count], matrix, origin, distance, nearest, warp, nodes, found)
        for ray in range(count - 1, -1, -1):
            row, column, outside = int(rays[ray, 0]), int(rays[ray, 1]), rays[ray, 2]
            z, gap = found[ray, 2], found[ray, 3] if nodes[ray] >= 0 else 3.0
            if gap < 0:
                depth[row, column] = z if outside < 0 else z + (outside + 1) * gap / (gap - outside)
            z, outside = z - gap - 1, gap
            if gap < 0 or z <= BACK:  # no skin rises more steeply outwards than this
                z, outside, column = min(depth[row, column] + 12, FRONT - 1.0), -1, column + 1
            places[ray, 2], rays[ray, 1], rays[ray, 2] = z, column, outside
            if column < len(x):
                places[ray, 0] = x[column]
            else:
                count -= 1
                for k in range(3):
                    places[ray, k], rays[ray, k] = places[count, k], rays[count, k]
