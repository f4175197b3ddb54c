"""Stored range images as small pictures, in data URLs by row."""

from __future__ import annotations

import base64
import io
from collections.abc import Iterable
from functools import partial
from itertools import groupby
from typing import TYPE_CHECKING

import numpy as np
from PIL import Image

from facesphere.cluster.graphs import constant, task
from facesphere.datasets.entries import natural_key
from facesphere.study import ScanTable, Snapshot
from facesphere.study.arrays import IMAGE, Array, by_chunk
from facesphere_tasks.maps.shading import shade

if TYPE_CHECKING:
    from dask.delayed import Delayed

MOST_SHARP, MOST_PICTURED = 600, 6000
"""Scans in review.html's "People" at full size, and at half size."""


def people_of(scans: ScanTable, most: int) -> dict[str, list[int]]:
    """Each person's rows, in the order of the names, up to `most` rows in all."""
    subjects: list[str] = scans.column("subject").tolist()
    place = {name: n for n, name in enumerate(sorted(set(subjects), key=natural_key))}
    rows = sorted(scans.order.tolist(), key=lambda row: place[subjects[row]])[:most]
    return {name: [*own] for name, own in groupby(rows, subjects.__getitem__)}


def portraits(study: Snapshot, rows: Iterable[int]) -> dict[int, str]:
    """Of those rows that have a range image."""
    chunks = _pictured(study, rows)
    images = _images(study) if chunks else []
    return _merged([_drawn(some, False, images) for some in chunks])


def thumbnails_graph(study: Snapshot) -> Delayed:
    """As `portraits`, of the scans in "People"."""
    everyone = [row for rows in people_of(study.scans, MOST_PICTURED).values() for row in rows]
    stage, halved = "draw_faces", len(everyone) > MOST_SHARP
    chunks = _pictured(study, everyone)
    images = constant(stage, _images(study)) if chunks else None
    return task(stage, _merged, [task(stage, partial(_drawn, c, halved), images) for c in chunks])


def _images(study: Snapshot) -> list[Array]:
    return [study.array(name) for name in IMAGE]


def _pictured(study: Snapshot, rows: Iterable[int]) -> list[np.ndarray]:
    """Those of some rows that have a range image, a stored chunk at a time."""
    wanted = np.unique(np.fromiter(rows, int))
    wanted = wanted[study.scans.ok[wanted]]
    if not set(IMAGE) <= study.arrays.keys():
        return []
    return by_chunk(wanted, study.header["chunk_rows"])


def _drawn(rows: np.ndarray, halved: bool, images: list[Array]) -> dict[int, str]:
    pictures = {}
    for row, depth, seen in zip(rows.tolist(), *(own.rows(rows) for own in images), strict=True):
        file, picture = io.BytesIO(), Image.fromarray(shade(depth, seen))
        picture.reduce(1 + halved).save(file, "JPEG", quality=80, optimize=halved)
        pictures[row] = "data:image/jpeg;base64," + base64.b64encode(file.getvalue()).decode()
    return pictures


def _merged(parts: list[dict[int, str]]) -> dict[int, str]:
    return {row: picture for part in parts for row, picture in part.items()}
