"""Every accepted scan against every other, as a graph that keeps only a few numbers a scan.

A worker holds the templates, 8 kB a scan, and one strip of `STRIP` scans' scores at a time.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from facesphere.cluster.graphs import task
from facesphere_tasks.collection.sigmas import Measure, against_all

if TYPE_CHECKING:
    from dask.delayed import Delayed

STRIP = 256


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
