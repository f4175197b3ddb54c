"""From a cloud of points to an aligned face."""

from typing import NamedTuple

import numpy as np

from facesphere_tasks.alignment.cloud import crop, spread_sample, thin
from facesphere_tasks.alignment.fit import Fit, balanced, refine
from facesphere_tasks.alignment.residuals import outer_wall, oval, residuals
from facesphere_tasks.alignment.search import FIT_POINTS, Finding, find_face, fit_from
from facesphere_tasks.errors import Refusal
from facesphere_tasks.maps.filters import linear_matrix
from facesphere_tasks.maps.grid import NOSE_COLUMN, NOSE_ROW, RangeImage, X, Y
from facesphere_tasks.maps.range_image import face_share, range_image

VERSION = 2
"""Raised whenever the face found in a given scan changes."""
QUALITY = ("face_likeness", "coverage", "occluded", "residual_mm", "spacing_mm", "noise_mm")
FEWEST_POINTS = 300
LEAST_SEEN = 0.1
"""A full profile shows a quarter of the mask or more."""
MOST_POINTS = 1_000_000
"""A denser scan is sampled down: it would still put several points in each pixel."""
LOWER_FACE = oval(0, -48, 60, 28)
MASKED = 0.15
"""With this share of the lower face under something, the fit leaves all of it out. On
simulated scans a bare face has at most 0.07, and a hand over the mouth at least 0.25."""
SETTLED_MM = 0.07
"""Steps smaller than this change the pose less than another sample of the points would."""
_GUIDE_X, _GUIDE_Y = np.arange(0, 81, 2.5), np.arange(-77.5, 83, 2.5)
_TO_ROWS, _TO_COLUMNS = linear_matrix(Y[:, 0], _GUIDE_Y), linear_matrix(np.abs(X[0]), _GUIDE_X)


class Face(NamedTuple):
    image: RangeImage
    nose: np.ndarray
    """(3,): the nose tip in the file's frame and unit."""
    rotation: np.ndarray
    """(3, 3), from the face's frame to the file's."""
    unit_mm: float
    """Millimetres in one unit of the file."""
    true_size: bool
    """False if the unit is unknown, so that the face was brought to the average size."""
    quality: dict[str, float]


def align_face(
    points: np.ndarray,
    unit_mm: float | None = None,
    rotation: np.ndarray | None = None,
    nose: np.ndarray | None = None,
) -> Face:
    """Find the face among points (N, 3), in any pose and unit, and grid it. Raises `Refusal`.

    Args:
        unit_mm: Millimetres in one unit. By default a usual unit is taken if it gives a face of
            human size. Otherwise, or given 0, the face is brought to the average size.
        rotation: (3, 3) from the face's frame to the file's, to use instead of the one found.
        nose: The nose tip in the file's frame, to use instead of the one found.
    """
    return grid_face(*located(points, unit_mm, rotation, nose), rotation, nose)


def located(
    points: np.ndarray, unit_mm: float | None, rotation: np.ndarray | None, nose: np.ndarray | None
) -> tuple[np.ndarray, Finding]:
    """The first half of `align_face`: the points to grid, and where their face is."""
    if len(points) < FEWEST_POINTS:
        raise Refusal(f"only {len(points)} points; a face needs at least {FEWEST_POINTS}")
    points = np.ascontiguousarray(spread_sample(points, MOST_POINTS))
    nose = None if nose is None else np.asarray(nose, float)
    return points, find_face(points, unit_mm, nose, rotation)


def refine_face(points: np.ndarray, rotation: np.ndarray, nose: np.ndarray) -> Face:
    """What `align_face` gives for points (N, 3) in mm, had its search ended at this pose.

    The rotation and nose tip may be a few degrees and millimetres off. Nothing is judged, so
    `Refusal` is raised only if almost nothing of a face is seen.
    """
    points = np.ascontiguousarray(spread_sample(points, MOST_POINTS))
    pose = Fit.rigid(rotation, nose)
    fit, judged = fit_from(spread_sample(points, FIT_POINTS), pose)
    return grid_face(points, Finding(fit, judged, 1.0, judged.score))


