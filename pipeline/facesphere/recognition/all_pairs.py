"""Every accepted scan against every other, as a graph that keeps only a few numbers a scan.

A worker holds the templates, 8 kB a scan, and one strip of `STRIP` scans' scores at a time.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from facesphere.cluster.graphs import constant, task
from facesphere.methods.method import Method, Model
from facesphere.methods.templates import PART_ROWS
from facesphere.study import Snapshot
from facesphere.study.arrays import Array
from facesphere_tasks.collection.sigmas import Measure, against_all

if TYPE_CHECKING:
    from dask.delayed import Delayed

STRIP = 256


def template_parts(study: Snapshot, method: Method, model: Model | Delayed) -> list[Delayed]:
    """The accepted scans' templates, in memory alone."""
    rows = np.flatnonzero(study.scans.ok)
    images = {name: study.array(name) for name in method.inputs}
    shared = constant("open_scans", (method.embed, images))
    return [
        task("make_templates", partial(_templates, part), shared, model)
        for part in np.split(rows, np.flatnonzero(np.diff(rows // PART_ROWS)) + 1)
    ]


def _templates(
    rows: np.ndarray, shared: tuple[Callable, dict[str, Array]], model: Model
) -> np.ndarray:
    embed, images = shared
    return embed({name: array.rows(rows) for name, array in images.items()}, model)


def strips(
    stage: str, measure: Measure, templates: Delayed, scans: int, keep: Callable[..., Any]
) -> Delayed:
    """`keep(sigmas, rows)` of each strip: named tuples of arrays, joined into one."""
    parts = [
        task(stage, partial(_strip, measure, keep, start), templates)
        for start in range(0, scans, STRIP)
    ]
    return task(stage, _joined, parts)


def _strip(measure: Measure, keep: Callable[..., Any], start: int, templates: np.ndarray) -> Any:
    rows = np.arange(start, min(start + STRIP, len(templates)))
    return keep(against_all(measure, templates, rows), rows)


def _joined(parts: list[Any]) -> Any:
    return type(parts[0])(*map(np.concatenate, zip(*parts, strict=True)))
