"""Telling that the files of a large or remote study are whole, without reading them all.

A file that has the size and the times that it had when it last passed its checksum is taken to be
whole. That misses a disk's own decay, which shows when the file is used, or when `check` reads it.
"""

from __future__ import annotations

import os
from collections.abc import Collection, Mapping
from contextlib import suppress

from facesphere.errors import Damaged
from facesphere.study.files import UNKNOWN, Files, each
from facesphere.study.folder import Folder, filesystem, to_json
from facesphere.study.layout import CHECKED

_VERSION_KEYS = ("ETag", "etag", "generation", "LastModified", "last_modified", "mtime", "created")
"""What the various file systems call the things that change when an object is written."""


class Health:
    """What one writer knows of its study's files."""

    def __init__(self, folder: Folder) -> None:
        self._folder, self._saved = folder, dict[str, str]()
        with suppress(FileNotFoundError, Damaged, TypeError, ValueError):
            self._saved = dict(folder.read_json(CHECKED))
        self._known = dict(self._saved)
        """For each name, the checksum that it passed, and its state then."""
        self.reads_all = False
        self.unread = 0
        """How many files were taken to be whole."""

    def damaged(self, files: Files, names: Collection[str]) -> set[str]:
        """Those of some listed files that are missing or not whole."""
        now = self._entries(files.checksums, names)
        doubtful = [name for name in names if now.get(name, "") != self._known.get(name)]
        doubtful = list(names) if self.reads_all else doubtful
        self.unread += len(names) - len(doubtful)
        places = each(lambda name: (files.find(name) or [""])[0], doubtful)
        for name, place in zip(doubtful, places, strict=True):
            self._known.pop(name, None)
            if place == name and name in now:
                self._known[name] = now[name]
        return {name for name, place in zip(doubtful, places, strict=True) if not place}

    def save(self, checksums: Mapping[str, str], written: Collection[str]) -> None:
        """Keep what is known of the study's files, and of those just `written`."""
        known = {name: entry for name, entry in self._known.items() if name in checksums}
        known |= self._entries(checksums, written)
        if known != self._saved:
            self._folder.write(CHECKED, to_json(known, None), durable=False)

    def _entries(self, checksums: Mapping[str, str], names: Collection[str]) -> dict[str, str]:
        states = (_local_states if self._folder.is_local else _remote_states)(self._folder, names)
        return {n: f"{checksums[n]} {states[n]}" for n in states if checksums[n] != UNKNOWN}


def _local_states(folder: Folder, names: Collection[str]) -> dict[str, str]:
    """The time of the last change of status cannot be set back, and no copy keeps it."""
    states = {}
    for name in names:
        with suppress(OSError):
            status = os.stat(folder.url(name))
            states[name] = f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"
    return states


def _remote_states(folder: Folder, names: Collection[str]) -> dict[str, str]:
    """From one listing. A store that gives only sizes has its files read every time."""
    fs, root = filesystem(folder.address)
    listing, states = fs.find(root, detail=True) if names else {}, {}
    for name in names:
        about = listing.get(f"{root}/{name}", {})
        if versions := [about[key] for key in _VERSION_KEYS if about.get(key)]:
            states[name] = " ".join(map(str, [about["size"], *versions]))
    return states
