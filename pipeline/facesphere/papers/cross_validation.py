"""Ten-fold identification of some people's scans, a task a fold."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from operator import itemgetter
from typing import TYPE_CHECKING, Any

import numpy as np

from facesphere.cluster.graphs import task
from facesphere.study.arrays import Array
from facesphere_tasks.selection import blocks, classifiers, subsets

if TYPE_CHECKING:
    from dask.delayed import Delayed


class CrossValidation:
    """Over all the given scans or, beyond `subsets.MOST_SCANS`, those of some of the people.

    `people` is sorted, and `features` has a row for each of `rows`. Refused scans are misses.
    """

    def __init__(
        self, features: Array, rows: np.ndarray, people: np.ndarray, ok: np.ndarray, seed: int
    ) -> None:
        some = blocks.some_people(people, subsets.MOST_SCANS)
        self.asked = int((classifiers.deal_folds(people[some], seed) >= 0).sum())
        some = some[ok[some]]
        self._features = task("gather_features", features.rows, rows[some])
        self._people = people[some]
        self._folds = classifiers.deal_folds(self._people, seed)
        self.is_possible = len(np.unique(self._people[self._folds >= 0])) > 1

    def nearest_neighbour(self, columns: np.ndarray) -> Delayed:
        return task("rate_folds", itemgetter(0), self.curve(columns, [len(columns)]))

    def curve(self, order: np.ndarray, sizes: Sequence[int]) -> Delayed:
        """The nearest neighbour's accuracy on each number of the ranked columns."""
        ranked = task("pick_features", _columns, self._features, order)
        hits = task(
            "classify_knn",
            classifiers.nearest_neighbour_hits,
            ranked,
            self._people,
            self._folds,
            sizes,
        )
        return task("rate_folds", _rates, [hits], self.asked)

    def svm(self, columns: np.ndarray) -> Delayed:
        chosen = task("pick_features", _columns, self._features, columns)
        return self._by_fold("classify_svm", classifiers.svm_hits, chosen)

    def forest(self, trees: int, seed: int) -> Delayed:
        return self._by_fold(
            "classify_forest", classifiers.forest_hits, self._features, trees, seed
        )

    def _by_fold(
        self, stage: str, count_hits: Callable[..., int], features: Delayed, *more: Any
    ) -> Delayed:
        hits = [
            task(stage, count_hits, features, self._people, self._folds == fold, *more)
            for fold in range(self._folds.max() + 1)
        ]
        return task("rate_folds", _rates, hits, self.asked)


def _columns(features: np.ndarray, columns: np.ndarray) -> np.ndarray:
    return features[:, columns]


def _rates(hits: list[Any], asked: int) -> Any:
    return (np.sum(hits, axis=0) / asked).tolist()
