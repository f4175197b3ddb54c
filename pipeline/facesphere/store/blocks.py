"""Where computed rows lie: in a chunk of features.zarr, or in a batch that a run has finished."""

from __future__ import annotations

import uuid
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypedDict

import numpy as np

from facesphere.store.files import Folder
from facesphere.store.store import BATCHES, FEATURES, Store, digest
from facesphere.store.table import ScanRecord


class ArraySpec(TypedDict):
    key: str
    """Changes when the array's definition does."""
    shape: list[int]
    """Of one row."""
    dtype: str


class Batch(TypedDict):
    """What one task did. Its file is written last, and is the proof that the batch is whole."""

    name: str
    keys: list[str]
    """The scan key of each row."""
    arrays: dict[str, ArraySpec]
    scans: list[dict]
    """The fields of `ScanRecord` that reading fills in, for each scan that was read."""


@dataclass(frozen=True)
class Block:
    """Rows that are read together: a batch by name, or a range of the stored arrays."""

    batch: str = ""
    start: int = 0
    stop: int = 0

    def load(self, study: Folder, name: str) -> np.ndarray:
        if not self.batch:
            return np.asarray(study.array_at(f"{FEATURES}/{name}")[self.start : self.stop])
        with study.reading(f"{self.batch}.npz") as file:
            return np.load(file)[name]


class Piece(NamedTuple):
    """Rows of a block, and where they go."""

    block: Block
    rows: np.ndarray
    places: np.ndarray


def save_batch(
    study: Folder,
    name: str,
    keys: list[str],
    arrays: Mapping[str, np.ndarray],
    array_keys: Mapping[str, str],
    scans: Sequence[dict] = (),
) -> Batch:
    """Keep a task's rows under a name from `Holdings.new_name`."""
    batch = Batch(
        name=name,
        keys=keys,
        arrays={
            n: ArraySpec(key=array_keys[n], shape=list(rows.shape[1:]), dtype=rows.dtype.name)
            for n, rows in arrays.items()
        },
        scans=list(scans),
    )
    if arrays:
        with study.writing(f"{name}.npz") as file:
            np.savez(file, allow_pickle=False, **arrays)
    study.write_json(f"{name}.json", batch, indent=None)
    return batch


def saved_batch(study: Folder, name: str) -> Batch | None:
    """Dask runs a finished task again when the worker that held its result dies."""
    return study.read_json(f"{name}.json") if study.exists(f"{name}.json") else None


def gather(study: Folder, name: str, pieces: Iterable[Piece], out: np.ndarray) -> np.ndarray:
    for block, rows, places in pieces:
        out[places] = block.load(study, name)[rows]
    return out


class Holdings:
    """Everything computed so far, by this run, an interrupted one or a finished one."""

    def __init__(self, store: Store, source: str = "") -> None:
        self.folder = f"{BATCHES}/{digest(source)}"
        """Each source has its own, so that a run leaves another's unfinished work alone."""
        self.by_stamp: dict[str, dict] = {}
        """What reading a file gave."""
        self.ragged: set[str] = set()
        """Keys of arrays whose batches disagree in shape."""
        self.specs: dict[str, ArraySpec] = {s["key"]: s for s in store.index["arrays"].values()}
        self._rows: dict[str, list[tuple[Block, int]]] = defaultdict(list)
        self._held: dict[Block, set[str]] = {}
        size, stored = store.index["chunk_rows"], set(self.specs)
        for row, record in enumerate(store.scans):
            if row % size == 0:
                block = Block(start=row, stop=row + size)
                self._held[block] = stored
            self._remember(record.outcome())
            if not record.reason:
                self._rows[record.key].append((block, row % size))
        for name in store.names(self.folder):
            if name.endswith(".json"):
                self.add(store.read_json(f"{self.folder}/{name}"))

    def new_name(self) -> str:
        return f"{self.folder}/{uuid.uuid4().hex}"

    def add(self, batch: Batch) -> None:
        block = Block(batch["name"])
        self._held[block] = {spec["key"] for spec in batch["arrays"].values()}
        for spec in batch["arrays"].values():
            if self.specs.setdefault(spec["key"], spec) != spec:
                self.ragged.add(spec["key"])
        for row, key in enumerate(batch["keys"]):
            self._rows[key].append((block, row))
        for outcome in batch["scans"]:
            self._remember(outcome)

    def _remember(self, outcome: dict) -> None:
        if outcome["stamp"]:
            self.by_stamp[outcome["stamp"]] = outcome

    def arrays_of(self, key: str) -> set[str]:
        """The keys of the arrays that have a row for a scan."""
        return set().union(*(self._held[block] for block, _ in self._rows.get(key, ())))

    def find(self, key: str, array_key: str) -> tuple[Block, int] | None:
        """The block and row that hold one scan's part of one array."""
        return next((at for at in self._rows.get(key, ()) if array_key in self._held[at[0]]), None)

    def pieces(self, records: Sequence[ScanRecord], array_key: str) -> list[Piece]:
        """How to assemble one array's rows for these scans. Refused scans have none."""
        moves = defaultdict(list)
        for place, record in enumerate(records):
            if not record.reason:
                found = self.find(record.key, array_key)
                assert found, f"{record.path} has not been computed"
                moves[found[0]].append((found[1], place))
        return [Piece(block, *np.array(pairs).T) for block, pairs in moves.items()]
