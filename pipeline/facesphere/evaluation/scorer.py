"""One method's scores between two ranges of scans.

`compare` only ever sees the same blocks of scans, whatever the size of a tile or the number of
workers, so that rounding is the same too.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from facesphere.errors import FacesphereError

if TYPE_CHECKING:
    from facesphere.methods.templates import Templates

BLOCK, LARGE_BLOCK = 256, 1024
LARGE_COHORT = 8192
"""Above so many scans, built-in methods get large blocks, which waste less on their preparation."""


@dataclass(frozen=True)
class Scorer:
    """One method on a cohort's scans, which are numbered from 0."""

    name: str
    compare: Callable[[np.ndarray, np.ndarray], np.ndarray]
    templates: Templates
    rows: np.ndarray
    """Each scan's row in the study; −1 if it was refused."""
    trusted: bool = True
    """False for a user's method, whose scores are checked."""
    adds: Callable[[np.ndarray, np.ndarray], np.ndarray] | None = None
    """The part of `compare` that is left where another method's scores are known."""

    def added_to(self, scores: np.ndarray, down: slice, across: slice) -> np.ndarray:
        """As `tile`, given that other method's."""
        assert self.adds
        own = replace(self, compare=self.adds).tile(down, across)
        return np.add(scores, own, out=own)

    def tile(self, down: slice, across: slice) -> np.ndarray:
        """Scores between two ranges that are equal or apart; NaN for refused scans."""
        left = self._blocks(down)
        right = left if down == across else self._blocks(across)
        scores = np.full((len(self.rows[down]), len(self.rows[across])), np.nan, np.float32)
        for place, (i, a) in enumerate(left):
            for j, b in right[place:] if right is left else right:
                block = self._compare(a, b)
                if a is b:
                    if not self.trusted:
                        _check_similarity(self.name, block.astype(float))
                    block = np.where(i[:, None] <= i, block, block.T)
                scores[_cells(i, j)] = block
                if right is left:
                    scores[_cells(j, i)] = block.T
        return scores

    def _blocks(self, span: slice) -> list[tuple[np.ndarray, np.ndarray]]:
        """The places and templates of the accepted scans of each block."""
        rows = self.rows[span]
        size = LARGE_BLOCK if self.trusted and len(self.rows) > LARGE_COHORT else BLOCK
        accepted = np.flatnonzero(rows >= 0)
        groups = np.split(accepted, np.searchsorted(accepted, range(size, len(rows), size)))
        return [(group, self.templates.read(rows[group])) for group in groups if len(group)]

    def _compare(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        block = np.asarray(self.compare(a, b))
        if block.shape != (len(a), len(b)):
            raise FacesphereError(
                f"Method {self.name}: compare gave shape {block.shape} for {len(a)} and {len(b)} "
                "templates. It must give a score for every pair."
            )
        return block


def _check_similarity(method: str, scores: np.ndarray) -> None:
    """Of some scans against themselves. A hundredth of the range is allowed for rounding."""
    scores = np.where(np.isfinite(scores), scores, np.nan)
    if len(scores) < 3 or np.isnan(scores).all():
        return
    rounding = 0.01 * (np.nanmax(scores) - np.nanmin(scores)) + 1e-4 * np.nanmax(np.abs(scores))
    if len(uneven := np.argwhere(np.abs(scores - scores.T) > rounding)):
        i, j = uneven[0]
        raise FacesphereError(
            f"Method {method}: compare is not symmetric. It gave {scores[i, j]:.6g} for a pair, "
            f"and {scores[j, i]:.6g} the other way round. Return the mean of both."
        )
    alone = np.maximum.outer(scores.diagonal(), scores.diagonal())
    if (scores > alone + rounding).any() and not (scores < alone - rounding).any():
        raise FacesphereError(
            f"Method {method}: compare looks like a distance, as a scan scores lowest against "
            "itself. Higher must mean more alike: return its negative."
        )


def _cells(i: np.ndarray, j: np.ndarray) -> tuple[slice | np.ndarray, slice | np.ndarray]:
    if i[-1] - i[0] == len(i) - 1 and j[-1] - j[0] == len(j) - 1:
        return slice(i[0], i[-1] + 1), slice(j[0], j[-1] + 1)
    return i[:, None], j
