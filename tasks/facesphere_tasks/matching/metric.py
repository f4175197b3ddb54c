"""A learned metric: the directions in which people differ most and one person's scans least."""

from collections.abc import Sequence
from typing import NamedTuple, TypeVar

import numpy as np

from facesphere_tasks.matching.eigen import leading_eigenvectors

DIRECTIONS = 80
TAPER_MM = 20.0

Sums = TypeVar("Sums", bound=tuple)


class Scatter(NamedTuple):
    """Sums over some people's rows (N, F), which add up over groups of people."""

    people: int
    repeats: int
    """Scans beyond each person's first."""
    total: np.ndarray
    """(F,), of each person's mean."""
    between: np.ndarray
    """(F, F), of the outer products of those means."""
    within: np.ndarray
    """(F, F), of the outer products of each row less its person's mean."""


def add_up(parts: Sequence[Sums]) -> Sums:
    """Named tuples of sums, field by field."""
    return type(parts[0])(*(sum(field[1:], field[0]) for field in zip(*parts, strict=True)))


def split_by_person(rows: np.ndarray, people: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each person's mean row, and each row less its person's mean. Rows are sorted by person."""
    starts = np.flatnonzero(np.r_[True, people[1:] != people[:-1]])
    means = np.stack([own.mean(0) for own in np.split(rows, starts[1:])])
    return means, rows - np.repeat(means, np.diff(np.r_[starts, len(rows)]), axis=0)


def scatter(groups: Sequence[np.ndarray], people: Sequence[np.ndarray]) -> Scatter:
    """Of some groups of rows, and whose they are. Nobody is taken to be in two groups."""
    means, changes = map(np.concatenate, zip(*map(split_by_person, groups, people), strict=True))
    counts = len(means), len(changes) - len(means)
    return Scatter(*counts, means.sum(0), means.T @ means, changes.T @ changes)


def learn_metric(
    sums: Scatter, ridge: float, places_mm: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Regularised linear discriminant analysis: a mean (F,) and a basis (F, K).

    Its constants were chosen on development people of ICT-FaceKit.

    Args:
        ridge: Added to the variance within people, as a multiple of it.
        places_mm: (2, F), where on the face each feature lies. Covariances between distant places
            are then trusted less, which lets each region vary on its own as if there were more
            people.
    """
    mean = sums.total / sums.people
    between = sums.between / sums.people - np.outer(mean, mean)
    within = sums.within / max(sums.repeats, 1)
    variances = np.diag(within) + 1e-3 * np.abs(np.diag(between)).mean() + 1e-12
    scale = (ridge * (variances + np.median(variances)) / 2) ** -0.5  # makes the ridge 1
    scales = np.outer(scale, scale)
    between *= scales
    within *= scales
    if places_mm is not None:
        squared = sum((axis[:, None] - axis) ** 2 for axis in places_mm)
        distant = 1 - np.exp(-np.minimum(squared / (2 * TAPER_MM**2), 30))
        within *= 1 - 0.3 * distant
        between *= 1 - 0.15 * distant
    within[np.diag_indices_from(within)] += 1

    ratios, basis = leading_eigenvectors(between, within, min(DIRECTIONS, len(within)))
    ratios = np.maximum(ratios, 0)
    # Unreliable directions count little, and the strongest are held back lest a few decide alone.
    weights = np.sqrt(ratios / (ratios + 1)) / (1 + ratios / 10) ** 0.4
    return mean, (scale[:, None] * basis * weights).astype(np.float32)
