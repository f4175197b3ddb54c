"""Several files as one capture: a burst of frames, or views from several sides."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from facesphere.errors import FacesphereError
from facesphere.settings.sections import ScanSettings
from facesphere.study import ScanRecord

MORE_FILES = "more_files"
"""The option of a `ScanRecord` that lists the locations of its capture's other files."""
MOST_FILES = 300


def split_options(
    location: str, options: Mapping[str, Any]
) -> tuple[tuple[str, ...], dict[str, Any], dict[str, Any]]:
    """A record's files, its scan settings, and the options for its reader."""
    reader = dict(options)
    files = location, *reader.pop(MORE_FILES, ())
    scan = {name: reader.pop(name) for name in ScanSettings.model_fields if name in reader}
    return files, scan, reader


def merge_records(records: Sequence[ScanRecord], column: str, source: str) -> list[ScanRecord]:
    """The first record of each capture, which is a subject's files with one value in `column`.

    A file with no value there is a capture of its own.
    """
    names = {name.casefold(): name for record in records for name in record.labels}
    if (label := names.get(column.strip().casefold())) is None:
        known = f"It has: {', '.join(names.values())}." if names else "It has no labels."
        raise FacesphereError(f"{source} has no column {column!r} to merge by. {known}")
    captures: dict[tuple[str, str | int], list[ScanRecord]] = {}
    for row, record in enumerate(records):
        captures.setdefault((record.subject, record.labels.get(label) or row), []).append(record)
    merged = []
    for (subject, value), (first, *rest) in captures.items():
        check_count(1 + len(rest), f"{source}: subject {subject!r} with {label} {value!r}")
        more = {MORE_FILES: [record.location for record in rest]} if rest else {}
        merged.append(replace(first, options=first.options | more))
    return merged


def check_count(files: int, capture: str) -> None:
    if not 0 < files <= MOST_FILES:
        raise FacesphereError(f"{capture} has {files:,} files; a capture has 1 to {MOST_FILES}.")
