"""Rotations in space."""

import math

import numpy as np

from facesphere_tasks.jit import kernel


@kernel
def rotation_matrix(vector: np.ndarray) -> np.ndarray:
    """The (3, 3) turn about `vector` by its length in radians (Rodrigues' formula)."""
    angle = max(math.sqrt(vector[0] ** 2 + vector[1] ** 2 + vector[2] ** 2), 1e-30)
    matrix = np.empty((3, 3))
    for i in range(3):
        for j in range(3):
            matrix[i, j] = (1 - math.cos(angle)) * vector[i] * vector[j] / angle**2
    for i in range(3):
        j, k = (i + 1) % 3, (i + 2) % 3
        matrix[i, i] += math.cos(angle)
        matrix[k, j] += math.sin(angle) * vector[i] / angle
        matrix[j, k] -= math.sin(angle) * vector[i] / angle
    return matrix


@kernel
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
