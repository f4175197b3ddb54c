"""Where computed rows lie: in a chunk of features.zarr, or in a batch that a task has finished."""

from __future__ import annotations

import json
import uuid
from collections import defaultdict
from collections.abc import Callable, Container, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple, TypedDict
from zipfile import BadZipFile

import numpy as np

from facesphere.errors import FacesphereError
from facesphere.progress import Monitor
from facesphere.study import Draft, Folder, ScanTable
from facesphere.study.arrays import IMAGE, METADATA, Array, ArraySpec, chunk_name
from facesphere.study.files import Files, digest
from facesphere.study.index import among
from facesphere.study.layout import BATCHES, FEATURES, spare_of
from facesphere.study.npz import from_npz, to_npz
from facesphere.words import examples

if TYPE_CHECKING:
    from facesphere.extraction.graph import Rows
    from facesphere.extraction.scans import Outcome

Block = str | range
"""Rows that are read together: a batch's file, or the rows of one stored chunk."""
_ABOUT = "about.json"


class Batch(TypedDict):
    """What a batch's file says of itself."""

    name: str
    keys: list[str]
    arrays: dict[str, ArraySpec]
    outcomes: list[Outcome]


class Copy(NamedTuple):
    """Some rows of a block, and their places in a new array."""

    block: Block
    rows: np.ndarray
    places: np.ndarray


class Copier:
    """Copies rows of one array. It keeps the last block, in which the next chunk often begins."""

    def __init__(self, files: Files, name: str) -> None:
        self._files, self._name = files, name
        self._stored: Array | None = None
        self._last: dict[Block, np.ndarray] = {}

    def fill(self, out: np.ndarray, copies: Iterable[Copy]) -> np.ndarray:
        for block, rows, places in copies:
            if block not in self._last:
                self._last = {block: self._read(block)}
            out[_as_slice(places)] = self._last[block][_as_slice(rows)]
        return out

    def _read(self, block: Block) -> np.ndarray:
        if isinstance(block, range):
            self._stored = self._stored or Array(self._files, f"{FEATURES}/{self._name}")
            return self._stored[block.start : block.stop]
        with self._files.folder.reading(block) as file:
            return np.load(file)[self._name]


def _as_slice(rows: np.ndarray) -> np.ndarray | slice:
    """Rows that follow each other, as most do, are copied once and not twice."""
    return slice(rows[0], rows[-1] + 1) if (np.diff(rows) == 1).all() else rows


@dataclass(frozen=True)
class BatchWriter:
    """Keeps each task's rows in a file of their own, where an interrupted run finds them."""

    folder: Folder
    stem: str
    array_keys: Mapping[str, str]

    def __call__(self, work: Callable[[], Rows], number: int) -> Batch:
        name = f"{self.stem}-{number}.npz"
        # Dask runs a finished task again when the worker that held its result dies.
        if batch := _load_batch(self.folder, name):
            return batch
        keys, arrays, outcomes = work()
        specs = {
            n: ArraySpec(key=self.array_keys[n], shape=list(rows.shape[1:]), dtype=rows.dtype.name)
            for n, rows in arrays.items()
        }
        batch = Batch(name=name, keys=keys, arrays=specs, outcomes=outcomes)
        # A task can outlive its command, and must not write a face that was erased meanwhile.
        if not self.folder.exists(self.stem):
            raise FacesphereError(f"A worker cannot see the study, {self.folder.address}.")
        about = np.frombuffer(json.dumps(batch).encode(), np.uint8)
        self.folder.write(name, to_npz(arrays | {_ABOUT: about}), durable=False)
        return batch


def _load_batch(folder: Folder, name: str) -> Batch | None:
    """None unless the whole file passes its checksums."""
    with suppress(FileNotFoundError, BadZipFile, EOFError, KeyError, ValueError):
        return json.loads(from_npz(folder.read_bytes(name))[_ABOUT].tobytes())
    return None


