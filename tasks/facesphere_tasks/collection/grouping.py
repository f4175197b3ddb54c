"""Sorting scans into people, without ever holding all pairs.

Each scan's nearest neighbours set the threshold, and cut the collection into neighbourhoods. Within
a neighbourhood every pair counts: groups join by average linkage.
"""

from typing import NamedTuple

import numpy as np
from scipy.cluster.hierarchy import DisjointSet, linkage
from scipy.spatial.distance import squareform
from scipy.special import ndtr

from facesphere_tasks.collection.fits import fits
from facesphere_tasks.collection.sigmas import sigma_at

NEIGHBOURS = 16
NEIGHBOURHOOD = 2048
"""The most scans in one, and so in one person."""

# In the units of `sigmas`; chosen on development people of GNM Head, by scanners and depth cameras.
AS_ALIKE, CLEARLY_AS_ALIKE = 0.65, 0.45
"""Two groups must be this share as like each other as the looser is like itself, which keeps
look-alikes apart. The second share holds where they are `CLEAR` above the threshold."""
CLEAR = 1.5
"""A scan that is not this much nearer its own group than any other is in doubt."""


class Neighbours(NamedTuple):
    """(N, K): each scan's most alike others, best first."""

    scans: np.ndarray
    sigmas: np.ndarray


def nearest(sigmas: np.ndarray, rows: np.ndarray) -> Neighbours:
    """From `against_all` for some rows."""
    sigmas[np.arange(len(rows)), rows] = -np.inf
    count = min(NEIGHBOURS, sigmas.shape[1])
    best = np.argpartition(-sigmas, count - 1)[:, :count]
    best = np.take_along_axis(best, np.argsort(-np.take_along_axis(sigmas, best, 1)), 1)
    return Neighbours(best, np.take_along_axis(sigmas, best, 1))


def threshold(neighbours: Neighbours, error_rate: float) -> float:
    """The lowest at which chance explains at most this share of the pairs that reach it.

    This is Benjamini and Hochberg's rule, so it rises with the number of strangers.
    """
    scans, found = len(neighbours.sigmas), -np.sort(-neighbours.sigmas.ravel().astype(float))
    by_chance = scans * (scans - 1) * ndtr(-found)
    passed = np.flatnonzero((by_chance <= error_rate * np.arange(1, len(found) + 1)) & (found > 0))
    if not len(passed):
        return np.inf
    return sigma_at(error_rate * (passed[-1] + 1) / (scans * (scans - 1)))


def neighbourhoods(neighbours: Neighbours, least: float) -> list[np.ndarray]:
    """Sets of scans of a bounded size, cut where the links between them are weakest."""
    linked = DisjointSet(range(len(neighbours.scans)))
    scans, ranks = np.nonzero(neighbours.sigmas >= least)
    order = np.argsort(-neighbours.sigmas[scans, ranks], kind="stable")
    for a, b in np.column_stack([scans, neighbours.scans[scans, ranks]])[order].tolist():
        if linked.subset_size(a) + linked.subset_size(b) <= NEIGHBOURHOOD:
            linked.merge(a, b)
    packed: list[list[int]] = [[]]
    for subset in linked.subsets():
        if len(packed[-1]) + len(subset) > NEIGHBOURHOOD:
            packed.append([])
        packed[-1] += subset
    return [np.sort(rows) for rows in packed]


def link(sigmas: np.ndarray, least: float) -> tuple[np.ndarray, np.ndarray]:
    """From all pairs (N, N): the first scan of each scan's group, and whether it is in doubt."""
    count, top = len(sigmas), sigmas.max() + 1
    sigmas = sigmas * (1 - np.eye(count))
    groups = {scan: [scan] for scan in range(count)}
    within = dict.fromkeys(groups, 0.0)
    tree = linkage(squareform(top - sigmas, checks=False), "average") if count > 1 else []
    for joined, (first, second, distance, size) in enumerate(tree, count):
        a, b, between = int(first), int(second), top - distance
        if between < least or a not in groups or b not in groups:
            continue
        share = CLEARLY_AS_ALIKE if between > least + CLEAR else AS_ALIKE
        if between > share * min(within[a], within[b]):
            rows = groups[joined] = groups.pop(a) + groups.pop(b)
            within[joined] = sigmas[np.ix_(rows, rows)].sum() / (size * (size - 1))

    leaders = np.empty(count, int)
    for rows in groups.values():
        leaders[rows] = min(rows)
    people = np.unique(leaders, return_inverse=True)[1]
    fit = fits(sigmas, people)
    is_near = fit.rival_fit > np.maximum(least, CLEARLY_AS_ALIKE * fit.own)
    return leaders, is_near | ~(fit.own > np.maximum(least, fit.rival_fit + CLEAR))
