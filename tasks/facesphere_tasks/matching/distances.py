"""Distances between every row of one matrix and every row of another.

Each takes (a, F) and (b, F) and returns (a, b) float32. Passing the same array twice halves the
work.
"""

import math
from typing import Any

import numpy as np

from facesphere_tasks.jit import empty, inlined, kernel
from facesphere_tasks.lanes import REGISTER_LANES, loaders, read_only, total

LANES = REGISTER_LANES
load, _, every = loaders(LANES)
_PANEL = 512
_TERMS, _RANGE = 6, 20
"""So many terms of χ² share a division. Reciprocals are kept within 2 to the ± `_RANGE`, so that
their product is a normal float32; a bin under 10⁻¹² of the fullest then counts as empty."""
_CACHED_ROWS, _CACHED_BINS = 64, 13 * _TERMS * 16


def euclidean(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Euclidean distances, by matrix products."""
    symmetric = a is b
    distances = np.empty((len(a), len(b)), np.float32)
    if not distances.size:
        return distances
    # Faces share most of their shape. Taking it out keeps float32 from cancelling.
    centre = np.nan_to_num(a.mean(0, dtype=np.float32), posinf=0, neginf=0)
    left = _with_norms(a, centre)
    right = left.copy() if symmetric else _with_norms(b, centre)
    right[:, :-2] *= -2
    right[:, -2:] = right[:, :-3:-1]
    for start in range(0, len(a), _PANEL):
        stop, first = start + _PANEL, start if symmetric else 0
        panel = distances[start:stop, first:]
        np.matmul(left[start:stop], right[first:].T, out=panel)
        np.sqrt(np.abs(panel, out=panel), out=panel)
        if symmetric:
            for column in range(stop, len(a), _PANEL):
                block = distances[start:stop, column : column + _PANEL]
                distances[column : column + _PANEL, start:stop] = block.T
    if symmetric:
        np.fill_diagonal(distances, 0)
    return distances


def _with_norms(rows: np.ndarray, centre: np.ndarray) -> np.ndarray:
    """Centred rows, each followed by its squared length and a one."""
    extended = np.ones((len(rows), rows.shape[1] + 2), np.float32)
    centred = np.subtract(rows, centre, out=extended[:, :-2], casting="unsafe")
    extended[:, -2] = np.einsum("ij,ij->i", centred, centred)
    return extended


def chi_square(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """χ² between histograms, Σ (p − q)² / (p + q): equation 3 of the 3DLBP paper.

    It is computed as 2 H(p, p) + 2 H(q, q) − 4 H(p, q), with H(p, q) = Σ 1 / (1/p + 1/q), which
    takes a third of the arithmetic. Equal histograms give exactly 0, and others are right to about
    a millionth of their total count. A bin that is empty in both adds nothing.
    """
    if a.shape[1] != b.shape[1]:
        raise ValueError(f"histograms of {a.shape[1]} and {b.shape[1]} bins cannot be compared")
    distances = np.zeros((len(a) + -len(a) % 4, len(b) + -len(b) % 4), np.float32)
    fullest = max(float(np.fmax.reduce(side, None, initial=0)) for side in (a, b))
    unit = 2.0 ** max(math.frexp(fullest)[1] - _RANGE, -126)
    for start in range(0, a.shape[1], _CACHED_BINS):
        some = np.s_[:, start : start + _CACHED_BINS]
        left = _reciprocals(read_only(a[some]), unit)
        right = left if a is b else _reciprocals(read_only(b[some]), unit)
        _add_chi_square(left, right, a is b, unit, distances)
    if a is b:
        _mirror(distances)
    return distances[: len(a), : len(b)]


@kernel
def _mirror(square: np.ndarray) -> None:
    """Copy the upper triangle to the lower."""
    for top in range(0, len(square), 32):
        for j in range(top, len(square)):
            for i in range(top, min(top + 32, j)):
                square[j, i] = square[i, j]


@kernel
def _reciprocals(histograms: np.ndarray, unit: float) -> np.ndarray:
    """Padded with empty bins and rows, to the counts that `_harmonic_sums` takes."""
    rows, bins = histograms.shape
    vacant, scale = np.float32(2.0**_RANGE), np.float32(unit)
    padded = empty((rows + -rows % 4, bins + -bins % (_TERMS * LANES)), np.float32)
    for row in range(len(padded)):
        filled = bins if row < rows else 0
        for k in range(filled):
            value = scale / abs(histograms[row, k])
            padded[row, k] = vacant if value > vacant else value
        for k in range(filled, padded.shape[1]):
            padded[row, k] = vacant
    return padded


@kernel
def _add_chi_square(
    a: np.ndarray, b: np.ndarray, symmetric: bool, unit: float, out: np.ndarray
) -> None:
    """Four rows at a time against a panel of `b` that stays in the cache."""
    alone_a = _with_themselves(a)
    alone_b = alone_a if symmetric else _with_themselves(b)
    for panel in range(0, len(b), _CACHED_ROWS):
        stop = min(panel + _CACHED_ROWS, len(b))
        for top in range(0, stop if symmetric else len(a), 4):
            for j in range(max(panel, top) if symmetric else panel, stop):
                for n, both in enumerate(_harmonic_sums(a, top, b, j)):
                    out[top + n, j] += 2 * unit * abs(alone_a[top + n] + alone_b[j] - 2 * both)


@kernel
def _with_themselves(rows: np.ndarray) -> np.ndarray:
    sums = empty(len(rows), np.float64)
    for row in range(len(rows)):
        sums[row] = _harmonic_sums(rows, row - row % 4, rows, row)[row % 4]
    return sums


@kernel
def _harmonic_sums(a: np.ndarray, top: int, b: np.ndarray, row: int) -> Any:
    """H of four rows of reciprocals against one. A division takes as long as a dozen other steps,
    so `_TERMS` terms are brought over a common denominator."""
    bins = a.shape[1]
    h0 = h1 = h2 = h3 = every(0)
    for start in range(0, bins, _TERMS * LANES):
        at, q = top * bins + start, load(b, row * bins + start)
        n0 = n1 = n2 = n3 = every(1)
        d0, d1 = q + load(a, at), q + load(a, at + bins)
        d2, d3 = q + load(a, at + 2 * bins), q + load(a, at + 3 * bins)
        for k in range(LANES, _TERMS * LANES, LANES):
            q = load(b, row * bins + start + k)
            n0, d0 = _plus_reciprocal(n0, d0, q + load(a, at + k))
            n1, d1 = _plus_reciprocal(n1, d1, q + load(a, at + k + bins))
            n2, d2 = _plus_reciprocal(n2, d2, q + load(a, at + k + 2 * bins))
            n3, d3 = _plus_reciprocal(n3, d3, q + load(a, at + k + 3 * bins))
        h0, h1, h2, h3 = h0 + n0 / d0, h1 + n1 / d1, h2 + n2 / d2, h3 + n3 / d3
    return total(h0), total(h1), total(h2), total(h3)


@inlined
def _plus_reciprocal(numerator: Any, denominator: Any, value: Any) -> Any:
    return numerator * value + denominator, denominator * value


def unit_rows(rows: np.ndarray) -> np.ndarray:
    """Rows (N, T) at length 1, so that their products are cosines."""
    return rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), np.float32(1e-20))


def cosine_scores(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """(a, b) scores from -1 to 1 between templates of length 1."""
    return first @ second.T