def grid_face(
    points: np.ndarray,
    found: Finding,
    rotation: np.ndarray | None = None,
    nose: np.ndarray | None = None,
) -> Face:
    """Finish the fit and make the range image, in the pose given if there is one."""
    unit_mm, local = found.unit_mm or found.fit.scale, found.fit.in_place()
    reach = 1.05 * max(found.fit.scale / unit_mm, 1)
    near = crop(points, found.fit.matrix(), found.fit.origin, reach)
    near, local, scatter = _exact_fit(near, local)
    fit = found.fit.then(local)

    unit_mm = found.unit_mm or fit.scale
    size = unit_mm / fit.scale
    tip = _nose_tip(fit)
    pose = "the pose that was " + ("found" if rotation is None else "given")
    rotation = fit.rotation if rotation is None else np.array(rotation, float)
    nose = fit.origin + fit.rotation @ tip / fit.scale if nose is None else np.array(nose, float)

    # `near` is in the frame of the search's fit.
    matrix = found.fit.rotation.T @ rotation * unit_mm / found.fit.scale
    placed = crop(near, matrix, (nose - found.fit.origin) @ found.fit.matrix(), max(size, 1))
    (depth, seen), quality = range_image(placed, _guide(fit, tip, size), size, scatter * size)
    if (coverage := face_share(seen)) < LEAST_SEEN * min(size, 1) ** 2:
        raise Refusal(f"too little of a face: {coverage:.0%} of it is seen in {pose}")
    row, column = int(NOSE_ROW), int(NOSE_COLUMN)
    front = float(depth[row - 2 : row + 3, column - 1 : column + 3].mean())
    quality |= {
        "face_likeness": found.likeness.score,
        "coverage": coverage,
        "residual_mm": found.likeness.residual_mm,
    }
    image = RangeImage((depth - front).astype(np.float16).astype(np.float32), seen)
    nose = nose + rotation[:, 2] * front / unit_mm
    return Face(image, nose, rotation, float(unit_mm), found.unit_mm is not None, quality)


def _exact_fit(points: np.ndarray, fit: Fit) -> tuple[np.ndarray, Fit, float]:
    """Of points that `fit` has placed: the outer wall's, their best fit and their scatter."""
    some = residuals(spread_sample(points, 2500), fit)
    skin = outer_wall(points, fit, some)
    if skin is not points:
        some = residuals(spread_sample(skin, 2500), fit)
    voxels, tolerances = balanced(thin(spread_sample(skin, 10_000), 4.5)), [2.0, 2.0] + [1.5] * 8
    if some.covered(LOWER_FACE) > MASKED:  # or the reference would pout to meet the cover
        voxels, fit = voxels[voxels[:, 1] > -13], fit._replace(shape=0 * fit.shape)
        tolerances = [4, 3, *tolerances]
    scatter = some.scatter_mm()
    return skin, refine(voxels, fit, np.maximum(tolerances, 2 * scatter), SETTLED_MM), scatter


def _nose_tip(fit: Fit) -> np.ndarray:
    """The foremost point of the fitted face.

    A sneer lifts the tip, but the fit also takes some of a person's own nose for expression. With
    half of the expression left, the tip repeats best between simulated scans.
    """
    y = np.arange(-17.5, 21, 1.25)
    profile = fit.relaxed(0.5).surface(np.zeros(1), y)[:, 0]
    weights = np.exp((profile - profile.max()) / 1.5)
    return np.array([0, weights @ y, weights @ profile]) / weights.sum()


def _guide(fit: Fit, tip: np.ndarray, size: float) -> np.ndarray:
    """The fitted reference as a range image, for a face `size` times as large."""
    depth = (fit.surface(_GUIDE_X / size, _GUIDE_Y / size + tip[1]) - tip[2]) * size
    return _TO_ROWS @ depth.astype(np.float32) @ _TO_COLUMNS.T
