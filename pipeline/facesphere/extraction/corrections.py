"""What the user has corrected in single scans, which outranks whatever a source says of them.

A scan is known here by salted hashes alone, so that one which was left out names nobody.
"""

from __future__ import annotations

from dataclasses import asdict, dataclass, field, replace
from functools import cache, partial
from typing import Any

import numpy as np

from facesphere.study import Draft, ScanRecord, ScanTable
from facesphere.study.files import digest
from facesphere.study.index import among, objects
from facesphere.study.layout import CORRECTIONS


@dataclass(frozen=True)
class Correction:
    path: str
    points: str
    """Hashes of the scan's path and fingerprint, by which it is known again in a moved source."""
    subject: str | None = None
    options: dict[str, Any] = field(default_factory=dict)
    """`unit`, `pose` or `nose`; None to have it found."""
    left_out: bool = False


class Corrections:
    """Those of a draft, by the hash of each scan's location."""

    def __init__(self, draft: Draft) -> None:
        self._draft = draft
        stored = draft.read_json(CORRECTIONS) if draft.exists(CORRECTIONS) else {}
        self._all = {place: Correction(**fields) for place, fields in stored.items()}
        self._hash = cache(partial(digest, draft.header["salt"]))

    def _blank(self, record: ScanRecord) -> Correction:
        return Correction(self._hash(record.path), self._hash(record.fingerprint))

    def of(self, record: ScanRecord) -> Correction | None:
        return self._all.get(self._hash(record.location)) if self._all else None

    def corrected(self, scans: ScanTable) -> dict[int, ScanRecord]:
        """The scans that have one, by row."""
        if not self._all:
            return {}
        return scans.records_where(
            among(objects(map(self._hash, scans.column("location"))), self._all)
        )

    def add(
        self, record: ScanRecord, subject: str | None, options: dict[str, Any], left_out: bool
    ) -> None:
        """On top of the scan's earlier corrections."""
        old = self.of(record) or self._blank(record)
        self._all[self._hash(record.location)] = replace(
            old, subject=subject or old.subject, options=old.options | options, left_out=left_out
        )

    def remove(self, name: str) -> bool:
        """By a scan's path or location. Returns whether it had a correction."""
        named = self._hash(name)
        gone = {(c.path, c.points) for place, c in self._all.items() if named in (place, c.path)}
        self._all = {place: c for place, c in self._all.items() if (c.path, c.points) not in gone}
        return bool(gone)

    def forget(self, subject: str) -> None:
        """Scans given to this person stay out, or they would return under their old name."""
        scans = self._draft.scans
        for record in scans[scans.column("subject") == subject]:
            if (own := self.of(record)) and not own.subject:
                self.remove(record.location)
        for place, own in self._all.items():
            if own.subject == subject:
                self._all[place] = Correction(own.path, own.points, left_out=True)

    def follow(self, scans: ScanTable) -> bool:
        """Recognise corrected scans among files just read at a new place; returns if any were."""
        known, before = {(c.path, c.points): c for c in self._all.values()}, len(self._all)
        for record in scans[scans.rows_in(self._draft.scans) < 0] if known else ():
            blank = self._blank(record)
            if record.fingerprint and (own := known.get((blank.path, blank.points))):
                self._all.setdefault(self._hash(record.location), own)
        return len(self._all) > before

    def apply(self, scans: ScanTable) -> ScanTable:
        """Those that stay. One with new options has a new stamp, and is yet to be read."""
        from facesphere.extraction.listing import stamped  # loads Numba, which `forget` need not

        if not (corrected := self.corrected(scans)):
            return scans
        labelled = zip(scans.column("subject"), scans.column("labels"), strict=True)
        splits = {subject: labels["split"] for subject, labels in labelled if "split" in labels}
        stays = np.ones(len(scans), bool)
        for row, record in corrected.items():
            own = self._all[self._hash(record.location)]
            if own.subject:
                split = {"split": splits[own.subject]} if own.subject in splits else {}
                record = replace(record, subject=own.subject, labels=record.labels | split)
            options = {k: v for k, v in (record.options | own.options).items() if v is not None}
            if options != record.options:
                [record] = stamped(ScanTable([replace(record, options=options)]))
            corrected[row], stays[row] = record, not own.left_out
        return scans.with_records(corrected)[stays]

    def save(self) -> None:
        if self._all:
            self._draft.put_json(CORRECTIONS, {place: asdict(c) for place, c in self._all.items()})
        else:
            self._draft.drop(CORRECTIONS)
