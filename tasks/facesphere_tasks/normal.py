"""The upper tail of the normal distribution. Importing SciPy's would add a third to `verify`."""

import math
from statistics import NormalDist

import numpy as np
from numpy.typing import ArrayLike

from facesphere_tasks.jit import kernel


def rate_at(sigmas: ArrayLike) -> np.ndarray:
    """The share that lies more than so many standard deviations above the mean."""
    rates = np.array(sigmas, float, order="C")
    _to_rates(rates.reshape(-1))
    return rates


@kernel
def _to_rates(values: np.ndarray) -> None:
    for k in range(len(values)):
        values[k] = math.erfc(values[k] / math.sqrt(2.0)) / 2


def sigmas_at(rates: ArrayLike) -> np.ndarray:
    """The inverse, for rates from 0 to 1. It is quick only if few of them differ."""
    distinct, places = np.unique(rates, return_inverse=True)
    sigmas = [
        -NormalDist().inv_cdf(rate) if 0 < rate < 1 else (0.5 - rate) * math.inf
        for rate in distinct.tolist()
    ]
    return np.array(sigmas)[places].reshape(np.shape(rates))
