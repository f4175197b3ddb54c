"""Files under one address, local or remote, each of which appears whole or not at all."""

from __future__ import annotations

import json
import os
import re
import shutil
import threading
import uuid
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import lru_cache, partial
from itertools import chain
from pathlib import Path
from typing import IO, Any

from facesphere.errors import Damaged, FacesphereError
from facesphere.study import systems
from facesphere.study.outages import Patient, patiently

Address = str | os.PathLike[str]
PARTIAL = ".partial"
"""The ending of a local file that is still being written."""
HELD_BYTES = 2**26
"""How much of a stream is held, so that its upload can be repeated. An outage ends a longer one."""


def absolute(address: Address) -> str:
    """A path or URL that means the same in every process."""
    text = re.sub(r"^file://(/(?=[A-Za-z]:))?", "", os.fspath(address))  # as in file:///C:/scans
    return text.rstrip("/") if is_remote(text) else os.path.realpath(os.path.expanduser(text))


def is_remote(address: str) -> bool:
    return "://" in address


def filesystem(address: str) -> tuple[Any, str]:
    """The fsspec filesystem of a URL, and the path within it."""
    import fsspec

    inner, _, archive = address.partition("::")
    try:
        if not archive:
            # Other processes write too, so a remembered listing would go stale.
            fs, path = fsspec.url_to_fs(address, use_listings_cache=False)
            return Patient(fs, address), path
        changed = 0 if is_remote(archive) else os.stat(archive).st_ctime_ns
        fs = _archive(f"{inner.partition('://')[0]}://::{archive}", changed, threading.get_ident())
        return fs, fsspec.core.strip_protocol(inner)
    except (ImportError, ValueError) as error:
        raise FacesphereError(f"{address}: {error}") from error


@lru_cache(64)
def _archive(address: str, changed: int, thread: int) -> Any:
    """Kept, since opening one reads its whole index, and dropping one closes its files."""
    import fsspec

    return fsspec.url_to_fs(address)[0]


def open_file(address: str) -> IO[bytes]:
    """Open a path or URL for reading."""
    if not is_remote(address):
        return open(address, "rb")
    fs, path = filesystem(address)
    file = fs.open(path, "rb")
    if (cache := getattr(file, "cache", None)) is not None:
        cache.fetcher = partial(patiently, address, cache.fetcher)
    return file


def exists(address: str) -> bool:
    """False only if it is certainly absent. fsspec's own `exists` also says so on any error."""
    try:
        if is_remote(address):
            fs, path = filesystem(address)
            fs.info(path)
        else:
            os.lstat(address)
    except (FileNotFoundError, NotADirectoryError):
        return False
    return True


def to_json(value: Any, indent: int | None = 1) -> bytes:
    return (json.dumps(value, indent=indent) + "\n").encode()


