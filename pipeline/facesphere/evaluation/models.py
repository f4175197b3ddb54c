"""A model folder: for each method a JSON record and, if it is trained, its arrays as npz.

The record holds `key`, which names the model, the method's `version`, the keys of its `inputs`, who
it was `trained_on`, the descriptors' `settings`, and the `thresholds` measured on a number of
other `calibration_people`.
"""

from __future__ import annotations

import hashlib
import io
import uuid
import zipfile
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

import facesphere_tasks
from facesphere.errors import FacesphereError
from facesphere.evaluation.registry import is_built_in
from facesphere.methods import Method, Model, TrainingSet
from facesphere.store.files import Address, Folder
from facesphere.store.store import HEADER, Store, digest

if TYPE_CHECKING:
    from dask.delayed import Delayed

    from facesphere.settings import Settings

MODELS = "model"
Record = dict[str, Any]


class StaleModel(FacesphereError):
    """A whole model that does not suit the descriptors at hand."""


@dataclass(frozen=True)
class SavedModel:
    record: Record
    arrays: Model
    """Empty for a method that needs no training."""


def model_folder(address: Address) -> Folder:
    """The model folder at an address, which may also be that of its study."""
    folder = Folder(address)
    if folder.exists(MODELS):
        folder = Folder(folder.url(MODELS))
    if folder.exists(HEADER) or not any(name.endswith(".json") for name in folder.names()):
        raise FacesphereError(
            f"{folder.address} holds no model. `facesphere evaluate STUDY` makes STUDY/{MODELS}."
        )
    return folder


def load_model(folder: Folder, method: Method, inputs: dict[str, str] | None) -> SavedModel:
    """A method's saved model, if it suits descriptors with these keys (`Store.arrays`)."""
    name = f"{method.name}.json"
    if not folder.exists(name):
        raise FacesphereError(
            f"{folder.address} holds no model of {method.name}. `facesphere evaluate` makes one"
            + (", given enough people to train on." if method.train else ".")
        )
    record = folder.read_json(name)
    if not isinstance(record, dict) or not _record("", method, {}).keys() <= record.keys():
        raise FacesphereError(f"{folder.url(name)} is not the record of a model.")
    if record["version"] != method.version or (
        inputs is not None and record["inputs"] != _input_keys(method, inputs)
    ):
        raise StaleModel(
            f"{folder.url(name)} was made by another version of facesphere, or with other "
            f"descriptor settings: {record['settings']}. Use those, or train a new model."
        )
    return SavedModel(record, _load_arrays(folder, method.name) if method.train else {})


def _load_arrays(folder: Folder, name: str) -> Model:
    try:
        with np.load(io.BytesIO(folder.read_bytes(f"{name}.npz")), allow_pickle=False) as arrays:
            return dict(arrays)
    except (FileNotFoundError, EOFError, ValueError, zipfile.BadZipFile) as error:
        raise FacesphereError(f"{folder.url(name)}.npz is missing or damaged: {error}") from error


def save_model(store: Store, name: str, record: Record, arrays: Model) -> Model:
    """The record goes last, so that it never describes other arrays."""
    arrays = {key: np.asarray(value) for key, value in arrays.items()}
    if objects := [key for key, value in arrays.items() if value.dtype.hasobject]:
        raise FacesphereError(f"Method {name}: a model holds plain arrays, and {objects} are not.")
    store.remove(f"{MODELS}/{name}.json")
    with store.writing(f"{MODELS}/{name}.npz") as file:
        archive = io.BytesIO()
        np.savez(archive, **arrays)  # type: ignore[arg-type]
        file.write(archive.getbuffer())
    save_record(store, name, record)
    return arrays


def save_record(store: Store, name: str, record: Record) -> None:
    store.write_json(f"{MODELS}/{name}.json", record)


def untrained_record(store: Store, method: Method) -> Record:
    return _record("", method, store.arrays) | {"settings": _describing(store)}


def trained_model(
    store: Store, method: Method, rows: np.ndarray, settings: Settings
) -> tuple[Record, Delayed]:
    """The study's model if nothing that it depends on has changed, else the graph of a new one."""
    from facesphere.graphs.tasks import constant, task

    assert method.train
    scans = [store.scans[row] for row in rows]
    sections = settings.model_dump(mode="json", exclude={"evaluation"})
    names = sections if method.depends_on is None else ("seed", *method.depends_on)
    key = digest(
        code_key(method),
        _input_keys(method, store.arrays),
        {name: sections[name] for name in names},
        [(scan.key, scan.subject) for scan in scans],
    )
    try:
        saved = load_model(Folder(store.url(MODELS)), method, store.arrays)
    except FacesphereError:
        saved = None
    if saved and saved.record["key"] == key:
        return saved.record, constant(f"load_{method.name}", saved.arrays)
    record = untrained_record(store, method) | {"key": key}
    record["trained_on"] = {
        "subjects": sorted({scan.subject for scan in scans}),
        "fingerprints": sorted({scan.fingerprint for scan in scans}),
    }
    model = method.train(training_set(store, rows, method.inputs), settings)
    stage = f"save_{method.name}"
    return record, task(stage, save_model, store, method.name, constant(stage, record), model)


def training_set(store: Store, rows: np.ndarray, inputs: tuple[str, ...]) -> TrainingSet:
    """Some accepted scans, sorted by person. People are numbered from 0."""
    from facesphere.evaluation.split import numbered

    features = {name: store.lazy(name)[rows] for name in inputs}
    return TrainingSet(features, numbered(store.scans.subject[rows]))


def _record(key: str, method: Method, inputs: dict[str, str]) -> Record:
    return {
        "key": key,
        "version": method.version,
        "inputs": _input_keys(method, inputs),
        "trained_on": {"subjects": [], "fingerprints": []},
        "thresholds": [],
        "settings": {},
        "calibration_people": 0,
    }


def _describing(store: Store) -> dict[str, Any]:
    """The settings with which a scan must be described to suit this study's models."""
    sections = store.settings.model_dump(mode="json", include={"harmonics", "patterns"})
    return sections | store.size_settings


def settings_of(folder: Folder) -> dict[str, Any]:
    """The settings that the models in a folder were made with; of several, `fused`'s."""
    names = sorted(name for name in folder.names() if name.endswith(".json"))
    record = folder.read_json("fused.json" if "fused.json" in names else names[0])
    return record.get("settings", {}) if isinstance(record, dict) else {}


def _input_keys(method: Method, keys: dict[str, str]) -> dict[str, str | None]:
    return {name: keys.get(name) for name in method.inputs}


def code_key(method: Method) -> str:
    """Changes with a method's code. A user's code cannot be compared, so its key is random."""
    return _source_key() if is_built_in(method) else uuid.uuid4().hex


@cache
def _source_key() -> str:
    source = hashlib.blake2b(digest_size=12)
    for package in (Path(facesphere_tasks.__file__).parent, Path(__file__).parents[1]):
        for path in sorted(package.rglob("*.py")):
            source.update(path.read_bytes())
    return source.hexdigest()
