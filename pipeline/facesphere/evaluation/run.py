"""Evaluation from start to end: one graph, then the files that describe its results."""

from __future__ import annotations

import json
import platform
from collections.abc import Sequence
from importlib import metadata
from typing import TYPE_CHECKING, Any

import numpy as np

from facesphere.errors import FacesphereError
from facesphere.evaluation import duplicates, models, published, registry
from facesphere.evaluation.cohort import Cohort, make_cohort
from facesphere.evaluation.first_paper import selected_harmonics
from facesphere.evaluation.paper import SCRATCH, paper_results
from facesphere.evaluation.split import Split, make_split
from facesphere.evaluation.templates import Update
from facesphere.graphs.similarity import tile_size
from facesphere.graphs.tasks import compute, constant
from facesphere.methods import Method
from facesphere_tasks.metrics.verification import ENOUGH_ERRORS, HEADLINE_FAR

if TYPE_CHECKING:
    from dask.delayed import Delayed
    from distributed import Client

    from facesphere.settings import Settings
    from facesphere.store import Store

RESULTS, REVIEW, SCORES = "results.json", "review.json", "scores.zarr"
MOST_KEPT_SCANS = 6000
PACKAGES = ("facesphere", "numpy", "scipy", "numba", "scikit-learn", "dask", "zarr")
SHARED_SETTINGS = {"seed", "harmonics", "patterns", "selection", "evaluation"}
"""Other sections may hold paths and names."""


def evaluate(
    store: Store,
    settings: Settings,
    client: Client | None = None,
    paper: bool = False,
    methods: Sequence[str | Method] | None = None,
) -> dict[str, Any]:
    """Train, score and measure the given methods, or the default ones, and return results.json.

    `paper` adds the papers' slow experiments. Without a client, threads of this process do the
    work. The caller holds the study's lock.
    """
    options = settings.evaluation
    chosen = registry.resolve(methods or options.methods or registry.default_methods())
    if paper:
        chosen = registry.resolve([*chosen, *registry.PAPER_METHODS, *registry.BASELINES])
    split = make_split(store.scans, settings)
    cohort = make_cohort(store.scans, split.test, options.masks)
    notes = list(split.notes)
    ready, skipped = _prepare(store, chosen, split, settings, notes)

    for name in (RESULTS, REVIEW, SCORES, SCRATCH):
        store.remove(name)
    tested = [method for method in chosen if method.name in ready and len(cohort.rows)]
    tile = options.tile or tile_size(len(cohort.rows))
    keep = options.keep_scores
    if keep is None and not (keep := len(cohort.rows) <= MOST_KEPT_SCANS):
        notes.append(f"Above {MOST_KEPT_SCANS:,} test scans, {SCORES} is kept only on request.")
    matrices = _create_scores(store, cohort, tested, tile) if keep and tested else {}
    graph: dict[str, Any] = {"twins": duplicates.twins_graph(store), "methods": {}}
    graph["models"] = {name: model for name, (record, model) in ready.items()}
    updates = []
    for method in tested:
        record, model = ready[method.name]
        updates.append(Update(store, method, record["key"], cohort.accepted))
        templates = updates[-1].graph(model)
        graph["methods"][method.name] = cohort.figures(
            method, templates, options.resamples, settings.seed, tile, matrices.get(method.name)
        )
    done = compute(graph, client)
    for update in updates:
        update.commit()

    figures = {}
    for method in tested:
        record, (own, _) = ready[method.name][0], done["methods"][method.name]
        figures[method.name] = _describe(method, record, done["models"][method.name]) | own
        if own["thresholds"] or not method.train:
            people = len(np.unique(store.scans.subject[cohort.accepted]))
            calibration = {"thresholds": own["thresholds"], "calibration_people": people}
            models.save_record(store, method.name, record | calibration)
    repeats = duplicates.duplicate_pairs(store, split, done["twins"])
    repeat_counts, warnings = duplicates.count_duplicates(repeats)
    results: dict[str, Any] = {
        "revision": store.revision,
        "data": _census(store, np.arange(len(store.scans))) | {"duplicates": repeat_counts},
        "split": {
            "kind": split.kind,
            "train": _census(store, split.train),
            "test": _census(store, split.test),
        },
        "notes": notes + _skips(skipped) + _cautions(cohort, figures) + warnings,
        "skipped": skipped,
        "protocols": cohort.titles(),
        "methods": figures,
        "published": published.headline_figures(),
        "paper": None,
        "settings": _shareable(settings),
        "versions": {"python": platform.python_version()}
        | {name: metadata.version(name) for name in PACKAGES},
    }
    if paper and figures:
        results["paper"] = paper_results(store, settings, client, split, results, done["models"])
    store.remove(SCRATCH)
    if matrices:
        store.group(SCORES, "r+").attrs["complete"] = True
    errors = {name: _errors(cohort, worst) for name, (_, worst) in done["methods"].items()}
    _write(store, REVIEW, {"revision": store.revision, "errors": errors, "duplicates": repeats})
    return _write(store, RESULTS, results)


