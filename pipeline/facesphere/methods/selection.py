"""Feature selection and PCA as graphs over blocks of training scans.

`features` is a lazy (scans, F) array and `people` its rows' people, sorted.
"""

from __future__ import annotations

from itertools import combinations
from typing import TYPE_CHECKING

import numpy as np

from facesphere.cluster.graphs import reduce, task
from facesphere_tasks.selection import blocks, classifiers, components, mrmr, relieff, subsets

if TYPE_CHECKING:
    import dask.array as da
    from dask.delayed import Delayed

FOREST_SCANS = 5000


def relieff_weights(features: da.Array, people: np.ndarray, neighbours: int) -> Delayed:
    """(F,) weights."""
    parts, overall = _blocks(features, people)
    scaled = [task("scale_relieff", relieff.scaled_block, *part, overall) for part in parts]
    pairs = [*((block, None) for block in scaled), *combinations(scaled, 2)]
    weights = [
        task("weigh_relieff", relieff.partial_weights, a, b, neighbours, len(people))
        for a, b in pairs
    ]
    return reduce("sum_relieff", sum, weights)


def mrmr_order(features: da.Array, people: np.ndarray, spread: float, size: int) -> Delayed:
    """The first `size` columns, best first."""
    parts, overall = _blocks(features, people)
    counts = [
        task("count_mrmr", _count_states, rows, whose, overall, spread) for rows, whose in parts
    ]
    return task("order_mrmr", mrmr.mrmr_order, reduce("sum_mrmr", mrmr.pool_counts, counts), size)


def _count_states(
    rows: np.ndarray, people: np.ndarray, overall: blocks.Moments, spread: float
) -> mrmr.Counts:
    return mrmr.count_states(mrmr.discretise(rows, overall, spread), people)


def forest_importance(features: da.Array, people: np.ndarray, trees: int, seed: int) -> Delayed:
    """(F,) decreases of impurity, summed over a forest that is grown in parts."""
    rows, whose = gather(features, people, FOREST_SCANS)
    sub_forests = [
        task("grow_forest", classifiers.forest_importance, rows, whose, sub_forest)
        for sub_forest in classifiers.sub_forests(trees, seed)
    ]
    return reduce("sum_forest", sum, sub_forests)


def spans(features: da.Array, people: np.ndarray) -> Delayed:
    """(F,) float32: each feature's range, or 1 where it is constant."""
    return task("describe_features", _spans, _blocks(features, people)[1])


def _spans(overall: blocks.Moments) -> np.ndarray:
    return np.where(overall.high > overall.low, overall.high - overall.low, 1).astype(np.float32)


def best_size(features: da.Array, people: np.ndarray, order: Delayed, span: Delayed) -> Delayed:
    """How many of the ranked columns, each divided by its `span`, best verify these people."""
    rows, whose = gather(features, people, subsets.MOST_SCANS)
    return task("choose_size", _best_size, rows, whose, order, span)


def _best_size(rows: np.ndarray, people: np.ndarray, order: np.ndarray, span: np.ndarray) -> int:
    return subsets.best_size(rows[:, order] / span[order], people)


def depth_whitening(depth: da.Array, axes: int) -> Delayed:
    parts = [task("scatter_depth", components.scatter, part) for part in _row_blocks(depth)]
    return task("whiten_depth", components.whitening, reduce("sum_depth", sum, parts), axes)


def gather(features: da.Array, people: np.ndarray, limit: int) -> tuple[Delayed, np.ndarray]:
    """The rows of all people or, beyond about `limit` scans, of some; and whose they are."""
    rows = blocks.some_people(people, limit)
    chosen = features if len(rows) == len(people) else features[rows]
    return task("gather_features", np.concatenate, _row_blocks(chosen)), people[rows]


def _blocks(
    features: da.Array, people: np.ndarray
) -> tuple[list[tuple[Delayed, np.ndarray]], Delayed]:
    """Blocks of whole people with their rows' people, and the moments of them all."""
    spans = blocks.whole_people(people, blocks.BLOCK_SCANS)
    sizes = tuple(span.stop - span.start for span in spans)
    parts = _row_blocks(features.rechunk({0: sizes}))
    moments = [task("describe_features", blocks.moments, part) for part in parts]
    overall = task("describe_features", blocks.pool_moments, moments)
    return [(part, people[span]) for part, span in zip(parts, spans, strict=True)], overall


def _row_blocks(array: da.Array) -> list[Delayed]:
    whole_rows = array.rechunk(dict.fromkeys(range(1, array.ndim), -1))
    return list(whole_rows.to_delayed(optimize_graph=False).ravel())
