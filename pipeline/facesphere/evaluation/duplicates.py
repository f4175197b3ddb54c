"""The same capture under two names, which flatters every figure."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from facesphere.cluster.graphs import constant, task
from facesphere.study.arrays import by_chunk
from facesphere_tasks.metrics.duplicates import earlier_twins, signatures

if TYPE_CHECKING:
    from dask.delayed import Delayed

    from facesphere.evaluation.split import Split
    from facesphere.study import Snapshot
    from facesphere.study.arrays import Array

TASK_ROWS = 1024


def twins_graph(study: Snapshot) -> Delayed:
    """For each accepted scan, the place among them of the first with the same range image."""
    rows = np.flatnonzero(study.scans.ok)
    if "depth" not in study.arrays or not len(rows):
        return constant("find_duplicates", np.arange(len(rows)))
    depth = constant("open_depth", study.array("depth"))
    parts = [task("sample_depth", _signatures, depth, some) for some in by_chunk(rows, TASK_ROWS)]
    return task("find_duplicates", _twins, parts)


def _signatures(depth: Array, rows: np.ndarray) -> np.ndarray:
    return signatures(depth.rows(rows))


def _twins(parts: list[np.ndarray]) -> np.ndarray:
    return earlier_twins(np.concatenate(parts))


def duplicate_pairs(study: Snapshot, split: Split, twins: np.ndarray) -> list[dict[str, Any]]:
    """Each repeated scan with the first of its kind, for the owner's review."""
    scans, rows = study.scans, np.flatnonzero(study.scans.ok)
    original = np.arange(len(scans))
    original[rows] = rows[twins]
    firsts: dict[str, int] = {}
    for row, fingerprint in enumerate(scans.fingerprint.tolist()):
        if fingerprint:
            original[row] = min(original[row], firsts.setdefault(fingerprint, row))
    side = np.zeros(len(scans), int)
    side[split.train], side[split.test] = -1, 1
    return [
        {
            "rows": [first, row],
            "identical": bool(scans.fingerprint[first] == scans.fingerprint[row]),
            "across_people": bool(scans.subject[first] != scans.subject[row]),
            "across_split": bool(side[first] * side[row] < 0),
        }
        for row, first in enumerate(original.tolist())
        if first != row
    ]


def count_duplicates(pairs: list[dict[str, Any]]) -> tuple[dict[str, int], list[str]]:
    """Counts that name nobody, and the warning."""
    counts = {"scans": len(pairs)}
    counts |= {kind: sum(p[kind] for p in pairs) for kind in ("across_people", "across_split")}
    warning = (
        "Scans that seem to repeat another capture: {scans:,} ({across_people:,} under another "
        "person, {across_split:,} across the split). They distort every figure; review.html "
        "lists them."
    )
    return counts, [warning.format(**counts)] if pairs else []