def _prepare(
    store: Store, methods: list[Method], split: Split, settings: Settings, notes: list[str]
) -> tuple[dict[str, tuple[models.Record, Delayed]], dict[str, str]]:
    """The record and lazy model of each method that can run, and why each other cannot."""
    address = settings.evaluation.model
    folder = models.model_folder(address) if address else None
    ready, skipped, borrowed = {}, {}, {}
    for method in methods:
        name = method.name
        if not store.scans.ok.any():
            skipped[name] = "no scan was accepted"
        elif absent := [array for array in method.inputs if array not in store.arrays]:
            skipped[name] = f"the study has no descriptor {', '.join(absent)}"
        elif not method.train:
            ready[name] = models.untrained_record(store, method), constant("no_model", {})
        elif folder and not folder.exists(f"{name}.json"):
            skipped[name] = "the given model folder holds no such model"
        elif folder:
            borrowed[name] = saved = models.load_model(folder, method, store.arrays)
            ready[name] = saved.record, constant(f"load_{name}", saved.arrays)
        elif split.untrainable:
            skipped[name] = split.untrainable
        else:
            ready[name] = models.trained_model(store, method, split.train, settings)
    if folder and borrowed:
        notes += _check_disjoint(store, split, folder.address, list(borrowed.values()))
        if folder.address != store.url(models.MODELS):
            for name, saved in borrowed.items():
                models.save_model(store, name, saved.record, saved.arrays)
    return ready, skipped


def _check_disjoint(
    store: Store, split: Split, address: str, saved: list[models.SavedModel]
) -> list[str]:
    """Equal scans prove that a tested person was trained on; equal names only suggest it."""
    seen = {
        kind: [value for model in saved for value in model.record["trained_on"][kind]]
        for kind in ("subjects", "fingerprints")
    }
    if store.marked("forgotten", seen["subjects"]):
        raise FacesphereError(
            f"The model in {address} was trained on someone whom this study was told to forget. "
            "Delete it, and train anew with --set evaluation.model=default."
        )
    if leaked := np.isin(store.scans.fingerprint[split.test], seen["fingerprints"]).sum():
        raise FacesphereError(
            f"The model in {address} was trained on {leaked:,} of the scans to be tested. Mark "
            "their people `train` in the manifest, or use the split that the model was made with."
        )
    notes = ["Trained methods use a model from another study."]
    if namesakes := len(np.intersect1d(store.scans.subject[split.test], seen["subjects"])):
        notes.append(
            f"Test people named like someone that the model was trained on: {namesakes:,}. If they "
            "are the same people, the trained methods' figures are too good."
        )
    return notes


def _create_scores(
    store: Store, cohort: Cohort, methods: list[Method], tile: int
) -> dict[str, Delayed]:
    group, count = store.group(SCORES, "w"), len(cohort.rows)
    for name, column in (("path", store.scans.path), ("subject", store.scans.subject)):
        text = [value.encode(errors="backslashreplace").decode() for value in column[cohort.rows]]
        array = group.create_array(name, shape=(count,), dtype=str, dimension_names=["scan"])
        array[:] = np.array(text, object)
    matrices = {}
    for method in methods:
        matrix = group.create_array(
            method.name,
            shape=(count, count),
            chunks=(min(tile, count),) * 2,
            dtype="float32",
            fill_value=np.nan,
            compressors=None,
            dimension_names=["scan", "other_scan"],
            config={"write_empty_chunks": True},
        )
        matrices[method.name] = constant(f"open_{method.name}", matrix)
    return matrices


def _describe(method: Method, record: models.Record, model: dict[str, Any]) -> dict[str, Any]:
    about: dict[str, Any] = {"summary": method.summary, "trained": method.train is not None}
    about["training_people"] = len(record["trained_on"]["subjects"])
    if method.name in ("shf_relieff", "shf_mrmr"):
        about["selected"] = selected_harmonics(model["order"][: model["size"]])
    return about


def _census(store: Store, rows: np.ndarray) -> dict[str, Any]:
    refused = int((~store.scans.ok[rows]).sum())
    return {
        "scans": len(rows),
        "people": len(np.unique(store.scans.subject[rows])),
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
        return ["No test person has two scans, so only false accepts can be measured."]
    if not first["far_supported"]:
        return [
            f"A false accept rate of {HEADLINE_FAR:.1%} needs {ENOUGH_ERRORS / HEADLINE_FAR:,.0f} "
            f"impostor pairs to be steady, and there are {first['impostor_pairs']:,}."
        ]
    return []


def _shareable(settings: Settings) -> dict[str, Any]:
    shared = settings.model_dump(mode="json", include=SHARED_SETTINGS)
    options = shared["evaluation"]
    options["model"], options["masks"] = bool(options["model"]), list(options["masks"])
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


def _write(store: Store, name: str, value: dict[str, Any]) -> dict[str, Any]:
    """As strict JSON, in which an infinite score is null."""
    plain = json.loads(json.dumps(value), parse_constant=lambda _: None)
    store.write_json(name, plain, indent=None)
    return plain
