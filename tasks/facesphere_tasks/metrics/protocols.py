"""Which pairs of scans count. Scans are numbered in capture order within each person."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Protocol:
    """Every pair. Subclasses narrow it."""

    def holds(self, i: np.ndarray, j: np.ndarray) -> np.ndarray:
        """Whether each pair counts, for scan numbers i < j that broadcast together."""
        return np.ones(np.broadcast_shapes(i.shape, j.shape), bool)


@dataclass(frozen=True)
class Sessions(Protocol):
    """Pairs from one session, from two, or either. Scans of no known session are left out."""

    session: np.ndarray
    """A number for each scan, −1 if unknown."""
    same: bool | None

    def holds(self, i: np.ndarray, j: np.ndarray) -> np.ndarray:
        first, second = self.session[i], self.session[j]
        known = (first >= 0) & (second >= 0)
        return known if self.same is None else known & ((first == second) == self.same)


@dataclass(frozen=True)
class Listed(Protocol):
    """The pairs of a mask."""

    keys: np.ndarray
    """Ascending `pair_keys`, at least one."""

    def holds(self, i: np.ndarray, j: np.ndarray) -> np.ndarray:
        asked = pair_keys(i, j)
        return self.keys.take(np.searchsorted(self.keys, asked), mode="clip") == asked


def pair_keys(i: np.ndarray, j: np.ndarray) -> np.ndarray:
    """One number for a pair of scans, in either order."""
    return np.minimum(i, j).astype(np.int64) << 32 | np.maximum(i, j)


@dataclass(frozen=True)
class Gallery(Protocol):
    """One enrolled scan a person, against probes of enrolled people. Both are masks over scans."""

    enrolled: np.ndarray
    probes: np.ndarray

    def holds(self, i: np.ndarray, j: np.ndarray) -> np.ndarray:
        return self.enrolled[i] & self.probes[j] | self.probes[i] & self.enrolled[j]


def enrol_first(people: np.ndarray, eligible: np.ndarray, probing: np.ndarray) -> Gallery:
    """Enrol each person's first `eligible` scan, and probe with their other `probing` scans."""
    known, first = np.unique(people[eligible], return_index=True)
    enrolled = np.zeros(len(people), bool)
    enrolled[np.flatnonzero(eligible)[first]] = True
    return Gallery(enrolled, probing & ~enrolled & np.isin(people, known))
