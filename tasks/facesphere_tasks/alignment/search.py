"""Finding a face of unknown position, orientation and unit, cheapest guesses first."""

import math
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np

from facesphere_tasks.alignment.cloud import crop, spread_sample, thin
from facesphere_tasks.alignment.coarse import rough_poses
from facesphere_tasks.alignment.fit import Fit, balanced, refine
from facesphere_tasks.alignment.likeness import Likeness, likeness
from facesphere_tasks.alignment.noses import nose_candidates
from facesphere_tasks.alignment.residuals import outer_wall, residuals
from facesphere_tasks.errors import Refusal
from facesphere_tasks.maps.filters import median

UNITS_MM = (1.0, 10.0, 25.4, 1000.0)
DEPTH_COUNTS_MM = (0.22, 0.11)
"""Depth cameras count in 0.25, 0.2, 0.125 or 0.1 mm. These are too close to tell apart by a face's
size, so they are only scales to start from."""
SIZE_RANGE = 1.7
"""No face fits this many times larger or smaller than the average. It leaves room for faces of
0.7 to 1.3 times the usual size, whose proportions can put the fit another 17% out."""
RADIUS_MM = (25.0, 100.0, 3000.0)
"""The least, usual and greatest radius of a scan: part of a face, a bust, a room."""
LADDER = tuple(1.45**k for k in (-1, 0, -2, 1, 2, 3, 4))
"""Radii, over the usual one, to try where the unit is arbitrary. ICP bridges a step."""
VOXEL_MM = 8.0
FIT_POINTS = 40_000
"""Fits are made to a sample of this many of a scan's points."""
PROMISING = 0.58
"""A rough pose with this share is refined at once. Few that are not faces reach it."""

CERTAIN, ACCEPTED = 0.74, 0.62
"""Likenesses at which the search stops at once, and succeeds."""
HOPELESS, SETTLED = 0.42, 0.8
"""Between these, a fit gets more steps before it is judged."""
ACCEPTED_WHEN_PLACED = 0.3
ODD_SCALE_DOUBT = 0.09
"""With any scale to choose from, chance finds better likenesses: they must score this more."""


class Effort(NamedTuple):
    """How hard one pass of the search looks at each of its scales."""

    points: int
    voxels: int
    """Past this many, the sparsest are left out: a face is nearer the sensor than the room is."""
    noses: tuple[int, ...]
    """The rank of the last nose in each batch that is tried."""
    fits: int
    """How many rough poses are refined in the whole pass."""


FIRST = Effort(16_000, 8000, (2, 8, 24), 4)
OTHER_SCALES = Effort(16_000, 4000, (10,), 3)
THOROUGH = Effort(80_000, 30_000, (100,), 6)
"""Together these bound a refusal's cost at some seven times an acceptance's."""


class Finding(NamedTuple):
    fit: Fit
    """From the file's frame and unit to the reference."""
    likeness: Likeness
    unit_mm: float | None
    """None if the scale is arbitrary."""
    score: float


def find_face(
    points: np.ndarray,
    unit_mm: float | None,
    nose: np.ndarray | None = None,
    rotation: np.ndarray | None = None,
) -> Finding:
    """The face in a cloud (N, 3), near `nose` if that is given. Raises `Refusal`.

    Given the rotation too, nothing is searched for, and a poorer likeness will do.
    """
    few = spread_sample(points, 500).astype(np.float64).clip(-1e30, 1e30)
    # Some scanners put every pixel that they missed at one point, which must count once.
    few = few[np.unique(few @ np.sqrt([1, 2, 3]), return_index=True)[1]]
    centre = median(few) if nose is None else nose
    radius = float(median(np.linalg.norm(few - centre, axis=1)))
    placed = nose is not None and rotation is not None
    passes = _passes(radius, unit_mm)
    if nose is not None and rotation is not None:
        poses = (
            Fit.rigid(rotation, nose, scale) for scales, _ in islice(passes, 2) for scale in scales
        )
    else:
        poses = (pose for one in passes for pose in _poses(points, centre, *one, nose is not None))
    sample, best = spread_sample(points, FIT_POINTS), None
    for pose in poses:
        finding = _with_unit(*fit_from(sample, pose), unit_mm)
        if finding.score > CERTAIN:
            return finding
        if best is None or finding.score > best.score:
            best = finding
    enough = ACCEPTED_WHEN_PLACED if placed else ACCEPTED
    if best and best.score <= enough and (outer := _fit_to_outer_wall(sample, best.fit)):
        best = max(best, _with_unit(*outer, unit_mm), key=lambda finding: finding.score)
    if best and best.score > enough:
        return best
    raise Refusal(_why_not(best, radius, unit_mm))


