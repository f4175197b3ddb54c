"""A study's files as one header lists them. Every read is held to the file's checksum."""

from __future__ import annotations

import hashlib
import json
import re
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

import xxhash

from facesphere.errors import Damaged, FacesphereError
from facesphere.study import layout
from facesphere.study.folder import Folder

UNKNOWN = ""
"""The checksum of a file in a study of format 1, which recorded none."""
_BLOSC_CHUNK = re.compile(rf"{layout.FEATURES}/\w+/c(\.\d+){{2,}}")
_sorted_json = json.JSONEncoder(sort_keys=True, check_circular=False).encode


def digest(*values: Any) -> str:
    """A short key for plain data, the same in every process and Python."""
    return hashlib.blake2b(_sorted_json(values).encode(), digest_size=12).hexdigest()


def checksum(data: Any) -> str:
    """Of bytes, or of a contiguous array."""
    return xxhash.xxh3_128_hexdigest(data)


def staged_name(name: str, its_checksum: str) -> str:
    """Where a new file waits. Tasks that write the same name here write the same bytes."""
    return f"{layout.STAGED}/{digest(name)}-{its_checksum}"


@dataclass(frozen=True)
class Files:
    """What a task is given to read a study, and to stage new files for it."""

    folder: Folder
    checksums: dict[str, str]
    header_checksum: str
    """Tells a study that was damaged from one that a writer has changed."""
    pending: bool
    """Whether some files may still be in the staging folder."""
    leftovers: Mapping[str, str] = field(default_factory=dict)
    """The checksums of what an interrupted command staged, by the digest of each name."""

    def under(self, *folders: str) -> Files:
        """Only some of the files, which keeps a task small."""
        some = {name: self.checksums[name] for name in layout.those_under(self.checksums, *folders)}
        return replace(self, checksums=some)

    def read(self, name: str) -> bytes:
        for copy in (name, layout.spare_of(name)):
            if found := self.find(copy):
                return found[1]
        self.check_current()
        raise Damaged(
            f"{self.folder.url(name)} is missing or damaged. "
            f"`facesphere check {self.folder.address}` repairs what can be repaired."
        )

    def find(self, name: str) -> tuple[str, bytes] | None:
        """Where a whole copy of a file lies now, and its content."""
        expected = self.checksums.get(name)
        if expected is None:
            return None
        # In the order in which a writer moves it, so that it cannot slip between the two.
        for place in (staged_name(name, expected), name) if self.pending else (name,):
            with suppress(FileNotFoundError, NotADirectoryError, *held_errors(name)):
                data = self.folder.read_bytes(place)
                if expected == UNKNOWN:
                    self.check_current()
                    return (place, data) if _seems_whole(name, data) else None
                if checksum(data) == expected:
                    return place, data
        return None

    def recover(self, name: str) -> tuple[str, bytes] | None:
        """As `find`, also among the leftovers. The name must say all that decides the content."""
        left = self.leftovers.get(digest(name))
        return self.find(name) or (
            replace(self, checksums={name: left}).find(name) if left else None
        )

    def is_current(self) -> bool:
        """Whether the study still has the header that listed these files."""
        return checksum(self.folder.read_or_nothing(layout.HEADER)) == self.header_checksum

    def check_current(self) -> None:
        if not self.is_current():
            raise FacesphereError(
                f"{self.folder.address} has changed since it was opened. Open it again."
            )

    def stage(self, name: str, data: bytes, durable: bool = True) -> str:
        """Write a file aside, unless the study has it as it is, and return its checksum.

        One that will be published must be `durable`.
        """
        new = checksum(data)
        if self.checksums.get(name) != new or not self.find(name):
            self.folder.write(staged_name(name, new), data, is_private(name), durable)
        return new

    def stage_pieces(self, name: str, pieces: Iterable[bytes]) -> str:
        """The same for a file that is too large to hold."""
        running, unnamed = xxhash.xxh3_128(), f"{layout.STAGED}/{uuid.uuid4().hex}"

        def hashed() -> Iterator[bytes]:
            for piece in pieces:
                running.update(piece)
                yield piece

        self.folder.write(unnamed, hashed(), is_private(name))
        self.folder.move(unnamed, staged_name(name, running.hexdigest()))
        return running.hexdigest()


def each(function: Callable[[str], Any], names: Iterable[str]) -> list[Any]:
    """Several files at once, which hides an object store's latency."""
    with ThreadPoolExecutor(8) as pool:
        return list(pool.map(function, names))


def is_private(name: str) -> bool:
    return not layout.is_under(name, *layout.SHAREABLE)


def held_errors(name: str) -> tuple[type[OSError], ...]:
    """What Windows raises while a spreadsheet or a viewer has this file open."""
    return (PermissionError,) if layout.is_under(name, *layout.VIEWED) else ()


def _seems_whole(name: str, data: bytes) -> bool:
    """Blosc trusts the length in a chunk's first bytes, and crashes on a chunk that is shorter."""
    if not _BLOSC_CHUNK.fullmatch(name):
        return bool(data)
    from numcodecs import Blosc

    with suppress(RuntimeError):
        return int.from_bytes(data[12:16], "little") == len(data) > 16 and bool(
            Blosc().decode(data)
        )
    return False
