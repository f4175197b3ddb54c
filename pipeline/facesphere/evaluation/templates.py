"""Templates kept in the study, so that a scan is embedded once for each model.

A method's folder holds `.npy` parts, each written once by one task, and an index of the scans in
each. A part is named for what it holds, so one that an interrupted run left is used again.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from facesphere.errors import FacesphereError
from facesphere.evaluation import models
from facesphere.evaluation.registry import resolve
from facesphere.methods import Method, Model
from facesphere.store.files import Folder
from facesphere.store.store import Store, digest
from facesphere.threads import one_native_thread

if TYPE_CHECKING:
    from dask.delayed import Delayed
    from distributed import Client

TEMPLATES = "templates"
INDEX = "index.json"
PART_SCANS = 256


@dataclass(frozen=True)
class Templates:
    """One method's stored templates, by row of the study."""

    folder: Folder
    parts: list[str]
    places: np.ndarray
    """(scans,): the number of a scan's part times `PART_SCANS`, plus its place there; else −1."""

    @property
    def rows(self) -> np.ndarray:
        """The rows that have a template."""
        return np.flatnonzero(self.places >= 0)

    def read(self, rows: np.ndarray) -> np.ndarray:
        """(len(rows), T) templates, for at least one row."""
        part, place = np.divmod(self.places[rows], PART_SCANS)
        templates = None
        for number in np.unique(part):
            stored = self._open(self.parts[number])
            if templates is None:
                templates = np.empty((len(rows), *stored.shape[1:]), stored.dtype)
            templates[part == number] = stored[place[part == number]]
        assert templates is not None
        return templates

    def _open(self, name: str) -> np.ndarray:
        try:
            if self.folder.is_local:
                return np.load(self.folder.url(name), mmap_mode="r")
            with self.folder.reading(name) as file:
                return np.load(file)
        except (ValueError, EOFError) as error:
            raise FacesphereError(
                f"{self.folder.url(name)} is damaged. Delete it, and it will be made again."
            ) from error


class Update:
    """What must be embedded for some rows to have templates under one model."""

    def __init__(
        self, store: Store, method: Method, model_key: str, rows: np.ndarray, under: str = TEMPLATES
    ) -> None:
        self.store, self.method = store, method
        self.folder = folder = Folder(store.url(f"{under}/{method.name}"))
        inputs = [store.arrays.get(name) for name in method.inputs]
        key = digest(models.code_key(method), model_key, inputs)
        scans = [scan.key for scan in store.scans]
        current, present = {scans[row] for row in np.flatnonzero(store.scans.ok)}, folder.names()
        empty: dict[str, Any] = {"key": "", "parts": {}}
        self._before = folder.read_json(INDEX) if INDEX in present else empty
        parts = {
            name: held
            for name, held in self._before["parts"].items()
            if self._before["key"] == key and name in present and current.issuperset(held)
        }
        known = {scan for held in parts.values() for scan in held}
        missing = np.array([row for row in np.sort(rows) if scans[row] not in known], int)
        self.missing: dict[str, np.ndarray] = {}
        for start in range(0, len(missing), PART_SCANS):
            batch = missing[start : start + PART_SCANS]
            held = [scans[row] for row in batch]
            name = f"{digest(key, held)}.npy"
            parts[name] = held
            if name not in present:
                self.missing[name] = batch
        places = {
            scan: number * PART_SCANS + place
            for number, held in enumerate(parts.values())
            for place, scan in enumerate(held)
        }
        by_row = np.array([places.get(scan, -1) for scan in scans], np.int32)
        self.templates = Templates(folder, list(parts), np.where(store.scans.ok, by_row, -1))
        self._index = {"key": key, "parts": parts}

    def writers(self) -> list[Callable[[Model], None]]:
        """For each missing part, what writes it given the model."""
        arrays = {name: self.store.array(name) for name in self.method.inputs if self.missing}
        return [
            partial(_embed, self.method.name, self.method.embed, arrays, rows, self.folder, name)
            for name, rows in self.missing.items()
        ]

    def graph(self, model: Delayed | Model) -> Delayed:
        """The `Templates`, once they are all written. `commit` follows."""
        from facesphere.graphs.tasks import constant, task

        stage = f"embed_{self.method.name}"
        written = [task(stage, writer, model) for writer in self.writers()]
        return task(stage, _after, written, constant(stage, self.templates))

    def run(self, model: Model) -> Templates:
        """Write and commit the parts in this thread."""
        with one_native_thread():
            for writer in self.writers():
                writer(model)
        self.commit()
        return self.templates

    def commit(self) -> None:
        """Record what the parts hold, and delete those of other models and of former scans."""
        if self._index != self._before:
            self.folder.write_json(INDEX, self._index, indent=None)
            for name in set(self.folder.names()) - {INDEX, *self.templates.parts}:
                self.folder.remove(name)


def _after(written: list[None], templates: Templates) -> Templates:
    return templates


def _embed(
    method: str,
    embed: Callable[[dict[str, np.ndarray], Model], np.ndarray],
    arrays: dict[str, Any],
    rows: np.ndarray,
    folder: Folder,
    name: str,
    model: Model,
) -> None:
    features = {key: read_rows(array, rows) for key, array in arrays.items()}
    templates = np.asarray(embed(features, model))
    if templates.shape[:1] != (len(rows),) or templates.dtype.hasobject:
        raise FacesphereError(
            f"Method {method}: embed gave {templates.dtype} of shape {templates.shape} for "
            f"{len(rows)} scans. It must give a plain array with a row for each."
        )
    with folder.writing(name) as file:
        np.save(file, np.ascontiguousarray(templates), allow_pickle=False)


def read_rows(array: Any, rows: np.ndarray) -> np.ndarray:
    """Ascending rows of a Zarr array, a chunk at a time."""
    groups = np.split(rows, np.flatnonzero(np.diff(rows // array.chunks[0])) + 1)
    return np.concatenate([array[group[0] : group[-1] + 1][group - group[0]] for group in groups])


def update_templates(store: Store, method: str | Method, client: Client | None = None) -> Templates:
    """Give every accepted scan a template under the study's stored model. Nothing is trained.

    Only scans that have none are embedded. The caller holds the study's lock.
    """
    (method,) = resolve([method])
    saved = models.SavedModel(models.untrained_record(store, method), {})
    if method.train:
        saved = models.load_model(Folder(store.url(models.MODELS)), method, store.arrays)
    update = Update(store, method, saved.record["key"], np.flatnonzero(store.scans.ok))
    if client is None:
        return update.run(saved.arrays)
    from facesphere.graphs.tasks import compute, constant

    compute(update.graph(constant(f"load_{method.name}", saved.arrays)), client)
    update.commit()
    return update.templates
