"""A learned metric: the directions in which people differ most and one person's scans least."""

import numpy as np

DIRECTIONS = 80
TAPER_MM = 20.0


def split_by_person(rows: np.ndarray, people: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each person's mean row, and each row less its person's mean. Rows are sorted by person."""
    starts = np.flatnonzero(np.r_[True, people[1:] != people[:-1]])
    means = np.stack([own.mean(0) for own in np.split(rows, starts[1:])])
    return means, rows - np.repeat(means, np.diff(np.r_[starts, len(rows)]), axis=0)


def learn_metric(
    rows: np.ndarray, people: np.ndarray, ridge: float, places_mm: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Regularised linear discriminant analysis of rows (N, F): a mean (F,) and a basis (F, K).

    Args:
        ridge: Added to the variance within people, as a multiple of it.
        places_mm: (F, 2), where on the face each feature lies. Covariances between distant places
            are then trusted less, which lets each region vary on its own as if there were more
            people.
    """
    from scipy.linalg import eigh

    means, changes = split_by_person(rows, people)
    mean = means.mean(0)
    within = changes.T @ changes / max(len(rows) - len(means), 1)
    between = (means - mean).T @ (means - mean) / len(means)
    if places_mm is not None:
        squared = sum((axis[:, None] - axis) ** 2 for axis in places_mm.T)
        distant = 1 - np.exp(-np.minimum(squared / (2 * TAPER_MM**2), 30))
        within *= 1 - 0.3 * distant
        between *= 1 - 0.15 * distant
    variances = np.diag(within) + 1e-3 * np.diag(between).mean() + 1e-20
    within[np.diag_indices_from(within)] += ridge * (variances + np.median(variances)) / 2

    size = len(within)
    ratios, basis = eigh(between, within, subset_by_index=(max(size - DIRECTIONS, 0), size - 1))
    ratios = np.maximum(ratios, 0)
    # Unreliable directions count little, and the strongest are held back lest a few decide alone.
    weights = np.sqrt(ratios / (ratios + 1)) / (1 + ratios / 10) ** 0.4
    return mean, (basis * weights).astype(np.float32)