class Folder:
    """Names are relative to the folder, with forward slashes."""

    def __init__(self, address: Address) -> None:
        self.address = absolute(address)
        self.is_local = not is_remote(self.address)

    def url(self, name: str = "") -> str:
        """The absolute path or URL of a file."""
        return f"{self.address}/{name}" if name else self.address

    def create(self) -> None:
        """Make the folder, for this user alone. One that someone else owns stays as it is."""
        if self.is_local:
            os.makedirs(self.address, exist_ok=True)
            systems.make_private(self.address)

    def _hides(self, private: bool) -> bool:
        """In a folder that could not be closed, every file must keep others out by itself."""
        return private or not systems.is_own(self.address)

    def exists(self, name: str) -> bool:
        return exists(self.url(name))

    def names(self, name: str = "") -> list[str]:
        """What a folder holds directly; nothing if it is absent."""
        if self.is_local:
            return sorted(os.listdir(self.url(name))) if os.path.isdir(self.url(name)) else []
        fs, path = filesystem(self.url(name))
        found = fs.ls(path, detail=False) if fs.isdir(path) else []
        return sorted(entry.rstrip("/").rpartition("/")[2] for entry in found)

    def files(self, name: str) -> list[str]:
        """The names of all files at or below a name."""
        if self.is_local:
            top = Path(self.url(name))
            found = (path for path in (top, *top.rglob("*")) if path.is_file())
            return sorted(path.relative_to(self.address).as_posix() for path in found)
        fs, root = filesystem(self.address)
        # s3fs finds an empty folder too, and some stores keep one for a while after its last file.
        listing = fs.find(f"{root}/{name}", detail=True).items()
        return sorted(key[len(root) + 1 :] for key, info in listing if info["type"] != "directory")

    def reading(self, name: str) -> IO[bytes]:
        return open_file(self.url(name))

    def read_bytes(self, name: str) -> bytes:
        if self.is_local:
            return Path(self.url(name)).read_bytes()
        fs, path = filesystem(self.url(name))
        return fs.cat_file(path)

    def read_or_nothing(self, name: str) -> bytes:
        """No bytes, if the file is absent."""
        with suppress(FileNotFoundError, NotADirectoryError):
            return self.read_bytes(name)
        return b""

    def read_json(self, name: str) -> Any:
        try:
            return json.loads(self.read_bytes(name))
        except ValueError as error:
            raise Damaged(f"{self.url(name)} is damaged: {error}") from error

    def write(
        self, name: str, data: bytes | Iterable[bytes], private: bool = True, durable: bool = True
    ) -> None:
        """Write a file, which takes its name only once it is whole.

        A `private` file has mode 600. A `durable` one has reached the disk when this returns.
        """
        pieces = [data] if isinstance(data, bytes) else data
        if not self.is_local:
            self._upload(name, iter(pieces))
            return
        target = self._place(name, private=True)
        unfinished = target.with_name(f"{target.name}.{uuid.uuid4().hex}{PARTIAL}")
        mode = 0o600 if self._hides(private) else 0o666
        try:
            with open(
                unfinished, "wb", opener=lambda path, flags: os.open(path, flags, mode)
            ) as file:
                file.writelines(pieces)
                if durable:
                    file.flush()
                    os.fsync(file.fileno())
            systems.replace(unfinished, target)
        finally:
            unfinished.unlink(missing_ok=True)

    def _upload(self, name: str, pieces: Iterator[bytes]) -> None:
        (fs, path), start, size = filesystem(self.url(name)), [], 0
        for piece in pieces:
            start.append(piece)
            if size > HELD_BYTES:
                break
            size += len(piece)
        else:
            if fs.async_impl:  # an object store, where an upload is whole or nothing
                fs.pipe_file(path, b"".join(start))
                return
        file = fs.open(path, "wb", autocommit=False)
        try:
            for piece in chain(start, pieces):
                file.write(piece)
            file.close()
        except BaseException:
            file.discard()
            raise
        file.commit()

    def _place(self, name: str, private: bool) -> Path:
        """The path of a local file, with its folders made."""
        target = Path(self.url(name))
        if not target.parent.is_dir():
            mode = 0o700 if self._hides(private) else 0o777
            for folder in reversed(Path(name).parents[:-1]):
                Path(self.address, folder).mkdir(mode, exist_ok=True)
        return target

    def move(self, name: str, new_name: str, private: bool = True) -> None:
        """Move one file, replacing any of that name."""
        if self.is_local:
            systems.replace(self.url(name), self._place(new_name, private))
        else:
            fs, path = filesystem(self.url(name))
            fs.cp_file(path, filesystem(self.url(new_name))[1])
            fs.rm_file(path)

    def remove(self, name: str) -> None:
        """Delete a file or a whole folder, if it is there, and make sure that it has gone."""
        if self.is_local:
            target = Path(self.url(name))
            if target.is_dir() and not target.is_symlink():
                shutil.rmtree(target)
            else:
                target.unlink(missing_ok=True)
        elif self.exists(name):
            fs, path = filesystem(self.url(name))
            with suppress(FileNotFoundError):  # the answer to a first request was lost
                fs.rm(path, recursive=True)
            if left := self.files(name):  # s3fs says nothing of keys that it could not delete
                raise FacesphereError(
                    f"{self.url(left[0])} could not be deleted. Check your permissions in the "
                    "object store, and run the same command again."
                )

    def settle(self, changed: Iterable[str]) -> None:
        """Make renames and deletions of these names durable, and drop folders that they emptied."""
        folders = {folder for name in changed for folder in Path(name).parents if self.is_local}
        for folder in sorted(folders, reverse=True):
            path = Path(self.address, folder)
            with suppress(OSError):
                if folder.name and not any(path.iterdir()):
                    path.rmdir()
                else:
                    systems.sync_folder(path)
