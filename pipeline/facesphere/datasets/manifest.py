"""A manifest: a table of paths, subjects and labels, as a spreadsheet saves it."""

import csv
import io
import re
from collections.abc import Iterator
from functools import cache
from itertools import islice

from facesphere.errors import FacesphereError
from facesphere.words import composed, examples

from .entries import MAX_SCANS, Entry, note
from .folders import Folder, is_address

MAX_BYTES = 256 << 20
_TITLE_ROWS = 50
_END = "\0"
_FILLED_LINE = re.compile(r'[^\s,;|"][^\r\n]*')
_COLUMNS = {
    "path": ("path", "file_path", "filepath", "file", "file_name", "filename"),
    "subject": ("subject", "subject_id", "person", "person_id"),
}
_HEADINGS = ("subject", "person", "id")
_USUAL_VALUES = {"neutral", "frontal", "none"}  # which protocols look for
_FORMULA_ERRORS = {"#N/A", "#REF!", "#VALUE!", "#NAME?"}


def read_manifest(folder: Folder, name: str, encoding: str, notes: list[str]) -> list[Entry]:
    """An entry for each row, in their order. Missing files stay, to be refused by name later."""
    manifest = folder.location(name)
    entries: dict[str, Entry] = {}
    spellings = _Spellings(manifest)
    people, label = dict[str, str](), cache(spellings.label)
    locator = _Locator(folder)
    repeated = []
    for line, cells in _rows(_text(folder, name, encoding), manifest):
        path, subject = cells.pop("path", ""), cells.pop("subject", "")
        if not path or not subject or subject in _FORMULA_ERRORS:
            fault = f"{path} has no subject" if path else "there is no path"
            raise FacesphereError(f"{manifest}, line {line}: {fault}; fill it in or delete the row")
        labels = {column: label(column, value) for column, value in cells.items()}
        if subject not in people:
            people[subject] = spellings.subject(subject, line)
        entry = Entry(path, locator.locate(path), people[subject], labels)
        first = entries.setdefault(entry.location, entry)
        if first.subject != entry.subject:
            raise FacesphereError(
                f"{manifest}, line {line}: {path} is listed for both subject {first.subject!r} "
                f"and subject {entry.subject!r}"
            )
        if first is not entry:
            for column, value in labels.items():
                if first.labels.setdefault(column, value).casefold() != value.casefold():
                    raise FacesphereError(
                        f"{manifest}, line {line}: {path} is listed twice, with {column} "
                        f"{first.labels[column]!r} and {value!r}"
                    )
            repeated.append(path)
    if not entries:
        raise FacesphereError(f"{manifest} has a header but lists no scans")
    note(notes, "Listed more than once, and counted once", repeated)
    note(
        notes, "Not at the path given, but found beside the manifest", list(locator.moved.values())
    )
    note(notes, "Listed but not found (paths start at the manifest's folder)", locator.missing)
    return list(entries.values())


def _text(folder: Folder, name: str, encoding: str) -> str:
    manifest = folder.location(name)
    data = folder.read(name, MAX_BYTES + 1)
    if len(data) > MAX_BYTES:
        raise FacesphereError(f"{manifest} is larger than {MAX_BYTES >> 20} MB")
    advice = "save it as CSV UTF-8, or set source.encoding (such as cp1252 or utf-16)"
    try:
        text = data.decode(encoding)
    except LookupError:
        raise FacesphereError(f"source.encoding: {encoding!r} is not a text encoding") from None
    except UnicodeDecodeError as error:
        line, name = data.count(b"\n", 0, error.start) + 1, encoding.removesuffix("-sig").upper()
        raise FacesphereError(f"{manifest}, line {line}: not {name} text; {advice}") from None
    if "\0" in text:
        raise FacesphereError(f"{manifest} is not plain text; {advice}")
    return text


def _column_names(cells: list[str]) -> list[str]:
    names = [re.sub(r"[\s_-]+", "_", _tidy(cell).lstrip("# ").lower()) for cell in cells]
    for column, aliases in _COLUMNS.items():
        if alias := next((alias for alias in aliases if alias in names), None):
            names = [column if name == alias else name for name in names]
    return names


def _tidy(cell: str) -> str:
    cell = cell.strip().strip("\ufeff\u200b")
    return cell[2:-1] if cell.startswith('="') and cell.endswith('"') else cell  # Excel's ="007"


