"""A face's relief: how its normals differ from the average face's, and where that can be believed.

Three steps make it. The average is subtracted. The main patterns of change within one person
(expression, leftover pose) are damped. Then each small region is scaled to like contrast, so that
one which is far off, under a hand or in a grimace, cannot outvote the others.
"""

from typing import NamedTuple

import numpy as np

from facesphere_tasks.maps.filters import blur
from facesphere_tasks.maps.grid import MASK, PIXEL_MM, X, Y

STEP = 2
"""Relief is kept on a grid this many times coarser than the range image's."""
FACE = MASK[::STEP, ::STEP] & MASK[::STEP, ::-STEP]
AXIS_X, AXIS_Y = X[0].reshape(-1, STEP).mean(1), Y[:, 0].reshape(-1, STEP).mean(1)
MIRROR_TRUST = 0.6
"""How far to believe a place that was filled in from the other side of the face."""


class Nuisance(NamedTuple):
    """What to take from normal maps. Maps are (2, rows, columns)."""

    mean: np.ndarray
    weight: np.ndarray
    patterns: np.ndarray
    """(K, 2 * rows * columns): orthogonal; each one's squared length is the share to remove."""


def shrink(images: np.ndarray) -> np.ndarray:
    """Range images (..., SIZE, SIZE) on the relief's grid."""
    return blur(images, 1.1, STEP)


def normal_maps(depth: np.ndarray) -> np.ndarray:
    """(..., 2, rows, columns): x and y of the unit normals of shrunk depth maps."""
    slope_y, slope_x = np.gradient(depth, -STEP * PIXEL_MM, STEP * PIXEL_MM, axis=(-2, -1))
    length = np.sqrt(1 + slope_x * slope_x + slope_y * slope_y)
    return np.stack([-slope_x / length, -slope_y / length], -3, dtype=np.float32)


def mirror(maps: np.ndarray) -> np.ndarray:
    """The normal maps of the same faces, left and right exchanged."""
    return maps[..., ::-1] * np.array([-1, 1], np.float32)[:, None, None]


def nuisance_patterns(changes: np.ndarray, count: int, floor: float) -> np.ndarray:
    """`Nuisance.patterns` that cut the `count` main variances of changes (N, ...) to `floor`."""
    changes = changes.reshape(len(changes), -1) / np.float32(np.sqrt(len(changes)))
    sketch = changes[np.linspace(0, len(changes) - 1, min(2 * count, len(changes))).astype(int)]
    for _ in range(2):  # subspace iteration
        sketch = np.linalg.qr(changes @ sketch.T)[0].T @ changes
    variances, mixtures = (part[..., -count:] for part in np.linalg.eigh(sketch @ sketch.T))
    variances = np.maximum(variances, 1e-6 * floor)
    removed = 1 - 1 / np.sqrt(1 + variances / floor)
    return ((mixtures * np.sqrt(removed / variances)).T @ sketch).astype(np.float32)


def deviation(normals: np.ndarray, nuisance: Nuisance) -> np.ndarray:
    """Normal maps (N, 2, rows, columns) less the average face and the nuisance."""
    flat = ((normals - nuisance.mean) * nuisance.weight).reshape(len(normals), -1)
    flat -= flat @ nuisance.patterns.T @ nuisance.patterns
    return flat.reshape(normals.shape)


def even_contrast(deviations: np.ndarray, seen: np.ndarray, floor: float) -> np.ndarray:
    """Fade what was not seen, and what deviates much more than `floor` over about a centimetre.

    `seen` is (N, rows, columns), from 0 to 1.
    """
    energy = blur(np.einsum("ncij,ncij->nij", deviations, deviations), 1.5) + np.float32(floor**2)
    belief = np.maximum(seen, MIRROR_TRUST * seen[..., ::-1])
    return deviations * (belief * energy ** np.float32(-0.75))[:, None]


def unit_rows(rows: np.ndarray) -> np.ndarray:
    """Rows (N, T) at length 1, so that their products are cosines."""
    return rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), np.float32(1e-20))


def cosine_scores(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """(a, b) scores from -1 to 1 between templates of length 1."""
    return first @ second.T
