"""From a pair's score and evidence to the false accept rate (FAR) that they stand for, and back."""

from typing import NamedTuple

import numpy as np

from facesphere_tasks.normal import rate_at, sigmas_at

LEAST_FAR = 1e-15
_ERRORS_TO_MEASURE = 20
"""A threshold is measured only where this many impostor pairs exceed it."""
_TAIL = 1.25
"""Past the last measurement, scores are taken to rise this much faster than before it."""


class Calibration(NamedTuple):
    """Thresholds that were measured on impostor pairs, at several amounts of evidence.

    Between measurements the score is linear in the evidence, and in the rate's normal quantile.
    """

    evidence: np.ndarray
    """(levels,), rising."""
    rates: np.ndarray
    """(rates,), falling; at least two."""
    thresholds: np.ndarray
    """(rates, levels): the score that this share of impostor pairs exceeds."""

    def far(self, scores: np.ndarray, evidence: np.ndarray) -> np.ndarray:
        """The share of impostor pairs with this evidence that score higher."""
        sigmas, thresholds = self._ladder()
        reached, below = sigmas[0], np.interp(evidence, self.evidence, thresholds[0])
        for step, rung in zip(np.diff(sigmas), thresholds[1:], strict=True):
            above = np.interp(evidence, self.evidence, rung)
            reached = reached + step * np.clip((scores - below) / (above - below), 0, 1)
            below = above
        return rate_at(reached)

    def threshold(self, far: float | np.ndarray, evidence: np.ndarray) -> np.ndarray:
        """The score above which `far` is not exceeded. Each distinct rate takes one pass."""
        sigmas, thresholds = self._ladder()
        score = np.full(np.broadcast(far, evidence).shape, -np.inf)
        for rate in np.unique(np.extract(np.less(far, 1), far)):
            at_levels = [np.interp(sigmas_at(rate), sigmas, level) for level in thresholds.T]
            np.copyto(score, np.interp(evidence, self.evidence, at_levels), where=far == rate)
        return score

    def _ladder(self) -> tuple[np.ndarray, np.ndarray]:
        """Normal quantiles from a rate of nearly 1 to `LEAST_FAR`, and their rising scores."""
        sigmas, end = sigmas_at(self.rates), sigmas_at(LEAST_FAR)
        thresholds = np.maximum.accumulate(self.thresholds) + 1e-3 * sigmas[:, None]
        start = min(int(np.searchsorted(sigmas, sigmas[-1] - 1.5)), len(sigmas) - 2)
        slope = (thresholds[-1] - thresholds[start]) / (sigmas[-1] - sigmas[start])
        first = thresholds[0] - slope * (end + sigmas[0])
        last = thresholds[-1] + _TAIL * slope * (end - sigmas[-1])
        return np.r_[-end, sigmas, end], np.vstack([first, thresholds, last])


def measurable_rates(pairs: float, least_far: float = 0.0) -> np.ndarray:
    """A half, then every half decade from a tenth down to what so many impostor pairs can show."""
    rates = np.r_[0.5, 10 ** -np.arange(1, 8, 0.5)]
    return rates[rates >= max(least_far, _ERRORS_TO_MEASURE / max(pairs, 1))]


def calibrate(
    scores: np.ndarray, evidence: np.ndarray, shares: tuple[float, ...], least_far: float = 0.0
) -> Calibration | None:
    """From impostor pairs, cut into groups at these `shares` of their rising evidence.

    None if the pairs are too few.
    """
    cuts = (np.array(shares) * len(scores)).astype(int)
    groups = np.split(np.argsort(evidence, kind="stable"), cuts)
    rates = measurable_rates(min(map(len, groups)), least_far)
    if len(rates) < 2:
        return None
    return Calibration(
        np.array([np.median(evidence[group]) for group in groups], float),
        rates,
        np.array([np.quantile(scores[group], 1 - rates) for group in groups]).T,
    )


def far_in_gallery(far: np.ndarray, comparisons: float) -> np.ndarray:
    """How often the best of so many independent comparisons errs, if each does at rate `far`."""
    return -np.expm1(comparisons * np.log1p(-np.minimum(far, 1 - LEAST_FAR)))
