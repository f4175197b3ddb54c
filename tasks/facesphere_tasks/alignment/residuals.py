"""How a scan's points lie about the fitted reference, summed up in cells of the skin."""

import math
from typing import NamedTuple

import numpy as np

from facesphere_tasks.alignment.fit import Fit
from facesphere_tasks.alignment.reference import NODE_AROUND, NODE_HEIGHT, reference
from facesphere_tasks.jit import vector_kernel

CELL_MM = 7.5
"""Even a scan of 1,000 points has some in most cells of this size."""
_ROWS = ((NODE_HEIGHT - NODE_HEIGHT[0]) // CELL_MM).astype(int)
_COLUMNS = (NODE_AROUND // CELL_MM).astype(int)
HEIGHT = NODE_HEIGHT[1] + CELL_MM * np.arange(_ROWS.max() + 1)
AROUND = CELL_MM * (np.arange(_COLUMNS.max() + 1) + 0.5)
SHAPE = 2, len(HEIGHT), len(AROUND)
"""The cells: side of the face, row and column."""
_CELL_OF_NODE = (_ROWS[:, None] * len(AROUND) + _COLUMNS).ravel()
BAND_MM = 9.0
"""Points within this of the skin may belong to it: three times the worst depth camera's noise."""
COVER_MM = 5.0
"""Fitted skin is never this far out over a whole cell; a hand or a mask is."""
THINNEST_WALL_MM = 1.6
"""Two walls closer than this are averaged as noise is."""


class Residuals(NamedTuple):
    """Distances are in the reference's millimetres, positive outside the skin."""

    cell: np.ndarray
    """For each point: its cell, or -1 if it is not within the band."""
    gap: np.ndarray
    """For each point: its distance from the skin, or 0 off the reference's grid."""
    under: np.ndarray
    """This and the rest are for each cell, flattened. How many points lie under the band."""
    over: np.ndarray
    within: np.ndarray
    """How many lie within the band."""
    mean: np.ndarray
    spread: np.ndarray
    """The standard deviation of their gaps."""
    outer: np.ndarray
    """The mean gap of their outer half: meshes have eyeballs and teeth under the skin."""
    relief: np.ndarray
    """The mean relief, where they lie, of the average face in this expression."""
    own: np.ndarray
    """How far outside that face this person's fitted skin is."""

    def scatter_mm(self) -> float:
        """The usual spread in a cell: the scan's noise, and about 0.3 mm of fine shape."""
        spreads = self.spread[self.within > 2]
        return float(np.sort(spreads)[len(spreads) // 2]) if len(spreads) else 0.0

    def covered(self, region: np.ndarray) -> float:
        """The share of a region's cells, of those with points, where they float above the skin."""
        floating = (self.over > self.within) | (self.mean > COVER_MM)
        inside = (region & (self.over + self.within > 0).reshape(2, -1)).ravel()
        return float(np.count_nonzero(floating & inside) / (np.count_nonzero(inside) or 1))


def oval(around: float, height: float, wide: float, high: float) -> np.ndarray:
    """A mask over one side's cells, flattened."""
    return (np.hypot((AROUND - around) / wide, (HEIGHT[:, None] - height) / high) < 1).ravel()


def residuals(points: np.ndarray, fit: Fit) -> Residuals:
    """Of points (N, 3) float32."""
    own, found = fit.relaxed().bulge(), fit.locate(points)
    relief = reference().relief + fit.bulge() - own
    cell, sums = np.empty(len(points), np.int64), np.zeros((9, math.prod(SHAPE)))
    _summarise(cell, found, relief, own, sums)
    return Residuals(cell, found[4], *sums[:8])


def outer_wall(points: np.ndarray, fit: Fit, some: Residuals) -> np.ndarray:
    """The points without the inner wall of a shell, as prints and CT scans have.

    `some` are the residuals of a sample of them. Noise is densest at a cell's mean, where two
    walls leave a gap: 31% of a Gaussian lies within 0.4 standard deviations of its mean.
    """
    filled = some.within > 4
    thick = filled & (some.spread > THINNEST_WALL_MM / 2)
    if np.count_nonzero(thick) > np.count_nonzero(filled) / 2:
        chosen = (some.cell >= 0) & thick[some.cell]
        cell = some.cell[chosen]
        if np.mean(np.abs(some.gap[chosen] - some.mean[cell]) < 0.4 * some.spread[cell]) < 0.17:
            every = residuals(points, fit)
            middle = np.where(every.spread > THINNEST_WALL_MM / 2, every.mean, -BAND_MM)
            return points[every.gap >= np.where(every.cell >= 0, middle[every.cell], 0)]
    return points


@vector_kernel
def _summarise(
    cells: np.ndarray, found: np.ndarray, relief: np.ndarray, own: np.ndarray, sums: np.ndarray
) -> None:
    """From what `Fit.locate` found, fill in the fields of `Residuals`."""
    under, over, count, mean, spread, outer, outside = 0, 1, 2, 3, 4, 5, 8
    side = SHAPE[1] * SHAPE[2]
    for point in range(len(cells)):
        cells[point] = -1
        if found[3, point] < 0:
            found[4, point] = 0
            continue
        node, gap = np.uint32(found[3, point]), np.float64(found[4, point])
        cell = np.uint32(_CELL_OF_NODE[node] + side * (found[0, point] > 0))
        if abs(gap) < BAND_MM:
            cells[point] = cell
            sums[count, cell] += 1
            sums[mean, cell] += gap
            sums[spread, cell] += gap * gap
            sums[6, cell] += relief[node]
            sums[7, cell] += own[node]
        else:
            sums[under if gap < 0 else over, cell] += 1
    for k in range(2 * side):
        number = max(sums[count, k], 1.0)
        sums[mean, k] /= number
        squares = max(sums[spread, k] - number * sums[mean, k] * sums[mean, k], 0.0)
        sums[spread, k] = math.sqrt(squares / max(number - 1, 1.0))
        sums[6, k] /= number
        sums[7, k] /= number
    for point in range(len(cells)):
        if cells[point] >= 0:
            cell, gap = np.uint32(cells[point]), np.float64(found[4, point])
            is_outside = gap > sums[mean, cell] - 1e-6
            sums[outside, cell] += is_outside
            sums[outer, cell] += is_outside * gap
    for k in range(2 * side):
        sums[outer, k] /= max(sums[outside, k], 1.0)
