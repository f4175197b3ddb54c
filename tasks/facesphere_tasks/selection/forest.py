"""Breiman's random forest: trees grown to pure leaves by Gini impurity, on √F features a node.

It is written for hundreds of classes. The impurity of a split follows from two sums of squares,
which one scan changes in a few steps, however many people there are. The random draws are the ones
that scikit-learn makes, so a seed grows the same trees here as there, unless a feature is flat
within a node.
"""

from typing import NamedTuple

import numpy as np

from facesphere_tasks.jit import kernel, signed

TIED = np.float32(1e-7)
"""No split falls between values that are this close."""
_DE_BRUIJN = np.uint64(0x03F79D71B4CB0A89)
_BIT_PLACES = np.argsort((_DE_BRUIJN << np.arange(64, dtype=np.uint64)) >> np.uint64(58))
"""The place of a word's only set bit, by the top six bits of its product with `_DE_BRUIJN`."""


class Forest(NamedTuple):
    """What is left of the trees, summed over them."""

    votes: np.ndarray
    """(asked, people)."""
    importance: np.ndarray
    """(F,): each feature's share of the decrease of impurity."""


class _Columns(NamedTuple):
    """Each (F, scans)."""

    ranks: np.ndarray
    """Each scan's place among a feature's rising values."""
    scans: np.ndarray
    values: np.ndarray
    """These two are in that order."""


def grow_forest(
    features: np.ndarray, people: np.ndarray, asked: np.ndarray, seeds: list[int]
) -> Forest:
    """A tree for each seed, on (scans, F) features of people numbered from 0.

    The (asked, F) features of other scans go down each tree as it grows, so none is kept.
    """
    values = np.ascontiguousarray(features.T, np.float32)
    scans = np.argsort(values, axis=1).astype(np.uint32)
    ranks = np.empty_like(scans)
    np.put_along_axis(ranks, scans, np.arange(len(people), dtype=np.uint32), 1)
    columns = _Columns(ranks, scans, np.take_along_axis(values, scans, 1))
    people, asked = people.astype(np.uint32), np.ascontiguousarray(asked, np.float32)
    votes, importance = np.zeros((len(asked), people.max() + 1)), np.zeros(len(values))
    for seed in seeds:
        drawn = np.random.RandomState(seed).randint(len(people), size=len(people), dtype=np.int32)
        weights = np.bincount(drawn, minlength=len(people))
        state = np.random.RandomState(seed).randint(2**31 - 1, size=1).astype(np.uint32)
        decrease = _grow_tree(columns, people, weights, np.maximum(state, 1), asked, votes)
        importance += decrease / (decrease.sum() or 1)
    return Forest(votes, importance)


@kernel
def _grow_tree(
    columns: _Columns,
    people: np.ndarray,
    weights: np.ndarray,
    state: np.ndarray,
    asked: np.ndarray,
    votes: np.ndarray,
) -> np.ndarray:
    """Depth first, the lower side first. Returns each feature's decrease of impurity."""
    decrease, features = np.zeros(len(columns.ranks)), np.arange(len(columns.ranks))
    counts, lower = np.zeros(votes.shape[1], np.int64), np.zeros(votes.shape[1], np.int64)
    marks, rising = np.zeros(len(people) // 64 + 1, np.uint64), np.empty(len(people), np.uint32)
    nodes = [(np.flatnonzero(weights).astype(np.uint32), np.arange(len(asked)))]
    while nodes:
        scans, passing = nodes.pop()
        counts[:] = 0
        for scan in scans:
            counts[people[scan]] += weights[scan]
        weight, squares = counts.sum(), (counts * counts).sum()
        least, chosen, last, threshold = np.inf, -1, 0, 0.0
        # Features are drawn without replacement: flat ones go to the front, others to the back.
        flat = tried = 0
        enough = max(int(np.sqrt(len(features))), 1) if squares < weight * weight else 0
        while enough and flat + tried < len(features) and (flat + tried < enough or not tried):
            place = flat + _next_random(state) % (len(features) - tried - flat)
            feature = features[place]
            ranks = _sorted_ranks(columns.ranks[feature], scans, marks, rising)
            order, values = columns.scans[feature], columns.values[feature]
            if values[ranks[-1]] <= values[ranks[0]] + TIED:
                features[place], features[flat] = features[flat], feature
                flat += 1
                continue
            tried += 1
            features[place], features[-tried] = features[-tried], feature
            lower[:] = 0
            node = counts, weight, squares
            impurity, cut = _best_cut(ranks, order, values, people, weights, node, lower)
            if impurity < least:
                least, chosen, last = impurity, feature, ranks[cut]
                threshold = float(values[ranks[cut]]) / 2 + float(values[ranks[cut + 1]]) / 2
        if chosen < 0:
            for asking in passing:
                votes[asking] += counts / weight
            continue
        decrease[chosen] += weight - squares / weight - least
        is_lower, goes_lower = np.empty(len(scans), np.bool_), np.empty(len(passing), np.bool_)
        for k, scan in enumerate(scans):
            is_lower[k] = columns.ranks[chosen, scan] <= last
        for k, asking in enumerate(passing):
            goes_lower[k] = asked[asking, chosen] <= threshold
        nodes.append((scans[~is_lower], passing[~goes_lower]))
        nodes.append((scans[is_lower], passing[goes_lower]))
    return decrease


@kernel
def _next_random(state: np.ndarray) -> int:
    """31 bits of Marsaglia's 32-bit xorshift."""
    state[0] ^= state[0] << np.uint32(13)
    state[0] ^= state[0] >> np.uint32(17)
    state[0] ^= state[0] << np.uint32(5)
    return signed(state[0]) % 2**31


@kernel
def _sorted_ranks(
    ranks: np.ndarray, scans: np.ndarray, marks: np.ndarray, out: np.ndarray
) -> np.ndarray:
    """Ranks are distinct and small, so they are marked as bits and read back in order."""
    one, count = np.uint64(1), np.uint64(0)
    for scan in scans:
        marks[ranks[scan] >> np.uint32(6)] |= one << np.uint64(ranks[scan] & np.uint32(63))
    for word in range(len(marks)):
        bits, marks[word] = marks[word], 0
        while bits:
            lowest = bits & (~bits + one)
            out[count] = 64 * word + _BIT_PLACES[(lowest * _DE_BRUIJN) >> np.uint64(58)]
            bits, count = bits ^ lowest, count + one
    return out[:count]


@kernel
def _best_cut(
    ranks: np.ndarray,
    order: np.ndarray,
    values: np.ndarray,
    people: np.ndarray,
    weights: np.ndarray,
    node: tuple[np.ndarray, int, int],
    lower: np.ndarray,
) -> tuple[float, int]:
    """The least weighted impurity of two sides, and the place of the lower side's last rank.

    `node` is each person's weight in it, their sum, and the sum of their squares.
    """
    counts, above, squares_above = node
    least, cut, below, squares_below = np.inf, 0, 0, 0
    for place in range(len(ranks) - 1):
        scan = order[ranks[place]]
        person, moved = people[scan], weights[scan]
        squares_below += moved * (2 * lower[person] + moved)
        squares_above -= moved * (2 * (counts[person] - lower[person]) - moved)
        lower[person] += moved
        below, above = below + moved, above - moved
        impurity = above * (1 - squares_above / (above * above))
        impurity += below * (1 - squares_below / (below * below))
        if impurity < least and values[ranks[place + 1]] > values[ranks[place]] + TIED:
            least, cut = impurity, place
    return least, cut
