"""Relief-F and mRMR as scikit-learn feature selectors, for matrices that fit in memory."""

from __future__ import annotations

from itertools import combinations
from numbers import Integral
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.feature_selection import SelectorMixin
from sklearn.utils import check_scalar
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from facesphere_tasks.selection import blocks, mrmr, relieff, subsets


class _Selector(SelectorMixin, BaseEstimator):
    n_features_to_select: int | None

    def fit(self, X: Any, y: Any) -> Self:
        """Rank the columns of (samples, features) `X` by how well they tell the classes `y`."""
        X, y = validate_data(self, X, y, dtype=[np.float64, np.float32])
        check_classification_targets(y)
        size = self.n_features_to_select
        if size is not None:
            check_scalar(size, "n_features_to_select", Integral, min_val=1)
        people = np.unique(y, return_inverse=True)[1]
        by_person = np.argsort(people, kind="stable")
        X, people = X[by_person], people[by_person]
        self.order_ = self._rank(X, people)
        if size is None:
            rows = blocks.some_people(people, subsets.MOST_SCANS)
            size = subsets.best_size(X[np.ix_(rows, self.order_)], people[rows])
        self.n_features_ = min(size, len(self.order_))
        return self

    def _rank(self, features: np.ndarray, people: np.ndarray) -> np.ndarray:
        raise NotImplementedError

    def _get_support_mask(self) -> np.ndarray:
        check_is_fitted(self)
        return np.isin(np.arange(self.n_features_in_), self.order_[: self.n_features_])

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


class ReliefF(_Selector):
    """Keeps the features of highest Relief-F weight.

    With `n_features_to_select=None`, the number that best verifies the classes given to `fit`.
    After fitting: `feature_importances_`, `order_` (best first) and `n_features_` (how many kept).
    """

    def __init__(self, n_features_to_select: int | None = None, n_neighbors: int = 10) -> None:
        self.n_features_to_select = n_features_to_select
        self.n_neighbors = n_neighbors

    def _rank(self, features: np.ndarray, people: np.ndarray) -> np.ndarray:
        neighbours = int(check_scalar(self.n_neighbors, "n_neighbors", Integral, min_val=1))
        overall = blocks.moments(features)
        parts = [
            relieff.scaled_block(features[rows], people[rows], overall)
            for rows in blocks.whole_people(people, 256)
        ]
        pairs = [*((part, None) for part in parts), *combinations(parts, 2)]
        self.feature_importances_ = np.sum(
            [relieff.partial_weights(a, b, neighbours, len(people)) for a, b in pairs], axis=0
        )
        return np.argsort(-self.feature_importances_, kind="stable")


class MRMR(_Selector):
    """Keeps the first features in mRMR's order, cut into three states at mean ± `spread` σ.

    With `n_features_to_select=None`, the number that best verifies the classes given to `fit`.
    After fitting: `order_` (best first) and `n_features_` (how many kept).
    """

    def __init__(self, n_features_to_select: int | None = None, spread: float = 0.5) -> None:
        self.n_features_to_select = n_features_to_select
        self.spread = spread

    def _rank(self, features: np.ndarray, people: np.ndarray) -> np.ndarray:
        states = mrmr.discretise(features, blocks.moments(features), self.spread)
        size = self.n_features_to_select or features.shape[1]
        return mrmr.mrmr_order(mrmr.count_states(states, people), size)
