"""Templates kept in the study, so that a scan is embedded once for each model.

They lie in `.npy` parts, each with the scans of one run of rows. A part's name is a hash of all
that decides its content, so no index is needed, and a part that is stale is simply not found.
"""

from __future__ import annotations

import io
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from facesphere.cluster.graphs import constant, task
from facesphere.errors import FacesphereError
from facesphere.methods.method import ROW, Features, Method, Model, Reader, is_plain
from facesphere.methods.models import input_keys
from facesphere.methods.registry import is_built_in
from facesphere.study import Draft, Folder, Snapshot
from facesphere.study.arrays import by_chunk
from facesphere.study.files import Files, checksum, digest, staged_name
from facesphere.study.layout import TEMPLATES
from facesphere.threads import one_native_thread

if TYPE_CHECKING:
    from dask.delayed import Delayed

PART_ROWS = 256


class Computed(NamedTuple):
    """An input that the graph makes, in place of a stored array."""

    key: str
    reader: Delayed


class Part(NamedTuple):
    name: str
    checksum: str
    place: str | np.ndarray
    """Where the file lies until the draft is published; or, if it was not written, its content."""


@dataclass(frozen=True)
class Templates:
    """One method's templates of some `rows` of a study, in parts that were checked or written."""

    folder: Folder
    parts: list[Part]
    rows: np.ndarray

    @cached_property
    def _starts(self) -> np.ndarray:
        return np.unique(self.rows // PART_ROWS, return_index=True)[1]

    def read(self, rows: np.ndarray) -> np.ndarray:
        """(len(rows), T) templates, for at least one row."""
        places = np.searchsorted(self.rows, rows)
        numbers = np.searchsorted(self._starts, places, side="right") - 1
        templates = None
        for number in np.unique(numbers):
            stored, here = self._open(self.parts[number].place), numbers == number
            if templates is None:
                templates = np.empty((len(rows), *stored.shape[1:]), stored.dtype)
            templates[here] = stored[places[here] - self._starts[number]]
        assert templates is not None
        return templates

    def _open(self, name: str | np.ndarray) -> np.ndarray:
        if isinstance(name, np.ndarray):
            return name
        if self.folder.is_local:
            return np.load(self.folder.url(name), mmap_mode="r")
        return _array_in(self.folder.read_bytes(name))


class Embedding:
    """How some accepted rows of a study get their templates under one method."""

    def __init__(
        self,
        study: Snapshot,
        method: Method,
        rows: np.ndarray,
        computed: Mapping[str, Computed] | None = None,
    ) -> None:
        self._study, self._method, self._rows = study, method, np.sort(rows)
        self._computed = computed or {}
        keys, inputs = study.scans.column("key"), input_keys(method, study.arrays)
        inputs |= {name: own.key for name, own in self._computed.items()}
        self._parts = {
            digest(method.version, inputs, int(part[0]), keys[part].tolist()): part
            for part in by_chunk(self._rows, PART_ROWS)
        }

    @cached_property
    def _embedder(self) -> _Embedder:
        method, study = self._method, self._study
        files = study.files.under(f"{TEMPLATES}/{method.name}")
        readers: dict[str, Any] = {
            name: np.asarray if name == ROW else study.array(name).rows
            for name in method.inputs
            if name not in self._computed
        }
        readers = dict.fromkeys(method.inputs) | readers  # in the order of the inputs
        return _Embedder(method.name, method.embed, readers, files, reuse=is_built_in(method))

    def parts(self, model: Model) -> dict[str, np.ndarray]:
        """The name of each part that a model would give, with its rows, in ascending order."""
        name, model_key = self._method.name, _model_key(model)
        return {_part_name(name, key, model_key): rows for key, rows in self._parts.items()}

    def load(self, name: str, rows: np.ndarray, model: Model) -> np.ndarray:
        """One of `parts`, which must not be changed. It is embedded here if it is not stored."""
        if found := self._study.files.find(name):
            return _array_in(found[1])
        with one_native_thread():
            return self._embedder.templates(rows, model)

    def in_memory(self, model: Model) -> np.ndarray:
        """The templates in ascending order of row."""
        return np.concatenate([self.load(*part, model) for part in self.parts(model).items()])

    def graph(self, model: Delayed, write: bool = True) -> tuple[Delayed, list[Delayed]]:
        """The lazy `Templates`; and each `Part`, for `keep`. Only missing parts are embedded."""
        stage = f"embed_{self._method.name}"
        embedder, model_key = constant(stage, self._embedder), task(stage, _model_key, model)
        if readers := {name: own.reader for name, own in self._computed.items()}:
            embedder = task(stage, _Embedder.reading, embedder, readers)
        parts = [
            task(stage, _Embedder.part, embedder, key, rows, model, model_key, write)
            for key, rows in self._parts.items()
        ]
        return task(stage, Templates, self._study.folder, parts, self._rows), parts


def keep(draft: Draft, method: Method, parts: list[Part]) -> None:
    """Make these parts the method's only ones."""
    draft.drop(f"{TEMPLATES}/{method.name}")
    draft.add({part.name: part.checksum for part in parts})


@dataclass(frozen=True)
class _Embedder:
    method: str
    embed: Callable[[Features, Model], np.ndarray]
    readers: dict[str, Reader]
    files: Files
    reuse: bool
    """False for a user's method, whose code may have changed under the same version."""

    def reading(self, readers: dict[str, Reader]) -> _Embedder:
        return replace(self, readers=self.readers | readers)

    def part(self, key: str, rows: np.ndarray, model: Model, model_key: str, write: bool) -> Part:
        name = _part_name(self.method, key, model_key)
        if self.reuse and (found := self.files.recover(name)):
            return Part(name, checksum(found[1]), found[0])
        if not write:
            return Part(name, "", self.templates(rows, model))
        file = io.BytesIO()
        np.save(file, np.ascontiguousarray(self.templates(rows, model)), allow_pickle=False)
        new = self.files.stage(name, file.getvalue())
        staged = staged_name(name, new)
        return Part(name, new, staged if self.files.folder.exists(staged) else name)

    def templates(self, rows: np.ndarray, model: Model) -> np.ndarray:
        features = {name: read(rows) for name, read in self.readers.items()}
        templates = np.asarray(self.embed(features, model))
        if templates.shape[:1] != (len(rows),) or templates.dtype.hasobject:
            raise FacesphereError(
                f"Method {self.method}: embed gave {templates.dtype} of shape {templates.shape} "
                f"for {len(rows)} scans. It must give a plain array with a row for each."
            )
        return templates


def _array_in(file: bytes) -> np.ndarray:
    """`np.load` without its copy."""
    stream = io.BytesIO(file)
    np.lib.format.read_magic(stream)
    shape, _, dtype = np.lib.format.read_array_header_1_0(stream)
    return np.frombuffer(file, dtype, offset=stream.tell()).reshape(shape)


def _part_name(method: str, key: str, model_key: str) -> str:
    return f"{TEMPLATES}/{method}/{digest(key, model_key)}.npy"


def _model_key(model: Model) -> str:
    if not is_plain(model):
        return ""  # it is a user's, whose templates are never reused
    return digest({name: checksum(array.tobytes()) for name, array in model.items()})
