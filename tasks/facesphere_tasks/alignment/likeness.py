"""Whether what the reference was fitted to is really a face.

Each side is judged alone and the better one counts, so a profile or a covered eye will do.
"""

import math
import operator
from typing import NamedTuple

import numpy as np

from facesphere_tasks.alignment.fit import Fit, solve
from facesphere_tasks.alignment.reference import IDENTITY_MODES
from facesphere_tasks.alignment.residuals import AROUND, HEIGHT, Residuals, oval
from facesphere_tasks.jit import empty, vector_kernel

CLOSE_MM = 3.0
LEAST_MIDDLE = 0.45
"""A full profile shows this much. A whole bust, shrunk, passes for a nose with 0.3."""
WHOLE_SIDE = 0.8
"""Other things hardly ever fit this much of both sides, so an unusual face that does is let off."""
_MIDDLE, _NOSE = oval(0, 10, 62, 58), oval(0, 10, 16, 27)
_CHEEK, _BROW, _MIDLINE = oval(70, 0, 30, 45), oval(20, 55, 40, 14), oval(0, 5, 14, 70)
_BOTH_MIDDLES = np.tile(_MIDDLE, 2)
_REGIONS = np.array([_MIDDLE, _NOSE, _CHEEK, _BROW, _MIDLINE, _MIDDLE | _CHEEK])
_SHARES = _REGIONS / _REGIONS.sum(1, keepdims=True)
_X, _Y = (axis.ravel() / 50 for axis in np.meshgrid(AROUND, HEIGHT))
_DOME = np.stack([_X**0, _X, _Y, _X * _X, _X * _Y, _Y * _Y], 1)
_WHOLE_AND_UPPER = np.array([_MIDDLE, _MIDDLE & (_Y > 0.2)])


class Likeness(NamedTuple):
    """The evidence from one side of a face."""

    middle: float = 0
    """The share of its middle that has points on the skin."""
    nose: float = 0
    """This and the next two: the same for parts of it."""
    cheek: float = 0
    brow: float = 0
    other_side: float = 0
    """The same for the middle of the other side."""
    relief: float = 0
    """Correlation with the average face in this expression, once a dome is taken from both."""
    upper_relief: float = 0
    """The same for the bridge of the nose, the eye and the brow, which expression spares."""
    nose_misfit_mm: float = 0
    past_midline: float = 0
    """The share of the strip beyond the midline that has points off the skin. A profile ends there;
    the back of a head goes on."""
    sunken: float = 0
    """The share of both sides where there are only points under the skin."""
    strain: float = 0
    """The root mean square of the identity modes' weights: 0.5 to 1 for a face."""
    asymmetry_mm: float = 0
    """The mean difference between the sides beyond what noise makes; 0 where only one is seen."""
    residual_mm: float = 0
    """The mean distance from the bent reference."""

    @property
    def score(self) -> float:
        """About 0.95 for a whole face, 0.85 for a profile, and under 0.58 for other things."""
        too_little = 2 * max(LEAST_MIDDLE - self.middle, 0)
        whole = 0.5 * max(self.other_side - WHOLE_SIDE, 0)
        return min(max(0.3 + sum(map(operator.mul, self, WEIGHTS)) - too_little + whole, 0.0), 1.0)


WEIGHTS = Likeness(
    middle=0.2,
    nose=0.15,
    cheek=0.18,
    brow=0.06,
    other_side=0.11,
    relief=0.2,
    upper_relief=0.12,
    nose_misfit_mm=-0.1,
    past_midline=-0.35,
    sunken=-1.2,
    strain=-0.33,
    asymmetry_mm=-0.1,
)
"""Rounded from a logistic regression on 3,600 fits that the search made: to faces in every pose,
and to backs of heads, shoulders and lumpy objects. The other side and asymmetry were then weighted
up, so that unusual whole faces pass and the backs of heads do not."""


