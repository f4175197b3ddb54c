"""Where two aligned faces differ."""

import numpy as np

from facesphere_tasks.maps.filters import blur
from facesphere_tasks.maps.grid import MASK, RangeImage, X, Y
from facesphere_tasks.matching.surface import relief_maps


def depth_difference(first: RangeImage, second: RangeImage) -> np.ndarray:
    """Second less first in mm, without any tilt between their upper faces; NaN where unseen."""
    both = first.seen & second.seen & MASK
    difference, plane = second.depth - first.depth, np.dstack([np.ones_like(X), X, Y])
    upper = both & (Y > -10)
    tilt = np.linalg.lstsq(plane[upper], difference[upper])[0]
    return np.where(both, difference - plane @ tilt, np.nan)


def agreement(first: RangeImage, second: RangeImage) -> np.ndarray:
    """The local correlation of the faces' relief, from -1 to 1; NaN off the face."""
    a, b = relief_maps(np.stack([first.depth, second.depth]), np.stack([first.seen, second.seen]))
    both, aa, bb = blur(np.stack([a * b, a * a, b * b]).sum(1), 2.5)
    return np.where(a.any(0) & b.any(0), both / np.sqrt(aa * bb + 1e-20), np.nan)
