"""How every accepted scan fits every person, as a graph that scores each pair once.

The scans are cut into bands of whole people, and a task reads the templates of two bands, a tile at
a time.
"""

from __future__ import annotations

from functools import partial
from operator import itemgetter
from typing import TYPE_CHECKING

import numpy as np

import facesphere
from facesphere.cluster.graphs import constant, task
from facesphere.evaluation.similarity import MOST_BANDS
from facesphere.methods.templates import Templates
from facesphere.study.checkpoints import Results, remembered
from facesphere.study.files import Files, checksum, digest
from facesphere_tasks.collection.fits import Fits, Fitting, best_fits, joined_fits
from facesphere_tasks.collection.sigmas import built_in_sigmas
from facesphere_tasks.matching.fused import parts_of
from facesphere_tasks.selection.blocks import whole_people

if TYPE_CHECKING:
    from dask.delayed import Delayed

TILE = 1104
"""A multiple of the score kernel's panels, and no power of two, which is slow to transpose."""
LEAST_BAND = 700
STAGE = "check_labels"

Scans = tuple[Templates, np.ndarray, np.ndarray, str]
"""Sorted by person: the templates, each scan's row and person, and a hash of them all."""


def fits_graph(
    templates: Delayed, rows: np.ndarray, people: np.ndarray, checkpoints: Files | None = None
) -> Delayed:
    """The lazy `Fits` of some rows, from their `Templates` under either matcher."""
    order = np.argsort(people, kind="stable")
    rows, people = rows[order], people[order].astype(np.int32)
    size = max(LEAST_BAND, -(-len(rows) // MOST_BANDS))
    bands = [range(band.start, band.stop) for band in whole_people(people, size)]
    scans = task(STAGE, partial(_scans, rows, people), templates)
    files = constant(STAGE, checkpoints)
    met: list[list[Delayed]] = [[] for _ in bands]
    for i, down in enumerate(bands):
        for j, across in enumerate(bands[i:], i):
            both = task(STAGE, partial(_remembered, down, across), scans, files)
            met[i].append(task(STAGE, itemgetter(0), both))
            if j > i:
                met[j].append(task(STAGE, itemgetter(1), both))
    return task(STAGE, partial(_joined, order), [task(STAGE, best_fits, own) for own in met])


def _scans(rows: np.ndarray, people: np.ndarray, templates: Templates) -> Scans:
    parts = [part.checksum for part in templates.parts]
    key = digest(facesphere.__version__, parts, checksum(rows), checksum(people))
    return templates, rows, people, key


def _remembered(down: range, across: range, scans: Scans, files: Files | None) -> list[Fits]:
    def compute() -> Results:
        return [side._asdict() for side in _fit_bands(down, across, *scans[:3])]

    key = digest(STAGE, scans[3], str(down), str(across))
    return [Fits(**side) for side in remembered(files, key, compute)]


def _fit_bands(
    down: range, across: range, templates: Templates, rows: np.ndarray, people: np.ndarray
) -> list[Fits]:
    """How each band's scans fit the other's people."""

    def tiles(band: range) -> list[tuple[int, np.ndarray, Fitting]]:
        spans = (band[start : start + TILE] for start in range(0, len(band), TILE))
        return [(span.start, rows[span.start : span.stop], Fitting(span, people)) for span in spans]

    lefts = tiles(down)
    rights = lefts if down == across else tiles(across)
    for place, (top, own_rows, left) in enumerate(lefts):
        own = np.ascontiguousarray(parts_of(templates.read(own_rows))[0])
        for start, other_rows, right in rights[place:] if down == across else rights:
            others = own if left is right else parts_of(templates.read(other_rows))[0]
            sigmas = built_in_sigmas(own, others)
            right.meet(sigmas, top)
            if left is not right:
                left.meet(sigmas.T, start)
    return [joined_fits([fitting.fits for _, _, fitting in side]) for side in (lefts, rights)]


def _joined(order: np.ndarray, bands: list[Fits]) -> Fits:
    return joined_fits(bands).unsorted(order)
