"""Subjects from a folder of no known dataset: by a name pattern, or by one folder a person."""

import re
from collections import Counter
from functools import cache

from facesphere.errors import FacesphereError
from facesphere.words import composed, examples

from .clips import label_captures
from .entries import SPLITS, Entry, note
from .folder_names import DATE, GROUP, OCCASION, copied_folder, crossed_names, people_in
from .folders import Folder
from .sorting import may_be_scan, select_scans

ADVICE = (
    "Put each person's scans in a folder of their own, list them in a manifest.csv with the "
    "columns path and subject, or give a name pattern such as '{subject}_*'"
)

ROLES = dict.fromkeys(("gallery", "enrol", "enroll", "enrolment", "enrollment"), "gallery")
ROLES |= dict.fromkeys(("probe", "probes", "query"), "probe")

_PLACEHOLDER = re.compile(r"(\{\w+\}|\*+)")

Names = tuple[str, ...]


def by_folder(folder: Folder, scans: list[str], notes: list[str]) -> list[Entry]:
    """One level of folders must name the people. Where that is in doubt, the user is asked."""
    names_in, split_of = cache(lambda above: tuple(composed(above).split("/")[:-1])), cache(_split)
    parents = {path: names_in(path[: path.rfind("/") + 1]) for path in scans}
    candidates = _candidates(set(parents.values()))
    placed = {path: names for path, parent in parents.items() if (names := candidates[parent])}
    loose = [path for path in scans if path not in placed]
    if len(loose) > len(placed):
        raise FacesphereError(
            f"{folder.root}: whose scans these are cannot be told: {examples(loose)}. {ADVICE}"
        )
    nested = [path for path, names in placed.items() if len(names) > 1]
    if 2 * len(nested) > len(placed) or _may_hold_people(set(placed.values())):
        path, (outer, inner, *_) = nested[0], placed[nested[0]]
        raise FacesphereError(
            f"{folder.root}: in {path}, either {outer!r} or {inner!r} could be the person. Say "
            f"which with a name pattern, '{_pattern(path, outer)}' or '{_pattern(path, inner)}', "
            "or list the scans in a manifest.csv"
        )
    _check_namesakes(folder, candidates)
    note(notes, "Counted for the person whose folder holds theirs", nested)
    note(notes, "Left out, as they are in no person's folder", loose)
    subjects = people_in({names[0] for names in placed.values()}, notes)
    _check_not_takes(folder, placed, set(subjects.values()))
    entries = [
        Entry(path, folder.location(path), subjects[names[0]], {**split_of(parents[path])})
        for path, names in placed.items()
    ]
    label_roles(entries, notes)
    label_captures(entries, notes)
    return entries


def _check_not_takes(folder: Folder, placed: dict[str, Names], people: set[str]) -> None:
    if pair := copied_folder(people):
        raise FacesphereError(
            f"{folder.root}: {pair[0]} and {pair[1]} may be one person or two; join or rename the "
            "folders, or list the scans in a manifest.csv with the columns path and subject"
        )
    if not (crossed := crossed_names(people)):
        return
    start, gap, end = crossed
    path = next(path for path, names in placed.items() if names[0].startswith(start + gap + end))
    whole, person = _pattern(path, placed[path][0]), start
    part = whole.replace("{subject}", f"{{subject}}{gap}{{take}}")
    if not gap:  # a template needs something between its placeholders
        letters = end[0].isalpha()
        part = f"(?P<subject>[^/]{{{len(start)}}})[^/]*/" if letters else r"(?P<subject>[^/]+?)\d+/"
    elif DATE.fullmatch(start):
        part, person = whole.replace("{subject}", f"{{take}}{gap}{{subject}}"), end
    elif gap in start:  # a placeholder would stop at the first
        mark = re.escape(gap)
        words = mark.join(f"[^/{mark}]+" for _ in start.split(gap))
        part = f"(?P<subject>{words}){mark}[^/]*/"
    raise FacesphereError(
        f"{folder.root}: in {path}, either {person!r} or {start + gap + end!r} could be the "
        f"person. Say which with a name pattern, '{part}' or '{whole}', or list the scans in a "
        "manifest.csv"
    )


