"""The records that a study should hold, given a source and what it held before."""

from __future__ import annotations

import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import TYPE_CHECKING

from pydantic import ValidationError

import facesphere
from facesphere import scans
from facesphere.errors import FacesphereError, cause_of
from facesphere.graphs.extract import refusal
from facesphere.progress import Monitor
from facesphere.settings import Settings, explain
from facesphere.store.files import filesystem, is_remote
from facesphere.store.store import digest
from facesphere.store.table import ScanRecord
from facesphere.words import count
from facesphere_tasks.readers import companions

if TYPE_CHECKING:
    from facesphere.datasets import Entry


def to_records(entries: Sequence[Entry], source: str, settings: Settings) -> list[ScanRecord]:
    given = settings.source.model_dump(mode="json", exclude_none=True)
    reader = {name: given[name] for name in settings.source.reader_options() if name in given}

    def record(entry: Entry) -> ScanRecord:
        try:
            own = settings.scan.for_scan(entry.labels)
        except ValidationError as error:
            raise FacesphereError(f"{source}, the row of {entry.path}: {explain(error)}") from None
        options = reader | own.model_dump(mode="json", exclude_none=True)
        labels = dict(entry.labels)
        return ScanRecord(entry.path, entry.subject, entry.location, source, labels, options)

    return [record(entry) for entry in entries]


def stamped(records: Sequence[ScanRecord]) -> list[ScanRecord]:
    """With each file's present stamp. A file that cannot be reached has none, and a reason."""
    if any(is_remote(record.location) for record in records):
        with ThreadPoolExecutor(32) as pool:
            return list(pool.map(_stamped, records))
    return [_stamped(record) for record in records]


def _stamped(record: ScanRecord) -> ScanRecord:
    try:
        size_and_time, changed = _state(record.location)
    except FileNotFoundError:
        return replace(record, **refusal("the file does not exist"))
    except (OSError, ValueError) as error:
        cause = cause_of(error)
        return replace(record, **refusal(f"the file could not be read: {cause}"))
    beside = [_state(other) for other in companions(record.location) if _exists(other)]
    versions = (facesphere.__version__, scans.VERSION)
    stamp = digest(record.location, size_and_time, changed, beside, record.options, versions)
    return replace(record, stamp=stamp, size_and_time=size_and_time)


def _state(location: str) -> tuple[str, str]:
    """What a rename keeps, and what changes even if an edit puts the date back."""
    if not is_remote(location):
        status = os.stat(location)
        return f"{status.st_size} {status.st_mtime_ns}", str(status.st_ctime_ns)
    fs, path = filesystem(location)
    info = fs.info(path)
    return f"{info['size']} {info.get('ETag', '')}", digest(str(sorted(info.items())))


def _exists(location: str) -> bool:
    if not is_remote(location):
        return os.path.exists(location)
    fs, path = filesystem(location)
    return fs.exists(path)


def keep_unreachable(
    listed: Sequence[ScanRecord], earlier: Sequence[ScanRecord], monitor: Monitor
) -> list[ScanRecord]:
    """A scan that is still listed keeps its features when its file cannot be reached."""
    stored = {record.location: record for record in earlier if not record.reason}
    kept = {
        row: replace(record, **old.outcome(), size_and_time=old.size_and_time)
        for row, record in enumerate(listed)
        if not record.stamp and (old := stored.get(record.location))
    }
    if kept:
        monitor.say(
            f"Kept the stored features of {count(len(kept), 'scan')} whose file cannot be reached, "
            f"such as {listed[min(kept)].location}. --prune drops them."
        )
    return [kept.get(row, record) for row, record in enumerate(listed)]


def merge(
    listed: Sequence[ScanRecord], earlier: Sequence[ScanRecord], source: str, monitor: Monitor
) -> list[ScanRecord]:
    """The study's rows once a source, now read, has taken the place of its earlier self."""
    locations = {record.location for record in listed}
    captures = {(record.subject, record.fingerprint) for record in listed if record.fingerprint}
    copies = {(record.path, record.subject, record.fingerprint) for record in listed}

    def is_listed(old: ScanRecord) -> bool:
        return (
            old.location in locations
            or (old.path, old.subject, old.fingerprint) in copies
            or ((old.subject, old.fingerprint) in captures and not _exists(old.location))
        )

    superseded = {row for row, old in enumerate(earlier) if is_listed(old)}
    ours = {row for row, old in enumerate(earlier) if old.source == source}
    removed = ours - superseded
    fingerprints = {fingerprint for _, fingerprint in captures}
    lost = {
        row
        for row in removed
        if not (earlier[row].reason or earlier[row].fingerprint in fingerprints)
        and not _exists(earlier[row].location)
    }
    # So many at once is more often a disk that is not mounted than a decision.
    if 2 * len(lost) > len(ours):
        removed -= lost
        monitor.say(
            f"Most of this source's earlier files are gone ({len(lost):,} of {len(ours):,}). "
            "Their features are kept; --prune drops them."
        )
    if removed:
        monitor.say(f"Removed {count(len(removed), 'scan')} that the source no longer lists.")
    gone = superseded | removed
    kept = [old for row, old in enumerate(earlier) if row not in gone]
    if others := sum(old.source != source for old in kept):
        monitor.say(f"The study also holds {count(others, 'scan')} from other sources.")
    newcomers = {new.subject for new in listed} - {earlier[row].subject for row in gone}
    if namesakes := newcomers & {old.subject for old in kept}:
        monitor.say(
            f"{count(len(namesakes), 'subject')} of this source, such as {min(namesakes)!r}, were "
            "already in the study and count as the same people. If they are not, rename them and "
            "extract again."
        )
    taken = {old.path for old in kept}
    listed = [replace(new, path=new.location) if new.path in taken else new for new in listed]
    place = min(gone, default=len(kept))
    return [*kept[:place], *listed, *kept[place:]]
