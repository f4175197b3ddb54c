"""A source's files as they are now, before any is read."""

from __future__ import annotations

import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from itertools import chain, compress
from operator import attrgetter
from typing import Any

import numpy as np
from pydantic import ValidationError

from facesphere.datasets import Entry, catalogue
from facesphere.errors import FacesphereError, cause_of
from facesphere.extraction import scans
from facesphere.extraction.captures import MORE_FILES, merge_records
from facesphere.progress import Monitor
from facesphere.settings import Settings
from facesphere.settings.layers import explain
from facesphere.settings.sections import COLUMNS, UNIT_COLUMNS
from facesphere.study import ScanRecord, ScanTable
from facesphere.study.files import digest
from facesphere.study.folder import exists, filesystem, is_remote, open_file
from facesphere.words import count
from facesphere_tasks.readers import companions

_OVERRIDES = frozenset(chain(UNIT_COLUMNS, *COLUMNS.values()))


@dataclass(frozen=True)
class Source:
    """A folder or manifest, and how a command is to take it in."""

    address: str
    scans: ScanTable
    prune: bool = False
    retry_refused: bool = False
    readmit: Sequence[str] = ()


def list_scans(source: str, settings: Settings, monitor: Monitor) -> ScanTable:
    """A row for each capture of a source, with the options by which it is to be read."""
    found = catalogue(source, settings.source)
    for line in (found.description, *found.notes):
        monitor.say(line)
    if not found.entries:
        raise FacesphereError(f"{source} holds no scans.")
    given = settings.source.model_dump(mode="json", exclude_none=True)
    reader = {name: given[name] for name in settings.source.reader_options() if name in given}
    usual = reader | settings.scan.model_dump(mode="json", exclude_none=True)

    def options(entry: Entry) -> dict[str, Any]:
        if _OVERRIDES.isdisjoint(entry.labels):
            return usual
        try:
            own = settings.scan.for_scan(entry.labels)
        except ValidationError as error:
            raise FacesphereError(f"{source}, the row of {entry.path}: {explain(error)}") from None
        return reader | own.model_dump(mode="json", exclude_none=True)

    table = ScanTable.of_columns(
        **{name: map(attrgetter(name), found.entries) for name in Entry._fields},
        source=[source] * len(found.entries),
        options=map(options, found.entries),
    )
    if settings.source.merge_by:
        files = len(table)
        table = ScanTable(merge_records(list(table), settings.source.merge_by, source))
        monitor.say(f"Merging {count(files, 'file')} into {count(len(table), 'capture')}.")
    return table


def stamped(table: ScanTable) -> ScanTable:
    """With each file's present stamp. A file that cannot be reached has none, and a reason."""
    locations, options = table.column("location"), table.column("options")
    if any(map(is_remote, locations)):
        with ThreadPoolExecutor(32) as pool:
            found = list(pool.map(_stamp, locations, options))
    else:
        found = list(map(_stamp, locations, options))
    reached = np.array([not isinstance(own, str) for own in found], bool)
    stamps, sizes = ([own[side] for own in compress(found, reached)] for side in (0, 1))
    refused = {
        row: replace(record, **scans.refusal(str(found[row])))
        for row, record in table.records_where(~reached).items()
    }
    renewed = table[reached].with_columns(stamp=stamps, size_and_time=sizes)
    return table.with_rows(reached, renewed).with_records(refused)


def _stamp(first: str, options: dict[str, Any]) -> tuple[str, str] | str:
    """A capture's stamp and `size_and_time` if any of its files can be reached; else why not."""
    states, reasons = [], []
    for location in (first, *options.get(MORE_FILES, ())):
        try:
            beside = [_state(other) for other in companions(location) if exists(other)]
            states.append((*_state(location), beside))
        except FileNotFoundError:
            reasons.append("the file does not exist")
        except (OSError, ValueError) as error:
            reasons.append(f"the file could not be read: {cause_of(error)}")
    if not states:
        return reasons[0]
    return digest(first, *states[0], options, scans.VERSION, *states[1:]), states[0][0]


def _state(location: str) -> tuple[str, str]:
    """What a rename keeps, and what changes even if an edit puts the date back."""
    if not is_remote(location):
        status = os.stat(location)
        return f"{status.st_size} {status.st_mtime_ns}", str(status.st_ctime_ns)
    fs, path = filesystem(location)
    info = fs.info(path)
    return f"{info['size']} {info.get('ETag', '')}", digest(str(sorted(info.items())))


def presence(record: ScanRecord) -> str:
    """Of a stored scan's file: `present`, `absent`, or `hidden` by a permission or a dead link."""
    try:
        if not exists(record.location):
            return "absent"
        open_file(record.location).close()
        folder = os.path.dirname(record.location)
        while not is_remote(folder) and folder.startswith(record.source + os.sep):
            os.scandir(folder).close()
            folder = os.path.dirname(folder)
    except OSError:
        return "hidden"
    return "present"
