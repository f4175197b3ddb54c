"""Erasing a person from a study, and keeping them out."""

from __future__ import annotations

import csv
import difflib
import io
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from facesphere.errors import FacesphereError
from facesphere.progress import Monitor
from facesphere.store import ScanRecord, Store
from facesphere.store.blocks import Holdings
from facesphere.store.files import PARTIAL
from facesphere.store.rewrite import rewrite
from facesphere.store.store import (
    BATCHES,
    DEMO_SCANS,
    DERIVED,
    HEADER,
    OWN,
    SETTINGS,
    SOURCES,
    digest,
)
from facesphere.words import count


def erase(store: Store, subject: str, monitor: Monitor) -> None:
    """One commit drops the person's rows and everything made from the whole. Hold the lock."""
    theirs = [record for record in store.scans if record.subject == subject]
    if not (theirs or subject in _trained_on(store)):
        if store.marked("forgotten", [subject]):
            monitor.say(f"{subject!r} is already forgotten.")
            return
        if not store.marked("departed", [subject]):
            raise _unknown(store, subject)
    others = [record for record in store.scans if record.subject != subject]
    sources = {record.source for record in others}
    files = {
        HEADER: store.header_marking("forgotten", [subject]),
        SETTINGS: _without(subject, store.settings.model_dump(mode="json")),
        SOURCES: {
            name: _without(subject, store.sources[name]) for name in sources & {*store.sources}
        },
    }
    remove = [*DERIVED, BATCHES, *(name for name in store.names() if name.endswith(PARTIAL))]
    _erase_demo_scans(store, theirs)
    size = store.index["chunk_rows"]
    rewrite(store, others, store.arrays, Holdings(store), size, files=files, remove=remove)
    monitor.say(
        f"Erased {count(len(theirs), 'scan')} of {subject!r}, and all scores, reports and trained "
        "models. `facesphere evaluate` makes those again without them.\n"
        "The scan files, and copies of the study or its model, are yours to delete."
    )
    captures = {record.fingerprint for record in theirs} - {""}
    if twins := sorted({record.subject for record in others if record.fingerprint in captures}):
        monitor.say(f"The same captures remain under other names: {', '.join(twins)}")
    if unknown := set(store.names()) - {*OWN, *DERIVED, DEMO_SCANS}:
        monitor.say(f"Not made by facesphere, and left as they are: {', '.join(sorted(unknown))}")


def _trained_on(store: Store) -> set[str]:
    """A model from another study names people who have no rows here."""
    records = (store.read_json(f"model/{n}") for n in store.names("model") if n.endswith(".json"))
    return {name for record in records for name in record.get("trained_on", {}).get("subjects", ())}


def _without(subject: str, settings: dict[str, Any]) -> dict[str, Any]:
    """Saved settings whose subset does not name the subject."""
    label, equals, values = (settings.get("source", {}).get("subset") or "").partition("=")
    kept = [value for value in values.split(",") if value.strip().lower() != subject.lower()]
    if not equals or label.strip().lower() != "subject":
        return settings
    subset = f"{label}={','.join(kept)}" if kept else None
    return settings | {"source": settings["source"] | {"subset": subset}}


def _unknown(store: Store, subject: str) -> FacesphereError:
    message = f"{store.address} has nobody called {subject!r}."
    if store.files(BATCHES):
        message += " It holds an unfinished run, which may: finish that run first."
    elif close := difflib.get_close_matches(subject, set(store.scans.subject.tolist())):
        message += f" The nearest: {', '.join(close)}."
    return FacesphereError(message)


def _erase_demo_scans(store: Store, theirs: Sequence[ScanRecord]) -> None:
    """The only scan files that a study owns are those that the demo simulated into it."""
    manifest = f"{DEMO_SCANS}/manifest.csv"
    paths = {record.path for record in theirs if record.source.endswith(f"/{manifest}")}
    if not (paths and store.is_local and store.exists(manifest)):
        return
    rows, text = [*csv.reader(io.StringIO(store.read_bytes(manifest).decode()))], io.StringIO()
    csv.writer(text).writerows(row for row in rows if paths.isdisjoint(row))
    for file in (Path(store.url(DEMO_SCANS), path) for path in paths):
        if file.resolve().is_relative_to(Path(store.url(DEMO_SCANS)).resolve()):
            file.unlink(missing_ok=True)
            if file.parent.is_dir() and not any(file.parent.iterdir()):
                file.parent.rmdir()
    store.write_text(manifest, text.getvalue())


def admit(
    store: Store, listed: Sequence[ScanRecord], readmit: Sequence[str], monitor: Monitor
) -> list[ScanRecord]:
    """The records of people who were not forgotten, or are now expressly let back in."""
    header = store.read_json(HEADER)
    marks = set(header["forgotten"]) - {digest(header["salt"], name) for name in readmit}
    if len(marks) < len(header["forgotten"]):
        store.write_json(HEADER, header | {"forgotten": sorted(marks)})
    barred = store.marked("forgotten", (record.subject for record in listed))
    admitted = [record for record in listed if record.subject not in barred]
    if barred:
        monitor.say(
            f"Left out {count(len(listed) - len(admitted), 'scan')} of "
            f"{count(len(barred), 'person', 'people')} whom this study was told to forget. "
            "--readmit SUBJECT lets one back in."
        )
    return admitted
