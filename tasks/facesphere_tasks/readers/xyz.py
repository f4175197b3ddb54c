"""Plain tables of points: XYZ, CSV, ASC, PTS and TXT."""

import csv
import re
from collections.abc import Sequence
from typing import NamedTuple

from facesphere_tasks.errors import Refusal

from . import limits
from .scan import Scan
from .source import Source

SAMPLE_BYTES = 1 << 15
_SAMPLE_ROWS = 40
_NUMBER = re.compile(r"[-+]?(\d+\.?|\d*[.,]\d+)(e[-+]?\d+)?|[-+]?(nan|inf)", re.I | re.A)
_THOUSANDS = re.compile(r"-?[1-9]\d{0,2},\d{3}")
_HUNDREDS = re.compile(r"-?[1-9]\d{0,2}")
_PADDED = re.compile(r"^\t.*\.|\t\t\S|\d +[-+]?\d")  # tabs that only line up the columns
_PLAINLY = "save it with decimal points, and no grouping of thousands"
_FIGURES = re.compile(r"(?!\s*(#|//)).{0,80}[\d\ufffd][.,][-\d\ufffd]")
_AXIS = re.compile(r"\W*(?:(?:points?|pos|position|coord|vertex)[ _.:]?)?([xyz])(?:\W.*|_[mc]?m)?")


class Layout(NamedTuple):
    first_line: int  # counted from 0
    separator: str  # empty for blanks
    decimal: str
    columns: Sequence[int]
    declared: int | None  # the count that opens a PTS file


def read_xyz(source: Source) -> Scan:
    from .numbers import syntax
    from .text import Table, require_text

    require_text(source)
    head = source.peek(SAMPLE_BYTES)
    lines = sample_lines(head, whole=len(head) < SAMPLE_BYTES)
    layout = find_layout(lines)
    source.read(sum(map(len, lines[: layout.first_line])))
    kinds = syntax(layout.separator, layout.decimal, blanks="\"'")
    points = Table(source, layout.first_line + 1, kinds).points(layout.columns)
    if layout.declared and len(points) < layout.declared:
        raise limits.cut_short(len(points), layout.declared)
    # A title is expected above the rows, but a line with figures in it may be a damaged row.
    skipped = [
        line.strip()
        for line in lines[: layout.first_line]
        if _FIGURES.match(line) and "0,1,2" not in line
    ]
    return Scan(points, notes=tuple(f"taken for a title: {line[:60]!a}" for line in skipped[-1:]))


def sample_lines(head: bytes, whole: bool) -> list[str]:
    """With their endings, and a character a byte."""
    lines = [line.decode("ascii", "replace") for line in head.splitlines(keepends=True)]
    return lines if whole else lines[:-1]


def find_layout(lines: list[str]) -> Layout:
    """Where the rows start, how they are split and which columns hold x, y and z."""
    if (found := first_row(lines)) is None:
        start = next((line.strip() for line in lines if line.strip()), "")
        raise Refusal(f"no rows of three numbers (x, y, z) were found; it starts {start[:60]!a}")
    first, separator = found
    if _is_column_numbers(lines[first : first + 2], separator):
        first += 1
    rows = [_fields(line, separator) for line in lines[first : first + _SAMPLE_ROWS]]
    rows = [row for row in rows if any(row)]
    above = [line for line in lines[:first] if line.strip(" \t\r\n,;|\"'")]
    names = _fields(above[-1].lstrip("#/ "), separator) if above else []
    columns = _named_columns(names)
    if separator == "," and _has_split_decimals(rows, len(names) if columns else 0):
        raise Refusal(f"commas seem to stand both within numbers and between columns; {_PLAINLY}")
    if columns and len(rows[0]) == len(names) + 1 and _is_numbered(rows, lines, separator):
        columns = [column + 1 for column in columns]  # R and pandas leave row numbers unnamed
    columns = columns or ([1, 2, 3] if _is_numbered(rows, lines, separator) else [0, 1, 2])
    decimal = _decimal_mark([row[c] for row in rows for c in columns if c < len(row)], separator)
    count = above[0].strip() if len(above) == 1 else ""
    declared = int(count) if count.isdecimal() and len(count) < 20 else None
    return Layout(first, separator, decimal, columns, declared)


