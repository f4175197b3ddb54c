"""One capture under two names, even after it was saved in another format, unit or pose."""

import numpy as np

from facesphere_tasks.maps.grid import X, Y
from facesphere_tasks.matching.distances import euclidean

SAME_CAPTURE_MM = 0.18
"""Root mean square. Aligning a saved copy anew moves its image by about 0.1 mm, whereas noise
alone keeps two simulated captures of one face 0.3 mm apart."""
_PIXELS = np.flatnonzero(np.hypot(X / 45, (Y - 5) / 55) < 1)[::19]
_WINDOW = 512


def signatures(depth: np.ndarray) -> np.ndarray:
    """(scans, SIZE, SIZE) depths at a few hundred pixels of the inner face."""
    return depth.reshape(len(depth), -1)[:, _PIXELS]


def earlier_twins(signature: np.ndarray) -> np.ndarray:
    """For each scan, the first scan that is the same capture: mostly itself."""
    level = signature.mean(1, dtype=np.float64)
    order = np.argsort(level)
    # Two images' mean depths differ by no more than the images do, so few pairs need a look.
    starts = np.searchsorted(level[order], level[order] - SAME_CAPTURE_MM)
    stops = np.searchsorted(level[order], level[order] + SAME_CAPTURE_MM, side="right")
    twins = np.arange(len(signature))
    for start in range(0, len(order), _WINDOW):
        scans = order[start : start + _WINDOW]
        near = order[starts[start] : stops[start + len(scans) - 1]]
        distances = euclidean(signature[scans], signature[near])
        same = distances < SAME_CAPTURE_MM * np.sqrt(signature.shape[1])
        twins[scans] = np.minimum(scans, np.where(same, near, len(order)).min(1))
    return twins