def _candidates(parents: set[Names]) -> dict[Names, Names]:
    """For each folder, the names along its path that could be a person's."""
    val = "val" if any(map(_split, parents)) else None  # without train and test, it is Valerie
    candidates = {
        parent: tuple(
            name
            for name in parent
            if not (OCCASION.fullmatch(name) or GROUP.fullmatch(name) or name.lower() == val)
        )
        for parent in parents
    }
    # A folder that holds everything, such as an unpacked archive's, names nobody.
    while True:
        paths = set(candidates.values()) - {()}
        if len({names[0] for names in paths}) != 1 or 2 * sum(
            len(names) > 1 for names in paths
        ) <= len(paths):
            return candidates
        candidates = {parent: names[1:] for parent, names in candidates.items()}


def _may_hold_people(paths: set[Names]) -> bool:
    """Whether some folder has no scans of its own, but several folders that could be people."""
    inner = Counter(outer for outer, _ in {names[:2] for names in paths if len(names) > 1})
    return any(count > 1 and (outer,) not in paths for outer, count in inner.items())


def _check_namesakes(folder: Folder, candidates: dict[Names, Names]) -> None:
    """Groups often number their people afresh, so patients/01 need not be controls/01."""
    homes: dict[str, Names] = {}
    for parent, names in sorted(candidates.items()):
        if names:
            above = parent[: parent.index(names[0])]
            first = homes.setdefault(names[0], above)
            if any(map(GROUP.fullmatch, set(first) ^ set(above))):
                one, other = ("/".join((*home, names[0])) for home in (first, above))
                raise FacesphereError(
                    f"{folder.root}: {one} and {other} may be one person or two; list the scans "
                    "in a manifest.csv with the columns path and subject"
                )


def label_roles(entries: list[Entry], notes: list[str]) -> None:
    """If there are folders for both a gallery and probes, give their scans that `role`."""

    @cache
    def role_in(folder: str) -> str:
        return next((ROLES[name] for name in folder.lower().split("/") if name in ROLES), "")

    roles = [role_in(entry.path.rpartition("/")[0]) for entry in entries]
    if len(set(roles) - {""}) < 2:
        return
    for entry, role in zip(entries, roles, strict=True):
        if role:
            entry.labels.setdefault("role", role)
    notes.append(
        f"By their folders, {roles.count('gallery'):,} scans are the gallery and "
        f"{roles.count('probe'):,} are probes"
    )


def _split(parent: Names) -> dict[str, str]:
    return next(({"split": name} for name in parent if name.lower() in SPLITS), {})


def _pattern(path: str, person: str) -> str:
    return "/".join("{subject}" if name == person else "*" for name in composed(path).split("/"))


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


def match_pattern(pattern: re.Pattern[str], path: str) -> dict[str, str]:
    """The subject and labels that a path gives; nothing if it does not fit."""
    path = composed(path)
    match = pattern.search(path.rpartition("/")[2]) or pattern.search(path)
    if not match or not match["subject"]:
        return {}
    return {name: value for name, value in match.groupdict().items() if value}


def by_pattern(folder: Folder, files: list[str], pattern: str, notes: list[str]) -> list[Entry]:
    compiled = compile_pattern(pattern)
    labels = {path: match_pattern(compiled, path) for path in files}
    unmatched = sorted(path for path in files if not labels[path] and may_be_scan(path))
    scans = select_scans(folder, sorted(set(files) - set(unmatched)), notes)
    if not scans:
        among = examples(unmatched) or "its files"
        raise FacesphereError(
            f"{folder.root}: the name pattern {pattern!r} fits no scan among {among}"
        )
    note(notes, "Left out, as they do not fit the name pattern", unmatched)
    entries = [
        Entry(path, folder.location(path), labels[path].pop("subject"), labels[path])
        for path in scans
    ]
    label_roles(entries, notes)
    label_captures(entries, notes)
    return entries
