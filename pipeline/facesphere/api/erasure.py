"""`forget`: erasing a person from a study, and keeping them out."""

from __future__ import annotations

import csv
import io
from contextlib import suppress
from typing import Any

from facesphere.api.views import Study
from facesphere.cluster.cluster import Cluster, ClusterOptions
from facesphere.errors import Damaged, FacesphereError, explained
from facesphere.extraction.corrections import Corrections
from facesphere.extraction.inventory import Inventory, find_damage
from facesphere.extraction.storing import store_rows
from facesphere.progress import Monitor
from facesphere.study import Address, Draft, Folder, editing, layout
from facesphere.study.index import among
from facesphere.study.layout import DEMO_MANIFEST, DEMO_SCANS
from facesphere.words import composed, count, nearest


def forget(study: Address, subject: str, *, quiet: bool = False) -> Study:
    """Erase a person, with all that was trained or scored, and leave them out of later runs."""
    subject, monitor = composed(str(subject)), Monitor(quiet)
    try:
        _forget(study, subject, monitor)
    except Damaged:  # in a file that a large study took to be whole; now every file is read first
        _forget(study, subject, monitor)
    return Study(study)


def _forget(study: Address, subject: str, monitor: Monitor) -> None:
    with editing(study) as draft:
        theirs = draft.scans[draft.scans.column("subject") == subject]
        is_done = not theirs and draft.marked("forgotten", [subject])
        if not (
            theirs or is_done or draft.marked("departed", [subject]) or _trained(draft, subject)
        ):
            raise _unknown(draft, subject)
        if not is_done:
            _erase(draft, subject, monitor)
        draft.scrub = True  # also when done: an earlier call may have stopped half way
    with explained(draft.address):
        _erase_demo_scans(draft.folder, subject)
    if is_done:
        monitor.say(f"{subject!r} is already forgotten.")
        return
    monitor.say(
        f"Erased {count(len(theirs), 'scan')} of {subject!r}, and all scores, reports and trained "
        "models. `facesphere evaluate` makes those again without them.\n"
        "The scan files, and copies of the study or its model, are yours to delete."
    )
    alike = among(draft.scans.column("fingerprint"), set(theirs.column("fingerprint")) - {""})
    if twins := sorted(set(draft.scans.column("subject")[alike])):
        monitor.say(f"The same captures remain under other names: {', '.join(twins)}")
    ours = {*layout.EXTRACTED, layout.HEADER, layout.LOCK, layout.CHECKED, layout.DEMO_SCANS}
    if others := set(draft.folder.names()) - ours:
        monitor.say(f"Not made by facesphere, and left as they are: {', '.join(sorted(others))}")


def _erase(draft: Draft, subject: str, monitor: Monitor) -> None:
    everyone = draft.scans.in_order()
    others = everyone[everyone.column("subject") != subject]
    corrections = Corrections(draft)
    corrections.forget(subject)
    corrections.save()
    with Cluster(ClusterOptions(dashboard=False), monitor, draft.address) as cluster:
        if damaged := find_damage(draft, monitor):
            from facesphere.extraction.update import repair_rows

            repair_rows(draft, others, damaged, cluster)
        else:
            size = draft.header["chunk_rows"]
            store_rows(draft, others, draft.arrays, Inventory(draft, ""), size, cluster)
    draft.drop(*{name.partition("/")[0] for name in draft.files.checksums} - {*layout.EXTRACTED})
    draft.mark("forgotten", [subject])
    sources = set(draft.scans.column("source"))
    own = {name: _without(subject, s) for name, s in draft.sources.items() if name in sources}
    draft.put_json(layout.SOURCES, own)
    draft.put_json(layout.SETTINGS, _without(subject, draft.saved_settings))


def _trained(draft: Draft, subject: str) -> bool:
    """A model from another study names people who have no rows here."""
    for name in draft.names(layout.MODELS):
        with suppress(Damaged):
            if (
                name.endswith(".json")
                and subject in draft.read_json(name)["trained_on"]["subjects"]
            ):
                return True
    return False


def _without(subject: str, settings: dict[str, Any]) -> dict[str, Any]:
    """Saved settings whose subset does not name the subject."""
    label, equals, values = (settings.get("source", {}).get("subset") or "").partition("=")
    kept = [value for value in values.split(",") if value.strip().lower() != subject.lower()]
    if not equals or label.strip().lower() != "subject":
        return settings
    subset = f"{label}={','.join(kept)}" if kept else None
    return settings | {"source": settings["source"] | {"subset": subset}}


def _unknown(draft: Draft, subject: str) -> FacesphereError:
    if draft.folder.files(layout.BATCHES):
        hint = " It holds an unfinished run, which may: finish that run first."
    else:
        hint = nearest(subject, draft.scans.column("subject"))
    return FacesphereError(f"{draft.address} has nobody called {subject!r}.{hint}")


def _erase_demo_scans(folder: Folder, subject: str) -> None:
    """The only scan files that a study owns are those that the demo simulated into it."""
    if not folder.exists(DEMO_MANIFEST):
        return
    rows = list(csv.reader(io.StringIO(folder.read_bytes(DEMO_MANIFEST).decode())))
    theirs = {row[0] for row in rows[1:] if subject in row[1:2]}
    for name in folder.files(DEMO_SCANS):
        path = name.removeprefix(f"{DEMO_SCANS}/")
        if path in theirs or path.startswith(f"{subject}/"):
            folder.remove(name)
            folder.settle([name])
    if theirs:
        text = io.StringIO()
        csv.writer(text).writerows(row for row in rows if theirs.isdisjoint(row))
        folder.write(DEMO_MANIFEST, text.getvalue().encode())
