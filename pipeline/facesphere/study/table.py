"""The scans of a study: one record for each row of its arrays."""

from __future__ import annotations

import os
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, fields
from functools import cached_property
from itertools import chain
from typing import Any, overload

import numpy as np

from facesphere.study.index import Part, objects, part_file

LOST = "its stored range image was damaged, and its file could not be read again"
"""The one `reason` that is no fault of the scan, and so counts in no error rate."""


@dataclass(frozen=True)
class ScanRecord:
    """One input file, and what was found in it."""

    path: str
    """As the manifest gives it, or relative to the folder. Unique in a study."""
    subject: str
    location: str = ""
    """The absolute path or URL that it was read from."""
    source: str = ""
    """The folder or manifest that listed it."""
    labels: dict[str, str] = field(default_factory=dict)
    options: dict[str, Any] = field(default_factory=dict)
    """How it is read: the unit, pose and intrinsics that the user gave."""
    stamp: str = ""
    """While this stays the same, the file need not be read again. Empty after a read error."""
    size_and_time: str = ""
    """Survives a rename, so it suggests which earlier scan a new name may be."""
    key: str = ""
    """A hash of everything that decides the range image. Scans with one key have equal rows."""
    version: str = ""
    """Of the readers and the alignment that it went through."""
    reason: str = ""
    """Why it was refused; empty if it was not."""
    notes: str = ""
    """What was odd in a file that could still be read."""
    fingerprint: str = ""
    """A hash of the points, equal for one capture under two names. Empty if unreadable."""
    found: dict[str, float] = field(default_factory=dict)
    """`points`, `nose_x` to `nose_z`, `unit_mm`, `face_yaw` to `face_roll`, and quality figures."""
    retained: bool = False
    """Kept when most of its source's files vanished at once. Only the user drops it."""
    dropped: list[int] = field(default_factory=list)
    """The files that were left out of a merged capture, by position; its first file is 0."""

    @property
    def status(self) -> str:
        return "refused" if self.reason else "ok"

    def outcome(self) -> dict[str, Any]:
        """The fields that come of reading the file."""
        return {name: getattr(self, name) for name in OUTCOME}


OUTCOME = ("stamp", "key", "version", "reason", "notes", "fingerprint", "found", "dropped")
_DEFAULTS = {column.name: getattr(ScanRecord("", ""), column.name) for column in fields(ScanRecord)}


