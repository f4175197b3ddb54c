"""Sorting a study's scans into people, whatever their labels say.

The built-in matcher makes a first draft. If that finds enough people, `fused` learns from them what
this collection's sensors and expressions do to a face, and sorts every scan again.
"""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from facesphere.cluster.cluster import Cluster
from facesphere.cluster.graphs import constant, task
from facesphere.methods.inputs import Inputs
from facesphere.methods.matchers import FUSED, SURFACE
from facesphere.methods.method import Method, fit
from facesphere.methods.templates import PART_ROWS, Embedding, Templates
from facesphere.recognition.all_pairs import strips
from facesphere.study import Snapshot
from facesphere.study.arrays import by_chunk
from facesphere_tasks.collection import grouping
from facesphere_tasks.collection.sigmas import Measure, built_in_sigmas, cohort_sigmas, with_norms
from facesphere_tasks.selection.blocks import numbered

if TYPE_CHECKING:
    from dask.delayed import Delayed

DRAFT_ERROR_RATE = 0.2
"""Lax, since training gains more from a person's poor scans than it loses by a few strangers."""
FEWEST_TAUGHT = 30
"""With fewer people in the draft, they are too few to train on and to be each other's cohort."""
MOST_TAUGHT_SCANS, COHORT = 4000, 512


class Groups(NamedTuple):
    """An entry for each accepted scan."""

    people: np.ndarray
    """Numbered from 0, in the order of their first scans."""
    doubtful: np.ndarray


def sort_into_people(study: Snapshot, error_rate: float, cluster: Cluster) -> Groups:
    """`error_rate` is the share of the pairs put together that may be of two people."""
    rows = np.flatnonzero(study.scans.ok)
    with cluster.monitor.during("Sorting into people"):
        parts = _templates(study, SURFACE, constant("open_model", {}), rows)
        rates = [DRAFT_ERROR_RATE, error_rate]
        draft, groups = sort_templates(parts, built_in_sigmas, len(rows), rates, cluster)
    sizes = np.bincount(draft.people)
    if (sizes > 1).sum() < FEWEST_TAUGHT:
        return groups

    # People are drawn by lot, as the files' order may follow the sensor.
    drawn = np.random.default_rng(0).permutation(len(sizes))
    repeated = drawn[sizes[drawn] > 1]
    chosen = repeated[np.cumsum(sizes[repeated]) <= MOST_TAUGHT_SCANS]
    taught = np.flatnonzero(np.isin(draft.people, chosen))
    taught = taught[np.argsort(draft.people[taught], kind="stable")]
    training = Inputs(study).training_set(rows[taught], FUSED.inputs, draft.people[taught])
    with cluster.monitor.during("Learning from those people, and sorting again"):
        model = fit(FUSED, training, study.settings)
        firsts = np.sort(np.unique(draft.people, return_index=True)[1][drawn[:COHORT]])
        arrays = {name: study.array(name) for name in FUSED.inputs}
        faces = {n: task("open_scans", array.rows, rows[firsts]) for n, array in arrays.items()}
        cohort = task("make_templates", FUSED.embed, faces, model)
        parts = [
            task("make_templates", with_norms, part, cohort)
            for part in _templates(study, FUSED, model, rows)
        ]
        return sort_templates(parts, cohort_sigmas, len(rows), [error_rate], cluster)[0]


def _templates(study: Snapshot, method: Method, model: Delayed, rows: np.ndarray) -> list[Delayed]:
    """A part at a time, in memory alone."""
    templates, _ = Embedding(study, method, rows).graph(model, write=False)
    parts = by_chunk(rows, PART_ROWS)
    return [task("make_templates", Templates.read, templates, part) for part in parts]


def sort_templates(
    parts: list[Delayed], measure: Measure, scans: int, rates: list[float], cluster: Cluster
) -> list[Groups]:
    """At each error rate. The neighbourhoods are found on the cluster, so tasks share them out."""
    templates = task("make_templates", np.concatenate, parts)
    neighbours = strips("compare_scans", measure, templates, scans, grouping.nearest)
    shares, graph = -(-scans // grouping.NEIGHBOURHOOD), []
    for rate in rates:
        least = task("link_scans", grouping.threshold, neighbours, rate)
        places = task("link_scans", grouping.neighbourhoods, neighbours, least)
        links = [
            task("link_scans", partial(_link, measure, share, shares), templates, places, least)
            for share in range(shares)
        ]
        graph.append(task("link_scans", _gathered, links))
    return cluster.compute("group", graph)


Linked = list[tuple[np.ndarray, np.ndarray, np.ndarray]]
"""For some neighbourhoods: the scans, the first scan of each one's group, and the doubts."""


def _link(
    measure: Measure,
    share: int,
    shares: int,
    templates: np.ndarray,
    neighbourhoods: list[np.ndarray],
    least: float,
) -> Linked:
    linked = []
    for scans in neighbourhoods[share::shares]:
        leaders, doubtful = grouping.link(measure(templates[scans], templates[scans]), least)
        linked.append((scans, scans[leaders], doubtful))
    return linked


def _gathered(shares: list[Linked]) -> Groups:
    linked = (part for share in shares for part in share)
    scans, leaders, doubtful = map(np.concatenate, zip(*linked, strict=True))
    order = np.argsort(scans)
    return Groups(numbered(leaders[order]), doubtful[order])
