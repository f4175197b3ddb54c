"""The exact pose: ICP against a reference that bends to the person and the expression.

A rigid fit to an average face slides with every smile. Here the reference's modes take up what is
not pose, and since they are symmetric, x = 0 ends up as the face's symmetry plane.
"""

import math
from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy.linalg.lapack import dposv

from facesphere_tasks.alignment.reference import (
    EXPRESSION_MODES,
    IDENTITY_MODES,
    front_depth,
    reference,
    skin_distances,
)
from facesphere_tasks.jit import signed, vector_kernel
from facesphere_tasks.rotations import rotation_matrix

POSE_TERMS = 7  # rotation, shift and scale
MODES = IDENTITY_MODES + EXPRESSION_MODES
EVIDENCE = 220.0
"""How many independent measurements, good to a millimetre, a face is worth. Poses repeat best
between one person's simulated scans at about this."""
DAMPING = (10.0, 10.0, 10.0, 0.01, 0.01, 0.01, 100.0)
"""Keeps a step finite where the points leave the pose open; it does not move the solution."""
_PRIOR = np.diag([*DAMPING, *[1.0] * MODES])
LOPSIDED, MIDLINE_MM, MIDLINE_WEIGHT = 0.93, 28.0, 5.0
"""Past about 60° of yaw, this share of the points' distances from the midline is on one side. With
less weight, the fit to a flat face in full profile can ignore the nose and slide 10 mm."""


class Fit(NamedTuple):
    """`(points - origin) @ rotation * scale` lies on the reference, bent by `shape`."""

    rotation: np.ndarray
    origin: np.ndarray
    scale: float
    shape: np.ndarray
    """The weight of each mode, in standard deviations."""

    @classmethod
    def rigid(cls, rotation: np.ndarray, origin: np.ndarray, scale: float = 1.0) -> "Fit":
        shape = np.zeros(MODES)
        return cls(np.array(rotation, float, order="C"), np.array(origin, float), scale, shape)

    def then(self, other: "Fit") -> "Fit":
        """This fit, followed by one made to the points that it placed."""
        origin = self.origin + self.rotation @ other.origin / self.scale
        return Fit(self.rotation @ other.rotation, origin, self.scale * other.scale, other.shape)

    def in_place(self) -> "Fit":
        """The fit to points that this one has placed."""
        return Fit(np.eye(3), np.zeros(3), 1.0, self.shape)

    def relaxed(self, left: float = 0.0) -> "Fit":
        """The same person with only this share of the expression left."""
        shape = self.shape.copy()
        shape[IDENTITY_MODES:] *= left
        return Fit(self.rotation, self.origin, self.scale, shape)

    def matrix(self) -> np.ndarray:
        return self.rotation * self.scale

    def place(self, points: np.ndarray) -> np.ndarray:
        return ((points - self.origin) @ self.matrix()).astype(np.float32)

    def warp(self) -> np.ndarray:
        """(nodes, 3): how the skin has moved from the average."""
        return _warp(self.shape.astype(np.float32).tobytes())

    def bulge(self) -> np.ndarray:
        """(nodes,): how far the skin has moved outwards."""
        return reference().outward_modes @ self.shape.astype(np.float32)

    def surface(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        """(y, x): the bent reference's depth, for x that rise from the midline."""
        return front_depth(x, y, self.warp())

    def locate(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Where points (N, 3 or more) float32 lie on the bent reference: see `skin_distances`."""
        model, found = reference(), (np.empty(len(points), np.int64), np.empty((len(points), 7)))
        skin = model.distance, model.nearest, self.warp()
        skin_distances(points, self.matrix(), self.origin, *skin, *found)
        return found


@lru_cache(4)  # a fit is judged, refined and drawn in turn
def _warp(shape: bytes) -> np.ndarray:
    modes, weights = reference().modes, np.frombuffer(shape, np.float32)
    if not weights.any():
        return np.zeros(modes.shape[:2], np.float32)
    return (modes.reshape(-1, MODES) @ weights).reshape(-1, 3)


def balanced(voxels: np.ndarray) -> np.ndarray:
    """Voxels (N, 4) in the face's frame, with more weight on the midline if they are a profile.

    Little of a profile is nose, brow and lips, yet only they tell where its symmetry plane is.
    """
    across = voxels[:, 0]
    if abs(across.sum()) > LOPSIDED * np.abs(across).sum():
        voxels[np.abs(across) < MIDLINE_MM, 3] *= MIDLINE_WEIGHT
    return voxels


def refine(
    voxels: np.ndarray, fit: Fit, tolerances_mm: Iterable[float], settled_mm: float = 0
) -> Fit:
    """One robust Gauss-Newton step for each tolerance, on voxels (N, 4) from `cloud.thin`.

    It stops early after a step that moves the skin by less than `settled_mm`.
    """
    trust, modes = reference().trust, reference().outward_modes
    room = np.empty((len(voxels), POSE_TERMS + MODES + 1), np.float32)
    for tolerance in tolerances_mm:
        nodes, found = fit.locate(voxels)
        count, trusted = _linearise(voxels, nodes, found, trust, modes, float(tolerance), room)
        rows = room[:count]
        products = (rows.T @ rows).astype(np.float64) * (EVIDENCE / max(trusted, 30.0))
        pull = products[-1, :-1]
        pull[POSE_TERMS:] -= fit.shape
        _, step, failed = dposv(products[:-1, :-1] + _PRIOR, pull)
        if failed:  # rounding has swamped the damping: these points fix no pose
            break
        shape = fit.shape + step[POSE_TERMS:]
        fit = fit.then(Fit(rotation_matrix(step[:3]), step[3:6], math.exp(-step[6]), shape))
        if step @ pull < EVIDENCE * settled_mm**2:
            break
    return fit


@vector_kernel
def _linearise(
    voxels: np.ndarray,
    nodes: np.ndarray,
    found: np.ndarray,
    trust: np.ndarray,
    modes: np.ndarray,
    tolerance: float,
    rows: np.ndarray,
) -> tuple[int, float]:
    """Fill in weighted rows of the Jacobian, each ending in its residual.

    Returns how many there are, and the points' summed trust.
    """
    count, trusted, farthest = np.uint64(0), 0.0, min(5 * tolerance, 13.0)
    for point in range(len(voxels)):
        node, gap = np.uint32(nodes[point]), found[point, 3]
        if nodes[point] < 0 or trust[node] == 0 or abs(gap) > farthest:
            continue
        x, y, z = found[point, 0], found[point, 1], found[point, 2]
        nx, ny, nz = found[point, 4], found[point, 5], found[point, 6]
        trusted += trust[node] * voxels[point, 3]
        w = math.sqrt(trust[node] * voxels[point, 3]) / (1 + (gap / tolerance) ** 2)
        unit = w / (math.sqrt(nx * nx + ny * ny + nz * nz) + 1e-9)
        nx, ny, nz = unit * nx if x > 0 else -unit * nx, unit * ny, unit * nz
        rows[count, 0], rows[count, 1] = y * nz - z * ny, z * nx - x * nz
        rows[count, 2], rows[count, 3], rows[count, 4], rows[count, 5] = x * ny - y * nx, nx, ny, nz
        rows[count, 6] = x * nx + y * ny + z * nz - w * gap
        for mode in range(MODES):
            rows[count, POSE_TERMS + mode] = np.float32(w) * modes[node, mode]
        rows[count, POSE_TERMS + MODES] = w * gap
        count += np.uint64(1)
    return signed(count), trusted
