"""Files under one address, local or remote, each of which appears whole or not at all."""

from __future__ import annotations

import json
import os
import shutil
import threading
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any, Literal

from facesphere.errors import FacesphereError

if TYPE_CHECKING:
    import zarr

Address = str | os.PathLike[str]
PARTIAL = ".partial"
"""The ending of a local file that is still being written."""


def absolute(address: Address) -> str:
    """A path or URL that means the same in every process."""
    text = os.fspath(address).removeprefix("file://")
    return text.rstrip("/") if is_remote(text) else os.path.realpath(os.path.expanduser(text))


def is_remote(address: str) -> bool:
    return "://" in address


def filesystem(address: str) -> tuple[Any, str]:
    """The fsspec filesystem of an address, and the path within it."""
    import fsspec

    if not is_remote(address):
        return fsspec.filesystem("file"), address
    inner, _, archive = address.partition("::")
    try:
        if not archive:
            # Other processes write too, so a remembered listing would go stale.
            return fsspec.url_to_fs(address, use_listings_cache=False)
        changed = 0 if is_remote(archive) else os.stat(archive).st_ctime_ns
        fs = _archive(f"{inner.partition('://')[0]}://::{archive}", changed, threading.get_ident())
        return fs, fs._strip_protocol(inner)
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
    return fs.open(path, "rb")


class Folder:
    """Names are relative to the folder, with forward slashes. It pickles as its address."""

    def __init__(self, address: Address) -> None:
        self.address = absolute(address)
        self.is_local = not is_remote(self.address)

    def __reduce__(self) -> tuple[type, tuple[str]]:
        return type(self), (self.address,)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.address!r})"

    def url(self, name: str = "") -> str:
        """The absolute path or URL of a file."""
        return f"{self.address}/{name}" if name else self.address

    def exists(self, name: str) -> bool:
        fs, path = filesystem(self.url(name))
        return fs.exists(path)

    def names(self, name: str = "") -> list[str]:
        """What a folder holds directly; nothing if it is absent."""
        fs, path = filesystem(self.url(name))
        found = fs.ls(path, detail=False) if fs.isdir(path) else []
        return sorted(entry.rstrip("/").rpartition("/")[2] for entry in found)

    def files(self, name: str) -> list[str]:
        """Every file below a folder, relative to it."""
        fs, path = filesystem(self.url(name))
        start = len(fs._strip_protocol(path)) + 1
        return sorted(found[start:] for found in fs.find(path))

    def reading(self, name: str) -> IO[bytes]:
        return open_file(self.url(name))

    def read_bytes(self, name: str) -> bytes:
        with self.reading(name) as file:
            return file.read()

    def read_json(self, name: str) -> Any:
        try:
            return json.loads(self.read_bytes(name))
        except ValueError as error:
            raise FacesphereError(f"{self.url(name)} is damaged: {error}") from error

    @contextmanager
    def writing(self, name: str) -> Iterator[IO[bytes]]:
        """A binary file that takes its name only if the block ends without an error."""
        if not self.is_local:
            fs, path = filesystem(self.url(name))
            file = fs.open(path, "wb", autocommit=False)
            try:
                yield file
                file.close()
            except BaseException:
                file.discard()
                raise
            file.commit()
            return
        target = Path(self.url(name))
        target.parent.mkdir(parents=True, exist_ok=True)
        partial = target.with_name(f"{target.name}.{uuid.uuid4().hex}{PARTIAL}")
        try:
            with partial.open("wb") as file:
                yield file
            partial.replace(target)
        finally:
            partial.unlink(missing_ok=True)

    def write_bytes(self, name: str, data: bytes) -> None:
        with self.writing(name) as file:
            file.write(data)

    def write_text(self, name: str, text: str) -> None:
        self.write_bytes(name, text.encode(errors="backslashreplace"))

    def write_json(self, name: str, value: Any, indent: int | None = 1) -> None:
        self.write_text(name, json.dumps(value, indent=indent) + "\n")

    def move(self, name: str, new_name: str) -> None:
        """Move one file, replacing any of that name."""
        if self.is_local:
            target = Path(self.url(new_name))
            target.parent.mkdir(parents=True, exist_ok=True)
            os.replace(self.url(name), target)
        else:
            fs, path = filesystem(self.url(name))
            fs.cp_file(path, filesystem(self.url(new_name))[1])
            fs.rm_file(path)

    def remove(self, name: str) -> None:
        """Delete a file or a whole folder, if it is there."""
        if self.is_local:
            target = Path(self.url(name))
            if target.is_dir() and not target.is_symlink():
                shutil.rmtree(target)
            else:
                target.unlink(missing_ok=True)
        elif self.exists(name):
            fs, path = filesystem(self.url(name))
            fs.rm(path, recursive=True)

    def group(self, name: str, mode: Literal["r", "r+", "a", "w"] = "r") -> zarr.Group:
        """A Zarr group in the folder."""
        import zarr

        return zarr.open_group(self._store(name), mode=mode, zarr_format=3, use_consolidated=False)

    def array_at(self, name: str, mode: Literal["r", "r+"] = "r") -> zarr.Array:
        """A Zarr array that exists in the folder."""
        import zarr

        return zarr.open_array(self._store(name), mode=mode, zarr_format=3)

    def _store(self, name: str) -> Path | str:
        return Path(self.url(name)) if self.is_local else self.url(name)
