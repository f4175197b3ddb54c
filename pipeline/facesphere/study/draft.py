"""The only way to change a study: stage new files aside, then replace the header.

Until the header is replaced the study is the old one. From then on it is the new one, and readers
find its files in the staging folder until they have been moved to their names.
"""

from __future__ import annotations

import logging
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from facesphere.errors import Damaged, FacesphereError, explained
from facesphere.study import format1, layout
from facesphere.study.arrays import METADATA
from facesphere.study.files import (
    UNKNOWN,
    checksum,
    digest,
    each,
    held_errors,
    is_private,
    staged_name,
)
from facesphere.study.folder import PARTIAL, Address, Folder, to_json
from facesphere.study.header import begin_study, header_bytes, read_header
from facesphere.study.health import Health
from facesphere.study.index import index_spans
from facesphere.study.lock import lock
from facesphere.study.snapshot import Snapshot


class Draft(Snapshot):
    """The study as it will be. It reads like any snapshot, with its own changes."""

    def __init__(self, address: Address, held: set[str]) -> None:
        super().__init__(address)
        self._held = held
        """Files that an earlier change could not replace or delete, as they are open elsewhere."""
        self.published = replace(self.files, checksums=dict(self.files.checksums))
        """The files as they were."""
        staged = (name.partition("-") for name in self.folder.names(layout.STAGED))
        leftovers = {name: rest for name, _, rest in staged if not rest.endswith(PARTIAL)}
        self.files = replace(self.files, pending=True, leftovers=leftovers)
        is_format1 = self.header["facesphere_study"] == 1
        self._header_is_damaged = not is_format1 and (
            checksum(self._header()) != self.files.header_checksum
        )
        self.health = Health(self.folder)
        self.finished_work: list[str] = []
        """Folders of batches that this draft makes needless."""
        self.scrub = False
        """Whether publishing also deletes all unfinished work, and stray files in our folders."""

    def put(self, name: str, data: bytes | str) -> None:
        content = data.encode(errors="backslashreplace") if isinstance(data, str) else data
        for copy in (name, layout.spare_of(name)) if layout.has_spare(name) else (name,):
            self.files.checksums[copy] = self.published.stage(copy, content)

    def put_json(self, name: str, value: Any, indent: int | None = 1) -> None:
        self.put(name, to_json(value, indent))

    def put_all(self, files: Mapping[str, bytes | str]) -> None:
        each(lambda name: self.put(name, files[name]), files)

    def add(self, staged: Mapping[str, str]) -> None:
        """Take in files that tasks have staged, by name and checksum."""
        self.files.checksums.update(staged)

    def drop(self, *folders: str, keep: Iterable[str] = ()) -> None:
        """Leave out the files at or below some names. A user's own files are never among them."""
        for name in set(self.names(*folders)) - set(keep):
            self.files.checksums.pop(name, None)
            self.files.checksums.pop(layout.spare_of(name), None)

    def mark(self, kind: str, subjects: Iterable[str], marked: bool = True) -> None:
        """Record people as `forgotten` or `departed`, or undo that, by a salted hash."""
        before, given = set(self.header[kind]), {digest(self.header["salt"], s) for s in subjects}
        self.header[kind] = sorted(before | given if marked else before - given)

    def check_health(self) -> set[str]:
        """The names of extracted files that are not whole. Those with a spare are restored."""
        names = self.names(*layout.EXTRACTED)
        self.health.reads_all |= self.folder.is_local and len(self.scans) <= layout.LARGE
        damaged = self.health.damaged(self.published, names)
        for name in filter(layout.has_spare, names if damaged else ()):
            spare = layout.spare_of(name)
            if (name in damaged) != (spare in damaged) and self.exists(spare):
                self.put(name, self.read_bytes(name))
        return damaged | ({layout.HEADER} if self._header_is_damaged else set())

    def _header(self) -> bytes:
        files = dict(sorted(self.files.checksums.items()))
        return header_bytes(self.header | {"facesphere_study": layout.FORMAT, "files": files})

    def _adopt_format1(self) -> None:
        """Give the files that stay their checksums, private modes and spare copies.

        Features get no checksum here. Extraction takes that as its cue to check and encode them
        anew, which `export` does not do.
        """
        self.drop(format1.INDEX, layout.TEMPLATES)
        for name, rows in index_spans(len(self.scans)).items():
            self.put(name, self.scans[rows].to_part())
        for name in [name for name, known in self.files.checksums.items() if known == UNKNOWN]:
            if self.folder.is_local and is_private(name):
                os.chmod(self.url(name), 0o600)
            if layout.is_under(name, layout.FEATURES):
                continue
            data = self.folder.read_bytes(name)
            self.files.checksums[name] = self.published.checksums[name] = checksum(data)
            if layout.has_spare(name):
                self.put(name, data)

    def _stage_groups(self, changed: list[str]) -> None:
        """Stage the metadata of each Zarr group that changes, even if it stays the same."""
        for group in {name.rpartition(".zarr/")[0] for name in changed}:
            if self.exists(name := f"{group}.zarr/{METADATA}"):
                self.folder.write(
                    staged_name(name, self.files.checksums[name]), self.read_bytes(name)
                )

    def publish(self, confirm_lock: Callable[[], None]) -> None:
        """Make this the study. If it is the study already, no file changes."""
        folder = self.folder
        if self.header["facesphere_study"] == 1:
            self._adopt_format1()
        header, old, new = self._header(), self.published.checksums, self.files.checksums
        confirm_lock()
        self.published.check_current()
        staged = set(folder.files(layout.STAGED))
        moves = [name for name in new if staged_name(name, new[name]) in staged]
        held = self._held
        if moves or folder.read_or_nothing(layout.HEADER) != header:
            if absent := {name for name in new if new[name] != old.get(name)} - set(moves):
                raise FacesphereError(
                    f"The new {min(absent)} has gone from {folder.url(layout.STAGED)}, so nothing "
                    "was changed. Run the same command again."
                )
            obsolete = sorted((old.keys() | held) - new.keys())
            self._stage_groups([*moves, *obsolete])
            folder.write(layout.COMMIT, to_json({"remove": obsolete}))
            folder.settle([f"{layout.STAGED}/*"])
            folder.write(layout.HEADER, header)
            folder.settle([layout.HEADER])
            held = _finish_commit(folder)
        elif folder.read_or_nothing(layout.spare_of(layout.HEADER)) != header:
            folder.write(layout.spare_of(layout.HEADER), header)
        self.health.save(new, set(moves) - held)
        self._clear_work(held)
        if self.scrub:
            self._scrub(held)
        if held:
            self._tell_of(held)

    def _tell_of(self, held: set[str]) -> None:
        stale = (
            f"{self.url(min(held))} is out of date. It could not be replaced or deleted, most "
            "likely because another program has it open."
        )
        if self.scrub:
            raise FacesphereError(
                f"{stale} It may still name the person: close it, and run the same command again "
                "to finish the erasure."
            )
        logging.getLogger("facesphere").warning(
            f"{stale} Close it, and the next command that writes to the study will renew it, as "
            f"will `facesphere check {self.address}`."
        )

    def _clear_work(self, held: set[str]) -> None:
        """The new versions of `held` files go on waiting, with the plan that says so."""
        folder, listed = self.folder, self.files.checksums
        waiting = {staged_name(name, listed[name]) for name in held if name in listed}
        staged = set(folder.files(layout.STAGED)) - waiting if held else [layout.STAGED]
        for name in (*staged, *self.finished_work, *[layout.BATCHES] * self.scrub):
            folder.remove(name)
        if not (held or folder.files(layout.BATCHES)):
            folder.remove(layout.WORK)

    def _scrub(self, held: set[str]) -> None:
        """It goes by what lies there, and not by what the headers listed."""
        folder, listed = self.folder, {*self.files.checksums, layout.spare_of(layout.HEADER)}
        tops = [name for name in folder.names() if name.endswith(PARTIAL)]
        tops += [format1.INDEX, *layout.EXTRACTED, *layout.EVALUATED]
        tops = [name for name in tops if name not in held]
        strays = [name for top in tops for name in folder.files(top) if name not in listed]
        each(folder.remove, strays)
        folder.settle([*strays, layout.WORK])
        for top in set(tops) - {name.partition("/")[0] for name in listed}:
            folder.remove(top)


