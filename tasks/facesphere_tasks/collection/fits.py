"""How well each scan fits each person, kept as a few numbers a scan while the scores go by."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from facesphere_tasks.jit import kernel


class Fits(NamedTuple):
    """An entry a scan. A fit is its mean, in `sigmas`, over a person's other scans."""

    own: np.ndarray
    """NaN for a person's only scan."""
    rival: np.ndarray
    """The other person whom it fits best."""
    rival_fit: np.ndarray
    nearest: np.ndarray
    """The rival's scan that is most like it."""

    def unsorted(self, order: np.ndarray) -> "Fits":
        """Of scans that were numbered in this order."""
        places = np.argsort(order)
        return Fits(*(values[places] for values in self._replace(nearest=order[self.nearest])))


class Fitting:
    """The `Fits` of a range of scans, which meet whole people's scans in rising order.

    `people` is the rising number of every scan's person.
    """

    def __init__(self, scans: range, people: np.ndarray) -> None:
        self._scans, self._people = scans, people.astype(np.int32, copy=False)
        count, self._sizes = len(scans), np.bincount(people)
        self._numbers = np.array([[np.nan], [-np.inf], [0], [-np.inf]], "f4").repeat(count, 1)
        self._places = np.zeros((3, count), np.int32)

    def meet(self, sigmas: np.ndarray, first: int) -> None:
        """`sigmas` (others, scans) has a row for each scan from `first` on."""
        sigmas, state = np.ascontiguousarray(sigmas, np.float32), (self._numbers, self._places)
        _meet(sigmas, first, self._scans.start, self._people, self._sizes, *state)

    @property
    def fits(self) -> Fits:
        return Fits(self._numbers[0], self._places[0], self._numbers[1], self._places[1])


@kernel
def _meet(
    sigmas: np.ndarray,
    first: int,
    start: int,
    people: np.ndarray,
    sizes: np.ndarray,
    numbers: np.ndarray,
    places: np.ndarray,
) -> None:
    """`total`, `best` and `best_scan` are of the person whose scans are going by."""
    own, rival_fit, total, best = numbers[0], numbers[1], numbers[2], numbers[3]
    rival, nearest, best_scan = places[0], places[1], places[2]
    whose = people[start : start + len(own)]
    for other in range(first, first + len(sigmas)):
        row, person = sigmas[other - first], people[other]
        for scan in range(len(own)):
            sigma = row[scan] if start + scan != other else np.float32(0)
            total[scan] += sigma
            best_scan[scan] = other if sigma > best[scan] else best_scan[scan]
            best[scan] = sigma if sigma > best[scan] else best[scan]
        if other + 1 < len(people) and people[other + 1] == person:
            continue
        size = np.float32(sizes[person])
        for scan in range(len(own)):
            if whose[scan] == person:
                own[scan] = total[scan] / (size - 1)
            elif total[scan] / size > rival_fit[scan]:
                rival_fit[scan] = total[scan] / size
                rival[scan], nearest[scan] = person, best_scan[scan]
            total[scan], best[scan] = 0, -np.inf


def best_fits(parts: Sequence[Fits]) -> Fits:
    """Of the same scans, which met other people in each part."""
    stacked = Fits(*map(np.array, zip(*parts, strict=True)))
    best = stacked.rival_fit.argmax(0), np.arange(len(parts[0].own))
    return Fits(np.fmax.reduce(stacked.own), *(values[best] for values in stacked[1:]))


def joined_fits(parts: Sequence[Fits]) -> Fits:
    """Of one range of scans after another."""
    return Fits(*map(np.concatenate, zip(*parts, strict=True)))


def fits(sigmas: np.ndarray, people: np.ndarray) -> Fits:
    """From all pairs (N, N), with people numbered from 0 in any order."""
    order = np.argsort(people, kind="stable")
    fitting = Fitting(range(len(people)), people[order])
    fitting.meet(sigmas[np.ix_(order, order)], 0)
    return fitting.fits.unsorted(order)
