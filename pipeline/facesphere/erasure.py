"""Erasing a person from a study, and keeping them out."""

from __future__ import annotations

import csv
import difflib
import io
from collections.abc import Sequence
from pathlib import Path

from facesphere.errors import FacesphereError
from facesphere.progress import Monitor, count
from facesphere.store import ScanRecord, Store
from facesphere.store.blocks import Holdings
from facesphere.store.files import PARTIAL
from facesphere.store.rewrite import rewrite
from facesphere.store.store import BATCHES, DEMO_SCANS, DERIVED, HEADER, OWN, SOURCES, digest


def erase(store: Store, subject: str, monitor: Monitor) -> None:
    """One commit drops the person's rows and everything made from the whole. Hold the lock."""
    header = store.read_json(HEADER)
    mark = digest(header["salt"], subject)
    theirs = [record for record in store.scans if record.subject == subject]
    if not theirs:
        if mark in header["forgotten"]:
            monitor.say(f"{subject!r} is already forgotten.")
            return
        raise _unknown(store, subject)
    others = [record for record in store.scans if record.subject != subject]
    sources = {record.source for record in others}
    files = {
        HEADER: header | {"forgotten": sorted({*header["forgotten"], mark})},
        SOURCES: {name: value for name, value in store.sources.items() if name in sources},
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


def _unknown(store: Store, subject: str) -> FacesphereError:
    message = f"{store.address} has nobody called {subject!r}."
    if store.files(BATCHES):
        message += " It holds an unfinished run, which may: finish that run first."
    elif close := difflib.get_close_matches(subject, set(store.scans.subject.tolist())):
        message += f" The nearest: {', '.join(close)}."
    return FacesphereError(message)


def _erase_demo_scans(store: Store, theirs: Sequence[ScanRecord]) -> None:
    """The only scan files that a study owns are those that the demo simulated into it."""
    inside = store.url(f"{DEMO_SCANS}/")
    for source in {r.source for r in theirs if r.source.startswith(inside)}:
        name = source.removeprefix(store.url() + "/")
        if not name.endswith(".csv") or not store.exists(name):
            continue
        rows = csv.reader(io.StringIO(store.read_bytes(name).decode()))
        paths, text = {record.path for record in theirs}, io.StringIO()
        csv.writer(text).writerows(row for row in rows if paths.isdisjoint(row))
        store.write_text(name, text.getvalue())
    for file in (Path(r.location) for r in theirs if r.location.startswith(inside)):
        file.unlink(missing_ok=True)
        if file.parent.is_dir() and not any(file.parent.iterdir()):
            file.parent.rmdir()


def admit(
    store: Store, listed: Sequence[ScanRecord], readmit: Sequence[str], monitor: Monitor
) -> list[ScanRecord]:
    """The records of people who were not forgotten, or are now expressly let back in."""
    header = store.read_json(HEADER)
    marks = set(header["forgotten"]) - {digest(header["salt"], name) for name in readmit}
    if len(marks) < len(header["forgotten"]):
        store.write_json(HEADER, header | {"forgotten": sorted(marks)})
    barred = {s for s in {r.subject for r in listed} if digest(header["salt"], s) in marks}
    admitted = [record for record in listed if record.subject not in barred]
    if barred:
        monitor.say(
            f"Left out {count(len(listed) - len(admitted), 'scan')} of "
            f"{count(len(barred), 'person', 'people')} whom this study was told to forget. "
            "--readmit SUBJECT lets one back in."
        )
    return admitted
