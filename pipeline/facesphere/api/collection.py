"""The verbs that find who is who in a collection. Neither changes a study."""

from __future__ import annotations

import csv
import io
import os
import tempfile
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, Unpack

import numpy as np

from facesphere.api.request import Options, cluster_for
from facesphere.datasets.folders import open_folder
from facesphere.datasets.sorting import records_among
from facesphere.errors import FacesphereError, explained
from facesphere.evaluation import duplicates
from facesphere.evaluation.split import make_split
from facesphere.extraction.listing import Source, list_scans, stamped
from facesphere.extraction.update import update_features
from facesphere.methods.recipe import Recipe
from facesphere.progress import Monitor
from facesphere.recognition.auditing import Audit, check_labels
from facesphere.recognition.grouping import sort_into_people
from facesphere.settings import Settings, resolve
from facesphere.study import Address, Folder, ScanTable, Snapshot, editing
from facesphere.study.arrays import IMAGE
from facesphere.study.folder import absolute, is_remote
from facesphere.study.table import as_text
from facesphere.words import count, printable

_ANY_FILE = "(?P<subject>.+)"


def audit(study: Address, **options: Unpack[Options]) -> Audit:
    """Find scans under the wrong person, people under two names, and repeated captures."""
    with explained(os.fspath(study)):
        snapshot = Snapshot.open(study)
        scans = snapshot.scans
        with cluster_for(snapshot.address, options) as cluster:
            cluster.start(len(scans))
            found = check_labels(snapshot, cluster)
            twins = cluster.compute("find_duplicates", duplicates.twins_graph(snapshot))
    pairs = duplicates.duplicate_pairs(snapshot, make_split(scans, snapshot.settings), twins)
    for pair in pairs:
        pair["original"], pair["path"] = scans.column("path")[pair.pop("rows")]
    return replace(found, duplicates=pairs)


@dataclass(frozen=True)
class Grouping:
    manifest: str
    error_rate: float
    people: int
    scans: list[dict[str, str]]
    """The manifest's rows: `path`, `subject` and `doubtful`."""
    refused: dict[str, str]
    """Why each of these paths shows no face. Each is listed under a subject of its own."""

    def as_dict(self) -> dict[str, Any]:
        return asdict(self)

    def __str__(self) -> str:
        doubtful = sum(row["doubtful"] == "yes" for row in self.scans) - len(self.refused)
        return printable(
            f"Sorted {count(len(self.scans) - len(self.refused), 'scan')} into "
            f"{count(self.people, 'person', 'people')}, aiming at an error rate of at most "
            f"{100 * self.error_rate:g}% among the pairs put together.\n"
            f"Marked as doubtful: {doubtful:,}. Refused, and marked too: {len(self.refused):,}.\n"
            f"Manifest: {self.manifest}"
        )


def group(
    source: Address, out: Address, *, error_rate: float = 0.01, **options: Unpack[Options]
) -> Grouping:
    """Sort unlabelled scans into people, and write a manifest that `run` takes.

    Args:
        source: A folder in any layout, or a manifest whose subjects are passed over.
        out: A new CSV file.
        error_rate: The share of the pairs put under one subject that may be of two people.
    """
    source, file = absolute(source), Path(absolute(out))
    if isinstance(error_rate, str) or not 0 < error_rate < 1:
        raise FacesphereError(f"error_rate lies between 0 and 1, such as 0.01, not {error_rate!r}.")
    if is_remote(absolute(out)) or not file.parent.is_dir():
        raise FacesphereError(f"{out}: give a file in a folder that exists on this machine.")
    _check_new(file)
    settings = resolve(options.get("settings"))
    # Range images wait beside the manifest, where a cluster's workers can reach them too.
    with (
        explained(str(file)),
        tempfile.TemporaryDirectory(prefix=".facesphere-group-", dir=file.parent) as scratch,
    ):
        with cluster_for(scratch, options) as cluster, editing(scratch, create=True) as draft:
            listed = Source(source, _unlabelled(source, settings, cluster.monitor))
            recipe = Recipe({}, settings, {name: name for name in IMAGE})
            update_features(draft, listed, recipe, cluster, options.get("batch_size"))
            scans = draft.scans
            if not scans.ok.any():
                raise FacesphereError(f"No face was found. {scans[0].location}: {scans[0].reason}.")
            people, doubtful = sort_into_people(draft, error_rate, cluster)
        rows = _manifest_rows(scans, people, doubtful, file.parent)
        text = io.StringIO()
        writer = csv.DictWriter(text, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)
        _check_new(file)
        Folder(file.parent).write(file.name, text.getvalue().encode("utf-8-sig", "replace"))
    refused = {row["path"]: r.reason for row, r in zip(rows, scans, strict=True) if r.reason}
    for path, reason in list(refused.items())[:5]:
        cluster.monitor.say(f"  refused {path}: {reason}")
    return Grouping(str(file), error_rate, int(people.max()) + 1, rows, refused)


def _check_new(file: Path) -> None:
    if os.path.lexists(file):
        raise FacesphereError(f"{file} exists, and may hold your edits. Give a new name.")


def _unlabelled(source: str, settings: Settings, monitor: Monitor) -> ScanTable:
    """In a folder, each file passes for a person."""
    if open_folder(source).kind() == "directory":
        every = settings.source.model_copy(update={"pattern": _ANY_FILE})
        settings = settings.model_copy(update={"source": every})
    heard = Monitor(quiet=True)
    records = list_scans(source, settings, heard)
    for note in heard.notes[1:]:  # the first counts people
        monitor.say(note)
    tables = records_among([record.path for record in records])
    return stamped(ScanTable(record for record in records if record.path not in tables))


def _manifest_rows(
    scans: ScanTable, people: np.ndarray, doubtful: np.ndarray, folder: Path
) -> list[dict[str, str]]:
    width, found = len(str(len(scans))), zip(people.tolist(), doubtful.tolist(), strict=True)
    rows = []
    for number, record in enumerate(scans):
        path = record.location
        if not is_remote(path) and Path(path).is_relative_to(folder):
            path = Path(path).relative_to(folder).as_posix()
        person, in_doubt = (number, True) if record.reason else next(found)
        rows.append(
            {
                "path": path if as_text(path) == path else f"./{path}",
                "subject": f"{'refused' if record.reason else 'person'}{person + 1:0{width}}",
                "doubtful": "yes" if in_doubt else "no",
            }
        )
    return rows
