"""A model folder: for each method a JSON record and, if it is trained, its arrays as npz.

The record holds `key`, a hash of all that training depended on; the method's `version`; the keys of
its `inputs`; who it was `trained_on`; the descriptors' `settings`; and, for `surface` and
`fused`, the false accept `rates` that were measured on other people, with their scans'
`fingerprints`.
"""

from __future__ import annotations

import os
import zipfile
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

from facesphere.cluster.graphs import constant, task
from facesphere.errors import Damaged, FacesphereError
from facesphere.methods.method import Method, Model
from facesphere.settings import DESCRIPTOR_SECTIONS, Settings
from facesphere.study import Address, Draft, Folder, Snapshot
from facesphere.study.header import is_study
from facesphere.study.layout import MODELS
from facesphere.study.npz import from_npz, to_npz

if TYPE_CHECKING:
    from dask.delayed import Delayed

Record = dict[str, Any]
_FIELDS = {"key", "version", "inputs", "trained_on", "settings"}


@dataclass(frozen=True)
class SavedModel:
    record: Record
    arrays: Model
    """Empty for a method that needs no training."""


class Models:
    """The models of a study, or of a folder that was copied out of one."""

    def __init__(self, place: Snapshot | Folder) -> None:
        self._place = place
        self._prefix = f"{MODELS}/" if isinstance(place, Snapshot) else ""
        self.address = place.url(self._prefix).rstrip("/")

    @classmethod
    def at(cls, address: Address) -> Models:
        """Those that a user names: a study, its model folder, or a copy of that."""
        folder = Folder(address)
        above, name = os.path.split(folder.address)
        if is_study(folder) or (name == MODELS and is_study(Folder(above))):
            models = cls(Snapshot(address if is_study(folder) else above))
        else:
            models = cls(Folder(folder.url(MODELS)) if folder.exists(MODELS) else folder)
        if not models.methods():
            raise FacesphereError(
                f"{folder.address} holds no model. `facesphere evaluate STUDY` makes STUDY/model."
            )
        return models

    def methods(self) -> list[str]:
        """The names of the methods that have a record."""
        names = self._place.names(self._prefix.rstrip("/"))
        return [n.removeprefix(self._prefix)[:-5] for n in names if n.endswith(".json")]

    def record(self, method: str) -> Record:
        name = f"{self._prefix}{method}.json"
        record = self._place.read_json(name)
        if not isinstance(record, dict) or not record.keys() >= _FIELDS:
            raise Damaged(f"{self._place.url(name)} is not the record of a model.")
        return record

    def settings(self) -> dict[str, Any]:
        """The descriptor settings that they were made with; of several, `fused`'s."""
        names = self.methods()
        saved = self.record("fused" if "fused" in names else names[0])["settings"]
        return {name: saved[name] for name in saved.keys() & DESCRIPTOR_SECTIONS}

    def load(self, method: Method, keys: Mapping[str, str]) -> SavedModel | None:
        """A method's model, unless it has none for its version and for arrays with these keys."""
        if method.name not in self.methods():
            return None
        record = self.record(method.name)
        if record["version"] != method.version or record["inputs"] != input_keys(method, keys):
            return None
        if not method.train:
            return SavedModel(record, {})
        name = f"{self._prefix}{method.name}.npz"
        try:
            return SavedModel(record, from_npz(self._place.read_bytes(name)))
        except (FileNotFoundError, EOFError, ValueError, zipfile.BadZipFile) as error:
            raise Damaged(f"{self._place.url(name)} is missing or damaged: {error}") from error

    def check_settings(self, settings: Settings) -> None:
        """Refuse descriptor settings other than those that the models were made with."""
        if any(settings.model_dump(mode="json")[n] != own for n, own in self.settings().items()):
            raise FacesphereError(
                f"{self.address} was made with other descriptor settings: {self.settings()}. "
                "Use those, or train a new model."
            )


def new_record(study: Snapshot, method: Method) -> Record:
    """Of a model that suits a study's arrays, and is neither trained nor calibrated yet."""
    return {
        "key": "",
        "version": method.version,
        "inputs": input_keys(method, study.arrays),
        "trained_on": {"subjects": [], "fingerprints": []},
        "settings": study.settings.model_dump(mode="json", include=DESCRIPTOR_SECTIONS),
        "rates": None,
    }


def put_model(draft: Draft, method: Method, model: SavedModel) -> None:
    draft.put_json(f"{MODELS}/{method.name}.json", model.record)
    if method.train:
        draft.put(f"{MODELS}/{method.name}.npz", to_npz(model.arrays))


def lazy_arrays(study: Snapshot, method: Method) -> Delayed:
    """A method's model, which a worker reads from the study, so that no graph carries it."""
    stage, name = f"load_{method.name}", f"{MODELS}/{method.name}.npz"
    if not method.train:
        return constant(stage, {})
    return task(stage, from_npz, task(stage, partial(study.files.under(name).read, name)))


def input_keys(method: Method, keys: Mapping[str, str]) -> dict[str, str | None]:
    return {name: keys.get(name) for name in method.inputs}
