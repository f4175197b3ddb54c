"""The face that scans are aligned to: the average head, and the main ways in which it bends."""

from functools import cache
from typing import NamedTuple

import numpy as np

from facesphere_tasks.simulation import variation
from facesphere_tasks.simulation.head import mean_depth, outline, swelling

STEP_MM = 2.5
AXIS_X = np.arange(-80, 80.1, STEP_MM)
AXIS_Y = np.arange(-80, 90.1, STEP_MM)
LEFT, BOTTOM = float(AXIS_X[0]), float(AXIS_Y[0])
IDENTITY_MODES, EXPRESSION_MODES = 32, 16


class Reference(NamedTuple):
    """Maps over the grid (AXIS_Y, AXIS_X), all float32."""

    depth: np.ndarray
    trust: np.ndarray
    """From 0 to 1: how much a place says about pose. Little at the mouth and where hair falls."""
    modes: np.ndarray
    """(rows, columns, modes): the change in depth for one standard deviation of each mode."""


@cache
def reference() -> Reference:
    x, y = AXIS_X, AXIS_Y[:, None]
    depth = mean_depth(x, y)
    trust = np.clip((outline(x, y) - 0.35) / 0.3, 0, 1) * np.clip((75 - x**2 / 100 - y) / 25, 0, 1)
    trust *= 1 - 0.95 * swelling(x, y, 0, -55, 60, 36)
    slope_y, slope_x = np.clip(np.gradient(depth, STEP_MM), -3, 3)
    weight = (trust / (1 + slope_x**2 + slope_y**2)).astype(np.float32).ravel()

    def in_depth(warps: np.ndarray) -> np.ndarray:
        changes = variation.depth_change(warps, slope_x, slope_y)
        return changes.reshape(len(warps), -1).astype(np.float32)

    rng = np.random.default_rng(0)
    people = in_depth(variation.identity(rng, 200, AXIS_X, AXIS_Y))
    moods = in_depth(variation.expression(rng, [*variation.EXPRESSIONS] * 10, AXIS_X, AXIS_Y))
    # Identity must not mimic pose. Pose is defined on the bony middle of the face, size on all.
    motions = in_depth(_small_motions(x, y, depth))
    gauges = motions.astype(np.float64) * weight
    gauges[:6] *= swelling(x, y, 0, 20, 35, 28).ravel()
    people -= (people @ np.linalg.solve(gauges @ motions.T, gauges).T).astype(np.float32) @ motions

    modes = _modes(people, weight, IDENTITY_MODES), 1.6 * _modes(moods, weight, EXPRESSION_MODES)
    maps = depth, trust, np.hstack(modes).reshape(*depth.shape, -1)
    return Reference(*(np.ascontiguousarray(values, np.float32) for values in maps))


def _small_motions(x: np.ndarray, y: np.ndarray, depth: np.ndarray) -> np.ndarray:
    """(7, 3, rows, columns): how a surface moves per unit of rotation, shift and scale."""
    place = np.stack(np.broadcast_arrays(x, y, depth))
    axes = np.eye(3)[:, :, None, None] + 0 * place
    return np.concatenate([np.cross(axes, place[None], axis=1), axes, place[None]])


def _modes(changes: np.ndarray, weight: np.ndarray, count: int) -> np.ndarray:
    """(pixels, count): the leading principal components of samples (N, pixels)."""
    mixtures = np.linalg.eigh((changes * weight) @ changes.T)[1][:, -count:]
    return changes.T @ mixtures / np.sqrt(len(changes))
