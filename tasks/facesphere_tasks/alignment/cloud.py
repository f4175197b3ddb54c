"""Thinning and cropping point clouds."""

import math

import numpy as np

from facesphere_tasks.jit import kernel
from facesphere_tasks.rotations import in_frame


def spread_sample(points: np.ndarray, count: int) -> np.ndarray:
    """About `count` points from all through a cloud, in a pattern that no scan line can alias."""
    stride = len(points) // count
    if stride < 2:
        return points
    steps = np.arange(len(points) // stride)
    return points.take(steps * stride + (steps * 2654435761 >> 16) % stride, axis=0)


@kernel
def voxel_means(points: np.ndarray, size: float) -> np.ndarray:
    """The mean and number of the points in each occupied cube of side `size`: (voxels, 4)."""
    slots = 16
    while slots < 2 * len(points):
        slots *= 2
    table = np.zeros(slots, np.int32)
    keys = np.empty(len(points), np.int64)
    sums = np.empty((len(points), 4), np.float32)
    count = 0
    for point in range(len(points)):
        key = 0
        for axis in range(3):
            key = key << 20 | math.floor(points[point, axis] / size) & 0xFFFFF
        slot = (key * 0x2545F4914F6CDD1D >> 36) & (slots - 1)
        while table[slot] and keys[table[slot] - 1] != key:
            slot = (slot + 1) & (slots - 1)
        if not table[slot]:
            keys[count] = key
            for axis in range(4):
                sums[count, axis] = 0
            count += 1
            table[slot] = count
        voxel = table[slot] - 1
        for axis in range(3):
            sums[voxel, axis] += points[point, axis]
        sums[voxel, 3] += 1
    for voxel in range(count):
        for axis in range(3):
            sums[voxel, axis] /= sums[voxel, 3]
    return sums[:count]


def thin(points: np.ndarray, size_mm: float) -> np.ndarray:
    """One point a voxel, without the nearly empty voxels that spikes make."""
    voxels = voxel_means(points, size_mm)
    usual = np.sort(voxels[:, 3])[2 * len(voxels) // 3] if len(voxels) else 0
    return np.ascontiguousarray(voxels[voxels[:, 3] > usual / 6, :3])


def within(points: np.ndarray, centre: np.ndarray, radius: float) -> np.ndarray:
    """The points (N, 3) float32 inside a ball."""
    offsets = points - centre.astype(np.float32)
    return points.compress(np.einsum("ij,ij->i", offsets, offsets) < radius**2, axis=0)


@kernel
def crop(points: np.ndarray, matrix: np.ndarray, origin: np.ndarray) -> np.ndarray:
    """`(points - origin) @ matrix` as float32, keeping what lies in a box around the face."""
    kept = np.empty((len(points), 3), np.float32)
    count = 0
    for point in range(len(points)):
        x, y, z = in_frame(points, point, matrix, origin)
        kept[count, 0], kept[count, 1], kept[count, 2] = x, y, z
        count += (abs(x) < 85) & (abs(y - 8) < 88) & (abs(z + 35) < 75)
    return kept[:count]
