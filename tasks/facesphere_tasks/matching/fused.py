"""The adapted matcher: the score of `surface`, plus a cosine that a study's own people teach.

Training is a few passes over groups of people. Each pass makes sums that add up over the groups,
so no step holds all the scans. A template is that of `surface`, followed by the adaptation.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from facesphere_tasks.matching import surface
from facesphere_tasks.matching.distances import unit_rows
from facesphere_tasks.matching.likelihood import likelihood_scores
from facesphere_tasks.matching.metric import Scatter, add_up, learn_metric, scatter
from facesphere_tasks.matching.views import VIEWS, Faces, Nuisance, views

VERSION = surface.VERSION + 0
"""Raise what is added when this method changes; it follows `surface` by itself."""

# Chosen on development people of ICT-FaceKit and GNM Head.
STRANGER = -8.0
"""A scan that scores less with every other scan under its name is not trained on."""
FULL_WEIGHT, HALF_WAY = 170.0, 25
"""A cosine of 1 adds up to this to the score; half as much when so many people were trained on."""
OVERLAP = 0.15
"""What several views say at once is damped from this share of the strongest such variance."""

Model = Mapping[str, np.ndarray]


class Group(NamedTuple):
    """Some training scans, sorted by person."""

    faces: Faces
    people: np.ndarray


class Metric(NamedTuple):
    mean: np.ndarray
    basis: np.ndarray
    taught: int
    """The people that it was learned from."""


def describe(depth: np.ndarray, seen: np.ndarray) -> Faces:
    """Of range images (N, SIZE, SIZE)."""
    reliefs = surface.reliefs(depth, seen)
    parts = ((faces.normals, faces.seen, surface.templates_of(faces)) for faces in reliefs)
    return Faces(*map(np.concatenate, zip(*parts, strict=True)))


def training_group(depth: np.ndarray, seen: np.ndarray, people: np.ndarray) -> Group:
    """A scan that is unlike the others under its name is taken for a person of its own."""
    faces = describe(depth, seen)
    namesakes = (people[:, None] == people) & ~np.eye(len(people), dtype=bool)
    alike = likelihood_scores(faces.templates, faces.templates) > STRANGER
    own = np.where((namesakes & alike).any(1), people, -1 - np.arange(len(people)))
    order = np.argsort(own, kind="stable")
    return Group(Faces(*(rows[order] for rows in faces)), own[order])


def view_metric(
    name: str, groups: Sequence[np.ndarray], people: Sequence[np.ndarray], more: Sequence[Scatter]
) -> Metric:
    """From some groups' rows of one view, and the sums over any other groups."""
    sums = add_up([scatter(groups, people), *more])
    taught = min(sums.people, sums.repeats)  # people seen once say nothing of how a face changes
    return Metric(*learn_metric(sums, VIEWS[name].ridge, VIEWS[name].places), taught)


def metrics_model(usual: Nuisance, metrics: Mapping[str, Metric]) -> Model:
    """The model but for `fusion`."""
    model = {f"usual_{part}": values for part, values in usual._asdict().items()}
    for name, (mean, basis, _) in metrics.items():
        model[f"{name}_mean"], model[f"{name}_basis"] = mean, basis
    taught = min(metric.taught for metric in metrics.values())
    return model | {"weight": np.array(FULL_WEIGHT * taught / (taught + HALF_WAY), np.float32)}


def overlap(rows: Mapping[str, np.ndarray], model: Model) -> np.ndarray:
    """The scatter of a group's views once they are projected and joined."""
    joined = _joined(rows, model)
    return joined.T @ joined


def finished_model(model: Model, overlaps: np.ndarray) -> dict[str, np.ndarray]:
    variances, axes = np.linalg.eigh(overlaps)
    fusion = axes / np.sqrt(1 + np.maximum(variances, 0) / (OVERLAP * variances[-1] + 1e-20))
    return {**model, "fusion": fusion}


def fused_templates(depth: np.ndarray, seen: np.ndarray, model: Model) -> np.ndarray:
    """(N, T) float32 from range images (N, SIZE, SIZE)."""
    faces = describe(depth, seen)
    rows = views(faces, Nuisance(*(model[f"usual_{part}"] for part in Nuisance._fields)))
    adaptation = unit_rows(_joined(rows, model) @ model["fusion"]) * np.sqrt(model["weight"])
    return np.hstack([faces.templates, adaptation])


def parts_of(templates: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The templates of `surface`, and the adaptation, which those have none of."""
    return templates[:, : surface.LENGTH], templates[:, surface.LENGTH :]


def fused_scores(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """(a, b) float32 from templates (a, T) and (b, T)."""
    scores = likelihood_scores(parts_of(first)[0], parts_of(second)[0])
    return scores + adaptation_scores(first, second)


def adaptation_scores(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """What those scores add to the ones of `surface`."""
    return parts_of(first)[1] @ parts_of(second)[1].T


def _joined(rows: Mapping[str, np.ndarray], model: Model) -> np.ndarray:
    """Each view in its metric, weighted by its share, side by side."""
    projected = ((rows[name] - model[f"{name}_mean"]) @ model[f"{name}_basis"] for name in VIEWS)
    shares = (view.share**0.5 for view in VIEWS.values())
    return np.hstack([unit_rows(p) * share for p, share in zip(projected, shares, strict=True)])
