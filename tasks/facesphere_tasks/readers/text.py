"""Rows of numbers from a text file of any size, a block at a time."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from facesphere_tasks.errors import Refusal

from . import limits, mesh
from .numbers import NOT_A_NUMBER, OK, parse_rows, syntax
from .source import BLOCK_BYTES, Source

SPACED = syntax()  # a comma inside a field can only be a decimal comma
XYZ = (0, 1, 2)
_LINE = re.compile(rb"[^\r\n]{0,200}")


class Rows(NamedTuple):
    values: np.ndarray  # all rows' numbers in turn
    places: np.ndarray  # where each row starts in the block
    sizes: np.ndarray  # how many numbers each row has
    used: int  # bytes of the block
    lines: int


def require_text(source: Source) -> None:
    source.skip_bom()
    if b"\0" in source.peek(512):
        raise Refusal("not plain text: it is binary or UTF-16, and must be ASCII or UTF-8")


def parse(
    block: bytes,
    kinds: np.ndarray = SPACED,
    tag: bytes = b"",
    columns: Sequence[int] = (),
    max_rows: int = limits.MAX_BYTES,
    line: int | None = None,
) -> Rows:
    """Parse a block that ends with a line feed. `line` numbers its first line, for messages."""
    wanted = np.zeros(max(columns, default=-1) + 1, np.bool_)
    wanted[list(columns)] = True
    values = np.empty(len(block) + 3)
    rows = np.empty((len(block) // 2 + 1, 2), np.int64)
    text, word = np.frombuffer(block, np.uint8), np.frombuffer(tag, np.uint8).copy()
    status, used, lines, count, found = parse_rows(
        text, kinds, word, wanted, max_rows, values, rows
    )
    if status != OK:
        where = "a line" if line is None else f"line {line + lines:,}"
        fault = "holds something other than numbers" if status == NOT_A_NUMBER else "is cut short"
        raise Refusal(f"{where} {fault}: {quote(line_at(block, used))}")
    return Rows(values[:count].copy(), rows[:found, 0].copy(), rows[:found, 1].copy(), used, lines)


def line_at(block: bytes, place: int) -> bytes:
    match = _LINE.match(block, place)
    return match[0] if match else b""


def quote(text: bytes) -> str:
    """Short, and safe to print whatever the bytes are."""
    return repr(text.strip()[:60])[1:]


def blocks(source: Source, breaks: bytes = b"\n\r") -> Iterator[bytes]:
    """Pieces that end at one of `breaks`, and in a line feed."""
    while block := source.read(BLOCK_BYTES):
        while not (cut := _last_break(block, breaks)) and (more := source.read(BLOCK_BYTES)):
            block += more
            if len(block) > limits.MAX_LINE_BYTES:
                raise Refusal(f"a line is longer than {limits.MAX_LINE_BYTES:,} bytes")
        if cut:
            source.unread(block[cut:])
            block = block[:cut]
        yield block if block.endswith(b"\n") else block + b"\n"


def _last_break(block: bytes, breaks: bytes) -> int:
    for byte in breaks:
        if cut := block.rfind(byte) + 1:
            return cut
    return 0


def join_points(parts: list[np.ndarray]) -> np.ndarray:
    """(N, 3) from flat pieces, each freed as it is copied, so that no point is held twice."""
    values = np.empty(sum(map(len, parts)))
    end = len(values)
    while parts:
        part = parts.pop()
        values[end - len(part) : end] = part
        end -= len(part)
    return values.reshape(-1, 3)


class Table:
    """Runs of rows that follow one another, as the vertices and faces of PLY and OFF do."""

    def __init__(self, source: Source, line: int, kinds: np.ndarray = SPACED) -> None:
        self.source, self.line, self.kinds = source, line, kinds

    def rows(self, count: int, columns: Sequence[int] = ()) -> Iterator[tuple[bytes, Rows]]:
        """The next `count` rows, or as many as there are."""
        for block in blocks(self.source) if count else ():
            rows = parse(block, self.kinds, b"", columns, count, self.line)
            self.line += rows.lines
            count -= len(rows.sizes)
            self.source.unread(block[rows.used :])
            yield block, rows
            if not count:
                return

    def points(
        self, columns: Sequence[int], count: int | None = None, even: bool = False
    ) -> np.ndarray:
        """(count, 3); with no count, all that are left.

        With `even`, the last row must be as wide as the first. That shows a file cut within its
        last row, and faces standing where the header promised more vertices.
        """
        limits.check_count(count or 0)
        parts, found, widths = [], 0, []
        for block, rows in self.rows(limits.MAX_POINTS + 1 if count is None else count, columns):
            parts.append(rows.values)
            found += len(rows.sizes)
            if even and len(rows.sizes):
                widths += [_width(block, place) for place in rows.places[[0, -1]]]
        limits.check_count(found)
        if count is not None and found < count:
            raise limits.cut_short(found, count)
        if widths and widths[0] != widths[-1]:
            raise Refusal(
                f"cut short: the header declares {found:,} points, but the last of those rows has "
                f"{widths[-1]} numbers and the first {widths[0]}"
            )
        points, order = join_points(parts), np.argsort(np.argsort(columns))
        return points if tuple(order) == XYZ else points[:, order]

    def triangles(self, count: int, column: int = 0) -> tuple[np.ndarray, int]:
        """Fans of rows that hold a corner count in `column`, then corners; and the whole rows."""
        parts, whole_rows = [np.empty((0, 3), np.int32)], 0
        for _, rows in self.rows(count):
            room = rows.sizes - column - 1
            starts = (np.cumsum(rows.sizes) - room)[room >= 0]
            sizes = rows.values[starts - 1]
            whole = (sizes >= 0) & (sizes <= room[room >= 0])
            parts.append(mesh.triangulate(rows.values, sizes[whole].astype(int), starts[whole]))
            whole_rows += int(whole.sum())
            limits.check_count(sum(map(len, parts)), "triangles", limits.MAX_FACES)
        return np.concatenate(parts), whole_rows


def _width(block: bytes, place: int) -> int:
    return len(re.split(rb"[\r\n]|\s#", block[place : place + 8192], maxsplit=1)[0].split())
