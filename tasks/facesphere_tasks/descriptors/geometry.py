"""Global statistics of geometrical features (GSGF): one histogram a feature over the whole face."""

import math

import numpy as np

from facesphere_tasks.jit import empty, inlined, vector_kernel
from facesphere_tasks.maps.filters import blur
from facesphere_tasks.maps.grid import MASK, PIXEL_MM, SIZE, RangeImage

VERSION = 1
RANGES = {
    "depth": (-80.0, 5.0),
    "normal_phi": (0.0, np.pi),
    "normal_theta": (0.0, np.pi),
    "gradient_x": (-3.0, 3.0),
    "gradient_y": (-3.0, 3.0),
    "shape_index": (0.0, 1.0),
    "curvedness": (0.0, 0.2),
}
"""What the histograms span, the same for every scan: mm, radians, slopes, and 1/mm at the last."""
FEATURES = tuple(RANGES)
BINS = 64
SMOOTHING_PIXELS = 1.5
_LOW, _HIGH = np.array([*RANGES.values()]).T.copy()
_ARCTAN = (
    np.array(
        [
            28662257,
            -161657367,
            429096138,
            -752896400,
            1065626393,
            -1420889944,
            1999355085,
            -3333314528,
            1e10,
        ]
    )
    / 1e10
)
"""Abramowitz and Stegun's 4.4.49, a polynomial in x² that is good to 2e-8 for x up to 1."""


def geometric_features(depth: np.ndarray, pixel_mm: float, where: np.ndarray) -> np.ndarray:
    """`FEATURES` (7, pixels) of a depth map in mm, at the pixels of a mask (equations 1 and 2).

    Curvature is positive where the surface cups towards the viewer, so a dome's shape index is 1.
    """
    if not depth.shape == where.shape == MASK.shape:
        raise ValueError(f"a range image has shape {MASK.shape}, not {depth.shape}")
    padded = np.empty((SIZE + 4, SIZE + 4))
    padded[2:-2, 2:-2] = depth
    for lines in padded[:, 2:-2], padded.T:  # the margin goes on at the border's slope
        lines[:2], lines[-2:] = 2 * lines[2] - lines[4:2:-1], 2 * lines[-3] - lines[-4:-6:-1]
    features = np.empty((len(FEATURES), np.count_nonzero(where)))
    _features(padded.ravel(), float(pixel_mm), where, features)
    return features


def geometric_histograms(image: RangeImage) -> np.ndarray:
    """(7, BINS) float32: the share of the face in each bin. The end bins take what lies beyond."""
    features = geometric_features(blur(image.depth, SMOOTHING_PIXELS), PIXEL_MM, MASK)
    counts = np.zeros((len(FEATURES), BINS), np.float32)
    _count(features, counts)
    return counts / features.shape[1]


@vector_kernel
def _count(features: np.ndarray, counts: np.ndarray) -> None:
    for pixel in range(features.shape[1]):
        for k in range(len(_LOW)):
            place = (features[k, pixel] - _LOW[k]) * (BINS / (_HIGH[k] - _LOW[k]))
            counts[k, np.uint32(min(max(0.0, place), BINS - 1.0))] += 1


@vector_kernel
def _features(flat: np.ndarray, pixel_mm: float, where: np.ndarray, features: np.ndarray) -> None:
    """Of a flattened map with a margin of two pixels. Derivatives are central differences."""
    width, done, per_mm = SIZE + 4, 0, 1 / (2 * pixel_mm)
    work = empty((len(_LOW), SIZE), np.float64)
    for i in range(SIZE):
        size = 0
        for j in range(SIZE):
            if where[i, j]:
                at = (i + 2) * width + j + 2
                above, below, z = at - width, at + width, flat[at]
                work[0, size], work[3, size] = z, (flat[at + 1] - flat[at - 1]) * per_mm
                work[4, size] = (flat[above] - flat[below]) * per_mm
                work[1, size] = flat[at + 2] - 2 * z + flat[at - 2]
                work[2, size] = flat[above - width] - 2 * z + flat[below + width]
                work[5, size] = (
                    flat[above + 1] - flat[above - 1] - flat[below + 1] + flat[below - 1]
                )
                size += 1
        for k in range(size):
            zx, zy, squared = work[3, k], work[4, k], per_mm * per_mm
            zxx, zyy, zxy = work[1, k] * squared, work[2, k] * squared, work[5, k] * squared
            metric = 1 + zx * zx + zy * zy
            mean = (1 + zy * zy) * zxx - 2 * zx * zy * zxy + (1 + zx * zx) * zyy
            mean /= 2 * metric * math.sqrt(metric)
            half_gap = math.sqrt(
                max(mean * mean - (zxx * zyy - zxy * zxy) / (metric * metric), 0.0)
            )
            work[1, k] = np.pi / 2 + _angle(zy, 1.0)
            work[2, k] = np.pi / 2 + _angle(zx, math.sqrt(1 + zy * zy))
            work[5, k] = 0.5 - _angle(mean, half_gap) / np.pi
            work[6, k] = math.sqrt(mean * mean + half_gap * half_gap)
        for feature in range(len(_LOW)):
            for k in range(size):
                features[feature, np.uint64(done + k)] = work[feature, k]
        done += size


@inlined
def _angle(y: float, x: float) -> float:
    """`atan2(y, x)` for x ≥ 0. The C library's does not vectorise, and takes ten times as long."""
    ratio, total = min(abs(y), x) / (max(abs(y), x) + 1e-300), 0.0
    for k in range(len(_ARCTAN)):
        total = total * ratio * ratio + _ARCTAN[k]
    return math.copysign(ratio * total if abs(y) <= x else np.pi / 2 - ratio * total, y)
