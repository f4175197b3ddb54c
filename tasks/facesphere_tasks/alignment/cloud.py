"""Thinning and cropping point clouds."""

import math

import numpy as np

from facesphere_tasks.jit import empty, kernel, vector_kernel

BLOCK = 256


def spread_sample(points: np.ndarray, count: int) -> np.ndarray:
    """About `count` of points (N, 3), from all through, in a pattern that no scan line aliases."""
    stride = len(points) // count
    if stride < 2:
        return points
    sample = np.empty((len(points) // stride, 3), points.dtype)
    _spread(np.ascontiguousarray(points).reshape(-1), stride, sample.reshape(-1))
    return sample


@kernel
def _spread(points: np.ndarray, stride: int, sample: np.ndarray) -> None:
    """One point from each `stride` of them, chosen by a hash. Both arrays are flat."""
    for step in range(len(sample) // 3):
        mixed = step * 2654435761 & 0xFFFFFFFF
        mixed = (mixed ^ mixed >> 15) * 73244475 & 0xFFFFFFFF
        row = step * stride + (mixed * stride >> 32)
        for axis in range(3):
            sample[3 * step + axis] = points[np.uint64(3 * row + axis)]


def voxel_means(points: np.ndarray, size: float) -> np.ndarray:
    """The mean and number of the points in each occupied cube of side `size`: (voxels, 4)."""
    table = np.zeros(2 << len(points).bit_length(), np.uint32)
    keys, sums = np.empty(len(points) + 1, np.int64), np.empty((len(points) + 1, 4), np.float32)
    return sums[1 : 1 + _voxel_means(points, 1 / size, table, keys, sums)]


@kernel
def _voxel_means(
    points: np.ndarray, per_mm: float, table: np.ndarray, keys: np.ndarray, sums: np.ndarray
) -> int:
    """Voxels are numbered from 1 as they are met, and found again in a hash table."""
    count, last = 0, len(table) - 1
    for point in range(len(points)):
        key = 0
        for axis in range(3):
            key = key << 20 | math.floor(points[point, axis] * per_mm) & 0xFFFFF
        slot = np.uint32(key * 0x2545F4914F6CDD1D >> 36 & last)
        while table[slot] and keys[table[slot]] != key:
            slot = np.uint32(slot + 1 & last)
        voxel = table[slot]
        if not voxel:
            count += 1
            voxel = table[slot] = np.uint32(count)
            keys[voxel] = key
            for axis in range(4):
                sums[voxel, axis] = 0
        for axis in range(3):
            sums[voxel, axis] += points[point, axis]
        sums[voxel, 3] += 1
    for row in range(1, count + 1):
        for axis in range(3):
            sums[row, axis] /= sums[row, 3]
    return count


def thin(points: np.ndarray, size_mm: float, most: int = 1 << 30) -> np.ndarray:
    """(voxels, 4): a point and a weight up to 1 for each voxel, bar those that spikes make.

    Of more than `most`, only the fullest are kept.
    """
    voxels = voxel_means(points, size_mm)
    if len(voxels) > most:
        voxels = voxels.compress(voxels[:, 3] > np.partition(voxels[:, 3], -most)[-most], axis=0)
    return voxels[: _weigh(voxels, np.zeros(len(points) + 1, np.uint32))]


@kernel
def _weigh(voxels: np.ndarray, tally: np.ndarray) -> int:
    """Turn counts into shares of their upper tercile, and move up the voxels with over an eighth.

    Returns how many those are. `tally` has a zero for each count that there can be.
    """
    for voxel in range(len(voxels)):
        tally[np.uint32(voxels[voxel, 3])] += 1
    full = passed = kept = 0
    while len(voxels) and passed <= 2 * len(voxels) // 3:
        full += 1
        passed += tally[full]
    for voxel in range(len(voxels)):
        for axis in range(3):
            voxels[kept, axis] = voxels[voxel, axis]
        voxels[kept, 3] = weight = min(voxels[voxel, 3] / np.float32(full), np.float32(1))
        kept += 1 if weight > 1 / 8 else 0
    return kept


def crop(points: np.ndarray, matrix: np.ndarray, origin: np.ndarray, reach: float) -> np.ndarray:
    """`(points - origin) @ matrix` as float32, keeping what lies in a box around a face.

    At a `reach` of 1 the box fits a face of the usual size.
    """
    kept = np.empty((len(points), 3), np.float32)
    frame = *matrix.ravel().tolist(), *origin.tolist()
    return kept[: _crop(points.reshape(-1), frame, float(reach), kept.reshape(-1))]


@vector_kernel
def _crop(flat: np.ndarray, frame: tuple, reach: float, kept: np.ndarray) -> int:
    """A block of points is placed in a loop that vectorises, and then sifted in one that cannot."""
    xx, xy, xz, yx, yy, yz, zx, zy, zz, ox, oy, oz = frame
    block, count = empty((4, BLOCK), np.float32), 0
    for start in range(0, len(flat), 3 * BLOCK):
        some, wanted = flat[start : start + 3 * BLOCK], 0
        for point in range(len(some) // 3):
            a, b, c = some[3 * point] - ox, some[3 * point + 1] - oy, some[3 * point + 2] - oz
            x, y, z = a * xx + b * yx + c * zx, a * xy + b * yy + c * zy, a * xz + b * yz + c * zz
            inside = (abs(x) < 85 * reach) & (abs(y - 4) < 86 * reach) & (abs(z + 35) < 75 * reach)
            block[0, point], block[1, point], block[2, point], block[3, point] = x, y, z, inside
            wanted += inside
        for point in range(len(some) // 3 if wanted else 0):
            for axis in range(3):
                kept[np.uint64(3 * count + axis)] = block[axis, point]
            count += block[3, point] > 0
    return count
