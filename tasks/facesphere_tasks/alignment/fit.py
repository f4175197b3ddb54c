"""The exact pose: ICP against a reference that bends to the person and the expression.

A rigid fit to an average face slides with every smile. Here the reference's modes take up what is
not pose, and since its identity modes are symmetric, x = 0 ends up as the face's symmetry plane.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from facesphere_tasks.alignment.reference import BOTTOM, IDENTITY_MODES, LEFT, STEP_MM, reference
from facesphere_tasks.jit import vector_kernel
from facesphere_tasks.rotations import rotation_matrix

POSE_TERMS = 7  # rotation, shift and scale
EVIDENCE = 150.0
"""How many independent measurements, good to a millimetre, a whole face is worth."""


class Fit(NamedTuple):
    """`(points - origin) @ rotation * scale` lies on the reference, bent by `shape`."""

    rotation: np.ndarray
    origin: np.ndarray
    scale: float
    shape: np.ndarray
    """The weight of each mode, in standard deviations."""

    @classmethod
    def rigid(cls, rotation: np.ndarray, origin: np.ndarray) -> "Fit":
        return cls(rotation, origin, 1.0, np.zeros(reference().modes.shape[2]))

    def then(self, other: "Fit") -> "Fit":
        """This fit, followed by one made to the points that it placed."""
        origin = self.origin + self.rotation @ other.origin / self.scale
        return Fit(self.rotation @ other.rotation, origin, self.scale * other.scale, other.shape)

    def at_rest(self) -> "Fit":
        """The same person without the expression."""
        return self._replace(shape=self.shape * (np.arange(len(self.shape)) < IDENTITY_MODES))

    def place(self, points: np.ndarray) -> np.ndarray:
        return (points - self.origin.astype(np.float32)) @ (self.rotation * self.scale).astype(
            np.float32
        )

    def surface(self) -> np.ndarray:
        """The bent reference's depth map."""
        depth, _, modes = reference()
        return depth + (modes.reshape(depth.size, -1) @ self.shape.astype(np.float32)).reshape(
            depth.shape
        )


def refine(points: np.ndarray, fit: Fit, tolerances_mm: Sequence[float]) -> Fit:
    """One robust Gauss-Newton step for each tolerance, on evenly spread points (N, 3) float32."""
    _, trust, modes = reference()
    prior = np.r_[[10.0] * 3, [0.01] * 3, 100.0, np.ones(modes.shape[2])]
    for tolerance in tolerances_mm:
        rows, trusted = _linearise(fit.place(points), fit.surface(), trust, modes, tolerance)
        products = (rows.T @ rows).astype(np.float64) * (EVIDENCE / max(trusted, 50.0))
        pull = products[-1, :-1] - np.r_[np.zeros(POSE_TERMS), fit.shape]
        step = np.linalg.solve(products[:-1, :-1] + np.diag(prior), pull)
        shape = fit.shape + step[POSE_TERMS:]
        fit = fit.then(Fit(rotation_matrix(step[:3]), step[3:6], math.exp(-step[6]), shape))
    return fit


@vector_kernel
def _linearise(
    points: np.ndarray, surface: np.ndarray, trust: np.ndarray, modes: np.ndarray, tolerance: float
) -> tuple[np.ndarray, float]:
    """Weighted rows of the Jacobian, each ending in its residual; and the points' summed trust."""
    rows = np.empty((len(points), POSE_TERMS + modes.shape[2] + 1), np.float32)
    count, trusted = 0, 0.0
    for point in range(len(points)):
        x, y, z = points[point, 0], points[point, 1], points[point, 2]
        u, v = (x - LEFT) / STEP_MM, (y - BOTTOM) / STEP_MM
        if not (0 <= u < surface.shape[1] - 1 and 0 <= v < surface.shape[0] - 1):
            continue
        i, j = int(v), int(u)
        u, v = u - j, v - i
        near_i, near_j = i + (v > 0.5), j + (u > 0.5)
        low = surface[i, j] + u * (surface[i, j + 1] - surface[i, j])
        high = surface[i + 1, j] + u * (surface[i + 1, j + 1] - surface[i + 1, j])
        across = (1 - v) * (surface[i, j + 1] - surface[i, j]) + v * (
            surface[i + 1, j + 1] - surface[i + 1, j]
        )
        nx, ny = -across / STEP_MM, (low - high) / STEP_MM
        nz = 1 / math.sqrt(1 + nx * nx + ny * ny)
        gap = nz * (z - low - v * (high - low))
        if trust[near_i, near_j] == 0 or abs(gap) > 5 * tolerance:
            continue
        trusted += trust[near_i, near_j]
        w = math.sqrt(trust[near_i, near_j]) / (1 + (gap / tolerance) ** 2)
        nx, ny, nz = w * nx * nz, w * ny * nz, w * nz
        row = rows[count]
        row[0], row[1], row[2] = y * nz - z * ny, z * nx - x * nz, x * ny - y * nx
        row[3], row[4], row[5], row[6] = nx, ny, nz, x * nx + y * ny + z * nz - w * gap
        for mode in range(modes.shape[2]):
            row[POSE_TERMS + mode] = np.float32(nz) * modes[near_i, near_j, mode]
        row[-1] = w * gap
        count += 1
    return rows[:count], trusted
