"""Points that stick out as a nose does: from a whole face, or from the edge of a profile."""

import math

import numpy as np

from facesphere_tasks.jit import empty, inlined, kernel, vector_kernel, zeros

REACH_MM = 27.0
"""About a nose's length: the neighbourhood from which its tip stands out most."""
APART_MM = 14.0
"""Two candidates closer than this would lead ICP to the same pose."""
DENOISE_MM = 9.0
"""Just over a voxel: it merges the layers that noise makes, and spares the nose."""
HALF_NOSE_MM = 2.8
"""How far half a nose departs from a plane; a ragged border departs by about 1 mm."""


def nose_candidates(voxels: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Of voxels (N, 4) in mm: their denoised places (N, 3); up to `count` tips (K, 3), likeliest
    first; and the way in which each stands out.

    Peaks, which stand out along the surface's normal, alternate with corners, which stand out in
    any direction. Points with few neighbours rank lower: they lie on a far wall, or are stray.
    """
    cells = np.floor(voxels[:, :3] / REACH_MM).astype(np.int64) + (1 << 19)
    keys = cells[:, 0] << 40 | cells[:, 1] << 20 | cells[:, 2]
    order = np.argsort(keys)
    keys, voxels = keys[order], voxels.take(order, axis=0)
    smooth, offsets, heights = _protrusion(np.ascontiguousarray(voxels.T), keys)
    chosen = _peaks(smooth, heights, np.flatnonzero(heights[1] > 0), count)
    return smooth, smooth[chosen], offsets[chosen]


@vector_kernel
def _protrusion(xyz: np.ndarray, keys: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each point's denoised place (N, 3), its offset (N, 3) from its neighbours' centroid, and
    (2, N) how it ranks as a peak and as a corner.

    `xyz` is (4, N), sorted by the `keys` of its cells, so the cells around one lie in nine runs.
    """
    smooth = empty((xyz.shape[1], 3), np.float32)
    offsets = zeros((xyz.shape[1], 3), np.float32)
    heights = zeros((2, xyz.shape[1]), np.float32)
    around = empty(xyz.shape, np.float32)
    zero, one = np.float32(0), np.float32(1)
    runs, stop = zeros(9, np.int64), 0
    while stop < len(keys):
        start, size = stop, 0
        while stop < len(keys) and keys[stop] == keys[start]:
            stop += 1
        for run in range(9):
            middle = keys[start] + (run // 3 - 1 << 40) + (run % 3 - 1 << 20)
            while runs[run] < len(keys) and keys[runs[run]] < middle - 1:
                runs[run] += 1
            other = runs[run]
            while other < len(keys) and keys[other] <= middle + 1:
                for axis in range(4):
                    around[axis, size] = xyz[axis, other]
                size, other = size + 1, other + 1
        for point in range(start, stop):
            px, py, pz = xyz[0, point], xyz[1, point], xyz[2, point]
            far = dx = dy = dz = near = sx = sy = sz = zero
            for other in range(size):
                x, y, z = px - around[0, other], py - around[1, other], pz - around[2, other]
                squared = x * x + y * y + z * z
                w = one if squared < np.float32(REACH_MM * REACH_MM) else zero
                far, dx, dy, dz = far + w, dx + w * x, dy + w * y, dz + w * z
                w = np.float32(DENOISE_MM * DENOISE_MM) - squared
                w = w * around[3, other] if w > zero else zero
                near, sx, sy, sz = near + w, sx + w * x, sy + w * y, sz + w * z
            smooth[point, 0], smooth[point, 1] = px - sx / near, py - sy / near
            smooth[point, 2] = pz - sz / near
            length = math.sqrt(dx * dx + dy * dy + dz * dz)
            if far < 8 or length < 4 * far:
                continue
            xx = xy = xz = yy = yz = zz = zero
            mx, my, mz = dx / far, dy / far, dz / far
            for other in range(size):
                x, y, z = px - around[0, other], py - around[1, other], pz - around[2, other]
                w = one if x * x + y * y + z * z < np.float32(REACH_MM * REACH_MM) else zero
                x, y, z = w * (x - mx), w * (y - my), w * (z - mz)
                xx, yy, zz = xx + x * x, yy + y * y, zz + z * z
                xy, xz, yz = xy + x * y, xz + x * z, yz + y * z
            nx, ny, nz = least_axis((xx, yy, zz), (xy, xz, yz))
            across = xx * nx * nx + yy * ny * ny + zz * nz * nz
            across += 2 * (xy * nx * ny + xz * nx * nz + yz * ny * nz)
            thickness = min(math.sqrt(abs(across) / far), HALF_NOSE_MM)
            heights[0, point] = abs(nx * dx + ny * dy + nz * dz) / max(float(far), 28.0)
            heights[1, point] = (length + 2 * thickness * far) / max(float(far), 16.0)
            offsets[point, 0], offsets[point, 1], offsets[point, 2] = dx, dy, dz
    return smooth, offsets, heights


@inlined
def least_axis(squares: tuple, products: tuple) -> tuple[float, float, float]:
    """The unit normal of points with this scatter matrix, by inverse iteration."""
    xx, yy, zz = squares[0] + 1.0, squares[1] + 1.0, squares[2] + 1.0
    xy, xz, yz = products
    nx, ny, nz = 0.48, 0.6, 0.64
    for _ in range(5):
        nx, ny, nz = (
            (yy * zz - yz * yz) * nx + (xz * yz - xy * zz) * ny + (xy * yz - xz * yy) * nz,
            (xz * yz - xy * zz) * nx + (xx * zz - xz * xz) * ny + (xy * xz - xx * yz) * nz,
            (xy * yz - xz * yy) * nx + (xy * xz - xx * yz) * ny + (xx * yy - xy * xy) * nz,
        )
    length = math.sqrt(nx * nx + ny * ny + nz * nz) + 1e-30
    return nx / length, ny / length, nz / length


@kernel
def _peaks(voxels: np.ndarray, heights: np.ndarray, left: np.ndarray, count: int) -> np.ndarray:
    """Of the points `left`, the highest by each row of `heights` in turn, away from the others."""
    size = len(left)
    chosen = empty(count, np.int64)
    for found in range(count):
        if size == 0:
            return chosen[:found]
        best = left[0]
        for k in range(size):
            if heights[found % 2, left[k]] > heights[found % 2, best]:
                best = left[k]
        chosen[found], kept = best, 0
        for k in range(size):
            squared = 0.0
            for axis in range(3):
                gap = voxels[left[k], axis] - voxels[best, axis]
                squared += gap * gap
            left[kept] = left[k]
            kept += squared > APART_MM * APART_MM
        size = kept
    return chosen
