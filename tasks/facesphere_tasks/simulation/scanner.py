"""Scans of the parametric head, with a range scanner's noise, holes and spikes."""

from functools import cache

import numpy as np

from facesphere_tasks.rotations import rotation_matrix
from facesphere_tasks.simulation import variation
from facesphere_tasks.simulation.head import mean_depth, outline

SPACING_MM = 1.1
NOISE_MM = 0.2
_X, _Y = np.arange(-77, 77, SPACING_MM), np.arange(98, -88, -SPACING_MM)


@cache
def _mean_surface() -> np.ndarray:
    x, y = np.meshgrid(_X, _Y)
    inside = (outline(x, y) > 0.12) & (np.hypot(x / 110, (y - 5) / 93) < 1)
    return np.stack([x, y, np.where(inside, mean_depth(x, y), np.nan)]).astype(np.float32)


def simulate_scan(person: int, take: int, seed: int = 0, expression: str = "neutral") -> np.ndarray:
    """One sitting of one person: (N, 3) float32 in mm, roughly facing +z, the nose near 0."""
    born, rng = (
        np.random.default_rng([seed, person]),
        np.random.default_rng([seed, person, take + 1]),
    )
    surface = _mean_surface() + variation.identity(born, 1, _X, _Y)[0]
    surface[2] += 0.25 * variation.smooth_field(born, (), _X, _Y, 9)
    surface += (
        variation.expression(rng, [expression], _X, _Y)[0] + variation.drift(rng, 1, _X, _Y)[0]
    )

    seen = ~np.isnan(surface[2])
    for side in rng.choice([-1, 1], rng.integers(3)):  # brows and lashes return no light
        cx, cy = side * rng.uniform(20, 45), rng.uniform(30, 52)
        seen &= np.hypot((_X - cx) / 2, _Y[:, None] - cy) > rng.uniform(1.5, 4)

    turn = rotation_matrix(np.radians(rng.normal(0, (6, 8, 4))))
    points = surface[:, seen].T @ turn.T
    spikes = rng.random(len(points)) < 1e-3
    points[:, 2] += rng.normal(0, np.where(spikes, 15, NOISE_MM))
    return points.astype(np.float32)