class ScanTable(Sequence[ScanRecord]):
    """Scans as columns. A record is made when it is asked for, which is slow for very many.

    A table only points at rows of `Part`s, so selecting and joining tables copies no cell.
    """

    def __init__(self, records: Iterable[ScanRecord] = ()) -> None:
        given = list(records)
        part = Part({name: objects(getattr(r, name) for r in given) for name in _DEFAULTS})
        self._parts, self._part = [part], np.zeros(len(given), int)
        self._row = np.arange(len(given))
        """Row i is row `_row[i]` of `_parts[_part[i]]`."""
        self._columns: dict[str, np.ndarray] = {}

    @classmethod
    def of_parts(cls, parts: Sequence[Part]) -> ScanTable:
        rows = [np.arange(len(part)) for part in parts]
        numbers = np.arange(len(parts)).repeat([*map(len, rows)])
        return cls._pointing(parts, numbers, np.concatenate(rows)) if parts else cls()

    @classmethod
    def of_columns(cls, **columns: Iterable[Any]) -> ScanTable:
        """Fields that are not given have their defaults."""
        return cls.of_parts([Part({name: objects(cells) for name, cells in columns.items()})])

    @classmethod
    def _pointing(cls, parts: Sequence[Part], part: np.ndarray, row: np.ndarray) -> ScanTable:
        table = cls()
        table._parts, table._part, table._row = list(parts), part, row
        return table

    def __len__(self) -> int:
        return len(self._row)

    def __iter__(self) -> Iterator[ScanRecord]:
        for start in range(0, len(self), 4096):
            some = self[start : start + 4096]
            yield from map(ScanRecord, *map(some.column, _DEFAULTS))

    @overload
    def __getitem__(self, rows: int) -> ScanRecord: ...
    @overload
    def __getitem__(self, rows: slice | np.ndarray) -> ScanTable: ...
    def __getitem__(self, rows: int | slice | np.ndarray) -> ScanRecord | ScanTable:
        """One row's record; or, for a slice, a mask or an array of rows, their table."""
        if isinstance(rows, slice | np.ndarray):
            return self._pointing(self._parts, self._part[rows], self._row[rows])
        part, row = self._parts[self._part[rows]], self._row[rows]
        return ScanRecord(*(part.cells(*column)[row] for column in _DEFAULTS.items()))

    def __add__(self, other: ScanTable) -> ScanTable:
        numbers = {part: n for n, part in enumerate(dict.fromkeys(self._parts + other._parts))}
        theirs = np.array([numbers[part] for part in other._parts])[other._part]
        return self._pointing([*numbers], np.r_[self._part, theirs], np.r_[self._row, other._row])

    def __repr__(self) -> str:
        return f"<{len(self)} scans of {self.people} people, {(~self.ok).sum()} refused>"

    def with_rows(self, rows: np.ndarray, others: ScanTable) -> ScanTable:
        """With `others` in place of some rows."""
        if not len(others):
            return self
        chosen = np.arange(len(self))
        chosen[rows] = len(self) + np.arange(len(others))
        return (self + others)[chosen]

    def with_records(self, records: Mapping[int, ScanRecord]) -> ScanTable:
        return self.with_rows(np.array([*records], int), ScanTable(records.values()))

    def with_columns(self, **columns: Iterable[Any]) -> ScanTable:
        own = {name: self.column(name) for name in _DEFAULTS if name not in columns}
        return self.of_parts([Part(own | {name: objects(c) for name, c in columns.items()})])

    def rows_in(self, other: ScanTable) -> np.ndarray:
        """For each scan, the row of `other` that it was taken from as it is, or -1."""
        rows, theirs = np.full(len(self), -1), dict(other._groups)
        for part, places in self._groups:
            if part in theirs:
                lookup = np.full(len(part), -1)
                lookup[other._row[theirs[part]]] = theirs[part]
                rows[places] = lookup[self._row[places]]
        return rows

    @cached_property
    def _groups(self) -> list[tuple[Part, np.ndarray]]:
        """Each part in use, with the rows of this table that lie in it."""
        rows = np.argsort(self._part, kind="stable")
        groups = np.split(rows, np.flatnonzero(np.diff(self._part[rows])) + 1)
        return [(self._parts[self._part[group[0]]], group) for group in groups if len(group)]

    def column(self, name: str) -> np.ndarray:
        """Any field of `ScanRecord`, as an array of objects that must not be changed."""
        if name not in self._columns:
            cells = np.empty(len(self), object)
            for part, places in self._groups:
                cells[places] = part.cells(name, _DEFAULTS[name])[self._row[places]]
            self._columns[name] = cells
        return self._columns[name]

    def records_where(self, mask: np.ndarray) -> dict[int, ScanRecord]:
        """Of the scans that a mask marks, by row."""
        return dict(zip(np.flatnonzero(mask).tolist(), self[mask], strict=True))

    @cached_property
    def order(self) -> np.ndarray:
        """The rows in capture order. Only a large study that has changed stores them in another."""
        return np.arange(len(self))

    def in_order(self) -> ScanTable:
        return self[self.order]

    @cached_property
    def path(self) -> np.ndarray:
        return _text(self.column("path"))

    @cached_property
    def subject(self) -> np.ndarray:
        return _text(self.column("subject"))

    @cached_property
    def reason(self) -> np.ndarray:
        return _text(self.column("reason"))

    @cached_property
    def fingerprint(self) -> np.ndarray:
        return _text(self.column("fingerprint"))

    @cached_property
    def ok(self) -> np.ndarray:
        return self.column("reason") == ""

    @property
    def people(self) -> int:
        return len(set(self.column("subject")))

    @cached_property
    def label_names(self) -> list[str]:
        return [*dict.fromkeys(chain.from_iterable(self.column("labels")))]

    @cached_property
    def labels(self) -> dict[str, np.ndarray]:
        """A column for each label that any scan has; empty text where a scan has none."""
        cells = self.column("labels")
        return {name: _text(own.get(name, "") for own in cells) for name in self.label_names}

    @cached_property
    def found(self) -> dict[str, np.ndarray]:
        """A float column for each figure of `ScanRecord.found`; NaN where a scan has none."""
        columns = {name: np.full(len(self), np.nan) for name in ("nose_x", "nose_y", "nose_z")}
        for part, places in sorted(self._groups, key=lambda group: group[1][0]):
            cells = part.cells("found", {}, keep=False)[self._row[places]]  # they take 1 kB a scan
            for name in dict.fromkeys(chain.from_iterable(cells)):
                if name not in columns:
                    columns[name] = np.full(len(self), np.nan)
                columns[name][places] = [own.get(name, np.nan) for own in cells]
        return columns

    def find(self, name: str) -> ScanRecord | None:
        """A scan by the path that the study shows or, failing that, by its file."""
        spellings = (name, *(unicodedata.normalize(form, name) for form in ("NFC", "NFD")))
        tried = (*spellings, os.path.abspath(name), os.path.realpath(name))
        return next((self[self._by_name[n]] for n in tried if n in self._by_name), None)

    @cached_property
    def _by_name(self) -> dict[str, int]:
        return self.rows_by("location") | self.rows_by("path")

    def rows_by(self, name: str) -> dict[str, int]:
        """From each value in a column to its last row."""
        return dict(zip(self.column(name), range(len(self)), strict=True))

    def refusals(self) -> list[tuple[str, int]]:
        """Each reason with its count, commonest first."""
        return Counter(self.column("reason")[~self.ok]).most_common()

    def to_frame(self) -> Any:
        """A pandas DataFrame: a row a scan, by `path`, with its status, figures and labels."""
        import pandas as pd

        own = {"path": self.path, "subject": self.subject, "ok": self.ok, "reason": self.reason}
        own |= self.found
        labels = {f"label_{n}" if n in own else n: values for n, values in self.labels.items()}
        return pd.DataFrame(own | labels).set_index("path")

    def to_part(self) -> bytes:
        """As a file of the index."""
        return part_file({name: self.column(name).tolist() for name in _DEFAULTS})


def as_text(cell: str) -> str:
    """A CSV cell that a spreadsheet will not run as a formula."""
    return f"'{cell}" if cell.lstrip().startswith(("=", "+", "-", "@")) else cell


def _text(values: Iterable[str]) -> np.ndarray:
    return np.array(list(values), dtype=str)
