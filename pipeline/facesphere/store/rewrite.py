"""Bringing features.zarr and the tables to a new list of scans, by copying rows.

Only chunks whose rows differ are written, each by one task, beside the study and not into it.
"""

from __future__ import annotations

import uuid
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from facesphere.store.blocks import ArraySpec, Holdings, Piece, gather
from facesphere.store.commit import commit
from facesphere.store.files import Folder
from facesphere.store.store import BATCHES, FEATURES, FORMAT, INDEX, TABLE, WORK, Store, digest
from facesphere.store.table import ScanRecord, ScanTable

COLUMNS = ("path", "subject", "ok")
"""Columns of the table that features.zarr repeats, so that it can be used alone."""
CHUNK_NAMES: Any = {"name": "default", "separator": "."}
"""A file for each chunk, and not a folder as well."""

Task = Callable[[], None]


def run_here(tasks: Iterable[Task]) -> None:
    for task in tasks:
        task()


def rewrite(
    store: Store,
    records: Sequence[ScanRecord],
    arrays: Mapping[str, str],
    holdings: Holdings,
    chunk_rows: int,
    run: Callable[[list[Task]], None] = run_here,
    files: Mapping[str, Any] | None = None,
    remove: Iterable[str] = (),
) -> None:
    """Make the study hold `records` and `arrays` (name to key), as one step.

    JSON `files` are written and `remove` is deleted in the same step. The caller holds the lock.
    """
    table = ScanTable(records)
    specs = {name: holdings.specs[key] for name, key in arrays.items()} if table.ok.any() else {}
    rows = [(r.path, r.subject, r.labels, r.key, r.reason) for r in records]
    index = {
        "revision": digest(rows, specs),
        "chunk_rows": chunk_rows,
        "arrays": specs,
        "scans": [vars(record) for record in records],
    }
    for name in store.names(WORK):
        if f"{WORK}/{name}" != BATCHES:
            store.remove(f"{WORK}/{name}")
    # Tasks of a killed run may still be writing to their folder, so each run has its own.
    staging = f"{WORK}/staged-{uuid.uuid4().hex}"
    staged = Folder(store.url(staging))
    stale = [name for name in (*remove, holdings.folder) if store.exists(name)]
    if any(index[part] != store.index[part] for part in ("revision", "chunk_rows")):
        _create_arrays(staged, table, specs, chunk_rows)
        run(_packing(store, staged, records, specs, holdings, chunk_rows))
        stale += _obsolete(store.index, index)
    if index != store.index or not store.exists(TABLE):
        staged.write_json(INDEX, index, indent=None)
        staged.write_text(TABLE, table.to_csv())
    for name, content in (files or {}).items():
        if not store.exists(name) or store.read_json(name) != content:
            staged.write_json(name, content)
    if stale or staged.names():
        commit(store, staging, stale)
        store.refresh()
    if not store.files(WORK):
        store.remove(WORK)


def _create_arrays(
    staged: Folder, table: ScanTable, specs: Mapping[str, ArraySpec], chunk_rows: int
) -> None:
    from zarr.codecs import BloscCodec

    group = staged.group(FEATURES, "w")
    group.attrs["facesphere_study"] = FORMAT
    create: Callable[..., Any] = partial(group.create_array, chunk_key_encoding=CHUNK_NAMES)
    for name in COLUMNS:
        column = getattr(table, name)
        array = create(
            name,
            shape=column.shape,
            chunks=(max(len(column), 1),),
            dtype=bool if name == "ok" else str,
            dimension_names=["scan"],
            config={"write_empty_chunks": True},
        )
        array[:] = column if name == "ok" else [_printable(text) for text in column]
    for name, spec in specs.items():
        axes = ["row", "column"] if len(spec["shape"]) == 2 else [f"{name}_feature"]
        create(
            name,
            shape=(len(table), *spec["shape"]),
            chunks=(chunk_rows, *spec["shape"]),
            dtype=spec["dtype"],
            fill_value=blank(spec["dtype"]),
            compressors=BloscCodec(cname="lz4", clevel=5, shuffle="shuffle"),
            dimension_names=["scan", *axes],
            attributes={"coordinates": " ".join(COLUMNS)},
        )


def _printable(text: str) -> str:
    """File names need not be valid Unicode; Zarr's strings must be."""
    return text.encode(errors="backslashreplace").decode()


def blank(dtype: np.dtype | str) -> Any:
    """What a refused scan's row holds."""
    return np.nan if np.dtype(dtype).kind == "f" else np.zeros((), dtype).item()


def _packing(
    store: Store,
    staged: Folder,
    records: Sequence[ScanRecord],
    specs: Mapping[str, ArraySpec],
    holdings: Holdings,
    size: int,
) -> list[Task]:
    def content(scans: Sequence[ScanRecord]) -> list[str]:
        return ["" if scan.reason else scan.key for scan in scans]

    earlier = store.scans.records if store.index["chunk_rows"] == size else []
    tasks: list[Task] = []
    for start in range(0, len(records), size):
        chunk = records[start : start + size]
        same_scans = content(chunk) == content(earlier[start : start + size])
        pieces = {
            name: holdings.pieces(chunk, spec["key"])
            for name, spec in specs.items()
            if not (same_scans and store.index["arrays"].get(name) == spec)
        }
        if pieces:
            tasks.append(partial(pack_chunk, store, staged, start, pieces))
    return tasks


def pack_chunk(study: Folder, staged: Folder, start: int, pieces: dict[str, list[Piece]]) -> None:
    """Write the chunk that begins at row `start`, in each of the named arrays."""
    import zarr

    for name, sources in pieces.items():
        stored: Any = staged.array_at(f"{FEATURES}/{name}", "r+")
        # A chunk left unwritten would leave the study's old one in place.
        array = zarr.Array(
            zarr.AsyncArray(stored.metadata, stored.store_path, {"write_empty_chunks": True})
        )
        assert start % array.chunks[0] == 0, "two writers would share a chunk"
        stop = min(start + array.chunks[0], array.shape[0])
        rows = np.full((stop - start, *array.shape[1:]), array.fill_value, array.dtype)
        array[start:stop] = gather(study, name, sources, rows)


def _obsolete(old: dict[str, Any], new: dict[str, Any]) -> list[str]:
    """Arrays and chunks that the new index no longer has."""

    def chunk_files(index: dict[str, Any]) -> set[str]:
        starts = range(0, len(index["scans"]), index["chunk_rows"] or 1)
        return {f"{name}/c.0" for name in COLUMNS if starts} | {
            f"{name}/c.{chunk}" + ".0" * len(spec["shape"])
            for name, spec in index["arrays"].items()
            for chunk in range(len(starts))
        }

    gone = (chunk_files(old) - chunk_files(new)) | (old["arrays"].keys() - new["arrays"].keys())
    return [f"{FEATURES}/{name}" for name in sorted(gone)]
