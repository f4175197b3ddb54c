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