def fit_from(points: np.ndarray, pose: Fit) -> tuple[Fit, Likeness]:
    """The reference fitted to points (N, 3) from one rough pose, and how like a face they are."""
    for tolerances in (5, 4, 3, 2.5), (4, 3, 2.5, 2.5):
        near = spread_sample(crop(points, pose.matrix(), pose.origin, 1.1), 2500)
        local = refine(balanced(thin(near, 7.0)), pose.in_place(), tolerances)
        pose, judged = pose.then(local), likeness(residuals(near, local), local)
        if not HOPELESS < judged.score < SETTLED:
            break
    return pose, judged


def _fit_to_outer_wall(points: np.ndarray, fit: Fit) -> tuple[Fit, Likeness] | None:
    """A fit to a thick shell can settle between its walls. None if the points are no shell."""
    near, local = crop(points, fit.matrix(), fit.origin, 1.1), fit.in_place()
    wall = outer_wall(near, local, residuals(spread_sample(near, 2500), local))
    if wall is near:
        return None
    local, judged = fit_from(wall, local)
    return fit.then(local), judged


def _passes(radius: float, unit_mm: float | None) -> Iterator[tuple[list[float], Effort]]:
    """In order: the scales to try, as millimetres in a unit, and how hard."""
    if not 1e-20 < radius < 1e20:
        return
    least, usual, greatest = (size / radius for size in RADIUS_MM)

    def plausible(units: tuple[float, ...]) -> list[float]:
        kept = [unit for unit in units if least < unit < greatest]
        return sorted(kept, key=lambda unit: abs(math.log(unit / usual)))

    units = [unit_mm] if unit_mm else plausible(UNITS_MM)
    scales = [*units, *(unit * size for unit in units[:1] for size in (1.4, 1 / 1.35))]
    scales = scales or [usual * LADDER[0]]
    yield scales[:1], FIRST
    if not unit_mm:
        counts = [count for count in plausible(DEPTH_COUNTS_MM) if count > usual / 2]
        for scale in *(usual * step for step in LADDER), *counts:
            if all(abs(math.log(scale / other)) > 0.15 for other in scales):
                scales.append(scale)
    yield scales[1:], OTHER_SCALES
    yield scales[:1], THOROUGH
    yield units[1:2], THOROUGH._replace(noses=(24,), fits=2)


def _poses(
    points: np.ndarray, centre: np.ndarray, scales: list[float], effort: Effort, at_centre: bool
) -> Iterator[Fit]:
    """One pass's best rough poses, in the file's frame; promising ones as soon as they come."""
    sample, left, waiting = spread_sample(points, effort.points), effort.fits, []
    for scale in scales:
        scaled = Fit.rigid(np.eye(3), centre, scale)
        near = crop(sample, scaled.matrix(), centre, 2.5 if at_centre else 1e4)
        thinned = thin(near, VOXEL_MM, effort.voxels)
        voxels, tips, directions = nose_candidates(thinned, effort.noses[-1])
        if at_centre:
            close = np.linalg.norm(tips, axis=1) < 20
            tips, directions = tips[close], directions[close]
        for batch in map(slice, (0, *effort.noses), effort.noses):
            for share, pose in islice(rough_poses(voxels, tips[batch], directions[batch]), left):
                if share > PROMISING and left > 1:
                    left -= 1
                    yield scaled.then(pose)
                else:
                    waiting.append((share, scaled.then(pose)))
    for _, pose in sorted(waiting, key=lambda entry: -entry[0])[:left]:
        yield pose


def _with_unit(fit: Fit, judged: Likeness, unit_mm: float | None) -> Finding:
    """Name the unit in which the fitted face has a human size, if there is one."""
    for unit in UNITS_MM if unit_mm is None else [unit_mm]:
        if unit / SIZE_RANGE < fit.scale < unit * SIZE_RANGE:
            return Finding(fit, judged, unit, judged.score)
    return Finding(fit, judged, unit_mm or None, judged.score - ODD_SCALE_DOUBT)


def _why_not(best: Finding | None, radius: float, unit_mm: float | None) -> str:
    if unit_mm and not RADIUS_MM[0] < radius * unit_mm < RADIUS_MM[2]:
        return f"no face found: in the unit given, the scan is {2 * radius * unit_mm:.3g} mm across"
    if best is None:
        return "no face found: nothing in the scan is shaped like a nose"
    return (
        f"no face found: the most face-like place scores {max(best.score, 0):.2f}, and a face "
        f"scores over {ACCEPTED}; the nose and most of one side of the face must be in view"
    )
