"""Rough poses: the reference, tried as a whole face and as a profile at each possible nose.

The constants were chosen on simulated scans, for how often the true pose comes first.
"""

import math
from collections.abc import Iterator
from functools import cache

import numpy as np

from facesphere_tasks.alignment.fit import POSE_TERMS, Fit, move, solve
from facesphere_tasks.alignment.noses import least_axis
from facesphere_tasks.alignment.reference import (
    IDENTITY_MODES,
    NODE_AROUND,
    NODE_HEIGHT,
    grid_cell,
    reference,
)
from facesphere_tasks.jit import empty, inlined, signed, vector_kernel, zeros
from facesphere_tasks.rotations import in_frame, rotation_matrix

NOSE_MM, PATCH_MM = 30.0, 70.0
"""A patch has every voxel this near the tip, and one in four out to the eyes and the mouth."""
LEAST_PATCH, HALF_FACE, MOST_PATCH = 20, 42, 192
"""Voxels in a patch. One smaller than half a face counts as having missed the rest."""
SMALL_PATCH = 12
"""Counted as misses in every patch, since few voxels fit anything."""
MODES = (*range(6), IDENTITY_MODES, IDENTITY_MODES + 1)
"""The reference's modes that a rough fit uses. Else a flat face fits no better than hair."""
ROUNDS = np.array(
    [(8, 14, 9), (6, 14, 9), (4, 6, 15), (3, 4, 15), (2.5, 2, 15), (2, 2, 15), (1.5, 2, 15)]
)
"""For each step: the tolerance in mm, how many of a nose's starts are still followed, and how many
terms are fitted."""
PRIORS = np.array([200, 200, 200, 0.2, 0.6, 0.6, 700, *[3] * len(MODES)])
"""Weights that damp the turn, hold the origin to the tip, and resist scaling and bending. A
profile's foremost point may lie well to one side of the true tip."""
LEAST_SHARE = 0.44
"""Most true poses explain 0.65; the worst that were worth refining, 0.46."""


def rough_poses(
    voxels: np.ndarray, tips: np.ndarray, directions: np.ndarray
) -> Iterator[tuple[float, Fit]]:
    """Distinct poses about the candidate noses, and the share of nearby voxels that each explains.

    The best come first.
    """
    shares, rotations, origins, states = _register(
        voxels, tips, directions, _starts(), reference().nearest, _planes(), ROUNDS, PRIORS
    )
    scales = np.exp(states[:, 6])
    while len(shares) and shares.max() > LEAST_SHARE:
        best = shares.argmax()
        yield shares[best], Fit.rigid(rotations[best], origins[best], scales[best])
        same_way = np.einsum("kij,ij->k", rotations, rotations[best]) > 2.9  # within 18°
        shares[same_way & (np.linalg.norm(origins - origins[best], axis=1) < 10)] = 0


@cache
def _planes() -> np.ndarray:
    """The reference's planes, and how its first modes move them if the nose tip stays put."""
    model = reference()
    tip = model.modes[np.abs(NODE_HEIGHT).argmin() * len(NODE_AROUND)][:, MODES]
    return np.hstack([model.planes, model.outward_modes[:, MODES] - model.planes[:, :3] @ tip])


@cache
def _starts() -> np.ndarray:
    """(starts, 3, 3): the face's axes, in a frame whose z is the way in which the tip stands out
    and whose x is towards the patch's normal.

    A whole nose stands out forwards and 12° up. Half a nose does 35° towards the missing half.
    """
    nod = rotation_matrix(np.radians([12.0, 0, 0]))
    whole = [rotation_matrix(np.array([0, 0, roll])) @ nod for roll in np.arange(10) * np.pi / 5]
    halves = [
        rotation_matrix(np.array([0, yaw, 0])) @ rotation_matrix(np.array([0, 0, roll]))
        for yaw in np.radians([-35.0, 35.0])
        for roll in (0.0, np.pi)
    ]
    return np.array(whole + halves)


