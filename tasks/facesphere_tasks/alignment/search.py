"""Finding a face of unknown position, orientation and unit, cheapest guesses first."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from facesphere_tasks.alignment.cloud import spread_sample, thin
from facesphere_tasks.alignment.coarse import rough_poses
from facesphere_tasks.alignment.fit import Fit, refine
from facesphere_tasks.alignment.likeness import Likeness, likeness
from facesphere_tasks.alignment.noses import nose_candidates

UNITS_MM = (1.0, 10.0, 25.4, 1000.0)
VOXEL_MM = 6.0
RADIUS_MM = (25.0, 100.0, 3000.0)
"""The least, usual and greatest radius of a scan: part of a face, a bust, a room."""
QUICK_POINTS, ALL_POINTS = 16_000, 300_000


class Finding(NamedTuple):
    fit: Fit
    """From the file's frame and unit to the reference."""
    likeness: Likeness


def find_face(points: np.ndarray, unit_mm: float | None, nose: np.ndarray | None) -> Finding | None:
    """The most face-like place in a cloud (N, 3), which may be no face at all."""
    best = None
    for finding in _findings(points, unit_mm, nose):
        if best is None or finding.likeness.score > best.likeness.score:
            best = finding
        if best.likeness.beyond_doubt:
            break
    return best


def _findings(
    points: np.ndarray, unit_mm: float | None, nose: np.ndarray | None
) -> Iterator[Finding]:
    few = spread_sample(points, 500)
    centre = np.median(few, axis=0)
    radius = float(np.median(np.linalg.norm(few - centre, axis=1)))
    if radius == 0:
        return
    least, usual, greatest = (size / radius for size in RADIUS_MM)
    units = [unit for unit in UNITS_MM if least < unit < greatest]
    units = [unit_mm] if unit_mm else sorted(units, key=lambda unit: abs(np.log(unit / usual)))
    ladder = [] if unit_mm else [usual * 1.25**k for k in (-2, -1, -3, 0, 1, -4, 2, 3, 4, 5, 6, 7)]
    attempts = [(unit, QUICK_POINTS, (3, 12)) for unit in units]
    attempts += [(unit, ALL_POINTS, (32, 128)) for unit in units[:1]]
    attempts += [(unit, 2 * QUICK_POINTS, (24,)) for unit in ladder]
    attempts += [(unit, ALL_POINTS, (128,)) for unit in units[1:]]
    for unit, count, rounds in attempts:
        offsets = (spread_sample(points, count) - centre) * unit
        voxels = thin(np.clip(offsets, -1e6, 1e6).astype(np.float32), VOXEL_MM)
        if nose is not None:
            voxels = voxels[np.linalg.norm(voxels - (nose - centre) * unit, axis=1) < 130]
        tips, leans = nose_candidates(voxels, rounds[-1])
        if nose is not None:
            near = np.linalg.norm(tips - (nose - centre) * unit, axis=1) < 20
            tips, leans = tips[near], leans[near]
        for start, stop in zip((0, *rounds), rounds, strict=False):
            for fit, judged in _fits(voxels, tips[start:stop], leans[start:stop]):
                in_file = fit._replace(origin=fit.origin / unit + centre, scale=fit.scale * unit)
                yield Finding(in_file, judged)


def _fits(voxels: np.ndarray, tips: np.ndarray, leans: np.ndarray) -> Iterator[Finding]:
    """The bent reference, fitted from the few best rough poses."""
    if not len(tips):
        return
    shares, rotations, origins = rough_poses(voxels, tips, leans)
    for k in np.argsort(-shares)[: 2 + len(tips) // 12]:
        if shares[k] < 0.3:
            return
        offsets = voxels - origins[k].astype(np.float32)
        near = voxels[np.einsum("ij,ij->i", offsets, offsets) < 115**2]
        fit = refine(near, Fit.rigid(rotations[k], origins[k]), (6, 5, 4, 3, 3, 2.5))
        yield Finding(fit, likeness(near, fit))
