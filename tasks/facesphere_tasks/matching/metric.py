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
    means = (means - mean) / len(means) ** 0.5
    changes /= max(len(rows) - len(means), 1) ** 0.5
    variances = np.einsum("nf,nf->f", changes, changes) + 1e-3 * (means**2).sum(0).mean() + 1e-20
    scale = (ridge * (variances + np.median(variances)) / 2) ** -0.5  # makes the ridge 1
    means *= scale
    changes *= scale

    span = None
    if places_mm is None and rows.shape[1] > len(rows) + len(means):
        # The answer lies among the rows themselves, which are fewer than the features.
        span = np.linalg.qr(np.concatenate([means, changes]).T)[0]
        means, changes = means @ span, changes @ span
    within, between = changes.T @ changes, means.T @ means
    if places_mm is not None:
        squared = sum((axis[:, None] - axis) ** 2 for axis in places_mm.T)
        distant = 1 - np.exp(-np.minimum(squared / (2 * TAPER_MM**2), 30))
        within *= 1 - 0.3 * distant
        between *= 1 - 0.15 * distant
    within[np.diag_indices_from(within)] += 1

    size = len(within)
    ratios, basis = eigh(between, within, subset_by_index=(max(size - DIRECTIONS, 0), size - 1))
    basis, ratios = basis if span is None else span @ basis, np.maximum(ratios, 0)
    # Unreliable directions count little, and the strongest are held back lest a few decide alone.
    weights = np.sqrt(ratios / (ratios + 1)) / (1 + ratios / 10) ** 0.4
    return mean, (scale[:, None] * basis * weights).astype(np.float32)
