"""How well the first so many features of a ranking recognise people."""

from collections.abc import Iterator, Sequence

import numpy as np

from facesphere_tasks.metrics.verification import roc

MOST_SCANS = 2500
"""How many training scans a subset size is chosen on."""
_OPERATING_POINTS = np.geomspace(1e-3, 1e-2, 5)


def candidate_sizes(largest: int, smallest: int, count: int) -> list[int]:
    """Up to `count` subset sizes in geometric steps."""
    sizes = np.geomspace(min(smallest, largest), largest, count)
    return np.unique(sizes.round().astype(int)).tolist()


def growing_distances(ranked: np.ndarray, sizes: Sequence[int]) -> Iterator[np.ndarray]:
    """Squared distances between all (scans, F) rows on the first `size` columns, for each size.

    The same (scans, scans) array is yielded each time.
    """
    centred = (ranked - ranked.mean(0)).astype(np.float32)
    squared = np.zeros((len(ranked), len(ranked)), np.float32)
    for start, stop in zip([0, *sizes], sizes, strict=False):
        added = centred[:, start:stop]
        norms, ones = (added**2).sum(1), np.ones(len(added), np.float32)
        squared += np.column_stack([added, norms, ones]) @ np.vstack([-2 * added.T, ones, norms])
        yield squared


def best_size(ranked: np.ndarray, people: np.ndarray) -> int:
    """A size near the best mean verification rate from 0.1% to 1% FAR.

    Sizes far apart often tie, and rounding would then decide between them. So this is their
    geometric mean, each weighted by e to the minus its shortfall in standard errors.
    """
    sizes = candidate_sizes(ranked.shape[1], smallest=16, count=16)
    same = people[:, None] == people
    genuine, impostor = np.flatnonzero(np.triu(same, 1)), np.flatnonzero(np.triu(~same, 1))
    if not len(genuine) or not len(impostor):
        return sizes[-1]
    curves = (
        roc(-squared.take(genuine), -squared.take(impostor))
        for squared in growing_distances(ranked, sizes)
    )
    merits = np.array([curve.verification_rate(_OPERATING_POINTS).mean() for curve in curves])
    best, pairs = merits.max(), len(genuine)
    error = max(np.sqrt(best * (1 - best) / pairs), 1 / pairs)
    return round(np.exp(np.average(np.log(sizes), weights=np.exp((merits - best) / error))))
