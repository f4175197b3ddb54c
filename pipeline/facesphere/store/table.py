"""The scans of a study: one record for each row of its arrays."""

from __future__ import annotations

import csv
import io
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np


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

    @property
    def status(self) -> str:
        return "refused" if self.reason else "ok"

    def outcome(self) -> dict[str, Any]:
        """The fields that come of reading the file."""
        names = ("stamp", "key", "version", "reason", "notes", "fingerprint", "found")
        return {name: getattr(self, name) for name in names}


class ScanTable:
    """Records in row order, which is capture order within a source, and their columns."""

    def __init__(self, records: Iterable[ScanRecord]) -> None:
        self.records = list(records)

    def __len__(self) -> int:
        return len(self.records)

    def __iter__(self) -> Iterator[ScanRecord]:
        return iter(self.records)

    def __getitem__(self, row: int) -> ScanRecord:
        return self.records[row]

    def __repr__(self) -> str:
        people, refused = len(set(self.subject)), int((~self.ok).sum())
        return f"<{len(self)} scans of {people} people, {refused} refused>"

    @cached_property
    def path(self) -> np.ndarray:
        return _text(record.path for record in self)

    @cached_property
    def subject(self) -> np.ndarray:
        return _text(record.subject for record in self)

    @cached_property
    def reason(self) -> np.ndarray:
        return _text(record.reason for record in self)

    @cached_property
    def fingerprint(self) -> np.ndarray:
        return _text(record.fingerprint for record in self)

    @cached_property
    def ok(self) -> np.ndarray:
        return np.array([not record.reason for record in self], bool)

    @cached_property
    def labels(self) -> dict[str, np.ndarray]:
        """A column for each label that any scan has; empty text where a scan has none."""
        names = dict.fromkeys(name for record in self for name in record.labels)
        return {name: _text(record.labels.get(name, "") for record in self) for name in names}

    @cached_property
    def found(self) -> dict[str, np.ndarray]:
        """A float column for each figure of `ScanRecord.found`; NaN where a scan has none."""
        always = ["nose_x", "nose_y", "nose_z"]
        names = dict.fromkeys(always + [name for record in self for name in record.found])
        return {n: np.array([r.found.get(n, np.nan) for r in self], float) for n in names}

    def refusals(self) -> list[tuple[str, int]]:
        """Each reason with its count, commonest first."""
        return Counter(record.reason for record in self if record.reason).most_common()

    def to_csv(self) -> str:
        """The text of scans.csv."""
        own = ["path", "subject", "status", "reason", *self.found]
        taken = {*own, "notes", "fingerprint"}
        labels = [f"label_{name}" if name in taken else name for name in self.labels]
        text = io.StringIO()
        text.write("\ufeff")  # tells spreadsheets that this is UTF-8
        writer = csv.writer(text)
        writer.writerow([*own, *map(as_text, labels), "notes", "fingerprint"])
        for record in self:
            words = (record.path, record.subject, record.status, record.reason)
            writer.writerow(
                [
                    *map(as_text, words),
                    *(_number(record.found.get(name)) for name in self.found),
                    *(as_text(record.labels.get(name, "")) for name in self.labels),
                    as_text(record.notes),
                    record.fingerprint,
                ]
            )
        return text.getvalue()


def as_text(cell: str) -> str:
    """A CSV cell that a spreadsheet will not run as a formula."""
    return f"'{cell}" if cell.lstrip().startswith(("=", "+", "-", "@")) else cell


def _number(value: float | None) -> str:
    return "" if value is None else f"{value:.12g}"


def _text(values: Iterable[str]) -> np.ndarray:
    return np.array(list(values), dtype=str)
