"""Which of a folder's files are scans."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Callable, Container, Iterable

from facesphere.words import count
from facesphere_tasks.readers.formats import READERS
from facesphere_tasks.readers.names import split_suffix
from facesphere_tasks.readers.source import BOM
from facesphere_tasks.readers.xyz import first_row, sample_lines

from .annotations import annotations_among
from .entries import natural_key, note
from .folders import Folder

# These are kept, so that each is refused by name, unless a readable copy lies beside it.
UNREADABLE = {
    *(".3ds", ".3mf", ".blend", ".dae", ".drc", ".e57", ".fbx", ".las"),
    *(".laz", ".ptx", ".splat", ".usd", ".usdz", ".x3d"),
}
_EXPORTS = {".glb", ".gltf", ".vtk", ".vtp"}  # beside a scan of the same name, always its copy
TABLES = {".csv", ".tsv", ".txt"}
DOUBTFUL = {*TABLES, ".png"}  # scans or not, depending on what is inside
_TABLE_BYTES = 8192  # a shorter table holds landmarks or notes: too few points for a face
_FIGURE_ROW = re.compile(rb"""(?m)^[-+\d.,;'" \t\x80-\xff]{11,}\r?$""")
_PREFERENCE = {suffix: rank for rank, suffix in enumerate(READERS)}


def suffix_of(path: str) -> str:
    return split_suffix(path)[1]


def may_be_scan(path: str) -> bool:
    suffix = suffix_of(path)
    return suffix in READERS or suffix in UNREADABLE


def records_among(files: list[str]) -> set[str]:
    """Tables above all the scans' folders: the owner's own records, which are never opened."""
    if not (tables := {path for path in files if suffix_of(path) in TABLES}):
        return set()
    folders = {
        path.rpartition("/")[0] for path in files if may_be_scan(path) and path not in tables
    }
    folders = folders - {""} or {path.rpartition("/")[0] for path in tables} - {""}
    if not folders:
        return set()
    shared = posixpath.commonpath(list(folders))
    above = shared if shared in folders else shared + "/"
    return {path for path in tables if above.startswith(path[: path.rfind("/") + 1])}


def select_scans(
    folder: Folder, files: list[str], notes: list[str], passed_over: Container[str] = ()
) -> list[str]:
    """In natural order. Text files and images are told apart by their first bytes."""
    by_suffix = defaultdict(list)
    for path in files:
        by_suffix[suffix_of(path)].append(path)
    certain = (READERS.keys() | UNREADABLE) - DOUBTFUL
    scans = [path for suffix in sorted(certain) for path in by_suffix[suffix]]
    images = [path for path in by_suffix[".png"] if "/dpmap/" not in f"/{path}"]
    cameras = {split_suffix(path)[0] for path in by_suffix[".json"]}
    meshes = {split_suffix(path)[0] for path in scans} if images else set()
    images = [
        path for path in images if (stem := split_suffix(path)[0]) in cameras or stem not in meshes
    ]
    scans += _passing(folder, images, 26, _may_be_depth)
    tables = [
        path for suffix in sorted(TABLES) for path in by_suffix[suffix] if path not in passed_over
    ]
    scans += _passing(folder, tables, _TABLE_BYTES, _may_be_points)
    annotations = annotations_among(folder, scans)
    note_others(set(files) - set(scans) | annotations, notes)
    scans = [path for path in scans if path not in annotations]
    return sorted(_without_copies(scans, notes), key=natural_key)


def note_others(paths: Iterable[str], notes: list[str]) -> None:
    """Say what is being passed over, with one name for each kind."""
    kinds = defaultdict(list)
    for path in sorted(paths):
        kinds[suffix_of(path)].append(path)
    parts = [
        names[0] if len(names) == 1 else f"{len(names):,} {suffix} files such as {names[0]}"
        for suffix, names in sorted(kinds.items(), key=lambda item: -len(item[1]))
    ]
    if parts:
        more = f"; and {count(len(parts) - 8, 'other kind')}" if len(parts) > 8 else ""
        notes.append(f"Not taken for scans: {'; '.join(parts[:8])}{more}")


def _passing(
    folder: Folder, paths: list[str], size: int, test: Callable[[bytes], bool]
) -> list[str]:
    """A file that cannot be looked into passes, and is read or refused later."""
    passed = []
    for start in range(0, len(paths), 1000):
        batch = paths[start : start + 1000]
        for path, head in zip(batch, folder.heads(batch, size), strict=True):
            if not head or head.startswith(b"\x1f\x8b") or test(head):
                passed.append(path)
    return passed


def _may_be_depth(head: bytes) -> bool:
    """16-bit grey, or too short to tell."""
    return len(head) < 26 or (head.startswith(b"\x89PNG") and head[24:26] == b"\x10\0")


def _may_be_points(head: bytes) -> bool:
    if len(head) < _TABLE_BYTES:
        return False
    if head.startswith((b"\xff\xfe", b"\xfe\xff")):
        return True  # UTF-16, whose refusal says what to do
    # A row of an image may be longer than the head, and grouped thousands are refused by name.
    lines = sample_lines(head.removeprefix(BOM), whole=b"\n" not in head)
    return first_row(lines) is not None or len(_FIGURE_ROW.findall(head)) > 100


def preference(path: str) -> tuple[int, int, str]:
    """Of two copies of a capture, the one that sorts first is read."""
    return _PREFERENCE.get(suffix_of(path), len(READERS)), len(path), path


def _without_copies(scans: list[str], notes: list[str]) -> list[str]:
    """One capture in two formats would be its own best match, and flatter every figure.

    A name shared now and then is more likely chance than an export, so both files stay.
    """
    groups = defaultdict(list)
    for path in scans:
        groups[split_suffix(path)[0]].append(path)
    exported = 2 * sum(len(group) > 1 for group in groups.values()) > len(groups)
    kept, copies, namesakes = [], [], []
    for group in groups.values():
        first, *others = sorted(group, key=preference) if len(group) > 1 else group
        kept.append(first)
        formats = {suffix_of(first)} if others else set()
        for path in others:
            suffix = suffix_of(path)
            if exported or suffix in formats or suffix in UNREADABLE | _EXPORTS:
                copies.append(path)
            else:
                formats.add(suffix)
                kept.append(path)
                namesakes.append(f"{first} and {path}")
    note(notes, "Left out, as copies of a scan of the same name in another format", sorted(copies))
    note(notes, "Taken for different scans; remove one if they are the same", sorted(namesakes))
    return kept
