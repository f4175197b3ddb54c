"""Rotations in space.

A pose is three angles in degrees: yaw about y, then pitch about x, then roll about z. Each turn is
about the face's own axis, so (0, 0, 0) looks along +z with +y up. SciPy's `Rotation` agrees, but
importing it would slow every command that reads a scan.
"""

import math

import numpy as np

from facesphere_tasks.jit import empty, inlined, kernel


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


@kernel
def rotation_matrix(vector: np.ndarray) -> np.ndarray:
    """The (3, 3) turn about `vector` by its length in radians (Rodrigues' formula)."""
    x, y, z = vector[0], vector[1], vector[2]
    angle = math.sqrt(x * x + y * y + z * z + 1e-60)
    matrix = empty((3, 3), np.float64)
    for i in range(3):
        for j in range(3):
            matrix[i, j] = (1 - math.cos(angle)) * vector[i] * vector[j] / (angle * angle)
    for i in range(3):
        j, k = (i + 1) % 3, (i + 2) % 3
        matrix[i, i] += math.cos(angle)
        matrix[k, j] += math.sin(angle) * vector[i] / angle
        matrix[j, k] -= math.sin(angle) * vector[i] / angle
    return matrix


@inlined
def in_frame(
    points: np.ndarray, row: int, matrix: np.ndarray, origin: np.ndarray
) -> tuple[float, float, float]:
    """`(points[row] - origin) @ matrix`, with no array made."""
    a, b, c = points[row, 0] - origin[0], points[row, 1] - origin[1], points[row, 2] - origin[2]
    return (
        a * matrix[0, 0] + b * matrix[1, 0] + c * matrix[2, 0],
        a * matrix[0, 1] + b * matrix[1, 1] + c * matrix[2, 1],
        a * matrix[0, 2] + b * matrix[1, 2] + c * matrix[2, 2],
    )
