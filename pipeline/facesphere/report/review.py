"""review.html: what needs its owner's attention, and then everyone's faces."""

from __future__ import annotations

import shlex
from collections.abc import Mapping
from typing import Any

import numpy as np

from facesphere.evaluation.split import make_split
from facesphere.report.pages import render
from facesphere.report.portraits import MOST_PICTURED, people_of, portraits
from facesphere.study import ScanTable, Snapshot
from facesphere.study.layout import REVIEW
from facesphere_tasks.maps.grid import NOSE_COLUMN, NOSE_ROW, SIZE

MOST_CARDS = 200
"""Of each kind of finding."""
MOST_REFUSALS = 2000
MOST_LISTED = 20_000
"""Scans in "People". Browsers are slow with more."""
MOST_ERRORS = 6
"""Of each kind, for each method."""
MOST_POOR = 48
POOR_LIKENESS, POOR_DEVIATIONS = 0.8, 4
"""A poor face is below the first, which simulated grimaces stay above, and so many robust standard
deviations below the study's median, which depends on the sensor."""


def review_page(
    study: Snapshot, results: Mapping[str, Any], thumbnails: Mapping[int, str], **values: Any
) -> str:
    scans, review = study.scans, study.read_json(REVIEW)
    row_of = scans.rows_by("path")
    found = {
        kind: [
            entry | {"rows": [row_of[path] for path in (entry["path"], entry["nearest"]) if path]}
            for entry in review.get(kind, [])
        ]
        for kind in ("suspects", "aliases", "strangers")
    }
    found["duplicates"] = sorted(
        review["duplicates"], key=lambda pair: -(pair["across_people"] + pair["across_split"])
    )
    named = {entry["rows"][0] for entry in (*found["suspects"], *found["strangers"])}
    found["refusals"] = _refusals(study)
    found["poor"] = [{"rows": [row]} for row in _poor(scans) if row not in named]
    totals = {kind: len(entries) for kind, entries in found.items()}
    limits = {"refusals": MOST_REFUSALS, "poor": MOST_POOR}
    found = {kind: entries[: limits.get(kind, MOST_CARDS)] for kind, entries in found.items()}

    methods = results["methods"]
    errors = {
        name: {
            kind: [pair for pair in pairs if named.isdisjoint(pair["rows"])][:MOST_ERRORS]
            for kind, pairs in review["errors"][name].items()
        }
        for name in sorted(methods, key=lambda name: -(methods[name]["vr_at_far_0.001"] or 0))
        if any(review["errors"][name].values())
    }
    cards = [*found.values(), *(pairs for kinds in errors.values() for pairs in kinds.values())]
    people = people_of(scans, MOST_LISTED)
    listed = sum(map(len, people.values()))
    return render(
        "review.html.jinja",
        scans=scans,
        accepted=int(scans.ok.sum()),
        found=found,
        totals=totals,
        named=named,
        errors=errors,
        thresholds={name: methods[name]["threshold"] for name in errors},
        people=people,
        anchors={subject: f"person-{number}" for number, subject in enumerate(people)},
        pictures=portraits(study, [row for kind in cards for card in kind for row in card["rows"]]),
        thumbnails=thumbnails,
        unpictured=max(listed - MOST_PICTURED, 0),
        unlisted=len(scans) - listed,
        command=_command,
        nose=[100 * (pixel + 0.5) / SIZE for pixel in (NOSE_COLUMN, NOSE_ROW)],
        **values,
    )


def _command(verb: str, scan: Any = None, *flags: str, **options: str) -> str:
    """To be run in the study's folder. No name can become an option, or another command."""
    words = ["facesphere", verb, *(["--study", "."] if verb == "inspect" else ["."])]
    if scan:
        words.append(scan.location if scan.path.startswith("-") else scan.path)
    for name, value in options.items():
        option = f"--{name.replace('_', '-')}"
        words += [f"{option}={value}"] if value.startswith("-") else [option, value]
    return shlex.join([*words, *flags])


def _poor(scans: ScanTable) -> list[int]:
    """The rows whose faces are far less like a face than the study's others, worst first."""
    likeness = scans.found.get("face_likeness", np.full(len(scans), np.nan))
    if not len(known := likeness[scans.ok & ~np.isnan(likeness)]):
        return []
    spread = max(1.4826 * float(np.median(np.abs(known - np.median(known)))), 0.02)
    least = min(float(np.median(known)) - POOR_DEVIATIONS * spread, POOR_LIKENESS)
    rows = np.flatnonzero(scans.ok & (likeness < least))
    return rows[np.argsort(likeness[rows], kind="stable")].tolist()


def _refusals(study: Snapshot) -> list[dict[str, Any]]:
    """Gallery scans first; then the rarest reasons, so that a flood of one hides no other."""
    scans, counts = study.scans, dict(study.scans.refusals())
    tested = make_split(scans, study.settings).test
    roles = np.char.lower(scans.labels.get("role", np.full(len(scans), ""))[tested])
    if set(roles.tolist()) - {""} == {"gallery", "probe"}:
        gallery = set(tested[roles == "gallery"].tolist())
    else:
        gallery = set(tested[np.unique(scans.subject[tested], return_index=True)[1]].tolist())
    rows = np.flatnonzero(~scans.ok).tolist()
    rows.sort(key=lambda row: (row not in gallery, counts[scans.column("reason")[row]]))
    return [{"rows": [row], "gallery": row in gallery} for row in rows]
