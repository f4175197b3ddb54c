"""Any methods as one: a weighted sum of their scores, with weights from training people."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from facesphere.cluster.graphs import task
from facesphere.errors import FacesphereError
from facesphere.methods.method import Features, Method, Model, TrainingSet, fit
from facesphere_tasks.selection.blocks import some_people

if TYPE_CHECKING:
    from dask.delayed import Delayed

    from facesphere.settings import Settings

WEIGHING_SCANS = 600
"""Weights are fitted to the pairs of about this many scans: plenty for a number a method."""


def fusion(name: str, members: Sequence[Method]) -> Method:
    inputs = tuple(dict.fromkeys(array for member in members for array in member.inputs))
    summary = f"{' + '.join(member.name for member in members)}, weighted on training people"
    compare, embed = partial(_compare, members), partial(_embed, members)
    return Method(name, summary, inputs, compare, embed, partial(_train, name, members))


def _train(
    name: str, members: Sequence[Method], training: TrainingSet, settings: Settings
) -> Delayed:
    """A member flatters the people that it learned from, so it is weighed on the other half."""

    def models(rows: np.ndarray) -> list[Delayed]:
        return [fit(member, training.part(rows, member.inputs), settings) for member in members]

    rows = np.arange(len(training.subjects))
    final = trial = models(rows)
    if any(member.train for member in members):
        odd = training.subjects % 2 == 1
        trial, rows = models(rows[~odd]), rows[odd]
    rows = rows[some_people(training.subjects[rows], WEIGHING_SCANS)]
    features = training.part(rows, [*training.sources]).features
    weigh = partial(_weights, name, members, training.subjects[rows])
    return task(f"train_{name}", tuple, [final, task(f"train_{name}", weigh, features, trial)])


def _weights(
    name: str, members: Sequence[Method], people: np.ndarray, features: Features, models: list
) -> np.ndarray:
    """By logistic regression of genuine against impostor pairs, on standardised scores."""
    from sklearn.linear_model import LogisticRegression

    pairs = np.triu_indices(len(people), 1)
    templates = zip(members, _templates(members, features, models), strict=True)
    scores = np.transpose([np.asarray(m.compare(own, own), float)[pairs] for m, own in templates])
    scored = np.isfinite(scores).all(1)
    scores, same = scores[scored], (people[pairs[0]] == people[pairs[1]])[scored]
    if same.all() or not same.any():
        raise FacesphereError(f"There are too few training people to weigh the parts of {name}.")
    spread = np.where(scores.std(0) > 0, scores.std(0), 1)
    model = LogisticRegression(class_weight="balanced", max_iter=1000)
    return model.fit((scores - scores.mean(0)) / spread, same).coef_[0] / spread


def _templates(members: Sequence[Method], features: Features, models: list) -> list[np.ndarray]:
    return [
        np.asarray(member.embed({name: features[name] for name in member.inputs}, model))
        for member, model in zip(members, models, strict=True)
    ]


def _embed(members: Sequence[Method], features: Features, model: Model) -> np.ndarray:
    """A record a scan: each member's template, then the weights, since `compare` gets no model."""
    models, weights = model
    parts = _templates(members, features, models)
    parts.append(np.tile(weights, (len(parts[0]), 1)))
    records = np.empty(len(parts[0]), [("", part.dtype, part.shape[1:]) for part in parts])
    for number, part in enumerate(parts):
        records[f"f{number}"] = part
    return records


def _compare(members: Sequence[Method], a: np.ndarray, b: np.ndarray) -> np.ndarray:
    scores = [
        member.compare(a[f"f{number}"].copy(), b[f"f{number}"].copy())
        for number, member in enumerate(members)
    ]
    return np.tensordot(a[f"f{len(members)}"][0], scores, 1)
