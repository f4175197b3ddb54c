"""Which rows a study should have, given those that it has. Nothing here reads or writes a file.

A stored scan goes only if the user removed it or asked. What cannot be told from a mishap stays.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from facesphere.study import ScanRecord, ScanTable, layout
from facesphere.study.index import among
from facesphere.study.table import LOST
from facesphere.words import count

Say = Callable[[str], None]
Presence = Callable[[ScanRecord], str]


def keep_unreadable(listed: ScanTable, stored: ScanTable, say: Say) -> ScanTable:
    """A scan that is still listed keeps its features when its file could not be read."""
    unread = listed.records_where(listed.column("stamp") == "")
    theirs = stored[among(stored.column("location"), {r.location for r in unread.values()})]
    accepted = {record.location: record for record in theirs if record.reason in ("", LOST)}
    kept = {
        row: replace(record, **old.outcome(), size_and_time=old.size_and_time)
        for row, record in unread.items()
        if (old := accepted.get(record.location))
    }
    if kept:
        first = unread[min(kept)]
        say(
            f"Kept the stored features of {count(len(kept), 'scan')} whose file cannot be reached, "
            f"such as {first.location} ({first.reason or first.notes}). --prune drops them."
        )
    return listed.with_records(kept)


def merge(
    listed: ScanTable, stored: ScanTable, source: str, presence: Presence, say: Say
) -> ScanTable:
    """The study's rows once a source, now read, has taken the place of its earlier self."""
    renamed = set(listed.column("fingerprint")) - {""}
    gone = _superseded(listed, stored, renamed, presence)
    ours = stored.column("source") == source
    unlisted = stored.records_where(ours & ~gone)
    states = {
        row: "retained" if old.retained else presence(old)
        for row, old in unlisted.items()
        if old.reason in ("", LOST) and old.fingerprint not in renamed
    }
    absent = {row for row, state in states.items() if state == "absent"}
    earlier = retained = {row for row, state in states.items() if state == "retained"}
    # So many at once is more often a disk that is not mounted than a decision.
    if 2 * len(absent) > ours.sum() - len(earlier):
        retained = earlier | absent
    hidden = {row for row, state in states.items() if state == "hidden"}
    removed = unlisted.keys() - retained - hidden
    if retained:
        say(
            f"Most of this source's files vanished at once. The features of "
            f"{count(len(retained), 'scan')} are kept; --prune drops them."
        )
    if hidden:
        say(
            f"Kept the stored features of {count(len(hidden), 'scan')} whose file cannot be "
            f"reached, such as {stored[min(hidden)].location}. --prune drops them."
        )
    if removed:
        say(f"Removed {count(len(removed), 'scan')} that the source no longer lists.")
    gone[[*removed]] = True
    marked = {row: replace(unlisted[row], retained=True) for row in retained - earlier}
    kept = stored.with_records(marked)[~gone]
    if kept:
        _tell_of_others(listed, kept, set(stored.column("subject")[gone]), source, say)
    twice = listed.records_where(among(listed.column("path"), set(kept.column("path"))))
    listed = listed.with_records({row: replace(r, path=r.location) for row, r in twice.items()})
    place = int(gone.argmax()) if gone.any() else len(kept)
    return kept[:place] + listed + kept[place:]


def _superseded(
    listed: ScanTable, stored: ScanTable, fingerprints: set[str], presence: Presence
) -> np.ndarray:
    """The stored scans that are listed: where they were, or as a copy, or after a move."""
    found = among(stored.column("location"), set(listed.column("location")))
    if alike := stored.records_where(~found & among(stored.column("fingerprint"), fingerprints)):
        copies = set(zip(*map(listed.column, ("path", "subject", "fingerprint")), strict=True))
        captures = {copy[1:] for copy in copies}
        for row, old in alike.items():
            found[row] = (old.path, old.subject, old.fingerprint) in copies or (
                (old.subject, old.fingerprint) in captures and presence(old) == "absent"
            )
    return found


def _tell_of_others(
    listed: ScanTable, kept: ScanTable, known: set[str], source: str, say: Say
) -> None:
    if others := int((kept.column("source") != source).sum()):
        say(f"The study also holds {count(others, 'scan')} from other sources.")
    if namesakes := (set(listed.column("subject")) - known) & set(kept.column("subject")):
        say(
            f"{count(len(namesakes), 'subject')} of this source, such as {min(namesakes)!r}, were "
            "already in the study and count as the same people. If they are not, rename them and "
            "extract again."
        )


def arranged(scans: ScanTable, stored: ScanTable) -> ScanTable:
    """Scans in capture order, put in the order in which they are to be stored.

    In a large study scans keep their rows, so that one more does not move all that follow it. The
    others take the free rows, which are the last ones unless scans were removed.
    """
    if min(len(scans), len(stored)) <= layout.LARGE:
        return scans[:]
    row_of = stored.rows_by("path")
    rows = np.array([row_of.pop(path, len(scans)) for path in scans.column("path")])
    moving, free = rows >= len(scans), np.ones(len(scans), bool)
    free[rows[~moving]] = False
    rows[moving] = np.flatnonzero(free)
    table = scans[np.argsort(rows)]
    table.order = rows
    return table


def is_same_capture(old: ScanRecord, new: ScanRecord) -> bool:
    """Whether a file that was read again, though no source listed it, is still that scan."""
    is_same = new.fingerprint == old.fingerprint or new.size_and_time == old.size_and_time
    return bool(new.stamp) and is_same and bool(old.reason or not new.reason)
