"""The skin chart: the grid on which the head's surface is laid out.

A row is a horizontal slice of the average head, and a column a distance along that slice from the
face's midline. So near the nose the chart's axes are the face's x and y.
"""

from functools import cache

import numpy as np

# Millimetres. The steps are fine over the face and coarse over the scalp.
_HALF = np.r_[0:36:1.0, 36:69:1.5, 69:120:3.0, 120:170:5.0, 170:311:14.0]
AROUND = np.r_[-_HALF[:0:-1], _HALF].astype(np.float32)
HEIGHT = np.r_[-90:-82:1.0, -82:-50:1.5, -50:45:1.0, 46:80:2.0, 80:136:4.0, 135:139:1.0]
HEIGHT = HEIGHT.astype(np.float32)
SHAPE = len(HEIGHT), len(AROUND)
MIDLINE = len(_HALF) - 1
NOSE_TIP = int(np.abs(HEIGHT).argmin()), MIDLINE
LIP_LINE_MM = -37.0


@cache
def grid_triangles(rows: int, columns: int) -> np.ndarray:
    """(triangles, 3): two for each cell of a grid whose vertices are numbered row by row."""
    corner = np.arange(rows * columns).reshape(rows, columns)[:-1, :-1].ravel()
    right, above = corner + 1, corner + columns
    return np.r_[np.c_[corner, right, above], np.c_[right, above + 1, above]]


def triangles() -> np.ndarray:
    return grid_triangles(*SHAPE)


def bell(axis: np.ndarray, centre: float, reach: float) -> np.ndarray:
    """A Gaussian of unit height that falls to 1/e at `reach` from its centre."""
    return np.exp(-np.minimum(((axis - np.float32(centre)) / np.float32(reach)) ** 2, 30))


def patch(around: float, height: float, wide: float, high: float) -> np.ndarray:
    """(rows, columns): a Gaussian bump on the chart, with a mirror twin if off the midline."""
    across = sum(bell(AROUND, side, wide) for side in {around, -around})
    return bell(HEIGHT, height, high)[:, None] * across


def movement(
    around: float, height: float, wide: float, high: float, out: float, up: float, forward: float
) -> np.ndarray:
    """(3, rows, columns): a patch of skin and its twin, moved alike."""
    direction = np.empty((3, 1, len(AROUND)), np.float32)
    direction[0], direction[1], direction[2] = out * np.tanh(AROUND / 12), up, forward
    return direction * patch(around, height, wide, high)


def smooth_field(
    rng: np.random.Generator, count: int, length_mm: float, symmetric: bool = False
) -> np.ndarray:
    """(count, rows, columns): Gaussian random fields of unit variance, alike over `length_mm`."""
    down, across = _field_bases(length_mm, symmetric)
    return down @ rng.standard_normal((count, down.shape[1], len(across)), np.float32) @ across


@cache
def _field_bases(length_mm: float, symmetric: bool) -> tuple[np.ndarray, np.ndarray]:
    def basis(axis: np.ndarray) -> np.ndarray:
        axis = axis.clip(-130, 130)
        knots = np.arange(axis.min() - length_mm, axis.max() + 2 * length_mm, 0.9 * length_mm)
        bells = np.stack([bell(axis, knot, length_mm) for knot in knots], 1)
        return bells / np.linalg.norm(bells, axis=1, keepdims=True)

    # The hypotenuse is |x| without its crease down the middle.
    return basis(HEIGHT), basis(np.hypot(AROUND, 6) if symmetric else AROUND).T.copy()