@contextmanager
def editing(address: Address, create: bool = False) -> Iterator[Draft]:
    """Be a study's only writer. The draft is published if the block ends without an error."""
    folder = Folder(address)
    with explained(folder.address):
        if create:
            begin_study(folder)
        read_header(folder)  # no lock is left in a folder that is not a study
        with lock(folder) as confirm_lock:
            draft = Draft(address, held=_finish_commit(folder))
            try:
                yield draft
            except Damaged:
                folder.remove(layout.CHECKED)  # so the next command looks at every byte
                raise
            draft.publish(confirm_lock)


def _finish_commit(folder: Folder) -> set[str]:
    """Move the published files to their names. Every step can be repeated after a crash.

    Returns the files that another program holds open. The commit stays unfinished for those.
    """
    try:
        plan = folder.read_json(layout.COMMIT)
    except FileNotFoundError:
        return set()
    except Damaged:
        plan = {"remove": []}
    for name in (*plan["remove"], plan.get("staged", layout.STAGED)):
        if not name or ".." in name.replace("\\", "/").split("/"):
            raise Damaged(f"{folder.url(layout.COMMIT)} names {name!r}, outside the study.")
    header, held = read_header(folder)[0], set[str]()
    if "staged" in plan:
        format1.finish_commit(folder, plan)
    elif "files" in header:
        folder.write(layout.spare_of(layout.HEADER), header_bytes(header))
        # The header still lists what a command that stopped before publishing meant to remove.
        held = _place(folder, header["files"], set(plan["remove"]) - header["files"].keys())
    if not held:
        folder.remove(layout.COMMIT)
    return held


def _place(folder: Folder, files: Mapping[str, str], obsolete: set[str]) -> set[str]:
    staged, held = set(folder.files(layout.STAGED)), set()
    moves = {name for name in files if staged_name(name, files[name]) in staged}
    # A Zarr group cannot be opened without its metadata. That goes first and returns last, so
    # that another program gets an error meanwhile, and not new names beside old faces.
    groups = {name for name in moves if name.endswith(f".zarr/{METADATA}")}

    def change(name: str) -> None:
        try:
            if name in obsolete:
                folder.remove(name)
            else:
                folder.move(staged_name(name, files[name]), name, is_private(name))
        except held_errors(name):
            held.add(name)

    each(folder.remove, groups)
    for step in (moves - groups, obsolete, groups):
        each(change, step)
    folder.settle([*moves, *obsolete])
    return held
