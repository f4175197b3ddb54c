"""`align`: each face as a file of its own, for other programs."""

from __future__ import annotations

import csv
import io
import re
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path, PurePath
from typing import Any

import numpy as np

from facesphere.cluster.cluster import Cluster, ClusterOptions
from facesphere.cluster.graphs import task
from facesphere.datasets.ply_files import ply_file
from facesphere.errors import FacesphereError, explained
from facesphere.extraction.clouds import transform_of
from facesphere.extraction.graph import KILLER, batch_size, run_batches
from facesphere.extraction.listing import list_scans
from facesphere.extraction.scans import Reading, find_face
from facesphere.progress import Monitor
from facesphere.settings import SettingsLike, resolve
from facesphere.study import Address, Folder, ScanRecord
from facesphere.study.folder import absolute
from facesphere.study.header import is_study
from facesphere.study.table import as_text
from facesphere.words import count
from facesphere_tasks.maps.cloud import face_cloud, face_mesh
from facesphere_tasks.maps.spherical import find_nasion
from facesphere_tasks.readers.names import split_suffix

TABLE = "alignments.csv"
WORDS = ["path", "subject", "file", "status", "reason"]
NUMBERS = [f"{point}_{axis}" for point in ("nose", "nasion") for axis in "xyz"]
NUMBERS += ["unit_mm", "true_size", *(f"m{row}{column}" for row in "0123" for column in "0123")]
Job = tuple[ScanRecord, str]
"""A scan, and the name of its face's file."""
Row = tuple[str, list[float]]
"""Why a scan was refused; or else its `NUMBERS`."""


def align(
    source: Address,
    out: Address,
    *,
    mesh: bool = False,
    settings: SettingsLike = None,
    quiet: bool = False,
    **cluster: Any,
) -> str:
    """Write each face as a PLY, cropped, aligned and in mm. Returns the address of alignments.csv.

    Args:
        mesh: Write the range image's mesh, with holes filled, in place of the scan's own points.
        cluster: `workers`, `client` and the like, as for `run`.
    """
    folder, monitor, address = Folder(out), Monitor(quiet), absolute(source)
    workers = Cluster(ClusterOptions(**cluster), monitor, "")
    records = list_scans(address, resolve(settings), monitor)
    jobs = list(zip(records, _file_names(records), strict=True))
    with explained(folder.address), workers:
        _check_out(folder, address, jobs)
        if not folder.names():
            folder.create()
        folder.write(TABLE, _table([], {}))  # marks the folder as ours, should this run be stopped
        workers.samples = [records[0].location, folder.url(TABLE)]
        with workers.compiling(["alignment"]):
            workers.start(len(jobs), isolated=True)

        def graph(parts: Sequence[Sequence[Job]], stage: str) -> list[Any]:
            return [task(stage, partial(_write_faces, part, folder, mesh)) for part in parts]

        rows, size = dict[str, Row](), batch_size(len(jobs), workers.threads())
        with monitor.during("Aligning", len(jobs)):
            for part, done in run_batches(workers, "align", jobs, size, graph):
                rows |= done or {name: (KILLER, []) for _, name in part}
                monitor.advance(len(part))
        folder.write(TABLE, _table(jobs, rows))
    refused = [(record.path, rows[name][0]) for record, name in jobs if rows[name][0]]
    monitor.say(f"Wrote {count(len(jobs) - len(refused), 'face')}; {len(refused):,} refused.")
    for path, reason in refused[:5]:
        monitor.say(f"  refused {path}: {reason}")
    return folder.url(TABLE)


def _file_names(records: Sequence[ScanRecord]) -> list[str]:
    """Each scan's path as a PLY below the folder, distinct in any letter case."""
    names: dict[str, str] = {}
    for row, record in enumerate(records):
        parts = re.split(r"[/\\:]+", split_suffix(record.path)[0])
        stem = "/".join(part for part in parts if part.strip(".")) or "scan"
        while stem.casefold() in names:
            stem += f"-{row + 1}"
        names[stem.casefold()] = f"{stem}.ply"
    return list(names.values())


def _check_out(folder: Folder, source: str, jobs: Sequence[Job]) -> None:
    above = map(str, Path(folder.address).parents if folder.is_local else ())
    locations = {absolute(record.location) for record, _ in jobs}
    if any(is_study(Folder(place)) for place in (folder.address, *above)):
        cause = "is in a study, where `forget` would not find these faces"
    elif PurePath(folder.address).is_relative_to(source):
        cause = "is in the source, where the next run would take these faces for more scans"
    elif any(absolute(folder.url(name)) in locations for _, name in jobs):
        cause = "holds the scans themselves"
    elif folder.names() and not folder.read_or_nothing(TABLE).startswith(_table([], {})):
        cause = "holds other files"
    else:
        return
    raise FacesphereError(f"{folder.address} {cause}. Give --out a new folder elsewhere.")


def _write_faces(jobs: Sequence[Job], folder: Folder, mesh: bool) -> dict[str, Row]:
    rows: dict[str, Row] = {}
    for listed, name in jobs:
        outcome, image, scan = find_face(Reading(listed.location, listed.options))
        record = replace(listed, **outcome)
        if image is None or scan is None:
            rows[name] = record.reason, []
            continue
        transform, found = transform_of(record), record.found
        if mesh:
            file = ply_file(*face_mesh(image.depth))
        else:
            file = ply_file(face_cloud(scan.surface_points(), transform, image).points)
        folder.write(name, file, durable=False)
        tip, nasion = [0, 0, 0, 1], [0, *find_nasion(image.depth), 1]
        landmarks = np.linalg.solve(transform, np.transpose([tip, nasion]))[:3].T
        rows[name] = "", [*landmarks.flat, found["unit_mm"], found["true_size"], *transform.flat]
    return rows


def _table(jobs: Sequence[Job], rows: dict[str, Row]) -> bytes:
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(WORDS + NUMBERS)
    for record, name in jobs:
        reason, numbers = rows[name]
        file, status = ("", "refused") if reason else (name, "ok")
        words = map(as_text, (record.path, record.subject, file, status, reason))
        writer.writerow([*words, *([f"{n:.12g}" for n in numbers] or [""] * len(NUMBERS))])
    return text.getvalue().encode("utf-8-sig", "backslashreplace")
