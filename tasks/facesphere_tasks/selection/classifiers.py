"""Identification by cross-validated classifiers: Figs. 9, 10 and Table V of the first paper."""

from collections.abc import Sequence

import numpy as np

from facesphere_tasks.selection.blocks import person_bounds
from facesphere_tasks.selection.forest import grow_forest
from facesphere_tasks.selection.subsets import growing_distances

FOLDS = 10


def deal_folds(people: np.ndarray, seed: int) -> np.ndarray:
    """The fold of each scan, sorted by person, dealt so that nobody's scans bunch in one fold.

    A person's only scan cannot be recognised from others. It gets −1: always learnt, never asked.
    """
    sizes = np.diff(person_bounds(people))
    shuffled = np.lexsort([np.random.default_rng(seed).random(len(people)), people])
    asked = shuffled[np.repeat(sizes > 1, sizes)]
    folds = np.full(len(people), -1)
    folds[asked] = np.arange(len(asked)) % FOLDS
    return folds


def nearest_neighbour_hits(
    ranked: np.ndarray, people: np.ndarray, folds: np.ndarray, sizes: Sequence[int]
) -> list[int]:
    """Scans whose nearest scan in another fold is the same person's, on each number of columns."""
    barred = np.where(folds[:, None] == folds, np.float32(np.inf), np.float32(0))
    return [
        int(np.sum((people[(squared + barred).argmin(1)] == people) & (folds >= 0)))
        for squared in growing_distances(ranked, sizes)
    ]


def svm_hits(features: np.ndarray, people: np.ndarray, asked: np.ndarray) -> int:
    """Right answers on the `asked` scans of a linear SVM fitted to the rest, standardised."""
    from sklearn.preprocessing import StandardScaler
    from sklearn.svm import SVC

    scaled = StandardScaler().fit(features[~asked]).transform(features).astype(np.float64)
    products = scaled @ scaled[~asked].T
    svm = SVC(kernel="precomputed").fit(products[~asked], people[~asked])
    return int(np.sum(svm.predict(products[asked]) == people[asked]))


def forest_hits(
    features: np.ndarray, people: np.ndarray, asked: np.ndarray, trees: int, seed: int
) -> int:
    """Right answers on the `asked` scans of a random forest fitted to the rest."""
    known, whose = np.unique(people[~asked], return_inverse=True)
    seeds = [own for part in sub_forests(trees, seed) for own in part]
    votes = grow_forest(features[~asked], whose, features[asked], seeds).votes
    return int(np.sum(known[votes.argmax(1)] == people[asked]))


def forest_importance(features: np.ndarray, people: np.ndarray, seeds: list[int]) -> np.ndarray:
    """Each feature's share of the decrease of impurity, summed over a tree for each seed."""
    whose = np.unique(people, return_inverse=True)[1]
    return grow_forest(features, whose, features[:0], seeds).importance


def sub_forests(trees: int, seed: int) -> list[list[int]]:
    """The seeds of a forest's trees, in parts that are each worth a task."""
    counts = [min(20, trees - start) for start in range(0, trees, 20)]
    seeds = np.random.SeedSequence(seed).generate_state(len(counts))
    return [
        np.random.RandomState(own).randint(2**31 - 1, size=count).tolist()
        for count, own in zip(counts, seeds, strict=True)
    ]
