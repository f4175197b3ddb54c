"""scans.csv: a study's table for people and spreadsheets."""

from __future__ import annotations

import codecs
import csv
from collections.abc import Iterator, Sequence
from types import SimpleNamespace

import numpy as np

from facesphere.study.index import objects
from facesphere.study.table import ScanTable, as_text

_FIRST, _LAST = ("path", "subject", "status", "reason"), ("notes", "fingerprint")
_END = b"\r\n"


def sheet(table: ScanTable) -> bytes:
    figures = [*table.found]
    taken = {*_FIRST, *figures, *_LAST}
    labels = [as_text(f"label_{name}" if name in taken else name) for name in table.label_names]
    header = codecs.BOM_UTF8 + _line([*_FIRST, *figures, *labels, *_LAST])  # for spreadsheets
    return _END.join([header, *_lines(table, figures, table.label_names), b""])


def amended_sheet(table: ScanTable, before: ScanTable, its_sheet: bytes) -> bytes:
    """The same from an earlier table's sheet, whose lines are kept for the scans that stay."""
    header, *lines, _ = its_sheet.split(_END)
    if len(lines) != len(before) or table.label_names != before.label_names:
        return sheet(table)  # some cell holds a line break, or the columns have changed
    rows, labels = table.rows_in(before), table.label_names
    figures = next(csv.reader([header.decode()]))[len(_FIRST) : -len(_LAST) - len(labels)]
    new = table[rows < 0]
    if not new.found.keys() <= set(figures):
        return sheet(table)
    amended = objects(lines)[rows]
    amended[rows < 0] = objects(_lines(new, figures, labels))
    return _END.join([header, *amended, b""])


def _lines(table: ScanTable, figures: Sequence[str], labels: Sequence[str]) -> Iterator[bytes]:
    blank = np.full(len(table), np.nan)
    numbers = np.column_stack([table.found.get(name, blank) for name in figures])
    columns = map(table.column, ("path", "subject", "reason", "labels", "notes", "fingerprint"))
    for found, path, subject, reason, own, notes, fingerprint in zip(
        numbers, *columns, strict=True
    ):
        words = map(as_text, (path, subject, "refused" if reason else "ok", reason))
        values = ["" if value != value else f"{value:.12g}" for value in found.tolist()]
        remarks = map(as_text, [*(own.get(name, "") for name in labels), notes])
        yield _line([*words, *values, *remarks, fingerprint])


def _line(cells: Sequence[str]) -> bytes:
    """A writer returns what its file's `write` does, which here is the line."""
    line = csv.writer(SimpleNamespace(write=str)).writerow(cells)
    return line.encode(errors="backslashreplace").removesuffix(_END)
