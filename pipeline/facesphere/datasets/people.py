"""Subjects from a folder of no known dataset: by a name pattern, or by one folder a person."""

import re
from collections import Counter

from facesphere.errors import FacesphereError

from .entries import SPLITS, Entry, composed, examples, note
from .folders import Folder

ADVICE = (
    "Put each person's scans in a folder of their own, list them in a manifest.csv with the "
    "columns path and subject, or give a name pattern such as '{subject}_*'"
)

# Folder names that stand for something other than a person.
_NOT_A_PERSON = re.compile(
    r"(?:3d|scans?|data|dataset|files|mesh(?:es)?|models?|(?:point_?)?clouds?|depth|range|raw"
    r"|processed|clean(?:ed)?|cropped|aligned|exports?|output|faces|people|subjects"
    r"|ply|obj|stl|off|pcd|wrl|xyz|npy|png|gallery|probes?|query|enrol+(?:ment)?|val|validation"
    r"|train(?:ing)?|test(?:ing)?|males?|females?|men|women|patients|controls"
    r"|neutral|smil(?:e|ing)|happy|sad(?:ness)?|ang(?:er|ry)|surprised?|disgust|fear|expressions?"
    r"|frontal|front|left|right|profile|before|after|pre|post|baseline|follow.?up)"
    r"|(?:session|sess?|visit|day|week|take|trial|batch|round|site|group|camera|cam|part)[ _-]?\w?\d*"
    r"|(?:spring|fall|autumn|summer|winter)[ _-]?\d+\w*|(?:19|20)\d\d-\d\d(?:-\d\d.*)?",
    re.I,
)
_PLACEHOLDER = re.compile(r"(\{\w+\}|\*+)")


def by_folder(folder: Folder, scans: list[str], notes: list[str]) -> list[Entry]:
    """One level of folders must name the people. Where that is in doubt, the user is asked."""
    parents = {path: tuple(path.split("/")[:-1]) for path in scans}
    people = {parent: _person(parent) for parent in set(parents.values())}
    # A folder that holds everything, such as an unpacked archive's, names nobody.
    while len({names[0] for names in people.values() if names}) == 1 and any(
        len(names) > 1 for names in people.values()
    ):
        people = {parent: names[1:] for parent, names in people.items()}
    loose = [path for path in scans if not people[parents[path]]]
    placed = [path for path in scans if people[parents[path]]]
    if len(loose) > len(placed):
        raise FacesphereError(
            f"{folder.root}: whose scans these are cannot be told: {examples(loose)}. {ADVICE}"
        )
    if nested := [path for path in placed if len(people[parents[path]]) > 1]:
        if 2 * len(nested) > len(placed) or len(nested) > 1 and _hold_people(people):
            outer, inner = people[parents[nested[0]]][:2]
            raise FacesphereError(
                f"{folder.root}: in {nested[0]}, either {outer!r} or {inner!r} could be the person. "
                f"Say which with a name pattern, such as '{_pattern(nested[0], outer)}' or "
                f"'{_pattern(nested[0], inner)}', or list the scans in a manifest.csv"
            )
        note(notes, "Counted for the person whose folder holds theirs", nested)
    note(notes, "Left out, as they are in no person's folder", loose)
    splits = {parent: _split(parent) for parent in people}
    return [
        Entry(
            path,
            folder.location(path),
            composed(people[parents[path]][0]),
            dict(splits[parents[path]]),
        )
        for path in placed
    ]


def _person(parent: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(name for name in parent if not _NOT_A_PERSON.fullmatch(name))


def _hold_people(people: dict[tuple[str, ...], tuple[str, ...]]) -> bool:
    """Whether some folder has no scans of its own but several folders that could be people."""
    direct = {names[0] for names in people.values() if len(names) == 1}
    inner = Counter(outer for outer, _ in {names[:2] for names in people.values() if names[1:]})
    return any(count > 1 and outer not in direct for outer, count in inner.items())


def _split(parent: tuple[str, ...]) -> dict[str, str]:
    return next(({"split": name} for name in parent if name.lower() in SPLITS), {})


def _pattern(path: str, person: str) -> str:
    return "/".join("{subject}" if name == person else "*" for name in path.split("/"))


def compile_pattern(pattern: str) -> re.Pattern[str]:
    """A template such as {subject}_{expression}.ply, or a regular expression with named groups."""
    if "(?P<" in pattern:
        expression = pattern
    else:
        parts = _PLACEHOLDER.split(composed(pattern).replace("\\", "/").removeprefix("./"))
        seen: set[str] = set()
        for index, part in enumerate(parts):
            name = part.strip("{}").lower()
            if index % 2 == 0:
                parts[index] = re.escape(part)
            elif part.startswith("*"):
                parts[index] = "[^/]*?" if part == "*" else ".*?"
            else:
                parts[index] = f"(?P={name})" if name in seen else f"(?P<{name}>[^/]+?)"
                seen.add(name)
        expression = rf"(?i)(?:^|/){''.join(parts)}(?:\.[^./]+(?:\.gz)?)?$"
    try:
        compiled = re.compile(expression)
    except re.error as error:
        raise FacesphereError(f"the name pattern {pattern!r} is malformed: {error.msg}") from None
    if "subject" not in compiled.groupindex:
        raise FacesphereError(
            f"the name pattern {pattern!r} must hold {{subject}}, or a group (?P<subject>...)"
        )
    return compiled


def by_pattern(folder: Folder, scans: list[str], pattern: str, notes: list[str]) -> list[Entry]:
    compiled = compile_pattern(pattern)
    entries, unmatched = [], []
    for path in scans:
        text = composed(path)
        match = None if "/" in pattern else compiled.search(text.rpartition("/")[2])
        match = match or compiled.search(text)
        if match and match["subject"]:
            labels = {name: value for name, value in match.groupdict().items() if value}
            entries.append(Entry(path, folder.location(path), labels.pop("subject"), labels))
        else:
            unmatched.append(path)
    if not entries:
        raise FacesphereError(
            f"{folder.root}: the name pattern {pattern!r} fits none of {examples(unmatched)}"
        )
    note(notes, "Left out, as they do not fit the name pattern", unmatched)
    return entries
