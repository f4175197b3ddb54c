"""Blocks of whole people, the unit in which statistics over training scans add up."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

BLOCK_SCANS = 1024


class Moments(NamedTuple):
    """Of each feature, over some scans."""

    scans: int
    mean: np.ndarray
    variance: np.ndarray
    low: np.ndarray
    high: np.ndarray


def moments(features: np.ndarray) -> Moments:
    """Of (scans, F) features."""
    mean, variance = features.mean(0, dtype=np.float64), features.var(0, dtype=np.float64)
    return Moments(len(features), mean, variance, features.min(0), features.max(0))


def pool_moments(parts: list[Moments]) -> Moments:
    """The moments of all the blocks together."""
    scans, means, variances, lows, highs = map(np.array, zip(*parts, strict=True))
    mean = np.average(means, 0, scans)
    variance = np.average(variances + (means - mean) ** 2, 0, scans)
    return Moments(int(scans.sum()), mean, variance, lows.min(0), highs.max(0))


def numbered(subjects: np.ndarray) -> np.ndarray:
    """Each scan's person as a number from 0, in the order of the names."""
    return np.unique(subjects, return_inverse=True)[1].astype(np.int32)


def person_bounds(people: np.ndarray) -> np.ndarray:
    """Where each run of one person starts, then the number of scans."""
    changes = np.flatnonzero(people[1:] != people[:-1]) + 1
    return np.unique(np.concatenate([[0], changes, [len(people)]]))


def whole_people(people: np.ndarray, size: int) -> list[slice]:
    """Cut scans that are sorted by person into blocks of about `size`, splitting nobody."""
    bounds = person_bounds(people)
    cuts = np.unique(
        np.append(bounds[np.searchsorted(bounds, range(0, len(people), size))], bounds[-1])
    )
    return [slice(int(start), int(stop)) for start, stop in pairwise(cuts)]


def some_people(people: np.ndarray, limit: int, each: int = 64) -> np.ndarray:
    """Rows of all scans, or beyond `limit` of the first `each` scans of evenly spaced people."""
    if len(people) <= limit:
        return np.arange(len(people))
    bounds = person_bounds(people)
    sizes = np.minimum(np.diff(bounds), each)
    count = int(np.clip(limit / sizes.mean(), 1, len(sizes)))
    chosen = np.linspace(0, len(sizes) - 1, count).astype(int)
    return np.concatenate([bounds[person] + np.arange(int(sizes[person])) for person in chosen])
