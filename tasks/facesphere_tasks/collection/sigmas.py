"""Scores on one scale: standard deviations above what two different people score."""

from collections.abc import Callable
from functools import cache

import numpy as np

from facesphere_tasks.jit import empty, kernel
from facesphere_tasks.matching.fused import fused_scores
from facesphere_tasks.matching.likelihood import likelihood_scores
from facesphere_tasks.matching.surface import built_in_calibration, evidence
from facesphere_tasks.normal import sigmas_at

TILE = 2048
_ANCHOR = 1e-4
"""The built-in scale is exact at this false accept rate and at a half, and linear in the score."""

Measure = Callable[[np.ndarray, np.ndarray], np.ndarray]
"""Templates (a, T) and (b, T) to sigmas (a, b)."""


def sigma_at(rate: float) -> float:
    """What this share of the pairs of different people exceeds."""
    return float(sigmas_at(min(rate, 0.5)))


def built_in_sigmas(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Of `surface` templates. No label enters it, and it holds in a collection of any size."""
    sigmas = evidence(first, second)
    levels, usual, sigma = _scale()
    _standardise(
        np.ascontiguousarray(likelihood_scores(first, second)), levels, usual, sigma, sigmas
    )
    return sigmas


@cache
def _scale() -> np.ndarray:
    """(3, levels): amounts of evidence; at each, the median impostor score, and one sigma."""
    table = built_in_calibration()
    usual, rare = (table.threshold(rate, table.evidence) for rate in (0.5, _ANCHOR))
    return np.array([table.evidence, usual, (rare - usual) / sigma_at(_ANCHOR)], np.float32)


@kernel
def _standardise(
    scores: np.ndarray, levels: np.ndarray, usual: np.ndarray, sigma: np.ndarray, out: np.ndarray
) -> None:
    """`out` holds each pair's evidence, at which the scale is interpolated, and gets its sigmas."""
    centres, spreads = empty(out.shape[1], np.float32), empty(out.shape[1], np.float32)
    for i in range(len(out)):
        for j in range(len(centres)):
            centres[j], spreads[j] = usual[0], sigma[0]
        for k in range(len(levels) - 1):
            low, width = levels[k], levels[k + 1] - levels[k]
            rise, growth = (usual[k + 1] - usual[k]) / width, (sigma[k + 1] - sigma[k]) / width
            for j in range(len(centres)):
                step = out[i, j] - low
                step = step if step > np.float32(0) else np.float32(0)
                step = step if step < width else width
                centres[j] += rise * step
                spreads[j] += growth * step
        for j in range(len(centres)):
            out[i, j] = (scores[i, j] - centres[j]) / spreads[j]


def with_norms(templates: np.ndarray, cohort: np.ndarray) -> np.ndarray:
    """`fused` templates, each followed by the median and spread of its scores with a cohort."""
    median, high = np.quantile(fused_scores(templates, cohort), [0.5, 0.84], axis=1)
    return np.column_stack([templates, median, np.maximum(high - median, 1)]).astype(np.float32)


def cohort_sigmas(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Of templates `with_norms`: symmetric score normalisation (s-norm)."""
    scores = fused_scores(first[:, :-2], second[:, :-2])
    return (
        (scores - first[:, -2:-1]) / first[:, -1:] + (scores - second[:, -2]) / second[:, -1]
    ) / 2


def against_all(measure: Measure, templates: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """(rows, N) float32, a tile at a time. A scan scores 0 with itself."""
    own, sigmas = templates[rows], np.empty((len(rows), len(templates)), np.float32)
    for start in range(0, len(templates), TILE):
        sigmas[:, start : start + TILE] = measure(own, templates[start : start + TILE])
    sigmas[np.arange(len(rows)), rows] = 0
    return sigmas
