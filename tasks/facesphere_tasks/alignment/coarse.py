"""Rough poses: the rigid reference, tried at every roll about each possible nose."""

from collections.abc import Iterator
from functools import cache

import numpy as np

from facesphere_tasks.alignment.reference import BOTTOM, LEFT, STEP_MM, reference
from facesphere_tasks.jit import vector_kernel
from facesphere_tasks.rotations import in_frame, rotation_matrix

ROLLS = 12
PATCH_MM = 68.0
PATCH_CELLS = 14
FULL_PATCH = 64
LEAST_SHARE = 0.3
TOLERANCES_MM = (10.0, 7.0, 5.0, 4.0, 3.0, 3.0)


@cache
def _planes() -> np.ndarray:
    """(rows, columns, 4): the reference's depth and unit normal."""
    depth = reference().depth
    slope_y, slope_x = np.gradient(depth, STEP_MM)
    normal = np.dstack([-slope_x, -slope_y, np.ones_like(depth)])
    return np.dstack([depth, normal / np.linalg.norm(normal, axis=2, keepdims=True)])


def rough_poses(
    voxels: np.ndarray, tips: np.ndarray, leans: np.ndarray
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Distinct poses about the candidate noses, those that explain most nearby points first.

    Each is a rotation and an origin: `(voxels - origin) @ rotation` is in the face's frame.
    """
    forward = leans / np.linalg.norm(leans, axis=1, keepdims=True)
    side = np.cross(forward, np.eye(3)[np.abs(forward).argmin(1)])
    side /= np.linalg.norm(side, axis=1, keepdims=True)
    angle = np.arange(ROLLS)[:, None, None] * 2 * np.pi / ROLLS
    right = np.cos(angle) * side + np.sin(angle) * np.cross(forward, side)
    frames = np.stack([right, np.cross(forward, right), forward + 0 * right], -1)
    rotations = np.ascontiguousarray(frames.swapaxes(0, 1))
    origins = np.repeat(tips[:, None].astype(np.float64), ROLLS, 1)
    shares = np.empty((len(tips), ROLLS))
    for k, tip in enumerate(tips):
        patch = _visible_patch(voxels, tip, rotations[k, 0])
        _register(patch, _planes(), rotations[k], origins[k], shares[k])
    while shares.max() > LEAST_SHARE:
        best = np.unravel_index(shares.argmax(), shares.shape)
        yield rotations[best], origins[best]
        same_way = np.einsum("krij,ij->kr", rotations, rotations[best]) > 2.9  # within 18°
        shares[same_way & (np.linalg.norm(origins - origins[best], axis=2) < 8)] = 0


@vector_kernel
def _visible_patch(voxels: np.ndarray, tip: np.ndarray, frame: np.ndarray) -> np.ndarray:
    """The foremost point of each cell of a grid about `tip`, seen along the frame's z axis."""
    front = np.full(PATCH_CELLS**2, -np.inf)
    patch = np.empty((PATCH_CELLS**2, 3), np.float32)
    for point in range(len(voxels)):
        a, b, c = voxels[point, 0] - tip[0], voxels[point, 1] - tip[1], voxels[point, 2] - tip[2]
        if a * a + b * b + c * c < (PATCH_MM - 1) ** 2:
            x = (a * frame[0, 0] + b * frame[1, 0] + c * frame[2, 0]) / PATCH_MM
            y = (a * frame[0, 1] + b * frame[1, 1] + c * frame[2, 1]) / PATCH_MM
            z = a * frame[0, 2] + b * frame[1, 2] + c * frame[2, 2]
            cell = int((x + 1) / 2 * PATCH_CELLS) * PATCH_CELLS + int((y + 1) / 2 * PATCH_CELLS)
            if z > front[cell]:
                front[cell] = z
                for axis in range(3):
                    patch[cell, axis] = voxels[point, axis]
    count = 0
    for cell in range(len(front)):
        for axis in range(3):
            patch[count, axis] = patch[cell, axis]
        count += front[cell] > -np.inf
    return patch[:count]


@vector_kernel
def _register(
    patch: np.ndarray,
    planes: np.ndarray,
    rotations: np.ndarray,
    origins: np.ndarray,
    shares: np.ndarray,
) -> None:
    """Point-to-plane ICP from each start, in place. Partners are looked up, not searched for."""
    rows = np.empty((7, len(patch)), np.float32)
    system = np.empty((6, 7))
    step = np.empty(6)
    turned = np.empty(3)
    for start in range(len(shares)):
        r, origin = rotations[start], origins[start]
        for tolerance in TOLERANCES_MM:
            count, share = 0, 0.0
            for point in range(len(patch)):
                x, y, z = in_frame(patch, point, r, origin)
                u, v = (x - LEFT) / STEP_MM + 0.5, (y - BOTTOM) / STEP_MM + 0.5
                if not (0 <= u < planes.shape[1] and 0 <= v < planes.shape[0]):
                    continue
                i, j = int(v), int(u)
                nx, ny, nz = planes[i, j, 1], planes[i, j, 2], planes[i, j, 3]
                gap = nz * (z - planes[i, j, 0]) + STEP_MM * (
                    nx * (u - j - 0.5) + ny * (v - i - 0.5)
                )
                w = 1 / (1 + (gap / tolerance) ** 2)
                share += w * w
                rows[0, count], rows[1, count] = w * (y * nz - z * ny), w * (z * nx - x * nz)
                rows[2, count], rows[3, count] = w * (x * ny - y * nx), w * nx
                rows[4, count], rows[5, count], rows[6, count] = w * ny, w * nz, w * gap
                count += 1
            shares[start] = share / max(len(patch), FULL_PATCH)
            for i in range(6):
                for j in range(i, 7):
                    total = np.float32(0)
                    for point in range(count):
                        total += rows[i, point] * rows[j, point]
                    system[i, j] = total
                system[i, i] += 200.0 if i < 3 else 0.3
            _solve(system, step)
            turn = rotation_matrix(step)
            for i in range(3):
                origin[i] += r[i, 0] * step[3] + r[i, 1] * step[4] + r[i, 2] * step[5]
                for j in range(3):
                    turned[j] = r[i, 0] * turn[0, j] + r[i, 1] * turn[1, j] + r[i, 2] * turn[2, j]
                for j in range(3):
                    r[i, j] = turned[j]


@vector_kernel
def _solve(system: np.ndarray, solution: np.ndarray) -> None:
    """Solve a positive definite system, given as the upper triangle and a right-hand column."""
    size = len(solution)
    for i in range(size):
        for j in range(i + 1, size):
            factor = system[i, j] / system[i, i]
            for k in range(j, size + 1):
                system[j, k] -= factor * system[i, k]
    for i in range(size - 1, -1, -1):
        total = system[i, size]
        for j in range(i + 1, size):
            total -= system[i, j] * solution[j]
        solution[i] = total / system[i, i]
