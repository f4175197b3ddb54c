"""Evaluation from start to end: one graph, then what it has found."""

from __future__ import annotations

import json
import platform
from collections.abc import Mapping
from dataclasses import dataclass
from importlib import metadata
from typing import TYPE_CHECKING, Any

import numpy as np

import facesphere
from facesphere.cluster.graphs import task
from facesphere.evaluation import duplicates
from facesphere.evaluation.calibration import rates_graphs
from facesphere.evaluation.cohort import Cohort, few_pairs_note, make_cohort
from facesphere.evaluation.split import Split
from facesphere.evaluation.training import plan_training
from facesphere.methods import templates
from facesphere.methods.classic import selected_harmonics
from facesphere.methods.matchers import MATCHERS
from facesphere.methods.method import Method, Model, is_plain
from facesphere.methods.models import Record, SavedModel, put_model
from facesphere.settings.sections import is_selection
from facesphere.study.arrays import group_files
from facesphere.study.layout import MODELS, NAMED_SCORES, REVIEW, SCORES
from facesphere_tasks.metrics.summary import worst_errors

if TYPE_CHECKING:
    from dask.delayed import Delayed

    from facesphere.cluster.cluster import Cluster
    from facesphere.settings import Settings
    from facesphere.study import Draft, Snapshot

MOST_KEPT_SCANS = 6000
WORST = 12
PACKAGES = ("numpy", "scipy", "numba", "scikit-learn", "dask", "zarr")
SHARED_SETTINGS = {"seed", "harmonics", "patterns", "selection", "evaluation"}
"""Other sections may hold paths and names."""


@dataclass(frozen=True)
class Evaluation:
    results: dict[str, Any]
    """The content of results.json, but for what `papers` adds."""
    split: Split
    models: dict[str, Model]


def evaluate(
    draft: Draft,
    settings: Settings,
    methods: list[Method],
    split: Split,
    cluster: Cluster,
) -> Evaluation:
    """Train, score and measure. The draft gets the models, templates, scores and review.json."""
    cohort = make_cohort(draft.scans, split.test, settings.evaluation)
    training = plan_training(draft, methods, split, settings)
    ready = [method for method in methods if method.name in training.models]
    tested, notes = ready if len(cohort.rows) else [], split.notes + cohort.notes + training.notes
    keep_scores = settings.evaluation.keep_scores
    if keep_scores is None and not (keep_scores := len(cohort.rows) <= MOST_KEPT_SCANS):
        notes.append(f"Above {MOST_KEPT_SCANS:,} test scans, {SCORES} is kept only on request.")

    embedded, parts = {}, {}
    for method in tested:
        # `identify` and the label check want everyone's templates under the matchers.
        rows = np.flatnonzero(draft.scans.ok) if method in MATCHERS else cohort.accepted
        embedding = templates.Embedding(draft, method, rows)
        embedded[method], parts[method.name] = embedding.graph(training.models[method.name].arrays)
    graph = {
        "templates": parts,
        "twins": duplicates.twins_graph(draft),
        "models": {name: model.arrays for name, model in training.models.items()},
        "methods": _scoring_graph(draft, embedded, cohort, settings, bool(keep_scores)),
    }
    done = cluster.compute("evaluate", graph)

    draft.drop(SCORES, NAMED_SCORES)
    if keep_scores and tested:
        names = {name: getattr(draft.scans, name)[cohort.rows] for name in ("path", "subject")}
        draft.put_all(group_files(SCORES, {"complete": True}, names))
    figures, errors = {}, {}
    for method in ready:
        record, model = training.models[method.name].record, done["models"][method.name]
        if own := done["methods"].get(method.name):
            templates.keep(draft, method, done["templates"][method.name])
            draft.add(own["scores"])
            figures[method.name] = _describe(method, record, model) | own["figures"]
            figures[method.name]["fta"] = 1 - len(cohort.accepted) / len(cohort.rows)
            errors[method.name] = _errors(cohort, own["errors"])
            if rates := own.get("rates"):
                tested_on = sorted(set(draft.scans.fingerprint[cohort.accepted].tolist()))
                record = record | {"rates": rates | {"fingerprints": tested_on}}
        if not is_plain(model):
            draft.drop(*(f"{MODELS}/{method.name}.{suffix}" for suffix in ("json", "npz")))
        elif own or method.train:
            put_model(draft, method, SavedModel(record, model))
    repeats = duplicates.duplicate_pairs(draft, split, done["twins"])
    repeat_counts, warnings = duplicates.count_duplicates(repeats)
    review = {"revision": draft.revision, "errors": errors, "duplicates": repeats}
    draft.put_json(REVIEW, strict(review), indent=None)
    results = {
        "revision": draft.revision,
        "data": _census(draft, np.arange(len(draft.scans))) | {"duplicates": repeat_counts},
        "split": {
            "kind": split.kind,
            "train": _census(draft, split.train),
            "test": _census(draft, split.test),
        },
        "notes": notes + _skips(training.skipped) + _cautions(cohort, figures) + warnings,
        "skipped": training.skipped,
        "protocols": cohort.titles(),
        "methods": figures,
        "settings": shareable(settings),
        "versions": {"python": platform.python_version(), "facesphere": facesphere.__version__}
        | {name: metadata.version(name) for name in PACKAGES},
    }
    return Evaluation(results, split, done["models"])


