"""Putting rows in their order into a draft's features.zarr and tables.

Only chunks whose rows differ are written, each by one task.
"""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from functools import partial

import numpy as np

from facesphere.cluster.cluster import Cluster
from facesphere.extraction.inventory import Copier, Copy, Inventory
from facesphere.extraction.plan import arranged
from facesphere.study import Draft, ScanTable, layout
from facesphere.study.arrays import ArraySpec, NewArray, blank, chunk_name, group_files
from facesphere.study.files import UNKNOWN, Files, digest
from facesphere.study.index import index_spans
from facesphere.study.layout import FEATURES, FORMAT, INDEX, ORDER, SPARE, TABLE
from facesphere.study.sheet import amended_sheet, sheet

COLUMNS = ("path", "subject", "ok")
"""Columns of the table that features.zarr repeats, so that it can be used alone."""
AXES = {"depth": ["row", "column"], "seen": ["row", "column"], "sdm": ["theta", "phi"]}
FEW_ROWS = 8192
"""Copying this many takes less time than starting a cluster."""
TASK_CHUNKS = 8

Chunk = tuple[int, list[Copy]]
"""Its first row, and how to fill it."""


def store_rows(
    draft: Draft,
    scans: ScanTable,
    keys: Mapping[str, str],
    inventory: Inventory,
    chunk_rows: int,
    cluster: Cluster,
    damaged: Collection[str] = (),
) -> None:
    """Make the draft hold `scans`, given in capture order, and the arrays with these `keys`."""
    stored, table = draft.scans, arranged(scans, draft.scans)
    specs = {name: inventory.specs[key] for name, key in keys.items()} if table.ok.any() else {}
    is_sound = draft.revision and not damaged and UNKNOWN not in draft.files.checksums.values()
    in_place = (table.rows_in(stored) == np.arange(len(table))) & bool(is_sound)
    is_same = is_sound and in_place.all() and np.array_equal(table.order, stored.order)
    if is_same and (specs, chunk_rows) == (draft.specs, draft.header["chunk_rows"]):
        return
    order = table.order.tolist() if (np.diff(table.order) < 0).any() else []
    columns = map(table.column, ("path", "subject", "labels", "key", "reason"))
    revision = digest(list(zip(*columns, strict=True)), specs, *filter(None, [order]))
    if not is_sound or (revision, chunk_rows) != (draft.revision, draft.header["chunk_rows"]):
        _store_arrays(draft, table, specs, inventory, chunk_rows, cluster, damaged)
        columns_too = {name: table.column(name) for name in ("path", "subject")} | {"ok": table.ok}
        columns_too |= {"capture_order": np.argsort(table.order)} if order else {}
        draft.put_all(group_files(FEATURES, {"facesphere_study": FORMAT}, columns_too))

    spans = index_spans(len(table))
    before = index_spans(len(stored))
    draft.drop(INDEX, ORDER, keep=spans)
    for name, rows in spans.items():
        if before.get(name) != rows or not in_place[rows].all():
            draft.put(name, table[rows].to_part())
    if order:
        draft.put_json(ORDER, order, indent=None)
    earlier = is_sound and min(len(table), len(stored)) > layout.LARGE and draft.files.find(TABLE)
    draft.put(TABLE, amended_sheet(table, stored, earlier[1]) if earlier else sheet(table))
    draft.header |= {"revision": revision, "chunk_rows": chunk_rows, "arrays": specs}
    draft.scans = table


def _store_arrays(
    draft: Draft,
    table: ScanTable,
    specs: Mapping[str, ArraySpec],
    inventory: Inventory,
    chunk_rows: int,
    cluster: Cluster,
    damaged: Collection[str],
) -> None:
    arrays = _new_arrays(len(table), specs, chunk_rows)
    unchanged, copies = _chunks(draft, table, specs, inventory, chunk_rows, damaged)
    if (rows := max(map(len, copies.values()), default=0) * chunk_rows) > FEW_ROWS:
        cluster.start(rows)
    shared = draft.published.under(FEATURES, SPARE), arrays
    with cluster.monitor.during("Storing"):
        calls = [
            partial(_write_chunks, name, chunks[first : first + TASK_CHUNKS])
            for name, chunks in copies.items()
            for first in range(0, len(chunks), TASK_CHUNKS)
        ]
        written = cluster.map("store", calls, shared)
    draft.drop(FEATURES, keep=unchanged)
    for staged in written:
        draft.add(staged)
    draft.put_all({n: data for array in arrays.values() for n, data in array.metadata().items()})


def _new_arrays(scans: int, specs: Mapping[str, ArraySpec], size: int) -> dict[str, NewArray]:
    return {
        name: NewArray(
            f"{FEATURES}/{name}",
            (scans, *spec["shape"]),
            (size, *spec["shape"]),
            spec["dtype"],
            ["scan", *AXES.get(name, [f"{name}_feature"])],
            {"coordinates": " ".join(COLUMNS)},
        )
        for name, spec in specs.items()
    }


def _chunks(
    draft: Draft,
    table: ScanTable,
    specs: Mapping[str, ArraySpec],
    inventory: Inventory,
    size: int,
    damaged: Collection[str],
) -> tuple[list[str], dict[str, list[Chunk]]]:
    """The chunk files that stay; and each array's chunks that are to be written."""
    new, old = (np.where(t.ok, t.column("key"), "") for t in (table, draft.scans))
    old = old if draft.header["chunk_rows"] == size else old[:0]
    unchanged, copies = [], {name: list[Chunk]() for name in specs}
    for start in range(0, len(table), size):
        same_scans = np.array_equal(new[start : start + size], old[start : start + size])
        chunk = table[start : start + size]
        for name, spec in specs.items():
            file = chunk_name(name, spec, start // size)
            is_whole = draft.files.checksums.get(file, UNKNOWN) != UNKNOWN and file not in damaged
            if same_scans and is_whole and draft.specs.get(name) == spec:
                unchanged.append(file)
            else:
                copies[name].append((start, inventory.copies(chunk, spec["key"])))
    return unchanged, copies


def _write_chunks(
    name: str, chunks: Sequence[Chunk], shared: tuple[Files, Mapping[str, NewArray]]
) -> dict[str, str]:
    """Stage some chunks of one array, and return their checksums."""
    files, array, staged = shared[0], shared[1][name], dict[str, str]()
    copier = Copier(files, name)
    for start, copies in chunks:
        stop = min(start + array.chunks[0], array.shape[0])
        rows = np.empty((stop - start, *array.shape[1:]), array.dtype)
        refused = np.ones(len(rows), bool)
        for copy in copies:
            refused[copy.places] = False
        rows[refused] = blank(array.dtype)
        encoded = array.encode(slice(start, stop), copier.fill(rows, copies))
        staged |= {file: files.stage(file, data) for file, data in encoded.items()}
    return staged
