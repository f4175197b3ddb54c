"""From a cosine score to the false accept rate (FAR) that it stands for, and back."""

import math
from collections.abc import Mapping

import numpy as np
from scipy.special import ndtri, stdtr, stdtrit

LEAST_FAR = 1e-15


class Calibration:
    """A curve through thresholds that were measured on impostor pairs.

    Impostors' cosines are nearly normal after Fisher's transform, so the curve is drawn on those
    axes, where it is nearly straight. It runs on straight past the measurements. A few people
    show the spread only roughly, so rates are read off with Student's t, which is stricter.
    """

    def __init__(self, thresholds: Mapping[float, float], people: float = math.inf) -> None:
        """The scores at two or more falling rates between 0 and 1, among so many people."""
        self.least_measured, self._freedom = min(thresholds), 2 * people
        sigmas = -ndtri(np.array([*thresholds]))
        scores = np.maximum.accumulate(_fisher(np.array([*thresholds.values()]))) + 1e-9 * sigmas
        start = min(int(np.searchsorted(sigmas, sigmas[-1] - 1.5)), len(sigmas) - 2)
        slope = (scores[-1] - scores[start]) / (sigmas[-1] - sigmas[start])
        ends = np.array([1, -1]) * stdtrit(self._freedom, LEAST_FAR)
        low, high = scores[[0, -1]] + slope * (ends - sigmas[[0, -1]])
        self._sigmas, self._scores = np.r_[ends[0], sigmas, ends[1]], np.r_[low, scores, high]

    def far(self, score: float) -> float:
        """The share of impostor pairs that score higher."""
        sigmas = np.interp(_fisher(np.asarray(score)), self._scores, self._sigmas)
        return float(stdtr(self._freedom, -sigmas))

    def threshold(self, far: float) -> float:
        return math.tanh(np.interp(-stdtrit(self._freedom, far), self._sigmas, self._scores))


def far_in_gallery(far: float, comparisons: float) -> float:
    """How often the best of so many independent comparisons errs, if each does at rate `far`."""
    return -math.expm1(comparisons * math.log1p(-min(far, 1 - LEAST_FAR)))


def _fisher(scores: np.ndarray) -> np.ndarray:
    return np.arctanh(np.clip(scores.astype(np.float64), -0.999999, 0.999999))
