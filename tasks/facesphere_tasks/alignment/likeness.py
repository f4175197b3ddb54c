"""Whether what the reference was fitted to is really a face."""

from functools import cache
from typing import NamedTuple

import numpy as np

from facesphere_tasks.alignment.fit import Fit
from facesphere_tasks.alignment.reference import AXIS_X, AXIS_Y, BOTTOM, LEFT, STEP_MM, reference
from facesphere_tasks.errors import Refusal

CELL = 3  # reference pixels
CLOSE_MM = 2.5


class Likeness(NamedTuple):
    coverage: float
    """The share of the middle of the face that has points on it."""
    nose: float
    """The same for the nose alone."""
    relief: float
    """Correlation with the average face, once a smooth dome is taken from both."""
    residual_mm: float
    """The median distance from the bent reference."""
    sunken: float
    """The share of the middle of the face where there are only points well under the skin."""
    strain: float
    """How far the reference had to bend: the root mean square of its modes' weights."""

    @property
    def score(self) -> float:
        """About 0.9 for a whole face, 0.7 for a turned or covered one, under 0.5 for other things."""
        flaws = 0.2 * max(self.residual_mm - 0.5, 0) + 0.3 * max(self.strain - 1.2, 0) + self.sunken
        return max(self.relief * (self.coverage * self.nose) ** 0.3 - flaws, 0)

    @property
    def beyond_doubt(self) -> bool:
        return self.score > 0.72

    def require_face(self) -> None:
        if self.score < 0.5:
            raise Refusal("no face found")


@cache
def _regions() -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each reference pixel's cell, and which pixels are the middle of the face and the nose."""
    x, y = AXIS_X, AXIS_Y[:, None]
    cell = np.arange(len(y))[:, None] // CELL * len(x) + np.arange(len(x)) // CELL
    return cell, np.hypot(x / 54, (y - 16) / 52) < 1, np.hypot(x / 15, (y - 11) / 21) < 1


def likeness(points: np.ndarray, fit: Fit) -> Likeness:
    """Judge a fit by evenly spread points (N, 3), about 6 mm apart."""
    cell, middle, nose = _regions()
    x, y, z = fit.place(points).T
    row = np.rint((y - BOTTOM) / STEP_MM).astype(int).clip(0, len(AXIS_Y) - 1)
    column = np.rint((x - LEFT) / STEP_MM).astype(int).clip(0, len(AXIS_X) - 1)
    inside = middle[row, column]
    x, y, z, row, column = (values[inside] for values in (x, y, z, row, column))

    surface = fit.surface()
    slope_y, slope_x = (slope[row, column] for slope in np.gradient(surface, STEP_MM))
    gap = z - surface[row, column] - slope_x * (x - AXIS_X[column]) - slope_y * (y - AXIS_Y[row])
    gap /= np.sqrt(1 + slope_x**2 + slope_y**2)
    close, near = np.abs(gap) < CLOSE_MM, np.abs(gap) < 3 * CLOSE_MM
    if close.sum() < 20:
        return Likeness(0, 0, 0, np.inf, 0, np.inf)

    def cells_of(chosen: np.ndarray) -> np.ndarray:
        return np.bincount(cell[row, column][chosen], minlength=cell.size)[cell] > 0

    covered = cells_of(close)
    dome = np.stack([x**0, x, y, x * x, x * y, y * y], 1)[near].astype(np.float64)
    depths = np.stack([z, reference().depth[row, column]], 1)[near]
    depths = depths - dome @ np.linalg.solve(dome.T @ dome + 1e-6 * np.eye(6), dome.T @ depths)
    (scan, both), (_, mean) = depths.T @ depths
    return Likeness(
        float(covered[middle].mean()),
        float(covered[nose].mean()),
        float(both / np.sqrt(scan * mean + 1e-9)),
        float(np.median(np.abs(gap[near]))),
        float((cells_of(gap < -2 * CLOSE_MM) & ~covered)[middle].mean()),
        float(np.sqrt(np.mean(fit.shape**2))),
    )
