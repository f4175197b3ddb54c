"""Minimal redundancy, maximal relevance: equations 8 to 11 of the spherical harmonics paper.

Features are cut into three states. Every table of joint counts then comes from one product of
indicator matrices, and the counts of blocks of whole people add up.
"""

from typing import NamedTuple

import numpy as np

from facesphere_tasks.selection.blocks import Moments, person_bounds


class Counts(NamedTuple):
    """All that mutual information needs to know of some scans."""

    scans: int
    joint: np.ndarray
    """(2F, 2F): scans in which two features are each low (first F) or high (last F)."""
    within_people: np.ndarray
    """(F,): the sum over people of their scans times the feature's entropy among those scans."""


def discretise(features: np.ndarray, overall: Moments, spread: float) -> np.ndarray:
    """−1, 0 or 1: below, within or above `spread` standard deviations from the mean."""
    margin = spread * np.sqrt(overall.variance)
    high, low = features > overall.mean + margin, features < overall.mean - margin
    return high.astype(np.int8) - low


def count_states(states: np.ndarray, people: np.ndarray) -> Counts:
    """Count (scans, F) states that are sorted by person."""
    indicators = np.hstack([states < 0, states > 0]).astype(np.float32)
    bounds = person_bounds(people)
    sizes = np.diff(bounds)[:, None]
    low, high = np.split(np.add.reduceat(indicators, bounds[:-1]).astype(np.intp), 2, axis=1)
    n_log_n = _n_log_n(len(states))
    entropy = n_log_n[sizes] - n_log_n[low] - n_log_n[high] - n_log_n[sizes - low - high]
    return Counts(len(states), (indicators.T @ indicators).astype(np.int32), entropy.sum(0))


def pool_counts(parts: list[Counts]) -> Counts:
    """The counts of all the blocks together."""
    return Counts(*(sum(field[1:], field[0]) for field in zip(*parts, strict=True)))


def mrmr_order(counts: Counts, size: int) -> np.ndarray:
    """The first `size` features, by relevance less mean redundancy with those chosen."""
    scans, width = counts.scans, len(counts.within_people)
    n_log_n = _n_log_n(scans)
    joint = counts.joint.reshape(2, width, 2, width)
    low, high = counts.joint.diagonal().reshape(2, width)
    totals = np.stack([low, high, scans - low - high])
    # Entropies and informations are all times the number of scans.
    entropy = n_log_n[scans] - n_log_n[totals].sum(0)
    relevance = entropy - counts.within_people
    redundancy = np.zeros(width)
    table = np.empty((3, 3, width), np.intp)
    order = np.empty(min(size, width), np.intp)
    for place in range(len(order)):
        # Rounding lets ties go to the earlier feature whatever the order of the sums.
        best = order[place] = np.argmax(
            np.round((relevance - redundancy / max(place, 1)) / scans, 11)
        )
        relevance[best] = -np.inf
        table[:2, :2] = joint[:, best]
        table[:2, 2] = totals[:2, best, None] - table[:2, 0] - table[:2, 1]
        table[2] = totals - table[0] - table[1]
        redundancy += entropy[best] + entropy - n_log_n[scans] + n_log_n[table].sum((0, 1))
    return order


def _n_log_n(largest: int) -> np.ndarray:
    n = np.arange(largest + 1.0)
    return n * np.log(np.maximum(n, 1))
