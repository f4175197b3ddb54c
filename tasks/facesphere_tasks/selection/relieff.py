"""Relief-F: equation 7 of the spherical harmonics paper, with every scan drawn once.

A scan's nearest neighbours within one person lie in one block of whole people, so the weights are
a sum over pairs of blocks, and one tile of distances serves both directions.
"""

from typing import NamedTuple

import numpy as np

from facesphere_tasks.jit import kernel, vector_kernel, zeros
from facesphere_tasks.selection.blocks import Moments, person_bounds


class Block(NamedTuple):
    """The scans of some whole people."""

    features: np.ndarray
    """(scans, F) float32, each feature scaled to its range, padded to multiples of 4 and 64."""
    bounds: np.ndarray
    """The row at which each person starts, then the number of scans."""
    width: int


def scaled_block(features: np.ndarray, people: np.ndarray, overall: Moments) -> Block:
    """Scale (scans, F) features, sorted by person, by their range over all training scans."""
    scans, width = features.shape
    span = overall.high - overall.low
    scaled = np.zeros((scans + -scans % 4, width + -width % 64), np.float32)
    scaled[:scans, :width] = (features - overall.low) / np.where(span > 0, span, 1)
    return Block(scaled, person_bounds(people), width)


def partial_weights(a: Block, b: Block | None, neighbours: int, total: int) -> np.ndarray:
    """What pairs between two blocks, or within `a` alone, add to the (F,) weights.

    `total` is the number of training scans. A person with too few scans gives the mean over the
    neighbours that exist.
    """
    within = b is None
    b = a if b is None else b
    distances = np.zeros((len(a.features), len(b.features)), np.float32)
    _manhattan(a.features, b.features, within, distances)
    shares = _shares(distances, a, b, within, neighbours, total)
    if within:
        shares = np.triu(shares + shares.T)
    else:
        shares += _shares(np.ascontiguousarray(distances.T), b, a, False, neighbours, total).T
    weights = np.zeros(a.features.shape[1])
    _weighted_differences(a.features, b.features, shares, weights)
    return weights[: a.width] / total


def _shares(
    distances: np.ndarray, a: Block, b: Block, within: bool, neighbours: int, total: int
) -> np.ndarray:
    """The factor of each pair in equation 7: negative for hits, by prior for misses."""
    sizes = np.diff(a.bounds)
    strangers = np.repeat(np.maximum(total - sizes, 1), sizes)
    shares = np.zeros_like(distances)
    _share_out(distances, b.bounds, strangers, within, neighbours, shares)
    return shares


@kernel
def _share_out(
    distances: np.ndarray,
    bounds: np.ndarray,
    strangers: np.ndarray,
    within: bool,
    neighbours: int,
    shares: np.ndarray,
) -> None:
    for i in range(len(strangers)):
        for person in range(len(bounds) - 1):
            start, stop = bounds[person], bounds[person + 1]
            own = 1 if within and start <= i < stop else 0
            found = min(neighbours, stop - start - own)
            if found == 0:
                continue
            share = (-1.0 if own else (stop - start) / strangers[i]) / found
            # A scan is at distance 0 from itself: it takes one more place and adds nothing.
            places = found + own
            row, out = distances[i, start:stop], shares[i, start:stop]
            for j in range(len(row)):
                nearer = 0
                if places < len(row):
                    for other in range(len(row)):
                        nearer += (row[other] < row[j]) | ((row[other] == row[j]) & (other < j))
                out[j] = share if nearer < places else 0.0


@vector_kernel
def _manhattan(a: np.ndarray, b: np.ndarray, symmetric: bool, out: np.ndarray) -> None:
    for j in range(0, len(b), 4):
        for i in range(j + 4 if symmetric else len(a)):
            s0 = s1 = s2 = s3 = np.float32(0)
            for k in range(a.shape[1]):
                s0 += abs(a[i, k] - b[j, k])
                s1 += abs(a[i, k] - b[j + 1, k])
                s2 += abs(a[i, k] - b[j + 2, k])
                s3 += abs(a[i, k] - b[j + 3, k])
            out[i, j], out[i, j + 1], out[i, j + 2], out[i, j + 3] = s0, s1, s2, s3
            if symmetric:
                out[j, i], out[j + 1, i], out[j + 2, i], out[j + 3, i] = s0, s1, s2, s3


@vector_kernel
def _weighted_differences(
    a: np.ndarray, b: np.ndarray, shares: np.ndarray, weights: np.ndarray
) -> None:
    partial = zeros(a.shape[1], np.float32)
    for j in range(0, len(b), 4):
        for i in range(len(a)):
            w0, w1, w2, w3 = shares[i, j], shares[i, j + 1], shares[i, j + 2], shares[i, j + 3]
            if w0 == 0 and w1 == 0 and w2 == 0 and w3 == 0:
                continue
            for k in range(a.shape[1]):
                x = a[i, k]
                first = w0 * abs(x - b[j, k]) + w1 * abs(x - b[j + 1, k])
                partial[k] += first + w2 * abs(x - b[j + 2, k]) + w3 * abs(x - b[j + 3, k])
        for k in range(a.shape[1]):
            weights[k] += partial[k]
            partial[k] = 0
