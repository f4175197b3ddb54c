"""Each group of kernels, run once on made-up arrays so that it is compiled and kept.

A rehearsal needs no kernel of another, so several processes can share them out. The arrays must
have the types and layouts of real ones: Numba compiles a kernel again for any other.
"""

import gc
import os
import sys
from collections.abc import Callable, Iterable

import numpy as np

from facesphere_tasks import normal
from facesphere_tasks.alignment import cloud, coarse, fit, likeness, noses, residuals
from facesphere_tasks.collection import fits, sigmas
from facesphere_tasks.descriptors import geometry, patterns
from facesphere_tasks.maps import grid, range_image, shading, spherical
from facesphere_tasks.matching import distances, likelihood, surface
from facesphere_tasks.metrics import protocols, summary, tally
from facesphere_tasks.selection import blocks, relieff

_DOME = grid.RangeImage((-(grid.X**2 + grid.Y**2) / 200).astype(np.float32), grid.MASK)
_POINTS = np.dstack([grid.X, grid.Y, _DOME.depth])[grid.MASK].astype(np.float32)
_VOXELS = np.hstack([_POINTS, np.ones_like(_POINTS[:, :1])])[::29].copy()
_PEOPLE = np.arange(8, dtype=np.int32) // 2
_SQUARE = np.eye(8, dtype=np.float32)


def _fit() -> None:
    pose = fit.refine(_VOXELS, fit.Fit.rigid(np.eye(3), np.zeros(3)), [5])
    likeness.likeness(residuals.residuals(_POINTS, pose), pose)
    pose.surface(np.zeros(1), np.zeros(1))


def _rough_poses() -> None:
    next(coarse.rough_poses(_POINTS, _POINTS[:1], _POINTS[:1]), None)


def _range_image() -> None:
    range_image.range_image(_POINTS, _DOME.depth)


def _noses() -> None:
    noses.nose_candidates(_VOXELS, 2)


def _cloud() -> None:
    cloud.thin(cloud.crop(cloud.spread_sample(_POINTS, 100), np.eye(3), np.zeros(3), 1), 8.0)


def _scores() -> None:
    normal.rate_at(likelihood.likelihood_scores(*np.ones((2, 1, surface.LENGTH), np.float32)))


def _templates() -> None:
    surface.surface_templates(_DOME.depth[None], _DOME.seen[None])


def _histograms() -> None:
    geometry.geometric_histograms(_DOME)
    patterns.pattern_histograms(_DOME)


def _spherical_map() -> None:
    spherical.spherical_depth_map(_DOME)


def _chi_square() -> None:
    distances.chi_square(_SQUARE, _SQUARE)


def _figures() -> None:
    genuine = tally.pairs_at(_SQUARE, np.triu(_PEOPLE[:, None] == _PEOPLE, 1), 0, 0)
    everyone = np.ones(len(_PEOPLE), bool)
    gallery = protocols.enrol_first(_PEOPLE, everyone, everyone)
    plan = tally.make_plan(
        _PEOPLE, {tally.ALL: protocols.Protocol(), summary.FIRST: gallery}, genuine
    )
    summary.summarise(tally.tally_tile(_SQUARE, 0, 0, plan), plan, {}, 1, 0)


def _review() -> None:
    sigmas.built_in_sigmas(*np.ones((2, 2, surface.LENGTH), np.float32))
    fits.fits(_SQUARE, _PEOPLE)
    shading.shade(*_DOME)


def _relieff() -> None:
    block = relieff.scaled_block(_SQUARE, _PEOPLE, blocks.moments(_SQUARE))
    relieff.partial_weights(block, None, 1, len(_PEOPLE))


REHEARSALS: dict[str, list[Callable[[], None]]] = {
    "alignment": [_fit, _rough_poses, _range_image, _noses, _cloud],
    "matching": [_scores, _templates],
    "descriptors": [_histograms, _spherical_map],
    "evaluation": [_chi_square, _review, _figures, _relieff],
}
"""The slowest come first, so that the processes end together."""


def rehearse(claims: str, groups: Iterable[str]) -> None:
    """Run those of some groups' rehearsals that no other process has claimed in a shared folder."""
    for rehearsal in (own for group in groups for own in REHEARSALS[group]):
        try:
            os.mkdir(os.path.join(claims, rehearsal.__name__))
        except FileExistsError:
            continue
        rehearsal()


if __name__ == "__main__":
    gc.disable()  # Numba makes many objects, and this process is short-lived
    rehearse(sys.argv[1], sys.argv[2:])
    os._exit(0)
