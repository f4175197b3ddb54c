"""The index: a study's table in parts, whose columns are parsed only when they are asked for."""

from __future__ import annotations

import json
import os
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from facesphere.study.layout import INDEX

INDEX_ROWS = 1024
"""Scans in one file of the index, so that adding a few rewrites one small file."""


def objects(cells: Iterable[Any], count: int = -1) -> np.ndarray:
    """A 1-D array of Python objects, even if they are lists."""
    return np.fromiter(cells, object, count)


def among(cells: np.ndarray, wanted: Any) -> np.ndarray:
    """`np.isin` for objects and a set or a dictionary, in linear time."""
    if not wanted:
        return np.zeros(len(cells), bool)
    return np.fromiter(map(wanted.__contains__, cells), bool, len(cells))


class Part:
    """Some scans' columns: given as arrays, or as a file of the index."""

    def __init__(self, columns: Mapping[str, np.ndarray], file: bytes = b"") -> None:
        self._columns, self._file, self._lines = dict(columns), file, dict[str, slice]()
        start = file.find(b"\n") + 1
        while (end := file.find(b"\n", start)) > start + 1:
            colon = file.index(b'": ', start)
            self._lines[file[start + 1 : colon].decode()] = slice(colon + 3, end)
            start = end + 1
        if "dropped" not in self._lines and b"dropped " in file[self._lines.get("notes", slice(0))]:
            columns = {name: self.cells(name, {}) for name in ("notes", "location", "options")}
            self._columns["dropped"] = objects(map(_dropped_by_notes, *columns.values()))

    def __len__(self) -> int:
        return len(self.cells("subject", ""))

    def cells(self, name: str, default: Any, keep: bool = True) -> np.ndarray:
        if name in self._columns:
            return self._columns[name]
        if name in self._lines:
            cells = objects(json.loads(self._file[self._lines[name]].rstrip(b",")))
        else:
            cells = objects([default]).repeat(len(self))
        if keep:
            self._columns[name] = cells
        return cells


def _dropped_by_notes(notes: str, first: str, options: dict[str, Any]) -> list[int]:
    """The column `dropped`, for an index that was written before it had one."""
    names = map(os.path.basename, (first, *options.get("more_files", ())))
    return [place for place, name in enumerate(names) if f"dropped {name}:" in notes]


def part_file(columns: Mapping[str, list[Any]]) -> bytes:
    """A JSON object with a column on each line. Columns that hold nothing are left out."""
    lines = (
        f'"{name}": {json.dumps(cells)}'
        for name, cells in columns.items()
        if name in ("path", "subject") or any(cells)
    )
    return ("{\n" + ",\n".join(lines) + "\n}\n").encode()


def index_spans(scans: int) -> dict[str, slice]:
    """Each file of the index, with its rows."""
    return {
        f"{INDEX}/{number:05}.json": slice(start, min(start + INDEX_ROWS, scans))
        for number, start in enumerate(range(0, scans, INDEX_ROWS))
    }
