"""The exact pose: ICP against a reference that bends to the person and the expression.

A rigid fit to an average face slides with every smile. Here the reference's modes take up what is
not pose, and since they are symmetric, x = 0 ends up as the face's symmetry plane.
"""

import math
from collections.abc import Iterable
from functools import cache, lru_cache
from typing import NamedTuple

import numpy as np

from facesphere_tasks.alignment.reference import (
    EXPRESSION_MODES,
    IDENTITY_MODES,
    front_depth,
    reference,
    skin_distances,
)
from facesphere_tasks.jit import inlined, signed, vector_kernel
from facesphere_tasks.rotations import in_frame, rotation_matrix

POSE_TERMS = 7  # rotation, shift and scale
MODES = IDENTITY_MODES + EXPRESSION_MODES
TERMS = POSE_TERMS + MODES
EVIDENCE = 220.0
"""How many independent measurements, good to a millimetre, a face is worth. Poses repeat best
between one person's simulated scans at about this."""
DAMPING = (10.0, 10.0, 10.0, 0.01, 0.01, 0.01, 100.0)
"""Keeps a step finite where the points leave the pose open; it does not move the solution."""
_PRIOR = np.array([*DAMPING, *[1.0] * MODES])
_UNTURNED, _UNMOVED = np.eye(3), np.zeros(3)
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
        return Fit(_UNTURNED, _UNMOVED, 1.0, self.shape)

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
        """(3, nodes): how the skin has moved from the average."""
        return _warp(self.shape.tobytes())

    def bulge(self) -> np.ndarray:
        """(nodes,): how far the skin has moved outwards."""
        return reference().outward_modes @ self.shape.astype(np.float32)

    def surface(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        """(y, x): the bent reference's depth, for x that rise from the midline."""
        return front_depth(x, y, self.warp())

    def locate(self, points: np.ndarray) -> np.ndarray:
        """(8, N) float32, of points (N, 3 or more): their places, then their `skin_distances`."""
        model, found = reference(), np.empty((8, len(points)), np.float32)
        skin = model.distance, model.nearest, self.warp()
        _locate(points, self.matrix(), self.origin, *skin, found[:3], found[3:])
        return found


@vector_kernel
def _locate(
    points: np.ndarray,
    matrix: np.ndarray,
    origin: np.ndarray,
    distance: np.ndarray,
    nearest: np.ndarray,
    warp: np.ndarray,
    places: np.ndarray,
    found: np.ndarray,
) -> None:
    for k in range(len(points)):
        places[0, k], places[1, k], places[2, k] = in_frame(points, k, matrix, origin)
    skin_distances(places, len(points), distance, nearest, warp, found)


@lru_cache(4)  # a fit is judged, refined and drawn in turn
def _warp(shape: bytes) -> np.ndarray:
    modes, weights = _flat_modes(), np.frombuffer(shape).astype(np.float32)
    return (weights @ modes).reshape(3, -1)


@cache
def _flat_modes() -> np.ndarray:
    """(modes, 3 × nodes): BLAS adds up long rows sooner than it multiplies many short ones."""
    return np.ascontiguousarray(reference().modes.T).reshape(MODES, -1)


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
    room, system = np.empty((len(voxels), TERMS + 1), np.float32), np.empty((TERMS + 1,) * 2)
    fit = Fit(fit.rotation.copy(), fit.origin.copy(), fit.scale, fit.shape)
    step = system[TERMS, :TERMS]
    for tolerance in map(float, tolerances_mm):
        count, trusted = _linearise(fit.locate(voxels), voxels, trust, modes, tolerance, room)
        rows = room[:count]
        _weigh(rows.T @ rows, EVIDENCE / max(trusted, 30.0), fit.shape, system)
        pull = system[:TERMS, TERMS].copy()
        if not _advance(system, fit.rotation, fit.origin, fit.scale):
            break  # rounding has swamped the damping: the points fix no pose
        scale, shape = fit.scale * math.exp(-step[6]), fit.shape + step[POSE_TERMS:]
        fit = Fit(fit.rotation, fit.origin, scale, shape)
        if step @ pull < EVIDENCE * settled_mm**2:
            break
    return fit


@vector_kernel
def _weigh(products: np.ndarray, weight: float, shape: np.ndarray, system: np.ndarray) -> None:
    """Fill in the normal equations: the points' `products` at this weight, and the prior."""
    for i in range(TERMS):
        for j in range(TERMS + 1):
            system[i, j] = weight * products[i, j]
        system[i, i] += _PRIOR[i]
    for mode in range(MODES):
        system[POSE_TERMS + mode, TERMS] -= shape[mode]


@vector_kernel
def _advance(system: np.ndarray, rotation: np.ndarray, origin: np.ndarray, scale: float) -> bool:
    """Solve the normal equations and, if they have a solution, `move` the pose by it."""
    is_solved = solve(system, len(system) - 1)
    if is_solved:
        move(rotation, origin, scale, system[-1])
    return is_solved


@inlined
def solve(system: np.ndarray, size: int) -> bool:
    """Solve the symmetric `system[:size, :size]` for column `size`, into row `size`.

    False if it is not positive definite. This is Gaussian elimination on the upper triangle: at
    these sizes LAPACK takes three times as long.
    """
    last, one, is_definite = np.uint64(size), np.uint64(1), True
    for i in range(last):
        is_definite &= system[i, i] > 0
        for j in range(i + one, last):
            factor = system[i, j] / system[i, i]
            for k in range(j, last + one):
                system[j, k] -= factor * system[i, k]
    for done in range(last):
        row = last - one - np.uint64(done)
        total = system[row, last]
        for j in range(row + one, last):
            total -= system[row, j] * system[last, j]
        system[last, row] = total / system[row, row]
    return is_definite


@inlined
def move(rotation: np.ndarray, origin: np.ndarray, scale: float, step: np.ndarray) -> None:
    """Change a pose in place by a step's turn and shift, which are in the reference's frame."""
    turn = rotation_matrix(step)
    for i in range(3):
        a, b, c = rotation[i, 0], rotation[i, 1], rotation[i, 2]
        origin[i] += (a * step[3] + b * step[4] + c * step[5]) / scale
        for j in range(3):
            rotation[i, j] = a * turn[0, j] + b * turn[1, j] + c * turn[2, j]


@vector_kernel
def _linearise(
    found: np.ndarray,
    voxels: np.ndarray,
    trust: np.ndarray,
    modes: np.ndarray,
    tolerance: float,
    rows: np.ndarray,
) -> tuple[int, float]:
    """Fill in weighted rows of the Jacobian, each ending in its residual.

    Returns how many there are, and the points' summed trust.
    """
    count, trusted, farthest = np.uint64(0), 0.0, min(5 * tolerance, 13.0)
    one, per_mm = np.float32(1), np.float32(1 / tolerance)
    for point in range(len(voxels)):
        if found[3, point] < 0:
            continue
        node, gap = np.uint32(found[3, point]), found[4, point]
        if trust[node] == 0 or abs(gap) > farthest:
            continue
        x, y, z = found[0, point], found[1, point], found[2, point]
        nx, ny, nz = found[5, point], found[6, point], found[7, point]
        trusted += trust[node] * voxels[point, 3]
        w = np.sqrt(trust[node] * voxels[point, 3]) / (one + gap * gap * per_mm * per_mm)
        unit = w / (np.sqrt(nx * nx + ny * ny + nz * nz) + np.float32(1e-9))
        nx, ny, nz = math.copysign(unit, x) * nx, unit * ny, unit * nz
        rows[count, 0], rows[count, 1] = y * nz - z * ny, z * nx - x * nz
        rows[count, 2], rows[count, 3], rows[count, 4], rows[count, 5] = x * ny - y * nx, nx, ny, nz
        rows[count, 6] = x * nx + y * ny + z * nz - w * gap
        for mode in range(MODES):
            rows[count, POSE_TERMS + mode] = w * modes[node, mode]
        rows[count, TERMS] = w * gap
        count += np.uint64(1)
    return signed(count), trusted
