"""Feature selection and PCA as graphs over blocks of training scans."""

from __future__ import annotations

from itertools import combinations
from typing import TYPE_CHECKING

import numpy as np

from facesphere.cluster.graphs import reduce, task
from facesphere.methods.method import TrainingSet
from facesphere_tasks.selection import blocks, classifiers, components, mrmr, relieff, subsets

if TYPE_CHECKING:
    from dask.delayed import Delayed

FOREST_SCANS = 5000


class Selection:
    """Graphs that rank the F columns of one input, and share what they read."""

    def __init__(self, training: TrainingSet, name: str) -> None:
        self._training, self._name, self._blocks = training, name, training.blocks(name)
        moments = [task("describe_features", blocks.moments, rows) for rows, _ in self._blocks]
        self._overall = task("describe_features", blocks.pool_moments, moments)
        self.spans = task("describe_features", _spans, self._overall)
        """(F,) float32: each feature's range, or 1 where it is constant."""

    def relieff_weights(self, neighbours: int) -> Delayed:
        """(F,) weights."""
        scaled = [
            task("scale_relieff", relieff.scaled_block, *b, self._overall) for b in self._blocks
        ]
        pairs, scans = (
            [*((b, None) for b in scaled), *combinations(scaled, 2)],
            len(self._training.rows),
        )
        weights = [
            task("weigh_relieff", relieff.partial_weights, *pair, neighbours, scans)
            for pair in pairs
        ]
        return reduce("sum_relieff", sum, weights)

    def mrmr_order(self, spread: float, size: int) -> Delayed:
        """The first `size` columns, best first."""
        counts = [
            task("count_mrmr", _count_states, *b, self._overall, spread) for b in self._blocks
        ]
        return task(
            "order_mrmr", mrmr.mrmr_order, reduce("sum_mrmr", mrmr.pool_counts, counts), size
        )

    def forest_importance(self, trees: int, seed: int) -> Delayed:
        """(F,) decreases of impurity, summed over a forest that is grown in parts."""
        rows, people = self._gathered(FOREST_SCANS)
        sub_forests = [
            task("grow_forest", classifiers.forest_importance, rows, people, sub_forest)
            for sub_forest in classifiers.sub_forests(trees, seed)
        ]
        return reduce("sum_forest", sum, sub_forests)

    def best_size(self, order: Delayed) -> Delayed:
        """How many of the ranked columns, each divided by its span, best verify these people."""
        return task(
            "choose_size", _best_size, *self._gathered(subsets.MOST_SCANS), order, self.spans
        )

    def _gathered(self, limit: int) -> tuple[Delayed, np.ndarray]:
        """The rows of all people or, beyond about `limit` scans, of some; and whose they are."""
        people = self._training.subjects
        places = blocks.some_people(people, limit)
        return self._training.read(self._name, places), people[places]


def _spans(overall: blocks.Moments) -> np.ndarray:
    return np.where(overall.high > overall.low, overall.high - overall.low, 1).astype(np.float32)


def _count_states(
    rows: np.ndarray, people: np.ndarray, overall: blocks.Moments, spread: float
) -> mrmr.Counts:
    return mrmr.count_states(mrmr.discretise(rows, overall, spread), people)


def _best_size(rows: np.ndarray, people: np.ndarray, order: np.ndarray, span: np.ndarray) -> int:
    return subsets.best_size(rows[:, order] / span[order], people)


def depth_whitening(training: TrainingSet, axes: int) -> Delayed:
    parts = [
        task("scatter_depth", components.scatter, rows) for rows, _ in training.blocks("depth")
    ]
    return task("whiten_depth", components.whitening, reduce("sum_depth", sum, parts), axes)
