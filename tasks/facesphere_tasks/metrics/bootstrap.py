"""Intervals and paired tests that resample people, since one person's pairs are not independent."""

from collections.abc import Sequence

import numpy as np

from facesphere_tasks.jit import empty, kernel
from facesphere_tasks.metrics.identification import Searches
from facesphere_tasks.metrics.impostors import Impostors
from facesphere_tasks.metrics.tally import Pairs
from facesphere_tasks.metrics.verification import HEADLINE_FAR

FIGURES = ("vr_at_far_0.001", "eer", "rank1")
_MOST_PAIRS = 2**17


def resampled(
    people: np.ndarray,
    genuine: Pairs,
    impostors: Impostors,
    searches: Searches,
    resamples: int,
    seed: int,
    chosen: np.ndarray | None = None,
) -> np.ndarray:
    """(resamples, FIGURES), NaN where a resample gives none. Each sets its own threshold.

    A person drawn n times counts n times in genuine pairs and probes, and an impostor pair counts
    by the product of its two people's draws. If `people` are the `chosen` of a larger population,
    that is what is drawn from, so that one seed gives every method and split the same draws.
    """
    scores = np.fmax(genuine.scores, -np.inf)
    kept = np.argsort(scores, kind="stable")[:: -(-len(scores) // _MOST_PAIRS)]
    scores = scores[kept]
    others = impostors.pairs
    false_accepts = np.searchsorted(-others.scores, -scores, side="right").astype(np.uint32)
    lower = np.searchsorted(scores, scores).astype(np.uint32)
    owner, first, second = (
        people[scans].astype(np.uint32) for scans in (genuine.i[kept], others.i, others.j)
    )
    count = people[-1] + 1
    probes = np.bincount(people[searches.probes], minlength=count)
    hits = np.bincount(people[searches.probes], searches.hits(), count)

    rng = np.random.default_rng(seed)
    chosen = np.ones(count, bool) if chosen is None else chosen
    figures, size = np.full((resamples, len(FIGURES)), np.nan), len(chosen)
    for row in figures:
        drawn = np.bincount(rng.integers(size, size=size), minlength=size)[chosen].astype(float)
        row[:2] = _rates(drawn, owner, first, second, impostors.weights, false_accepts, lower)
        if not np.isnan(row[0]):
            row[2] = drawn @ hits / (drawn @ probes or np.nan)
    return figures


@kernel
def _rates(
    drawn: np.ndarray,
    owner: np.ndarray,
    first: np.ndarray,
    second: np.ndarray,
    weights: np.ndarray,
    false_accepts: np.ndarray,
    lower: np.ndarray,
) -> tuple[float, float]:
    """The verification rate and EER when each person is `drawn` so often.

    Genuine pairs ascend, each with its `owner` and the numbers of impostor pairs that reach it and
    of genuine pairs that are `lower`. Impostor pairs, of a `first` and a `second` person, descend.
    """
    accepts, rejects = empty(len(weights) + 1, np.float64), empty(len(owner) + 1, np.float64)
    impostors = genuine = 0.0
    for pair in range(len(weights)):
        accepts[pair] = impostors
        impostors += weights[pair] * drawn[first[pair]] * drawn[second[pair]]
    for pair in range(len(owner)):
        rejects[pair] = genuine
        genuine += drawn[owner[pair]]
    if not impostors or not genuine:
        return np.nan, np.nan
    accepts[-1], verified, equal_error = impostors, 0.0, 1.0
    for pair in range(len(owner)):
        far = accepts[false_accepts[pair]] / impostors
        verified += drawn[owner[pair]] * (far <= HEADLINE_FAR)
        equal_error = min(equal_error, max(far, rejects[lower[pair]] / genuine))
    return verified / genuine, equal_error


def intervals(resamples: np.ndarray) -> dict[str, list[float]]:
    """95% percentile intervals of the figures that were `resampled`."""
    return {
        name: np.nanquantile(values, [0.025, 0.975]).tolist()
        for name, values in zip(FIGURES, resamples.T, strict=True)
        if not np.isnan(values).all()
    }


def by_figure(splits: Sequence[np.ndarray]) -> dict[str, list[float]]:
    """From the `FIGURES` of each split, each figure's values."""
    return dict(zip(FIGURES, np.transpose(splits).tolist(), strict=True))


def paired_test(difference: float, resamples: np.ndarray, people: int) -> dict[str, float] | None:
    """Whether two methods differ in a figure, given its difference in each resample of people.

    The resamples give the standard error for Student's t. Returns the two-sided `p`, and the 95%
    interval from `low` to `high`.
    """
    from scipy.special import stdtr, stdtrit

    resamples = resamples[~np.isnan(resamples)]
    if np.isnan(difference) or min(len(resamples), people) < 2:
        return None
    error = float(resamples.std(ddof=1) * np.sqrt(people / (people - 1)))
    p = 2 * float(stdtr(people - 1, -abs(difference) / max(error, 1e-12)))
    reach = float(stdtrit(people - 1, 0.975)) * error
    p = max(p, 0.5 ** (people - 1))  # the chance that every person favours the same method
    return {"difference": difference, "low": difference - reach, "high": difference + reach, "p": p}
