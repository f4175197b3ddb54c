"""The distribution of impostor scores, from the highest ones and a sample of the rest."""

from typing import Any, NamedTuple

import numpy as np

from facesphere_tasks.metrics.tally import ALL, KEPT, Pairs, Tally, join
from facesphere_tasks.metrics.verification import ENOUGH_ERRORS, allowed_errors, far_ladder


class Impostors(NamedTuple):
    """Impostor pairs by descending score, each standing for `weights` pairs."""

    pairs: Pairs
    weights: np.ndarray
    highest: np.ndarray
    """The highest scores, descending, with none left out."""
    total: int

    def threshold(self, far: float) -> float:
        """The lowest score that at most `far` of the scores exceed; estimated below `highest`."""
        allowed = min(int(allowed_errors(far, self.total)), self.total - 1)
        if allowed < len(self.highest):
            return float(self.highest[allowed])
        place = np.searchsorted(np.cumsum(self.weights), allowed, side="right")
        return float(self.pairs.scores.take(place, mode="clip"))

    def ladder(self) -> list[dict[str, Any]]:
        """Thresholds at every quarter decade of false accept rate that the pairs can show."""
        rungs = []
        for far in far_ladder(self.total, 4).tolist():
            threshold, allowed = self.threshold(far), int(allowed_errors(far, self.total))
            above = self.weights[self.pairs.scores > threshold].sum()
            if allowed < len(self.highest):
                above = (self.highest[:allowed] > threshold).sum()
            rung = {
                "far": far,
                "threshold": threshold,
                "false_accepts": round(above),
                "exact": allowed < len(self.highest) or len(self.weights) == self.total,
                "supported": allowed >= ENOUGH_ERRORS,
            }
            rungs.append(rung)
        return rungs


def false_accepts_by_scan(tally: Tally, impostors: Impostors, threshold: float) -> np.ndarray:
    """The impostor pairs above a threshold that each scan is in; estimated below `highest`."""
    is_exact = threshold >= impostors.highest[-1]
    pairs = tally.highest if is_exact else impostors.pairs
    above = pairs.scores > threshold
    weights, scans = None if is_exact else impostors.weights[above], len(tally.impostor_pairs)
    return np.add(*(np.bincount(side[above], weights, scans) for side in (pairs.i, pairs.j)))


def impostors_of(tally: Tally) -> Impostors:
    """The highest pairs at weight 1, and weighted samples of the rest.

    Of the pairs tied at the lowest kept score, the tally holds an arbitrary few. The sample stands
    in for all of them, so that the result does not depend on the size of a tile.
    """
    kept, total = tally.highest, tally.impostors[ALL]
    highest = np.sort(kept.scores)[::-1]
    if len(highest) == total:
        parts = [(kept, total)]
    else:
        above = kept.scores > highest[-1]
        rest = tally.sample.pick(tally.sample.scores <= highest[-1]), total - int(above.sum())
        if stride := len(highest) // (2 * KEPT):
            middle = above & (kept.scores <= highest[KEPT])
            lots = (kept.i.view(np.uint32) * np.uint32(40503) + kept.j.view(np.uint32)) % stride
            top = kept.pick(above & ~middle)
            parts = [(top, len(top.i)), (kept.pick(middle & (lots == 0)), int(middle.sum())), rest]
        else:
            parts = [(kept.pick(above), int(above.sum())), rest]
    pairs = join([some for some, _ in parts])
    weights = np.concatenate([np.full(len(p.i), count / max(len(p.i), 1)) for p, count in parts])
    order = np.lexsort([pairs.i.astype(np.int64) << 32 | pairs.j, -pairs.scores])
    return Impostors(pairs.pick(order), weights[order], highest, total)
