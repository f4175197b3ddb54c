"""`correct`: changing what a study holds of single scans, so that it lasts."""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import Any, Unpack

from pydantic import ValidationError

from facesphere.api.request import Options, check_request
from facesphere.api.views import Study
from facesphere.errors import FacesphereError
from facesphere.extraction.corrections import Corrections
from facesphere.extraction.extractor import Extractor
from facesphere.extraction.update import update_features
from facesphere.recognition.enrolment import enrol
from facesphere.report.staleness import mark_pages
from facesphere.settings.layers import explain
from facesphere.settings.sections import ScanSettings
from facesphere.study import Address, Draft, ScanRecord, ScanTable, editing
from facesphere.study.index import objects
from facesphere.words import composed, count, nearest


def correct(
    study: Address,
    scans: Address | Sequence[Address] = (),
    *,
    all_of: str | None = None,
    subject: str | None = None,
    nose: str | Sequence[float] | None = None,
    pose: str | Sequence[float] | None = None,
    unit: str | float | None = None,
    leave_out: bool = False,
    undo: bool = False,
    **options: Unpack[Options],
) -> Study:
    """Correct scans, now and whenever their source is read again. No scan file is changed.

    Args:
        scans: By the paths that the study shows, or by their files.
        all_of: Every scan of this subject, too.
        nose: With `pose` and `unit`, as in the `scan` settings.
        undo: Drop their corrections. The next `extract` or `run` takes them as the source has them.
    """
    names = [os.fspath(s) for s in ([scans] if isinstance(scans, str | os.PathLike) else scans)]
    reading = _reading(nose=nose, pose=pose, unit=unit)
    if [subject is not None or bool(reading), leave_out, undo].count(True) != 1:
        raise FacesphereError(
            "Say what to correct: --subject, --nose, --pose or --unit; or --leave-out; or --undo."
        )
    if not names and all_of is None:
        raise FacesphereError("Give the scans to correct, or --all-of SUBJECT.")
    request = check_request(study, options, None, None, False)
    with editing(study) as draft, request.cluster:
        draft.check_finished()
        corrections = Corrections(draft)
        theirs = [] if all_of is None else _scans_of(draft, composed(str(all_of)))
        if undo:
            _undo(corrections, draft, names, theirs)
        else:
            chosen = {record.path: record for record in (*_found(draft, names), *theirs)}
            person = None if subject is None else _person(draft, str(subject))
            for record in chosen.values():
                corrections.add(record, person, reading, leave_out)
            update_features(
                draft, None, request.recipe, request.cluster, edit=lambda e: _edited(corrections, e)
            )
            enrol(draft, request.cluster)
            mark_pages(draft)
        corrections.save()
    request.monitor.say(
        "Undone. The next `extract` or `run` of their source takes them as it has them."
        if undo
        else f"{'Left out' if leave_out else 'Corrected'} {count(len(chosen), 'scan')}. "
        "`facesphere evaluate` renews the figures and the pages."
    )
    return Study(study)


def _reading(**given: Any) -> dict[str, Any]:
    given = {name: value for name, value in given.items() if value is not None}
    try:
        return ScanSettings(**given).model_dump(mode="json", include=set(given))
    except ValidationError as error:
        raise FacesphereError(explain(error)) from None


def _unknown(draft: Draft, what: str, name: str, column: str) -> FacesphereError:
    hint = nearest(name, draft.scans.column(column))
    return FacesphereError(f"{draft.address} has no {what} {name!r}.{hint}")


def _found(draft: Draft, names: Sequence[str]) -> list[ScanRecord]:
    records = []
    for name in names:
        if not (record := draft.scans.find(name)):
            raise _unknown(draft, "scan", name, "path")
        records.append(record)
    return records


def _scans_of(draft: Draft, subject: str) -> list[ScanRecord]:
    if theirs := list(draft.scans[draft.scans.column("subject") == subject]):
        return theirs
    raise _unknown(draft, "subject", subject, "subject")


def _person(draft: Draft, subject: str) -> str:
    """A subject as the study spells it."""
    if not (name := " ".join(composed(subject).split())):
        raise FacesphereError("A subject cannot be blank.")
    if draft.marked("forgotten", [name]):
        raise FacesphereError(f"{name!r} was forgotten. Use --leave-out for a scan of theirs.")
    known = dict.fromkeys(draft.scans.column("subject"))
    spellings = (other for other in known if other.casefold() == name.casefold())
    return name if name in known else next(spellings, name)


def _undo(
    corrections: Corrections, draft: Draft, names: Sequence[str], theirs: Sequence[ScanRecord]
) -> None:
    for name in names:
        record = draft.scans.find(name)  # one that was left out has none
        tried = [record.location] if record else [name, os.path.realpath(name)]
        if not any(map(corrections.remove, tried)):
            raise FacesphereError(f"{draft.address} has no correction of {name!r}.")
    for record in theirs:
        corrections.remove(record.location)


def _edited(corrections: Corrections, extractor: Extractor) -> ScanTable:
    """The study's scans. A correction under which no face is found is an error."""
    stored = extractor.draft.scans
    if not (table := corrections.apply(stored.in_order())):
        raise FacesphereError("That would leave the study without a scan.")
    options = dict(zip(stored.column("path"), stored.column("options"), strict=True))
    changed = table.column("options") != objects(map(options.get, table.column("path")))
    read = extractor.read(table[changed])
    if failed := read[~read.ok]:
        raise FacesphereError(f"{failed[0].location}: {failed[0].reason}. Nothing was changed.")
    return table.with_rows(changed, read)
