"""A file's bytes, read once from front to back, a block at a time, gzipped or not."""

import io
from importlib import import_module
from importlib.util import find_spec
from typing import BinaryIO

import numpy as np

from facesphere_tasks.errors import Refusal

from . import limits

BLOCK_BYTES = 1 << 18  # with what is parsed from it, stays in a core's cache
_MOST_EXPANDED = 16 * BLOCK_BYTES  # between two checks of how far a gzip expands
BOM = b"\xef\xbb\xbf"


class Source:
    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self.size = file.seek(0, io.SEEK_END)
        if self.size == 0:
            raise Refusal("the file is empty")
        limits.check_count(self.size, "bytes", limits.MAX_BYTES)
        file.seek(0)
        self.gzipped = file.read(3) == b"\x1f\x8b\x08"
        file.seek(0)
        self._ahead = b""
        self._expanded = 0
        if self.gzipped:
            # ISA-L is three times as fast as zlib, but has no wheel for some platforms.
            names = ("isal.igzip", "isal.isal_zlib") if find_spec("isal") else ("gzip", "zlib")
            gzip, zlib = map(import_module, names)
            self._gzip = gzip.GzipFile(fileobj=file, mode="rb")
            self._gzip_errors = gzip.BadGzipFile, zlib.error

    def peek(self, size: int) -> bytes:
        if len(self._ahead) < size:
            self._ahead = self.read(size)
        return self._ahead[:size]

    def unread(self, data: bytes) -> None:
        self._ahead = data + self._ahead

    def skip_bom(self) -> None:
        if self.peek(3) == BOM:
            self.read(3)

    def read(self, size: int = limits.MAX_BYTES, /) -> bytes:
        """`size` bytes, or fewer at the end. Memory follows what is there, not what is asked."""
        parts = [self._ahead[:size]] if self._ahead else []
        missing = size - len(self._ahead)
        self._ahead = self._ahead[size:]
        while missing > 0 and (part := self._next(missing)):
            parts.append(part)
            missing -= len(part)
        return b"".join(parts)

    def read_into(self, array: np.ndarray) -> int:
        """Fill a contiguous array with no copy in between. Returns the bytes written."""
        target = array.reshape(-1).view(np.uint8)
        done = 0
        while done < len(target):
            if self._ahead:
                part = self.read(min(len(target) - done, len(self._ahead)))
                count = len(part)
                target[done : done + count] = np.frombuffer(part, np.uint8)
            elif self.gzipped:
                count = self._expand(target[done : done + _MOST_EXPANDED].data)
            else:
                count = self._file.readinto(target[done:].data)  # type: ignore[attr-defined]
            if not count:
                break
            done += count
        return done

    def verify(self) -> None:
        """A gzip's checksum comes last, so damage shows only once all of it has been read."""
        while self.gzipped and self._next(BLOCK_BYTES):
            pass

    def _next(self, size: int) -> bytes:
        if not self.gzipped:
            return self._file.read(max(min(size, self.size - self._file.tell()), 0))
        part = np.empty(min(size, _MOST_EXPANDED), np.uint8).data
        return bytes(part[: self._expand(part)])

    def _expand(self, target: memoryview) -> int:
        try:
            count: int = self._gzip.readinto(target)
        except EOFError:
            raise Refusal("cut short: the gzip stream ends early") from None
        except self._gzip_errors as error:
            raise Refusal(f"the gzip stream is damaged ({error})") from None
        self._expanded += count
        allowed = limits.FREE_EXPANSION + limits.MAX_RATIO * self._file.tell()
        if self._expanded > min(allowed, limits.MAX_BYTES):
            raise Refusal("the gzip expands beyond what any scan of its size does")
        return count
