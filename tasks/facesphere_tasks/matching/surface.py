"""The untrained matcher: the correlation of two faces' relief.

The built-in head stands in for training people. It gives the average face, and its expressions
give the changes to ignore. Its commonest differences of build are damped as well, since many people
share them.
"""

from functools import cache

import numpy as np

from facesphere_tasks.maps.filters import blur
from facesphere_tasks.maps.grid import X, Y
from facesphere_tasks.matching import relief
from facesphere_tasks.simulation import variation
from facesphere_tasks.simulation.head import mean_depth, outline, swelling

ASYMMETRY_GAIN = 1.5
"""People differ less in their asymmetry than in their build, but expression spares it."""
CONTRAST_FLOOR = 0.025
SIMULATED_THRESHOLDS = {0.5: 0.15, 0.1: 0.3, 0.01: 0.42, 0.001: 0.51, 0.0001: 0.58}
"""The score at each false accept rate, among simulated people. See docs/methods.md."""


@cache
def _prior() -> relief.Nuisance:
    x, y = relief.AXIS_X, relief.AXIS_Y[:, None]
    weight = np.clip((95 - x**2 / 120 - y) / 20, 0, 1) * np.clip((outline(x, y) - 0.45) / 0.3, 0, 1)
    weight = (weight * (1 - 0.5 * swelling(x, y, 0, -48, 50, 28)) * relief.FACE).astype(np.float32)
    depth = relief.shrink(mean_depth(X, Y - 1))
    slope_y, slope_x = np.clip(np.gradient(depth, relief.AXIS_Y, x), -3, 3)

    rng = np.random.default_rng(0)
    moods = variation.expression(rng, [*variation.EXPRESSIONS] * 12, x, relief.AXIS_Y)
    builds = 0.8 * variation.identity(rng, len(moods), x, relief.AXIS_Y)
    warps = np.concatenate([moods, builds])
    changes = variation.depth_change(warps, slope_x, slope_y)
    changes += rng.normal(0, 0.01, (len(warps), 1, 1)) * (y + depth * slope_y)  # a nod
    mean, nudge = relief.normal_maps(depth), 0.05
    changes = (relief.normal_maps(depth + nudge * changes.astype(np.float32)) - mean) / nudge
    return relief.Nuisance(mean, weight, relief.nuisance_patterns(changes * weight, 72, 0.25))


def relief_maps(depth: np.ndarray, seen: np.ndarray) -> np.ndarray:
    """(N, 2, rows, columns) from range images (N, SIZE, SIZE)."""
    prior = _prior()
    deviations = relief.deviation(relief.normal_maps(relief.shrink(depth)), prior)
    deviations += (ASYMMETRY_GAIN - 1) / 2 * (deviations - relief.mirror(deviations))
    return relief.even_contrast(deviations, relief.shrink(seen), CONTRAST_FLOOR) * prior.weight**0.7


def surface_templates(depth: np.ndarray, seen: np.ndarray) -> np.ndarray:
    """(N, T) float32 templates of length 1 from range images (N, SIZE, SIZE)."""
    maps = relief_maps(depth, seen)
    detail = blur(maps, 0.4, 2) - 0.6 * blur(maps, 3.0, 2)
    return relief.unit_rows(detail[:, :, _prior().weight[::2, ::2] > 0.1].reshape(len(maps), -1))
