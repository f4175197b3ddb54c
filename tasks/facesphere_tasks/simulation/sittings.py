"""A person sits for a scan: the day's face, its expression and pose, and what is in the way."""

from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from facesphere_tasks.head.chart import NOSE_TIP
from facesphere_tasks.head.expressions import EXPRESSIONS, perform
from facesphere_tasks.head.meshes import Mesh, head_mesh, joined
from facesphere_tasks.head.people import average_population, draw_person, drift
from facesphere_tasks.rotations import rotation_from_angles
from facesphere_tasks.simulation.covers import hair
from facesphere_tasks.simulation.sensors import Sensor, capture

_PIVOT = np.array([0, 5, -45], np.float32)
"""The place in the head, in mm from the nose tip, that stays in the middle of the sensor's view."""


class Sitting(NamedTuple):
    points: np.ndarray
    """(N, 3) float32 in mm, with the nose tip at the origin."""
    rotation: np.ndarray
    """(3, 3), from the face's frame to the points'."""


def sit(
    rng: np.random.Generator,
    person: np.ndarray,
    sensor: Sensor,
    actions: Mapping[str, float],
    angles: np.ndarray,
    cover: Mesh | None = None,
    bald: bool = False,
) -> Sitting:
    """Scan a head (3, rows, columns), turned by yaw, pitch and roll in degrees."""
    head = person - person[:, *NOSE_TIP][:, None, None] + drift(rng) + perform(rng, actions)
    scene = head_mesh(head if bald else head + hair(rng))
    if cover:
        scene = joined([scene, cover])
    rotation = rotation_from_angles(*angles)
    turn, shift = rotation.T.astype(np.float32), rng.normal(0, 6, 3).astype(np.float32)
    points = capture(Mesh((scene.vertices - _PIVOT) @ turn + shift, scene.triangles), sensor, rng)
    points -= shift - _PIVOT @ turn

    x, y, _ = (points @ turn.T).T
    returned = np.ones(len(points), bool)
    for side in rng.choice([-1, 1], rng.integers(4)):  # brows and lashes return no light
        around, height = side * rng.uniform(20, 48), rng.uniform(30, 54)
        returned &= ((x - around) / 2) ** 2 + (y - height) ** 2 > rng.uniform(1.5, 5) ** 2
    return Sitting(points.compress(returned, axis=0), rotation)


def simulate_scan(person: int, take: int, seed: int = 0, expression: str = "neutral") -> np.ndarray:
    """One sitting of one person: (N, 3) float32 in mm, roughly facing +z, the nose near 0."""
    head = _person(seed, person)
    rng = np.random.default_rng([seed, person, take + 1])
    angles = rng.normal(0, (8, 6, 4))
    points = sit(rng, head, Sensor(), EXPRESSIONS[expression], angles, bald=True).points
    x, y, z = (points[:, axis] - _PIVOT[axis] for axis in range(3))
    return points.compress(np.sqrt(x * x + y * y + z * z) < 105, axis=0)


@lru_cache(4)
def _person(seed: int, person: int) -> np.ndarray:
    return draw_person(np.random.default_rng([seed, person]), average_population())