def _scoring_graph(
    draft: Draft,
    embedded: Mapping[Method, Delayed],
    cohort: Cohort,
    settings: Settings,
    keep_scores: bool,
) -> dict[str, dict[str, Any]]:
    """Each method's `figures`, `errors` and `rates`, and the files of its `scores`."""
    options, graph = settings.evaluation, {}
    for name, own in cohort.count(embedded, options.tile, draft, keep_scores).items():
        graph[name] = {
            "figures": cohort.figures(name, own, options.resamples, settings.seed),
            "errors": task(f"errors_{name}", worst_errors, own.tally, own.plan, WORST),
            "scores": own.scores,
        }
    people = cohort.people[draft.scans.ok[cohort.rows]]
    for name, rates in rates_graphs(embedded, cohort.accepted, people).items():
        graph[name]["rates"] = rates
    return graph


def _describe(method: Method, record: Record, model: dict[str, Any]) -> dict[str, Any]:
    about: dict[str, Any] = {"summary": method.summary, "trained": method.train is not None}
    about["training_people"] = len(record["trained_on"]["subjects"])
    if method.name in ("shf_relieff", "shf_mrmr"):
        about["selected"] = selected_harmonics(model["order"][: model["size"]])
    return about


def _census(study: Snapshot, rows: np.ndarray) -> dict[str, Any]:
    refused = int((~study.scans.ok[rows]).sum())
    return {
        "scans": len(rows),
        "people": len(np.unique(study.scans.subject[rows])),
        "refused": refused,
        "failure_to_acquire": refused / len(rows) if len(rows) else None,
    }


def _skips(skipped: dict[str, str]) -> list[str]:
    return [
        f"Skipped {', '.join(name for name in skipped if skipped[name] == reason)}: {reason}."
        for reason in dict.fromkeys(skipped.values())
    ]


def _cautions(cohort: Cohort, figures: dict[str, Any]) -> list[str]:
    if not len(cohort.rows):
        return ["No scan is marked for testing, so there are no figures."]
    if not figures:
        return []
    first = next(iter(figures.values()))
    if not first["impostor_pairs"]:
        return ["Error rates need accepted scans of two test people or more."]
    if not first["genuine_pairs"]:
        return [
            "No test person has two scans that make a pair: only false accepts can be measured."
        ]
    return few_pairs_note(first["impostor_pairs"])


def shareable(settings: Settings) -> dict[str, Any]:
    shared = settings.model_dump(mode="json", include=SHARED_SETTINGS)
    options = shared["evaluation"]
    options["model"], options["masks"] = bool(options["model"]), list(options["masks"])
    options["signatures"] = bool(options["signatures"])
    for side in ("train", "test"):
        if options[side] and not is_selection(options[side]):
            options[side] = "one source"
    del options["tile"]
    return shared


def _errors(cohort: Cohort, worst: dict[str, Any]) -> dict[str, list[dict[str, Any]]]:
    return {
        kind: [
            {"rows": cohort.rows[[i, j]].tolist(), "score": float(score)}
            for i, j, score in zip(*worst.get(kind, ([], [], [])), strict=True)
        ]
        for kind in ("impostor", "genuine")
    }


def strict(value: dict[str, Any]) -> dict[str, Any]:
    """As it reads back from strict JSON, in which an infinite score is null."""
    return json.loads(json.dumps(value), parse_constant=lambda _: None)
