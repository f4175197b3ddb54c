"""A pose as three angles in degrees: yaw about y, then pitch about x, then roll about z.

Each turn is about the face's own axis, so (0, 0, 0) looks along +z with +y up.
"""

import math

import numpy as np


def rotation_from_angles(yaw: float, pitch: float, roll: float) -> np.ndarray:
    """The (3, 3) rotation from the face's frame to the file's."""
    (sy, cy), (sp, cp), (sr, cr) = (
        (math.sin(a), math.cos(a)) for a in map(math.radians, (yaw, pitch, roll))
    )
    about_y = np.array([[cy, 0, sy], [0, 1, 0], [-sy, 0, cy]])
    about_x = np.array([[1, 0, 0], [0, cp, -sp], [0, sp, cp]])
    about_z = np.array([[cr, -sr, 0], [sr, cr, 0], [0, 0, 1]])
    return about_y @ about_x @ about_z


def angles_from_rotation(rotation: np.ndarray) -> tuple[float, float, float]:
    """The inverse. At a pitch of ±90°, where yaw and roll are one turn, roll is 0."""
    r = rotation.tolist()
    level = math.hypot(r[1][0], r[1][1])
    pitch = math.atan2(-r[1][2], level)
    if level < 1e-6:
        yaw, roll = math.atan2(-r[2][0], r[0][0]), 0.0
    else:
        yaw, roll = math.atan2(r[0][2], r[2][2]), math.atan2(r[1][0], r[1][1])
    return math.degrees(yaw), math.degrees(pitch), math.degrees(roll)