@vector_kernel
def _register(
    voxels: np.ndarray,
    tips: np.ndarray,
    directions: np.ndarray,
    starts: np.ndarray,
    nearest: np.ndarray,
    planes: np.ndarray,
    rounds: np.ndarray,
    priors: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """ICP from each start at each tip: the share, rotation, origin and state that it ends at."""
    total, most = len(tips) * len(starts), len(priors) + 1
    shares, states = zeros(total, np.float64), zeros((total, most), np.float64)
    rotations, origins = zeros((total, 3, 3), np.float64), zeros((total, 3), np.float64)
    patch = empty((3, MOST_PATCH), np.float32)
    rows = empty((most + 1, MOST_PATCH), np.float32)
    cells = empty(MOST_PATCH, np.int64)
    frame, system = empty((3, 3), np.float64), empty((most, most), np.float64)
    for nose in range(len(tips)):
        size = _patch(voxels, tips[nose], directions[nose], patch, frame)
        if size < LEAST_PATCH:
            continue
        first, stop = nose * len(starts), (nose + 1) * len(starts)
        for start in range(first, stop):
            shares[start] = 1
            for i in range(3):
                origins[start, i] = tips[nose, i]
                for j in range(3):
                    for k in range(3):
                        rotations[start, i, j] += frame[i, k] * starts[start - first, k, j]
        for step in range(len(rounds)):
            tolerance, followed, terms = rounds[step, 0], rounds[step, 1], int(rounds[step, 2])
            for start in range(first, stop):
                better = 0
                for other in range(first, stop):
                    better += shares[other] > shares[start]
                if better >= followed:
                    shares[start] = 0
            for start in range(first, stop):
                if shares[start] > 0:
                    r, origin, state = rotations[start], origins[start], states[start]
                    count = _pair(patch, size, r, origin, state[6], nearest, cells, rows)
                    shares[start] = _linearise(
                        rows, cells, count, size, state, terms, tolerance, planes
                    )
                    state[3], state[4], state[5] = in_frame(tips, nose, r, origin)
                    _advance(rows, count, terms, priors, system, r, origin, state)
    return shares, rotations, origins, states


@inlined
def _patch(
    voxels: np.ndarray, tip: np.ndarray, direction: np.ndarray, patch: np.ndarray, frame: np.ndarray
) -> int:
    """Fill in the voxels about a tip and the frame of `_starts`; return how many there are."""
    size = passed = 0
    mx = my = mz = xx = xy = xz = yy = yz = zz = 0.0
    for point in range(len(voxels)):
        x, y, z = voxels[point, 0] - tip[0], voxels[point, 1] - tip[1], voxels[point, 2] - tip[2]
        squared = x * x + y * y + z * z
        if squared < PATCH_MM * PATCH_MM and size < MOST_PATCH:
            passed += squared >= NOSE_MM * NOSE_MM
            if squared < NOSE_MM * NOSE_MM or passed % 4 == 0:
                for axis in range(3):
                    patch[axis, size] = voxels[point, axis]
                size += 1
                mx, my, mz, xx, yy, zz = mx + x, my + y, mz + z, xx + x * x, yy + y * y, zz + z * z
                xy, xz, yz = xy + x * y, xz + x * z, yz + y * z
    squares = xx - mx * mx / size, yy - my * my / size, zz - mz * mz / size
    products = xy - mx * my / size, xz - mx * mz / size, yz - my * mz / size
    nx, ny, nz = least_axis(squares, products)
    fx, fy, fz = np.float64(direction[0]), np.float64(direction[1]), np.float64(direction[2])
    length = math.sqrt(fx * fx + fy * fy + fz * fz)
    fx, fy, fz = fx / length, fy / length, fz / length
    ux, uy, uz = fy * nz - fz * ny + 1e-9, fz * nx - fx * nz, fx * ny - fy * nx
    length = math.sqrt(ux * ux + uy * uy + uz * uz)
    ux, uy, uz = ux / length, uy / length, uz / length
    frame[0, 0], frame[1, 0], frame[2, 0] = uy * fz - uz * fy, uz * fx - ux * fz, ux * fy - uy * fx
    frame[0, 1], frame[1, 1], frame[2, 1] = ux, uy, uz
    frame[0, 2], frame[1, 2], frame[2, 2] = fx, fy, fz
    return size


@inlined
def _pair(
    patch: np.ndarray,
    size: int,
    r: np.ndarray,
    origin: np.ndarray,
    log_scale: float,
    nearest: np.ndarray,
    nodes: np.ndarray,
    rows: np.ndarray,
) -> int:
    """Of the points that fall on the reference's grid: put their places in the first three `rows`
    and their partners, which are looked up, in `nodes`. Returns how many there are."""
    scale, count = math.exp(log_scale), np.uint64(0)
    ox, oy, oz = np.float32(origin[0]), np.float32(origin[1]), np.float32(origin[2])
    for axis in range(3):  # plain loops run faster than one that does all
        a, b = np.float32(r[0, axis] * scale), np.float32(r[1, axis] * scale)
        c = np.float32(r[2, axis] * scale)
        for point in range(size):
            x, y, z = patch[0, point] - ox, patch[1, point] - oy, patch[2, point] - oz
            rows[axis, point] = a * x + b * y + c * z
    for point in range(size):
        x, y, z = rows[0, point], rows[1, point], rows[2, point]
        rows[3, point] = grid_cell(x, y, z, np.float32(0.5))[0]
    for point in range(size):
        for axis in range(3):
            rows[axis, count] = rows[axis, point]
        nodes[count] = nearest[np.uint32(max(rows[3, point], np.float32(0)))]
        count += np.uint64(rows[3, point] >= 0)
    return signed(count)


@inlined
def _linearise(
    rows: np.ndarray,
    nodes: np.ndarray,
    count: int,
    size: int,
    state: np.ndarray,
    terms: int,
    tolerance: float,
    planes: np.ndarray,
) -> float:
    """Turn the places in `rows` into the weighted Jacobian and then the residuals, a column a
    point. Returns the share of the patch's `size` points that lie on the skin.

    `state[6]` is the logarithm of the scale, and the weights of the modes follow it.
    """
    one = np.float32(1)
    share = excused = np.float32(0)
    for point in range(count):
        x, y, z, node = rows[0, point], rows[1, point], rows[2, point], np.uint32(nodes[point])
        nx, ny, nz, offset = planes[node, 0], planes[node, 1], planes[node, 2], planes[node, 3]
        nx *= math.copysign(one, x)
        rows[0, point], rows[1, point] = y * nz - z * ny, z * nx - x * nz
        rows[2, point], rows[3, point] = x * ny - y * nx, nx
        rows[4, point], rows[5, point], rows[6, point] = ny, nz, -offset
        rows[terms, point] = nx * x + ny * y + nz * z - offset
        rows[-1, point] = y
    for term in range(POSE_TERMS, terms):
        for point in range(count):
            rows[term, point] = planes[np.uint32(nodes[point]), np.uint32(4 + term - POSE_TERMS)]
    for term in range(POSE_TERMS, terms):
        weight = np.float32(state[term])
        for point in range(count):
            rows[terms, point] -= weight * rows[term, point]
    per_mm = np.float32(1 / (tolerance * math.exp(state[6])))
    for point in range(count):
        gap = rows[terms, point] * per_mm
        w = one / (one + gap * gap)
        # A hand or a pout is partly excused.
        before_mouth = (rows[-1, point] < np.float32(-17)) & (gap > np.float32(0))
        share += w
        excused += np.float32(0.7) * (one - w) if before_mouth else np.float32(0)
        rows[-1, point] = np.float32(0.55) * w if before_mouth else w
    for term in range(terms + 1):
        for point in range(count):
            rows[term, point] *= rows[-1, point]
    return float(share) / (max(size - float(excused), HALF_FACE) + SMALL_PATCH)


@inlined
def _advance(
    rows: np.ndarray,
    count: int,
    terms: int,
    priors: np.ndarray,
    system: np.ndarray,
    r: np.ndarray,
    origin: np.ndarray,
    state: np.ndarray,
) -> None:
    """One Gauss-Newton step on `r`, `origin` and `state`; `state[3:6]` is the tip's place."""
    padded = count + -count % 32  # whole vectors: the loop's scalar tail would cost more
    for i in range(terms + 1):
        for point in range(count, padded):
            rows[i, point] = 0
    for i in range(terms):
        for j in range(i, terms + 1):
            total = np.float32(0)
            for point in range(padded):
                total += rows[i, point] * rows[j, point]
            system[i, j] = total
        system[i, i] += priors[i]
        system[i, terms] += priors[i] * (state[i] if i < 6 else -state[i])
    solve(system, terms)
    step = system[terms]
    move(r, origin, math.exp(state[6]), step)
    for i in range(6, terms):
        state[i] += step[i]
