"""Points that stick out as a nose does."""

import math

import numpy as np

from facesphere_tasks.jit import kernel, vector_kernel

REACH_MM = 24.0
NEAR_MM = 12.0
APART_MM = 12.0
WELL_SAMPLED = 40
"""Points with fewer neighbours count for less: they lie on a far wall, or are stray."""


def nose_candidates(voxels: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Up to `count` peaks of a thinned cloud (N, 3) in mm, boldest first, and where each points."""
    cells = np.floor(voxels / REACH_MM).astype(np.int64) + (1 << 19)
    keys = cells[:, 0] << 40 | cells[:, 1] << 20 | cells[:, 2]
    order = np.argsort(keys)
    keys, voxels = keys[order], voxels[order]
    occupied, starts = np.unique(keys, return_index=True)
    beside = occupied[:, None] + [(i << 40) + (j << 20) for i in (-1, 0, 1) for j in (-1, 0, 1)]
    runs = np.searchsorted(keys, np.stack([beside - 1, beside + 2], -1))
    lean, height = _protrusion(np.ascontiguousarray(voxels.T), np.append(starts, len(keys)), runs)
    peaks = _peaks(voxels, np.argsort(-height)[: np.count_nonzero(height > 0.5)], count)
    return voxels[peaks], lean[peaks]


@vector_kernel
def _protrusion(
    xyz: np.ndarray, starts: np.ndarray, runs: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each point's offset from its neighbours' centroid, and that offset along the local normal.

    A scan's border is offset too, but within its own plane, so it scores low. Cell i holds points
    starts[i] to starts[i + 1], and `runs[i]` are the ranges of the cells around it.
    """
    lean = np.zeros((xyz.shape[1], 3), np.float32)
    height = np.zeros(xyz.shape[1], np.float32)
    around = np.empty_like(xyz)
    zero, one = np.float32(0), np.float32(1)
    for cell in range(len(runs)):
        size = 0
        for run in range(9):
            for other in range(runs[cell, run, 0], runs[cell, run, 1]):
                for axis in range(3):
                    around[axis, size] = xyz[axis, other]
                size += 1
        for point in range(starts[cell], starts[cell + 1]):
            px, py, pz = xyz[0, point], xyz[1, point], xyz[2, point]
            far = dx = dy = dz = near = mx = my = mz = xx = xy = xz = yy = yz = zz = zero
            for other in range(size):
                x, y, z = px - around[0, other], py - around[1, other], pz - around[2, other]
                squared = x * x + y * y + z * z
                w = one if squared < np.float32(REACH_MM**2) else zero
                far, dx, dy, dz = far + w, dx + w * x, dy + w * y, dz + w * z
                w = one if squared < np.float32(NEAR_MM**2) else zero
                x, y, z = w * x, w * y, w * z
                near, mx, my, mz = near + w, mx + x, my + y, mz + z
                xx, yy, zz = xx + x * x, yy + y * y, zz + z * z
                xy, xz, yz = xy + x * y, xz + x * z, yz + y * z
            if near >= 4 and far >= 10:
                squares = xx - mx * mx / near, yy - my * my / near, zz - mz * mz / near
                products = xy - mx * my / near, xz - mx * mz / near, yz - my * mz / near
                along = _along_normal((dx, dy, dz), squares, products)
                height[point] = along / max(float(far), WELL_SAMPLED)
                lean[point, 0], lean[point, 1], lean[point, 2] = dx, dy, dz
    return lean, height


@vector_kernel
def _along_normal(offset: tuple, squares: tuple, products: tuple) -> float:
    """The length of an offset along the least axis of a scatter matrix, by inverse iteration."""
    xx, yy, zz = squares[0] + 1.0, squares[1] + 1.0, squares[2] + 1.0
    xy, xz, yz = products
    nx, ny, nz = float(offset[0]), float(offset[1]), float(offset[2])
    for _ in range(3):
        nx, ny, nz = (
            (yy * zz - yz * yz) * nx + (xz * yz - xy * zz) * ny + (xy * yz - xz * yy) * nz,
            (xz * yz - xy * zz) * nx + (xx * zz - xz * xz) * ny + (xy * xz - xx * yz) * nz,
            (xy * yz - xz * yy) * nx + (xy * xz - xx * yz) * ny + (xx * yy - xy * xy) * nz,
        )
    length = math.sqrt(nx * nx + ny * ny + nz * nz) + 1e-30
    return abs(nx * offset[0] + ny * offset[1] + nz * offset[2]) / length


@kernel
def _peaks(voxels: np.ndarray, order: np.ndarray, count: int) -> np.ndarray:
    """The first `count` of `order` that lie apart from all before them."""
    chosen = np.empty(count, np.int64)
    found = 0
    for point in order:
        apart = True
        for k in range(found):
            squared = 0.0
            for axis in range(3):
                squared += (voxels[point, axis] - voxels[chosen[k], axis]) ** 2
            apart &= squared > APART_MM**2
        if apart:
            chosen[found] = point
            found += 1
            if found == count:
                break
    return chosen[:found]
