"""The false accept rates of a study's matcher, measured on its test people."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from facesphere.cluster.graphs import task
from facesphere.methods.matchers import FUSED, MATCHERS
from facesphere.methods.method import Method
from facesphere.methods.templates import Templates
from facesphere_tasks.matching.decisions import Rates, measure_rates

if TYPE_CHECKING:
    from dask.delayed import Delayed

CALIBRATION_SCANS = 1500
"""Rates are measured on a sample of this many test scans: a million pairs."""


def rates_graphs(
    embedded: Mapping[Method, Delayed], rows: np.ndarray, people: np.ndarray
) -> dict[str, Delayed]:
    """Each matcher's `Rates` on some test scans, sorted by person, as JSON; None if they show none.

    They are measured once, since those of `fused` hold those of `surface`.
    """
    if not (matchers := [method for method in MATCHERS if method in embedded]):
        return {}
    first = np.searchsorted(people, people)
    each = max(CALIBRATION_SCANS // max(len(np.unique(people)), 1), 3)
    sample = np.flatnonzero(np.arange(len(people)) - first < each)[:CALIBRATION_SCANS]
    rates = task("calibrate", _rates, embedded[matchers[0]], rows[sample], people[sample])
    return {own.name: task("calibrate", _as_json, rates, own == FUSED) for own in matchers}


def _rates(templates: Templates, rows: np.ndarray, people: np.ndarray) -> Rates | None:
    return measure_rates(templates.read(rows), people) if len(rows) else None


def _as_json(rates: Rates | None, is_adapted: bool) -> dict[str, Any] | None:
    return (rates if is_adapted else rates._replace(study=None)).as_json() if rates else None
