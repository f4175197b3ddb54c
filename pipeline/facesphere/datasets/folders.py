"""A folder on this machine or at an fsspec address."""

import os
import posixpath
import re
import stat
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from itertools import islice
from operator import attrgetter

from facesphere.errors import FacesphereError
from facesphere.words import composed

from .entries import MAX_SCANS, note

MAX_FILES = MAX_SCANS
STUDY_MARK = "/study.json"
_SYSTEM = {"__MACOSX", "__pycache__", "$RECYCLE.BIN", "System Volume Information", "@eaDir"}
_IGNORED = re.compile(rf"/(\.[^/]*|{'|'.join(map(re.escape, _SYSTEM))})(/|\Z)")


def is_address(text: str) -> bool:
    return "://" in text


def _too_many(root: str) -> FacesphereError:
    return FacesphereError(
        f"{root} holds more than {MAX_FILES:,} files. Give a folder within it, or a manifest."
    )


class LocalFolder:
    def __init__(self, path: str) -> None:
        self.root = os.path.abspath(os.path.expanduser(path))
        self._start = os.path.join(self.root, "")
        self._spellings = cache(self._list_spellings)

    def kind(self) -> str | None:
        """'directory', 'file', or None if there is nothing at this path."""
        try:
            return "directory" if stat.S_ISDIR(os.stat(self.root).st_mode) else "file"
        except (FileNotFoundError, NotADirectoryError):
            return None

    def parent(self) -> tuple["LocalFolder", str]:
        folder, name = os.path.split(self.root)
        return LocalFolder(folder), name

    def location(self, path: str) -> str:
        if os.sep == "/" and path[:1].isalnum() and ".." not in path:  # the usual, and quicker
            return os.path.normpath(self._start + path)
        joined = os.path.join(self.root, os.path.expanduser(path) if path[:2] == "~/" else path)
        if ".." in path:  # which leads out of a linked folder's target, not back along the link
            folder, name = os.path.split(joined)
            return os.path.join(os.path.realpath(folder), name)
        return os.path.normpath(joined)

    def read(self, path: str, size: int) -> bytes:
        with open(self.location(path), "rb") as file:
            return file.read(size)

    def heads(self, paths: Sequence[str], size: int) -> list[bytes | None]:
        """The first bytes of each file; None where it cannot be read."""
        heads: list[bytes | None] = []
        for path in paths:
            try:
                heads.append(self.read(path, size))
            except OSError:
                heads.append(None)
        return heads

    def walk(self, notes: list[str]) -> list[str]:
        """Relative paths of all files. Linked folders are followed, each folder once."""
        files: list[str] = []
        folders, links, seen, repeated, closed = [""], list[str](), set(), [], []
        found = 0
        while folders or links:
            folder = (folders or links).pop()
            try:
                status = os.stat(os.path.join(self.root, folder))
                with os.scandir(os.path.join(self.root, folder)) as listing:
                    items = list(islice(listing, MAX_FILES + 1 - found))
            except OSError:
                if not folder:
                    raise
                closed.append(folder)
                continue
            if status.st_ino and (status.st_dev, status.st_ino) in seen:
                repeated.append(folder)
                continue
            seen.add((status.st_dev, status.st_ino))
            if (found := found + len(items)) > MAX_FILES:
                raise _too_many(self.root)
            for item in sorted(items, key=attrgetter("name"), reverse=True):
                path = folder + item.name
                if not (os.path.isdir(item) if item.is_symlink() else item.is_dir()):
                    if item.is_symlink() or item.is_file():  # no pipes or devices
                        files.append(path)
                elif _IGNORED.match(f"/{item.name}") or item.name.endswith(".zarr"):
                    files.append(path + "/")
                else:
                    (links if item.is_symlink() else folders).append(path + "/")
        note(notes, "Left out, as these folders cannot be opened", closed)
        note(notes, "Left out, as links to folders that are listed already", repeated)
        return files

    def find(self, path: str) -> str | None:
        """The location of a file that is there, allowing for Windows' and macOS's spelling."""
        location = self.location(path)
        is_there = os.access(location, os.F_OK) or os.path.lexists(location)  # the first is quicker
        return location if is_there else self._respelt(location)

    def _respelt(self, location: str) -> str | None:
        folder, name = os.path.split(location)
        if location.count(os.sep) > 100:
            return None
        matches = self._spellings(folder).get(composed(name).casefold(), []) if name else []
        return matches[0] if len(matches) == 1 else None

    def _list_spellings(self, folder: str) -> dict[str, list[str]]:
        found = folder if os.path.isdir(folder) else self._respelt(folder)
        spellings: dict[str, list[str]] = {}
        if found and os.path.isdir(found) and os.access(found, os.R_OK):
            for name in os.listdir(found):
                spellings.setdefault(composed(name).casefold(), []).append(
                    os.path.join(found, name)
                )
        return spellings


