"""Scans as users give them: a file, or several files that are one capture."""

from __future__ import annotations

import os
from collections.abc import Iterable

from facesphere.extraction.captures import check_count, split_options
from facesphere.settings import Settings, resolve
from facesphere.study import Address, Snapshot
from facesphere.study.folder import is_remote

Given = Address | Iterable[Address]
Files = tuple[str, ...]
"""Of one capture, which goes by the first one's name."""


def files_of(capture: Given) -> Files:
    files = tuple(os.fspath(file) for file in _listed(capture))
    check_count(len(files), files[0] if files else "A list")
    return files


def located(files: Files, settings: Settings, study: Snapshot | None) -> tuple[Files, Settings]:
    """A name that is no file may be the path that a study shows: then its files, read its way."""
    name = files[0]
    if not study or len(files) > 1 or is_remote(name) or os.path.exists(name):
        return files, settings
    if not (record := study.scans.find(name)) or not record.location:
        return files, settings
    files, scan, options = split_options(record.location, record.options)
    given = settings.model_dump(mode="json", exclude_defaults=True)
    return files, resolve(given, {"scan": scan, "source": options})


def captures_of(captures: Address | Iterable[Given]) -> list[Files]:
    return [files_of(capture) for capture in _listed(captures)]


def _listed(given: Address | Iterable) -> Iterable:
    return [given] if isinstance(given, str | os.PathLike) else given
