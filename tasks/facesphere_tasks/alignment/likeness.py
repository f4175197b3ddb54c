"""Whether what the reference was fitted to is really a face."""

from functools import cache
from typing import NamedTuple

import numpy as np

from facesphere_tasks.alignment.cloud import voxel_means
from facesphere_tasks.alignment.fit import Fit
from facesphere_tasks.alignment.reference import AXIS_X, AXIS_Y, BOTTOM, LEFT, STEP_MM, reference

CLOSE_MM = 2.5


class Likeness(NamedTuple):
    coverage: float = 0
    """The share of the middle of the face that has points on it."""
    nose: float = 0
    """The same for the nose alone."""
    eye: float = 0
    """The same for the better seen of the eye sockets."""
    relief: float = 0
    """Correlation with the average face in this expression, once a dome is taken from both."""
    upper_relief: float = 0
    """The same for the bridge of the nose, the eyes and the brow, which expression spares."""
    residual_mm: float = 0
    """The median distance from the bent reference."""
    sunken: float = 0
    """The share of the middle of the face where there are only points well under the skin."""
    strain: float = 0
    """How far the reference had to bend: the root mean square of its modes' weights."""
    asymmetry_mm: float = 0
    """The median difference between the two sides, where both are seen."""

    @property
    def score(self) -> float:
        """About 0.9 for a whole face, 0.7 for a turned or covered one, less for other things."""
        relief = (self.relief + 2 * self.upper_relief) / 3
        flaws = 0.1 * max(self.residual_mm - 0.5, 0) + 0.3 * max(self.strain - 1.2, 0) + self.sunken
        flaws += 0.08 * max(self.asymmetry_mm - 1.2, 0)
        return max(relief * (self.coverage * self.nose * self.eye) ** 0.25 - flaws, 0)


@cache
def _regions() -> list[np.ndarray]:
    """Masks over the reference: the middle of the face, the nose and each eye."""
    x, y = AXIS_X, AXIS_Y[:, None]
    ovals = (0, 16, 54, 52), (0, 11, 15, 21), (-28, 34, 18, 16), (28, 34, 18, 16)
    return [np.hypot((x - cx) / sx, (y - cy) / sy) < 1 for cx, cy, sx, sy in ovals]


@cache
def _cells(side: int) -> np.ndarray:
    """For each reference pixel, the number of its square of `side` pixels."""
    return np.arange(len(AXIS_Y))[:, None] // side * len(AXIS_X) + np.arange(len(AXIS_X)) // side


def likeness(points: np.ndarray, fit: Fit) -> Likeness:
    """Judge a fit by evenly spread points (N, 3) in mm, about 6 mm apart or all that there are."""
    regions = _regions()
    sparse = len(points) < 4.5 * len(voxel_means(points, 18.0))
    cell = _cells(5 if sparse else 3)
    x, y, z = fit.place(points).T
    row = np.rint((y - BOTTOM) / STEP_MM).astype(int).clip(0, len(AXIS_Y) - 1)
    column = np.rint((x - LEFT) / STEP_MM).astype(int).clip(0, len(AXIS_X) - 1)
    inside = regions[0][row, column]
    x, y, z, row, column = (values[inside] for values in (x, y, z, row, column))
    own = cell[row, column]

    surface = fit.surface()
    slope_y, slope_x = (slope[row, column] for slope in np.gradient(surface, STEP_MM))
    gap = z - surface[row, column] - slope_x * (x - AXIS_X[column]) - slope_y * (y - AXIS_Y[row])
    gap /= np.sqrt(1 + slope_x**2 + slope_y**2)
    # Only the outermost layer counts: meshes have eyeballs and teeth under the skin.
    near, front = np.abs(gap) < 2.5 * CLOSE_MM, np.full(cell.size, -np.inf)
    np.maximum.at(front, own[near], gap[near].astype(np.float64))
    near &= gap > front[own] - 1.5 * CLOSE_MM
    close = near & (np.abs(gap) < CLOSE_MM)
    if np.count_nonzero(close & (y > 15)) < 15:
        return Likeness()

    def cells_of(chosen: np.ndarray) -> np.ndarray:
        return np.bincount(own[chosen], minlength=cell.size)[cell] > 0

    covered = cells_of(close)
    middle, nose, *eyes = (float(covered[region].mean()) for region in regions)
    dome = np.stack([x**0, x, y, x * x, x * y, y * y], 1).astype(np.float64)
    average = surface - fit.at_rest().surface() + reference().depth
    depths = np.stack([z, average[row, column]], 1)
    whole, upper = (_correlation(depths[part], dome[part]) for part in (near, near & (y > 15)))
    sides = np.abs(front[own[near]] - front[cell[row, -1 - column][near]])
    return Likeness(
        coverage=middle,
        nose=nose,
        eye=max(eyes),
        relief=whole,
        upper_relief=upper,
        residual_mm=float(np.median(np.abs(gap[near]))),
        sunken=float((cells_of(gap < -2 * CLOSE_MM) & ~covered)[regions[0]].mean()),
        strain=float(np.sqrt(np.mean(fit.shape**2))),
        asymmetry_mm=float(np.median(np.append(sides[np.isfinite(sides)], 0))),
    )


def _correlation(pairs: np.ndarray, trend: np.ndarray) -> float:
    """Of the two columns of `pairs`, once those of `trend` are regressed out."""
    normal = trend.T @ trend + 1e-6 * np.eye(trend.shape[1])
    pairs = pairs - trend @ np.linalg.solve(normal, trend.T @ pairs)
    (first, both), (_, second) = pairs.T @ pairs
    return float(both / np.sqrt(first * second + 1e-9))
