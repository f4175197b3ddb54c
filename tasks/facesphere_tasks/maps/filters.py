"""Smoothing, resampling and hole filling of square images."""

import math
from collections.abc import Callable
from functools import cache

import numpy as np

from facesphere_tasks.jit import empty, vector_kernel

REACH = 3.5
"""Standard deviations, past which a Gaussian counts as 0."""


@cache
def gaussian_matrix(size: int, sigma: float, step: int = 1) -> np.ndarray:
    """(size / step, size): blurs by `sigma` pixels and keeps one value in `step`."""
    offsets = (np.arange(0, size, step)[:, None] + (step - 1) / 2 - np.arange(size)) / sigma
    bells = np.exp(-0.5 * offsets**2) * (np.abs(offsets) < REACH)
    return (bells / bells.sum(1, keepdims=True)).astype(np.float32)


def blur(images: np.ndarray, sigma: float, step: int = 1) -> np.ndarray:
    """Gaussian blur over the last two axes, shrunk `step` times."""
    size, images = images.shape[-1], images.astype(np.float32, copy=False)
    matrix = gaussian_matrix(size, sigma, step)
    if step > 1 or 2 * REACH * sigma > size / 4:
        return matrix @ images @ matrix.T
    reach, blurred = math.ceil(REACH * sigma) - 1, np.empty(images.shape, np.float32)
    stacks = (array.reshape(-1, size, size) for array in (np.ascontiguousarray(images), blurred))
    _convolve(matrix, reach, *stacks)
    return blurred


@vector_kernel
def _convolve(matrix: np.ndarray, reach: int, images: np.ndarray, blurred: np.ndarray) -> None:
    """`matrix @ images @ matrix.T` for a Gaussian that is 0 beyond `reach` pixels."""
    size, middle = len(matrix), len(matrix) // 2
    line, edges = empty((2, size + 2 * reach), np.float32), empty(size, np.float32)
    for j in range(size):  # by the border, fewer pixels share the whole weight
        edges[j] = matrix[j, j] / matrix[middle, middle]
    for image in range(len(images)):
        for i in range(size):
            for j in range(size + 2 * reach):
                line[0, j] = line[1, j] = 0
            for k in range(max(i - reach, 0), min(i + reach + 1, size)):
                weight = matrix[i, k]
                for j in range(size):
                    line[0, np.uint64(reach + j)] += weight * images[image, np.uint64(k), j]
            for k in range(2 * reach + 1):
                weight = matrix[middle, middle - reach + k]
                for j in range(size):
                    line[1, j] += weight * line[0, j + k]
            for j in range(size):
                blurred[image, i, j] = line[1, j] * edges[j]


def broad_blur(images: np.ndarray) -> np.ndarray:
    """About `blur(images, 4)`, at a quarter of the cost."""
    up = _enlarging(images.shape[-1] // 4, 4)
    return up @ blur(images, 3.7, 4) @ up.T


def linear_matrix(wanted: np.ndarray, axis: np.ndarray) -> np.ndarray:
    """(wanted, axis): linear interpolation from an evenly spaced axis, held level past its ends."""
    offsets = np.clip(wanted, axis.min(), axis.max())[:, None] - axis
    return np.maximum(1 - np.abs(offsets / (axis[1] - axis[0])), 0).astype(np.float32)


@cache
def _enlarging(size: int, times: int) -> np.ndarray:
    return linear_matrix((np.arange(times * size) + 0.5) / times - 0.5, np.arange(size))


def median(values: np.ndarray) -> np.ndarray:
    """`np.median` along the first axis, of finite values. On few, it is several times quicker."""
    ordered = np.sort(values, axis=0)
    return (ordered[len(values) // 2] + ordered[(len(values) - 1) // 2]) / 2


def hole_filler(known: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
    """A function that blends in values from ever farther around where `known` is under 1.

    This is push-pull, on float32 images whose side is a power of two. Far from any data the result
    fades to 0.
    """
    if len(known) <= 4:
        return lambda values: values * known
    down, half = gaussian_matrix(len(known), 1.0, 2), (len(known) // 2,) * 2
    support = np.empty(half, np.float32)
    _halve(down, known, np.ones_like(known), support)
    fill_coarse, share = hole_filler(np.minimum(3 * support, 1)), 1 / np.maximum(support, 1e-6)

    def fill(values: np.ndarray) -> np.ndarray:
        coarse, filled = np.empty(half, np.float32), np.empty_like(known)
        _halve(down, known, values, coarse)
        _blend(known, values, fill_coarse(coarse * share), filled)
        return filled

    return fill


@vector_kernel
def _halve(matrix: np.ndarray, known: np.ndarray, values: np.ndarray, half: np.ndarray) -> None:
    """`matrix @ (known * values) @ matrix.T`, for a Gaussian of six pixels and a step of two."""
    size = len(known)
    line = empty(size + 4, np.float32)
    for i in range(size // 2):
        for j in range(size + 4):
            line[j] = 0
        for k in range(max(2 * i - 2, 0), min(2 * i + 4, size)):
            for j in range(size):
                line[j + 2] += matrix[i, k] * known[np.uint64(k), j] * values[np.uint64(k), j]
        outer, middle, inner = matrix[1, 0], matrix[1, 1], matrix[1, 2]
        for j in range(size // 2):
            half[i, j] = outer * (line[2 * j] + line[2 * j + 5])
            half[i, j] += middle * (line[2 * j + 1] + line[2 * j + 4])
            half[i, j] += inner * (line[2 * j + 2] + line[2 * j + 3])
        half[i, 0] *= matrix[0, 0] / inner  # by the border, fewer pixels share the whole weight
        half[i, -1] *= matrix[0, 0] / inner


@vector_kernel
def _blend(known: np.ndarray, values: np.ndarray, coarse: np.ndarray, filled: np.ndarray) -> None:
    """Fill in `values` as far as they are known, and else `coarse`, enlarged linearly."""
    half, near, far = len(coarse), np.float32(0.75), np.float32(0.25)
    line, wide = empty(half + 2, np.float32), empty(2 * half, np.float32)
    for i in range(2 * half):
        other = min(max(i // 2 + (1 if i % 2 else -1), 0), half - 1)
        for j in range(half):
            line[j + 1] = near * coarse[i // 2, j] + far * coarse[other, j]
        line[0], line[-1] = line[1], line[-2]
        for j in range(half):
            wide[2 * j] = near * line[j + 1] + far * line[j]
            wide[2 * j + 1] = near * line[j + 1] + far * line[j + 2]
        for j in range(2 * half):
            filled[i, j] = known[i, j] * values[i, j] + (np.float32(1) - known[i, j]) * wide[j]
