"""The one way in: find out what a source is, and list its scans."""

import os
import re
from collections.abc import Callable, Mapping

from facesphere.errors import FacesphereError, cause_of
from facesphere.settings.sections import SourceSettings
from facesphere.words import count, examples

from .entries import Catalogue, Entry, natural_key, note, with_splits
from .folders import Folder, open_folder, visible_files

Subsets = Mapping[str, Callable[[dict[str, str]], bool]]
MANIFEST = "manifest.csv"
_TO_MANIFEST = "give a folder of scans, or a manifest CSV with the columns path and subject"


def catalogue(source: str | os.PathLike[str], settings: SourceSettings | None = None) -> Catalogue:
    """List the scans of a folder or a manifest, on this machine or at any fsspec address."""
    source, settings = os.fspath(source), settings or SourceSettings()
    if not source.strip():
        raise FacesphereError(f"the source is blank; {_TO_MANIFEST}")
    notes: list[str] = []
    subsets: Subsets = {}
    try:
        place = open_folder(source)
        kind = place.kind()
        if kind is None:
            raise FacesphereError(f"{source}: there is no such folder or file")
        if kind == "file":
            layout, entries = "Manifest", _from_file(place, settings, notes)
        else:
            layout, entries, subsets = _from_folder(place, settings, notes)
    except OSError as error:
        raise FacesphereError(f"{source} cannot be read: {cause_of(error)}") from None
    entries, listed = with_splits(entries, source), len(entries)
    if settings.subset and settings.subset.strip().lower() != "all":
        entries = _subset(entries, settings.subset.strip(), subsets, source)
        layout += f", subset {settings.subset.strip()} of {listed:,} scans"
    people = count(len({entry.subject for entry in entries}), "person", "people")
    return Catalogue(entries, f"{layout}: {count(len(entries), 'scan')} of {people}", notes)


def _from_file(place: Folder, settings: SourceSettings, notes: list[str]) -> list[Entry]:
    from .manifest import read_manifest
    from .sorting import TABLES, may_be_scan, suffix_of

    folder, name = place.parent()
    suffix = suffix_of(name)
    if suffix in (".xlsx", ".xls", ".ods", ".numbers"):
        raise FacesphereError(f"{place.root} is a workbook; save the sheet as CSV UTF-8")
    if suffix in (".zip", ".tar", ".tgz", ".7z", ".rar"):
        raise FacesphereError(f"{place.root} is an archive; unpack it and give the folder")
    if may_be_scan(name) and suffix not in TABLES:
        raise FacesphereError(f"{place.root} is a single scan; {_TO_MANIFEST}")
    if settings.pattern:
        raise FacesphereError(f"{place.root}: a name pattern is for a folder, not a manifest")
    return read_manifest(folder, name, settings.encoding, notes)


def _from_folder(
    folder: Folder, settings: SourceSettings, notes: list[str]
) -> tuple[str, list[Entry], Subsets]:
    # These need NumPy, which reading the settings should not load.
    from .people import by_folder, by_pattern
    from .recognised import recognise
    from .sorting import DOUBTFUL, may_be_scan, records_among, select_scans, suffix_of

    files = visible_files(folder, notes)
    manifests = sorted(path for path in files if path.rpartition("/")[2].lower() == MANIFEST)
    # The source's own manifest, or that of the only folder in it.
    manifest = next((path for path in manifests if "/" not in path), None)
    if manifests and not manifest:
        tops = {path.partition("/")[0] for path in files if may_be_scan(path)}
        manifest = next((m for m in manifests if m.count("/") == 1 and len(tops) == 1), None)
    if manifest and not settings.pattern:
        entries = _from_file(open_folder(folder.location(manifest)), settings, notes)
        listed = {entry.location for entry in entries}
        others = [
            path
            for path in files
            if may_be_scan(path)
            and suffix_of(path) not in DOUBTFUL
            and folder.location(path) not in listed
        ]
        note(notes, f"Left out, as {manifest} does not list them", sorted(others, key=natural_key))
        return f"Manifest {manifest}", entries, {}
    note(notes, "Not used; to use a manifest, give it as the source", manifests)
    unused = set(manifests)
    files = [path for path in files if path not in unused]
    if settings.pattern:
        entries = by_pattern(folder, files, settings.pattern, notes)
        return f"Names like {settings.pattern}", entries, {}
    if known := recognise(folder, files, notes):
        return known[0].name, known[1], known[0].subsets
    scans = select_scans(folder, files, notes, passed_over=records_among(files))
    if not scans:
        seen = " ".join(f"{line}." for line in notes) or "It is empty."
        raise FacesphereError(f"{folder.root} holds no scans. {seen}")
    return "One folder a person", by_folder(folder, scans, notes), {}


def _subset(entries: list[Entry], subset: str, named: Subsets, source: str) -> list[Entry]:
    column, equals, values = (part.strip().casefold() for part in subset.partition("="))
    if equals:
        column = re.sub(r"[\s-]+", "_", column)
        found = [e.subject if column == "subject" else e.labels.get(column, "") for e in entries]
        present = {value.casefold() for value in found}
        wanted = {value.strip() for value in values.split(",")}
        if absent := sorted(wanted - present):
            there = sorted(set(found) - {""}, key=natural_key)
            hint = f"there are {examples(there, 12)}" if there else "no scan has that label"
            raise FacesphereError(f"{source}: no scan has {column} {absent[0]!r}; {hint}")
        return [e for e, value in zip(entries, found, strict=True) if value.casefold() in wanted]
    if column not in named:
        choices = ", ".join([*named, "all"])
        raise FacesphereError(f"{source} has no subset {subset!r}; use {choices} or label=value")
    if not (chosen := [entry for entry in entries if named[column](entry.labels)]):
        raise FacesphereError(f"{source}: none of its scans is in the subset {subset!r}")
    return chosen