def _find_header(text: str, manifest: str) -> tuple[int, str, list[str]]:
    """The header is the first line with both columns, whichever delimiter it takes."""
    lines = list(islice(io.StringIO(text[: 1 << 16], newline=""), _TITLE_ROWS))
    for index, line in enumerate(lines):
        for delimiter in ",;\t|":
            names = _column_names(
                next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
            )
            if "path" in names and "subject" in names:
                return index, delimiter, names
    start = next((line.strip() for line in lines if line.strip()), None)
    found = "it is empty" if start is None else f"it starts {start[:80]!r}"
    raise FacesphereError(
        f"{manifest} needs a header row with the columns 'path' and 'subject'; {found}"
    )


def _rows(text: str, manifest: str) -> Iterator[tuple[int, dict[str, str]]]:
    """The line number and filled cells of each row that has any."""
    above, delimiter, names = _find_header(text, manifest)
    # Counted before any is parsed. A spreadsheet may save a million empty rows, which are none.
    if max(map(text.count, "\r\n")) > MAX_SCANS:
        start = sum(map(len, islice(io.StringIO(text[: 1 << 16], newline=""), above + 1)))
        if any(islice(_FILLED_LINE.finditer(text, start), MAX_SCANS, None)):
            raise FacesphereError(f"{manifest} lists more than {MAX_SCANS:,} scans")
    if twice := sorted({name for name in names if name and names.count(name) > 1}):
        raise FacesphereError(f"{manifest} has more than one column named {examples(twice)}")
    lines = islice(io.StringIO(text, newline=""), above + 1, None)
    reader = csv.reader(_ended(lines), delimiter=delimiter, skipinitialspace=True)
    tidy = _tidy if any(mark in text for mark in ('="', "\ufeff", "\u200b")) else str.strip
    line, width, subject = above + 2, len(names), names.index("subject")
    try:
        for row in reader:
            cells, following = list(map(tidy, row)), above + 2 + reader.line_num
            if following > line + 1 and any(_swallows_rows(c, delimiter, width) for c in row):
                raise csv.Error("a quotation mark is never closed")
            # The header recurs where two manifests were joined.
            is_header = len(cells) > subject and cells[subject].lower().endswith(_HEADINGS)
            is_header = is_header and _column_names(cells) == names
            is_remark = cells and cells[0].startswith(("#", _END)) and not any(cells[1:])
            if any(cells) and not is_remark and not is_header:
                if any(cells[width:]):
                    raise csv.Error(
                        f"more cells than the header has; quote any that holds {delimiter!r}"
                    )
                yield (
                    line,
                    {name: cell for name, cell in zip(names, cells, strict=False) if name and cell},
                )
            line = following
    except csv.Error as error:
        raise FacesphereError(f"{manifest}, line {line}: {error}") from None


def _ended(lines: Iterator[str]) -> Iterator[str]:
    """An open quotation swallows all rows after it in silence; this mark shows when one has."""
    yield from lines
    yield _END


def _swallows_rows(cell: str, delimiter: str, columns: int) -> bool:
    """A note may run over lines, but not to the file's end or over what looks like a row."""
    later = cell.splitlines()[1:]
    return cell.endswith(_END) or any(line.count(delimiter) >= columns - 1 for line in later)


class _Spellings:
    """Values that differ only in letter case: merged for labels, queried for people."""

    def __init__(self, manifest: str) -> None:
        self.manifest = manifest
        self.subjects: dict[str, str] = {}
        self.labels: dict[tuple[str, str], str] = {}

    def subject(self, given: str, line: int) -> str:
        subject = " ".join(composed(given).split())
        first = self.subjects.setdefault(subject.casefold(), subject)
        if first != subject:
            raise FacesphereError(
                f"{self.manifest}, line {line}: subjects {first!r} and {subject!r} differ only in "
                "letter case; spell one person one way, and give two people distinct names"
            )
        return subject

    def label(self, column: str, given: str) -> str:
        value = composed(given)
        if column not in ("expression", "pose", "occlusion", "session"):
            return value
        folded = value.casefold()
        return self.labels.setdefault(
            (column, folded), folded if folded in _USUAL_VALUES else value
        )


class _Locator:
    """Finds a row's file, also when the manifest was written on another machine."""

    def __init__(self, folder: Folder) -> None:
        self.folder = folder
        self.missing: list[str] = []
        self.moved: dict[str, str] = {}

    def locate(self, given: str) -> str:
        if is_address(given):
            return given
        path = given.replace("\\", "/")
        if location := self.folder.find(path):
            return location
        if re.match(r"[A-Za-z]:/|/", path):
            # The longest ending that exists here, unless it would stand for two different files.
            names = [name for name in path.split("/") if name]
            for start in range(1, len(names)):
                if location := self.folder.find("/".join(names[start:])):
                    if self.moved.setdefault(location, given) == given:
                        return location
                    break
        self.missing.append(given)
        return self.folder.location(path)
