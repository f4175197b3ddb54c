"""The ROC, exactly, from one count for each genuine score.

A genuine pair is accepted at a false accept rate when few enough impostor scores reach its own.
Those counts add up over any division of the impostor pairs, which therefore need not be kept.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from facesphere_tasks.jit import empty, kernel, zeros

HEADLINE_FAR = 0.001
ENOUGH_ERRORS = 10
"""A false accept rate that stands for fewer errors than this is not well supported."""
_CELLS = 2**16


def allowed_errors(far: ArrayLike, trials: float) -> np.ndarray:
    """The most false accepts among `trials` that stay within each rate."""
    return np.floor(np.asarray(far) * trials * (1 + 1e-12)).astype(np.int64)


def far_ladder(trials: int, per_decade: int) -> np.ndarray:
    """False accept rates in even logarithmic steps, from 1 down to one error in `trials`."""
    steps = int(np.log10(trials) * per_decade + 1e-9)
    return 10.0 ** (-np.arange(steps + 1) / per_decade)


class Roc(NamedTuple):
    """Needs at least one genuine and one impostor pair."""

    genuine: np.ndarray
    """Ascending scores; −inf for a pair that has none, and so always fails."""
    false_accepts: np.ndarray
    """For each, how many impostor scores are at least as high."""
    impostors: int

    def verification_rate(self, far: ArrayLike) -> np.ndarray:
        """Share of genuine scores above the lowest impostor score that at most `far` exceed."""
        allowed = np.minimum(allowed_errors(far, self.impostors), self.impostors - 1)
        return np.searchsorted(self.false_accepts[::-1], allowed, side="right") / len(self.genuine)

    def equal_error_rate(self) -> float:
        """The least, over thresholds, of the larger of the two error rates."""
        rejected = np.searchsorted(self.genuine, self.genuine) / len(self.genuine)
        return float(np.maximum(self.false_accepts / self.impostors, rejected).min())


class Ladder(NamedTuple):
    """Genuine scores, with an index that finds another score's place among them in a few steps."""

    genuine: np.ndarray
    """As in `Roc`, in float32."""
    low: np.float32
    scale: np.float32
    """These two say in which of `_CELLS` even cells a score lies."""
    starts: np.ndarray
    """For each cell, and one more, how many genuine scores lie in lower cells."""

    def climb(self, scores: np.ndarray, held: np.ndarray | None = None) -> tuple[int, np.ndarray]:
        """Of impostor scores (a, b) that are `held` and not NaN: how many there are, and how many
        are at least as high as each genuine score."""
        held = np.zeros((0, 0), bool) if held is None else np.ascontiguousarray(held)
        rungs = _rungs(np.ascontiguousarray(scores, np.float32), held, *self)
        reaching = rungs[::-1].cumsum()[::-1]
        return int(reaching[0]), reaching[1:]


def ladder_of(genuine: np.ndarray) -> Ladder:
    genuine = np.sort(np.where(np.isnan(genuine), -np.inf, genuine).astype(np.float32))
    finite = genuine[np.isfinite(genuine)].tolist() or [0.0]
    low, span = np.float32(finite[0]), max(finite[-1] - finite[0], 1e-30)
    scale = np.float32((_CELLS - 2) / span)
    cells = np.empty(len(genuine), np.uint32)
    _find_cells(genuine, low, scale, cells)
    starts = np.searchsorted(cells, np.arange(_CELLS + 1)).astype(np.uint32)
    return Ladder(genuine, low, scale, starts)


@kernel
def _find_cells(scores: np.ndarray, low: np.float32, scale: np.float32, out: np.ndarray) -> None:
    """A higher score is never in a lower cell, however this rounds."""
    for k in range(len(scores)):
        place = (scores[k] - low) * scale + np.float32(1)
        place = place if place > np.float32(0) else np.float32(0)
        out[k] = np.int32(place if place < np.float32(_CELLS - 1) else np.float32(_CELLS - 1))


@kernel
def _rungs(
    scores: np.ndarray,
    held: np.ndarray,
    genuine: np.ndarray,
    low: np.float32,
    scale: np.float32,
    starts: np.ndarray,
) -> np.ndarray:
    """How many scores reach no genuine score, one, two, and so on. An empty mask holds all."""
    rungs, one = zeros(len(genuine) + 1, np.int64), np.uintp(1)
    own, cells = empty(scores.shape[1] + 1, np.float32), empty(scores.shape[1], np.uint32)
    for i in range(len(scores)):
        row = scores[i]
        if len(held):
            count = np.uintp(0)
            for j in range(len(row)):
                own[count] = row[j]
                count += np.uintp(held[i, j])
            row = own[:count]
        _find_cells(row, low, scale, cells)
        for j in range(len(row)):
            first, stop = np.uintp(starts[cells[j]]), np.uintp(starts[cells[j] + one])
            while first < stop:
                middle = (first + stop) >> one
                if genuine[middle] <= row[j]:
                    first = middle + one
                else:
                    stop = middle
            rungs[first] += row[j] == row[j]
    return rungs


def roc(genuine: np.ndarray, impostor: np.ndarray) -> Roc:
    """The ROC of float32 scores that fit in memory. NaN impostor scores are left out."""
    ladder = ladder_of(genuine)
    impostors, false_accepts = ladder.climb(impostor[None])
    return Roc(ladder.genuine, false_accepts, impostors)
