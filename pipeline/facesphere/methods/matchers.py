"""facesphere's own methods: `surface`, and `fused` with the graph that trains it."""

from __future__ import annotations

from functools import partial
from operator import attrgetter, itemgetter
from typing import TYPE_CHECKING

import numpy as np

from facesphere.cluster.graphs import reduce, task
from facesphere.methods.method import Features, Method, Model, Reader, TrainingSet
from facesphere_tasks.matching import fused, surface, views
from facesphere_tasks.matching.likelihood import likelihood_scores
from facesphere_tasks.matching.metric import Scatter, add_up, scatter
from facesphere_tasks.selection.blocks import some_people

if TYPE_CHECKING:
    from dask.delayed import Delayed

    from facesphere.settings import Settings

GROUP_SCANS = 400
"""About this many training scans make one task."""
HELD_SCANS = 4000
"""Their faces take 400 MB."""
PASSING_TASKS = 6
"""So many tasks share the other scans. Each one's sums take 80 MB."""
_IMAGE = ("depth", "seen")

Scans = tuple[np.ndarray, np.ndarray]
"""Rows of the study, and whose they are."""
Scatters = dict[str, Scatter]
"""Of each view."""


def _train_fused(training: TrainingSet, settings: Settings) -> Delayed:
    """Four passes over groups of people, each ending in a sum over the groups.

    The faces of `HELD_SCANS` stay in memory through all four. Any others are read once, for the
    third pass, which learns the metrics and is the only one that gains from more.
    """
    step, readers = partial(task, "train_fused"), [training.sources[n].reader for n in _IMAGE]
    held = some_people(training.subjects, HELD_SCANS)
    groups = [step(_read_group, readers, *scans) for scans in _groups(training, held)]
    faces, people = ([step(attrgetter(name), g) for g in groups] for name in fused.Group._fields)

    moments = reduce("train_fused", add_up, [*map(partial(step, views.moments), faces, people)])
    sketches = [step(views.sketch, *group, moments) for group in zip(faces, people, strict=True)]
    usual = step(views.nuisance, moments, reduce("train_fused", views.merged, sketches))

    rows, metrics = [step(views.views, own, usual) for own in faces], {}
    others = _groups(training, np.delete(np.arange(len(training.rows)), held))
    passed = [
        step(partial(_scatters, others[share::PASSING_TASKS]), readers, usual)
        for share in range(min(PASSING_TASKS, len(others)))
    ]
    for name in views.VIEWS:
        own, more = ([step(itemgetter(name), part) for part in parts] for parts in (rows, passed))
        metrics[name] = step(partial(fused.view_metric, name), own, people, more)

    model = step(fused.metrics_model, usual, metrics)
    overlaps = reduce("train_fused", sum, [step(fused.overlap, own, model) for own in rows])
    return step(fused.finished_model, model, overlaps)


def _groups(training: TrainingSet, places: np.ndarray) -> list[Scans]:
    parts = np.split(places, group_cuts(training.subjects[places]))
    return [(training.rows[part], training.subjects[part]) for part in parts if len(part)]


def _read_group(readers: list[Reader], rows: np.ndarray, people: np.ndarray) -> fused.Group:
    depth, seen = (read(rows) for read in readers)
    return fused.training_group(depth, seen, people)


def _scatters(groups: list[Scans], readers: list[Reader], usual: views.Nuisance) -> Scatters:
    sums: Scatters = {}
    for scans in groups:
        faces, people = _read_group(readers, *scans)
        for name, rows in views.views(faces, usual).items():
            own = scatter([rows], [people])
            sums[name] = add_up([sums[name], own]) if name in sums else own
    return sums


def group_cuts(subjects: np.ndarray) -> list[int]:
    """Where to cut rows sorted by person into groups: between people, unless one has too many."""
    starts = np.flatnonzero(subjects[1:] != subjects[:-1]) + 1
    cuts = [0]
    while len(subjects) - cuts[-1] > 1.5 * GROUP_SCANS:
        wanted = cuts[-1] + GROUP_SCANS
        near = starts[np.abs(starts - wanted) < GROUP_SCANS // 2]
        cuts.append(int(near[np.abs(near - wanted).argmin()]) if len(near) else wanted)
    return cuts[1:]


def _embed_surface(features: Features, model: Model) -> np.ndarray:
    return surface.surface_templates(features["depth"], features["seen"])


def _embed_fused(features: Features, model: Model) -> np.ndarray:
    return fused.fused_templates(features["depth"], features["seen"], model)


SURFACE = Method(
    "surface",
    "the built-in matcher: a likelihood ratio over regions of the face; needs no training",
    _IMAGE,
    likelihood_scores,
    _embed_surface,
    version=surface.VERSION,
)
FUSED = Method(
    "fused",
    "the built-in matcher, adapted to the training people",
    _IMAGE,
    fused.fused_scores,
    _embed_fused,
    _train_fused,
    depends_on=(),
    version=fused.VERSION,
)
MATCHERS = (FUSED, SURFACE)
"""The methods of `verify` and `identify`, best first."""
