"""From a cosine score to the false accept rate (FAR) that it stands for, and back."""

import math
from collections.abc import Sequence
from statistics import NormalDist

import numpy as np

_NORMAL = NormalDist()
LEAST_FAR = 1e-15


class Calibration:
    """A curve through thresholds that were measured on impostor pairs.

    Impostors' cosines are nearly normal after Fisher's transform, so the curve is drawn on those
    axes, where it is nearly straight. It runs on straight past the measurements.
    """

    def __init__(self, fars: Sequence[float], thresholds: Sequence[float]) -> None:
        """At least two rates between 0 and 1, falling, and the scores that give them."""
        self.least_measured = min(fars)
        sigmas = np.array([_sigmas(far) for far in fars])
        scores = np.maximum.accumulate(_fisher(np.asarray(thresholds))) + 1e-9 * sigmas
        start = min(int(np.searchsorted(sigmas, sigmas[-1] - 1.5)), len(sigmas) - 2)
        slope = (scores[-1] - scores[start]) / (sigmas[-1] - sigmas[start])
        ends = np.array([-1, 1]) * _sigmas(LEAST_FAR)
        low, high = scores[[0, -1]] + slope * (ends - sigmas[[0, -1]])
        self._sigmas, self._scores = np.r_[ends[0], sigmas, ends[1]], np.r_[low, scores, high]

    def far(self, score: float) -> float:
        """The share of impostor pairs that score higher."""
        sigmas = np.interp(_fisher(np.asarray(score)), self._scores, self._sigmas)
        return math.erfc(sigmas / math.sqrt(2)) / 2

    def threshold(self, far: float) -> float:
        return math.tanh(np.interp(_sigmas(far), self._sigmas, self._scores))


def far_in_gallery(far: float, comparisons: float) -> float:
    """How often the best of so many independent comparisons errs, if each does at rate `far`."""
    return -math.expm1(comparisons * math.log1p(-min(far, 1 - LEAST_FAR)))


def _sigmas(far: float) -> float:
    return -_NORMAL.inv_cdf(far)


def _fisher(scores: np.ndarray) -> np.ndarray:
    return np.arctanh(np.clip(scores.astype(np.float64), -0.999999, 0.999999))