def likeness(found: Residuals, fit: Fit) -> Likeness:
    middle = found.outer[(found.within > 0) & _BOTH_MIDDLES]
    if len(middle) < 20:
        return Likeness()
    middle.sort()
    gap, noise_mm = found.outer - middle[len(middle) // 2], 0.3 + 0.35 * found.scatter_mm()
    shares, correlations = np.zeros((5, 2, len(_REGIONS))), np.empty((2, 2))
    asymmetry = _tally(gap, found.under, found.over, found.within, noise_mm, shares)
    _correlate(gap, found.within, found.relief, found.own, correlations)
    on_skin, off_skin, under_skin, measured, distances = shares
    misfit = (distances + 0.015) / (measured + 0.01)  # 1.5 mm where nothing is measured
    sunken, identity = (under_skin[0, 5] + under_skin[1, 5]) / 2, fit.shape[:IDENTITY_MODES]
    strain = math.sqrt(identity @ identity / IDENTITY_MODES)

    def of(side: int, other: int) -> Likeness:
        seen = *on_skin[side, :4], on_skin[other, 0]
        flaws = misfit[side, 1], off_skin[other, 4], sunken, strain, asymmetry
        return Likeness(*map(float, (*seen, *correlations[side], *flaws, misfit[side, 0])))

    return max(of(0, 1), of(1, 0), key=lambda side: side.score)


@vector_kernel
def _tally(
    gap: np.ndarray,
    under: np.ndarray,
    over: np.ndarray,
    within: np.ndarray,
    noise_mm: float,
    shares: np.ndarray,
) -> float:
    """Add up `shares` (5, sides, regions) from the cells, and return the asymmetry in mm.

    They are of cells on the skin, off it, under it and measured; then the measured distances.
    """
    cells, asymmetry = len(_MIDDLE), 0.0
    for cell in range(cells):
        both_close = True
        for side in range(2):
            at = side * cells + cell
            near, distance = within[at] > 0, min(abs(gap[at]), CLOSE_MM)
            close = near and distance < CLOSE_MM
            astray = not close and under[at] + over[at] + within[at] > 0
            sunken = astray and (gap[at] < 0 if near else under[at] > 0)
            both_close &= close
            for region in range(len(_SHARES)):
                share = _SHARES[region, cell]
                shares[0, side, region] += share * close
                shares[1, side, region] += share * astray
                shares[2, side, region] += share * sunken
                shares[3, side, region] += share * near
                shares[4, side, region] += share * near * distance
        difference = min(abs(gap[cell] - gap[cells + cell]), CLOSE_MM) - noise_mm
        asymmetry += _SHARES[0, cell] * both_close * difference
    return max(asymmetry, 0.0)


@vector_kernel
def _correlate(
    gap: np.ndarray, within: np.ndarray, relief: np.ndarray, own: np.ndarray, found: np.ndarray
) -> None:
    """Fill in (sides, masks): how the average's relief and the scan's correlate, without a dome."""
    cells, terms = _DOME.shape
    row, sums = empty(terms + 2, np.float64), empty((terms + 3, terms + 3), np.float64)
    for side in range(2):
        for mask in range(2):
            for i in range(terms + 3):
                for j in range(terms + 3):
                    sums[i, j] = 1e-3 * (i == j)
            for cell in range(cells):
                at = side * cells + cell
                if _WHOLE_AND_UPPER[mask, cell] and within[at] > 0 and abs(gap[at]) < 2 * CLOSE_MM:
                    for i in range(terms):
                        row[i] = _DOME[cell, i]
                    row[terms], row[terms + 1] = relief[at], relief[at] + own[at] + gap[at]
                    for i in range(terms + 2):
                        for j in range(terms + 2):
                            sums[i, j] += row[i] * row[j]
            solve(sums, terms + 2)  # its elimination regresses each term out of those that follow
            first, both = sums[terms, terms], sums[terms, terms + 1]
            second = sums[terms + 1, terms + 1] + both * both / first
            found[side, mask] = both / math.sqrt(first * second)
