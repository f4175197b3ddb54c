"""Whether what the reference was fitted to is really a face.

Each side is judged alone and the better one counts, so a profile or a covered eye will do.
"""

import operator
from typing import NamedTuple

import numpy as np

from facesphere_tasks.alignment.fit import Fit
from facesphere_tasks.alignment.reference import IDENTITY_MODES
from facesphere_tasks.alignment.residuals import AROUND, HEIGHT, Residuals, oval

CLOSE_MM = 3.0
LEAST_MIDDLE = 0.45
"""A full profile shows this much. A whole bust, shrunk, passes for a nose with 0.3."""
WHOLE_SIDE = 0.8
"""Other things hardly ever fit this much of both sides, so an unusual face that does is let off."""
_MIDDLE, _NOSE = oval(0, 10, 62, 58), oval(0, 10, 16, 27)
_CHEEK, _BROW, _MIDLINE = oval(70, 0, 30, 45), oval(20, 55, 40, 14), oval(0, 5, 14, 70)
_REGIONS = np.array([_MIDDLE, _NOSE, _CHEEK, _BROW, _MIDLINE, _MIDDLE | _CHEEK])
_SHARES = (_REGIONS / _REGIONS.sum(1, keepdims=True)).T
_X, _Y = (axis.ravel() / 50 for axis in np.meshgrid(AROUND, HEIGHT))
_DOME = np.tile(np.stack([_X**0, _X, _Y, _X * _X, _X * _Y, _Y * _Y], 1), (2, 1, 1))
_WHOLE_AND_UPPER = np.array([_MIDDLE, _MIDDLE & (_Y > 0.2)])[:, None]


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
    under, over, within, _, _, outer, relief, own = np.reshape(found[2:], (8, 2, -1))
    near = within > 0
    middle = outer[near & _MIDDLE]
    if len(middle) < 20:
        return Likeness()
    gap = outer - np.partition(middle, len(middle) // 2)[len(middle) // 2]
    distance = np.minimum(np.abs(gap), CLOSE_MM)
    close = near & (distance < CLOSE_MM)
    astray = ~close & (under + over + within > 0)
    sunken = astray & np.where(near, gap < 0, under > 0)
    maps = np.array([close, astray, sunken, near, near * distance])
    on_skin, off_skin, under_skin, measured, distances = maps @ _SHARES
    misfit = (distances + 0.015) / (measured + 0.01)  # 1.5 mm where nothing is measured
    masks = _WHOLE_AND_UPPER & near & (np.abs(gap) < 2 * CLOSE_MM)
    whole, upper = _correlations(relief, relief + own + gap, masks)
    strain = np.sqrt(np.mean(fit.shape[:IDENTITY_MODES] ** 2))
    sides = np.minimum(np.abs(gap[0] - gap[1]), CLOSE_MM) - 0.3 - 0.35 * found.scatter_mm()
    asymmetry = max((sides * close.all(0)) @ _SHARES[:, 0], 0)

    def of(side: int, other: int) -> Likeness:
        seen = *on_skin[side, :4], on_skin[other, 0]
        flaws = misfit[side, 1], off_skin[other, 4], under_skin[:, 5].mean(), strain, asymmetry
        return Likeness(*map(float, (*seen, whole[side], upper[side], *flaws, misfit[side, 0])))

    return max(of(0, 1), of(1, 0), key=lambda side: side.score)


def _correlations(first: np.ndarray, second: np.ndarray, masks: np.ndarray) -> np.ndarray:
    """(masks, sides): of two maps (sides, cells) within each mask, with a dome regressed out."""
    terms = np.dstack([_DOME, first, second])
    sums = (terms * masks[..., None]).swapaxes(2, 3) @ terms + 1e-3 * np.eye(8)
    precision = np.linalg.inv(sums)[..., 6:, 6:]
    return -precision[..., 0, 1] / np.sqrt(precision[..., 0, 0] * precision[..., 1, 1])
