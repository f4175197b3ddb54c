"""What a catalogue is made of."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from facesphere.errors import FacesphereError
from facesphere.words import examples

MAX_SCANS = 2_000_000
SPLITS = {"train": "train", "training": "train", "test": "test", "testing": "test"}
_SUFFIX = re.compile(r"\.[a-z]+(\.gz)?$")
_DIGITS = re.compile(r"([0-9]{1,30})")


class Entry(NamedTuple):
    path: str  # as the manifest gives it, or relative to the folder
    location: str  # an absolute path or an fsspec address
    subject: str
    labels: dict[str, str]


@dataclass(frozen=True)
class Catalogue:
    entries: list[Entry]  # in capture order: a person's first entry is their first scan
    description: str  # what was recognised
    notes: list[str] = field(default_factory=list)  # what was left out or mended, and why


def note(notes: list[str], what: str, names: Sequence[str]) -> None:
    if names:
        notes.append(f"{what}: {examples(names)}")


def natural_key(path: str) -> tuple[list[str | int], str]:
    """Sorts take2 before take10, and scan.ply before scan (2).ply."""
    parts: list = _DIGITS.split(_SUFFIX.sub("", path.casefold()).replace("/", "\0"))
    parts[1::2] = map(int, parts[1::2])
    return parts, path


def with_splits(entries: list[Entry], source: str) -> list[Entry]:
    """Give every scan its person's split, having checked that each person has exactly one."""
    splits: dict[str, str] = {}
    for entry in entries:
        if not (given := entry.labels.get("split")):
            continue
        if given.lower() not in SPLITS:
            raise FacesphereError(
                f"{source}: the split of {entry.path} is {given!r}; it must be train or test"
            )
        if splits.setdefault(entry.subject, SPLITS[given.lower()]) != SPLITS[given.lower()]:
            raise FacesphereError(
                f"{source}: subject {entry.subject!r} is in both the train and the test split, "
                f"which would flatter the results (see the row of {entry.path}); put each person "
                "in one, or give no split"
            )
    for entry in entries if splits else ():
        if entry.subject not in splits:
            raise FacesphereError(
                f"{source}: subject {entry.subject!r} has no split, though others have; "
                "give every person train or test, or give no split"
            )
        entry.labels["split"] = splits[entry.subject]
    return entries