class RemoteFolder:
    def __init__(self, address: str) -> None:
        from fsspec.core import url_to_fs

        from facesphere_tasks.readers.names import split_chain

        self._before, self._address, self._after = split_chain(address)
        self.root = address
        with self._reaching():
            # A listing kept from earlier in the process would hide a file that has changed.
            fresh = {} if "::" in address else {"use_listings_cache": False}
            self._files, self._path = url_to_fs(address, **fresh)

    @contextmanager
    def _reaching(self) -> Iterator[None]:
        """Each file system raises errors of its own for a wrong address or a missing key."""
        try:
            yield
        except Exception as error:
            cause = f"{type(error).__name__}: {error}"
            raise FacesphereError(f"{self.root} cannot be read ({cause})") from None

    def kind(self) -> str | None:
        with self._reaching():
            if self._files.isdir(self._path):
                return "directory"
            return "file" if self._files.isfile(self._path) else None

    def parent(self) -> tuple["RemoteFolder", str]:
        folder, _, name = self._address.rpartition("/")
        return RemoteFolder(f"{self._before}{folder}/{self._after}"), name

    def location(self, path: str) -> str:
        protocol, _, folder = self._address.partition("://")
        joined = posixpath.normpath(posixpath.join(folder, path))
        return f"{self._before}{protocol}://{joined}{self._after}"

    def read(self, path: str, size: int) -> bytes:
        with self._reaching(), self._files.open(posixpath.join(self._path, path), "rb") as file:
            return file.read(-1 if (getattr(file, "size", None) or size) < size else size)

    def heads(self, paths: Sequence[str], size: int) -> list[bytes | None]:
        full = [posixpath.join(self._path, path) for path in paths]
        with self._reaching():
            heads = self._files.cat_ranges(full, [0] * len(full), [size] * len(full))
        return [head if isinstance(head, bytes) else None for head in heads]

    def walk(self, notes: list[str]) -> list[str]:
        start = len(self._path.rstrip("/"))
        with self._reaching():
            paths = [path[start:].lstrip("/") for path in self._files.find(self._path)]
        if len(paths) > MAX_FILES:
            raise _too_many(self.root)
        return [path for path in paths if path and not path.endswith("/")]

    def find(self, path: str) -> str | None:
        """Taken on trust: a request for each row would be slow, and reading the scan will tell."""
        return None if path.startswith("/") or path[1:2] == ":" else self.location(path)


Folder = LocalFolder | RemoteFolder


def open_folder(source: str) -> Folder:
    source = source.removeprefix("file://")
    return RemoteFolder(source) if is_address(source) else LocalFolder(source)


def _studies(paths: list[str]) -> tuple[str, ...]:
    """Folders that this program wrote."""
    marked = {path.rpartition("/")[0] + "/" for path in paths if path.endswith(STUDY_MARK)}
    marked |= {
        path.partition("/features.zarr/")[0] + "/" for path in paths if "/features.zarr/" in path
    }
    return tuple(sorted(marked))


def visible_files(folder: Folder, notes: list[str]) -> list[str]:
    """All files but hidden ones, an operating system's leavings, and studies."""
    from facesphere_tasks.readers.formats import READERS
    from facesphere_tasks.readers.names import split_suffix

    paths = folder.walk(notes)
    studies = _studies(paths)
    visible, hidden = [], set()
    for path in paths:
        if path.startswith(studies) or ".zarr/" in path:
            continue
        if not (ignored := _IGNORED.search(f"/{path}")):
            visible.append(path)
        elif ignored[1] in _SYSTEM or ignored[1].startswith("._"):
            continue
        elif ignored[2]:
            hidden.add(path[: ignored.end() - 1])
        elif split_suffix(path)[1] in READERS:
            hidden.add(path)
    note(notes, "Left out, as studies and not scans", studies)
    note(notes, "Left out, as hidden", sorted(hidden))
    return visible
