"""Each method's model: reused from the study, borrowed from another, or the graph of a new one."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from facesphere.cluster.graphs import constant, task
from facesphere.errors import Damaged, FacesphereError
from facesphere.evaluation.split import Split
from facesphere.methods.inputs import Inputs
from facesphere.methods.method import ROW, Method, Model, fit, is_plain
from facesphere.methods.models import (
    Models,
    Record,
    SavedModel,
    lazy_arrays,
    new_record,
    put_model,
)
from facesphere.methods.registry import is_built_in
from facesphere.study.files import Files, digest
from facesphere.study.layout import MODELS
from facesphere.study.npz import from_npz, to_npz

if TYPE_CHECKING:
    from dask.delayed import Delayed

    from facesphere.settings import Settings
    from facesphere.study import Draft, Snapshot


class LazyModel(NamedTuple):
    record: Record
    arrays: Delayed


@dataclass
class Training:
    models: dict[str, LazyModel] = field(default_factory=dict)
    """Of each method that can run."""
    skipped: dict[str, str] = field(default_factory=dict)
    """Why each other cannot."""
    notes: list[str] = field(default_factory=list)


def plan_training(
    study: Draft,
    methods: list[Method],
    split: Split,
    settings: Settings,
    trial: Inputs | None = None,
) -> Training:
    """The models of a `trial` are made from its inputs, and are not kept in the study."""
    keys = trial.keys if trial else study.arrays
    given = Models.at(settings.evaluation.model) if settings.evaluation.model else None
    plan = Training()
    for method in methods:
        name = method.name
        if not study.scans.ok.any():
            plan.skipped[name] = "no scan was accepted"
        elif absent := [array for array in method.inputs if array not in (ROW, *keys)]:
            plan.skipped[name] = f"the study has no descriptor {', '.join(absent)}"
        elif not method.train:
            plan.models[name] = LazyModel(new_record(study, method), lazy_arrays(study, method))
        elif given and (saved := given.load(method, keys)):
            # Before it is staged: its record may name someone who was forgotten.
            notes = _check_disjoint(study, split, given.address, saved.record)
            plan.notes += [note for note in notes if note not in plan.notes]
            if not trial:
                put_model(study, method, saved)
            arrays = constant(f"load_{name}", saved.arrays) if trial else lazy_arrays(study, method)
            plan.models[name] = LazyModel(saved.record, arrays)
        elif given and name in given.methods():
            given.check_settings(settings)
            plan.skipped[name] = "the given model was made by another version of facesphere"
        elif given:
            plan.skipped[name] = "the given model folder holds no such model"
        elif split.untrainable:
            plan.skipped[name] = split.untrainable
        elif trial:
            model = fit(method, trial.training_set(split.train, method.inputs), settings)
            plan.models[name] = LazyModel({}, model)
        else:
            plan.models[name] = _trained(study, method, split.train, settings)
    return plan


def _trained(study: Draft, method: Method, rows: np.ndarray, settings: Settings) -> LazyModel:
    """The study's model if nothing that it depends on has changed, else the graph of a new one."""
    scans, record = study.scans[rows], new_record(study, method)
    sections = settings.model_dump(mode="json", exclude={"evaluation"})
    names = sections if method.depends_on is None else ("seed", *method.depends_on)
    record["key"] = digest(
        method.version,
        record["inputs"],
        {name: sections[name] for name in names},
        [*zip(scans.column("key"), scans.column("subject"), strict=True)],
    )
    record["trained_on"] = {
        "subjects": sorted(set(scans.column("subject"))),
        "fingerprints": sorted(set(scans.column("fingerprint"))),
    }
    files, checkpoint = study.files.under(), f"{MODELS}/{method.name}.{record['key']}"
    if is_built_in(method):  # a user's code may have changed under the same version
        with suppress(Damaged):
            if (saved := Models(study).load(method, study.arrays)) and saved.record[
                "key"
            ] == record["key"]:
                return LazyModel(saved.record, lazy_arrays(study, method))
        if found := files.recover(checkpoint):
            put_model(study, method, SavedModel(record, from_npz(found[1])))
            return LazyModel(record, lazy_arrays(study, method))
    model = fit(method, Inputs(study).training_set(rows, method.inputs), settings)
    save = partial(_checkpoint, files, checkpoint)
    return LazyModel(record, task(f"save_{method.name}", save, model))


def _checkpoint(files: Files, name: str, model: Model) -> Model:
    """Stage a new model, where an interrupted evaluation finds it again."""
    if is_plain(model):
        files.stage(name, to_npz(model), durable=False)
    return model


def _check_disjoint(study: Snapshot, split: Split, address: str, record: Record) -> list[str]:
    """Equal scans prove that a tested person was trained on; equal names only suggest it."""
    seen = record["trained_on"]
    if study.marked("forgotten", seen["subjects"]):
        raise FacesphereError(
            f"The model in {address} was trained on someone whom this study was told to forget. "
            "Delete it, and train anew with --set evaluation.model=default."
        )
    if leaked := np.isin(study.scans.fingerprint[split.test], seen["fingerprints"]).sum():
        raise FacesphereError(
            f"The model in {address} was trained on {leaked:,} of the scans to be tested. Mark "
            "their people `train` in the manifest, or use the split that the model was made with."
        )
    notes = [
        "Trained methods use a model from another study. It was trained on "
        f"{len(seen['fingerprints']):,} scans of {len(seen['subjects']):,} people, the training "
        "side of that study's split; --train chooses that side."
    ]
    if namesakes := len(np.intersect1d(study.scans.subject[split.test], seen["subjects"])):
        notes.append(
            f"Test people named like someone that the model was trained on: {namesakes:,}. If they "
            "are the same people, the trained methods' figures are too good."
        )
    return notes