def _fields(line: str, separator: str) -> list[str]:
    line = line.partition("#")[0].rstrip("\r\n")
    quoted = separator and '"' in line
    fields = (
        next(csv.reader([line], delimiter=separator)) if quoted else line.split(separator or None)
    )
    return [field.strip(" \t\"'") for field in fields]


def _decimal_mark(numbers: list[str], separator: str) -> str:
    """One for the whole file, so that a number grouped by the other is refused, not misread."""
    with_comma = [number for number in numbers if "," in number]
    if with_point := [number for number in numbers if "." in number]:
        if with_comma:
            both = " and ".join(dict.fromkeys([with_point[0][:30], with_comma[0][:30]]))
            raise Refusal(f"its numbers hold both points and commas ({both!a}); {_PLAINLY}")
        return "."
    if not with_comma:
        return "." if separator == "," else ".,"
    if all(map(_THOUSANDS.fullmatch, with_comma)) and any(map(_HUNDREDS.fullmatch, numbers)):
        raise Refusal(f"the comma in {with_comma[0]} could mark decimals or thousands; {_PLAINLY}")
    return ","


def first_row(lines: list[str]) -> tuple[int, str] | None:
    """The first line that is mostly numbers, three at least; and its separator."""
    for index, line in enumerate(lines[:200]):
        for separator in (";", "\t", "|", "", ","):
            fields = [field for field in _fields(line, separator) if field]
            numbers = sum(len(field) < 400 and bool(_NUMBER.fullmatch(field)) for field in fields)
            if numbers >= 3 and numbers >= 0.6 * len(fields):
                padded = separator == "\t" and _PADDED.search(line)
                return index, "" if padded else separator
    return None


def _is_column_numbers(lines: list[str], separator: str) -> bool:
    """Whether the first line is the 0,1,2 that pandas writes above an array."""
    names = [name for name in _fields(lines[0], separator) if name]
    return names == list(map(str, range(len(names)))) and "." in "".join(lines[1:])


def _named_columns(names: list[str]) -> list[int] | None:
    axes = [match[1] if (match := _AXIS.fullmatch(name.lower()[:80])) else "" for name in names]
    return [axes.index(axis) for axis in "xyz"] if {"x", "y", "z"} <= set(axes) else None


def _is_numbered(rows: list[list[str]], lines: list[str], separator: str) -> bool:
    """Whether the first column counts the rows, right to the end of the sample."""
    if len(rows) < 3 or len(rows[1]) < 4:
        return False
    counts = [row[0] for row in rows[1:]]
    if not all(count.isdecimal() and len(count) < 20 for count in counts):
        return False
    counts = [row[0] for line in lines if (row := _fields(line, separator)) and row[0].isdecimal()]
    start = int(counts[0][:20])
    return start <= 1 and counts == [str(start + step) for step in range(len(counts))]


def _has_split_decimals(rows: list[list[str]], named: int) -> bool:
    """As in 12,05,-3,5,40,25: whole numbers only, and too many or with leading zeros.

    Or as in 1.5,2.5,1,003.5: some rows have more cells than others, and not just empty ones.
    """
    filled = {len(",".join(row).rstrip(",").split(",")) for row in rows if all(row[:3])}
    if len({len(row) for row in rows if len(row) > 2}) > 1 and len(filled - {1, 2}) > 1:
        return True
    if (
        any("." in field or "," in field for row in rows for field in row)
        or max(map(len, rows), default=0) < 6
    ):
        return False
    padded = any(re.fullmatch(r"0\d+", field) for row in rows for field in row[1::2])
    return padded or 0 < named < max(len([field for field in row if field]) for row in rows) - 1