class Inventory:
    """All that has been computed and is whole: by this run, an interrupted or a finished one."""

    def __init__(self, draft: Draft, source: str, damaged: Container[str] = ()) -> None:
        self._folder = draft.folder
        self.batches = f"{BATCHES}/{digest(source)}"
        """Each source has its own folder, so that a run leaves another's unfinished work alone."""
        self.specs: dict[str, ArraySpec] = {spec["key"]: spec for spec in draft.specs.values()}
        self.outcomes: dict[str, Outcome] = {}
        """What the batches' files gave, by stamp."""
        self._blocks: list[Block] = []
        self._places: dict[frozenset[str], dict[str, int]] = defaultdict(dict)
        """By the keys of the arrays that a block holds: each scan key's block and row, packed."""

        def is_whole(name: str) -> bool:
            return draft.exists(name) and name not in damaged

        size, scans = draft.header["chunk_rows"] or 1, draft.scans
        specs = {n: s for n, s in draft.specs.items() if any(map(is_whole, _metadata_copies(n)))}
        for number, start in enumerate(range(0, len(scans), size)):
            held = (s["key"] for name, s in specs.items() if is_whole(chunk_name(name, s, number)))
            rows = np.flatnonzero(scans.ok[start : start + size])
            keys = scans.column("key")[start + rows]
            self._add_block(range(start, start + size), held, keys, rows)
        for name in self._folder.files(self.batches):
            if name.endswith(".npz") and (batch := _load_batch(self._folder, name)):
                self.add(batch)

    def new_writer(self, array_keys: Mapping[str, str]) -> BatchWriter:
        stem = f"{self.batches}/{uuid.uuid4().hex}"
        self._folder.write(stem, b"begun", durable=False)
        return BatchWriter(self._folder, stem, array_keys)

    def add(self, batch: Batch) -> None:
        for name, spec in batch["arrays"].items():
            if self.specs.setdefault(spec["key"], spec) != spec:
                self._folder.remove(batch["name"])
                raise FacesphereError(f"Descriptor {name!r} must return one length for all.")
        held = (spec["key"] for spec in batch["arrays"].values())
        self._add_block(batch["name"], held, batch["keys"], np.arange(len(batch["keys"])))
        self.outcomes |= {outcome["stamp"]: outcome for outcome in batch["outcomes"]}

    def _add_block(
        self, block: Block, arrays: Iterable[str], scans: Iterable[str], rows: np.ndarray
    ) -> None:
        places = (len(self._blocks) << 32) + rows
        self._places[frozenset(arrays)].update(zip(scans, places.tolist(), strict=True))
        self._blocks.append(block)

    def lacking(self, scans: ScanTable, array_keys: Iterable[str] = IMAGE) -> np.ndarray:
        """(arrays, scans): where an accepted scan has no row in an array."""
        keys = list(array_keys)
        lacks = np.tile(scans.ok, (len(keys), 1))
        for arrays, places in self._places.items():
            lacks[[key in arrays for key in keys]] &= ~among(scans.column("key"), places)
        return lacks

    def lacks_image(self, scans: ScanTable) -> np.ndarray:
        return np.logical_or(*self.lacking(scans))

    def copies(self, scans: ScanTable, array_key: str) -> list[Copy]:
        """How to assemble one array's rows for these scans. Refused scans have none."""
        wanted = np.flatnonzero(scans.ok)
        keys, found = scans.column("key")[wanted], np.full(len(wanted), -1)
        for arrays, places in self._places.items():
            if array_key in arrays:
                found[found < 0] = [places.get(key, -1) for key in keys[found < 0]]
        assert (found >= 0).all()
        blocks, rows = np.divmod(found, 1 << 32)
        return [
            Copy(self._blocks[block], rows[blocks == block], wanted[blocks == block])
            for block in np.unique(blocks)
        ]


def find_damage(draft: Draft, monitor: Monitor) -> set[str]:
    """The extracted files that are missing or not whole."""
    damaged = draft.check_health()
    size = draft.header["chunk_rows"] or 1
    damaged |= {
        file
        for name, spec in draft.specs.items()
        for number in range(-(-len(draft.scans) // size))
        if not draft.exists(file := chunk_name(name, spec, number))
    }
    if damaged:
        monitor.say(f"Missing or damaged, and to be repaired: {some_of(draft, damaged)}")
    return damaged


def some_of(draft: Draft, names: set[str]) -> str:
    return examples(sorted(map(draft.url, names)))


def _metadata_copies(array: str) -> tuple[str, str]:
    name = f"{FEATURES}/{array}/{METADATA}"
    return name, spare_of(name)
