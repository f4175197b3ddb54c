"""Both papers' experiments, after the methods' own evaluation."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from facesphere.errors import FacesphereError
from facesphere.evaluation import first_paper, published, second_paper
from facesphere.evaluation.cohort import make_cohort
from facesphere.evaluation.registry import built_in
from facesphere.evaluation.split import Split, by_person
from facesphere.evaluation.templates import Update
from facesphere.graphs.tasks import compute

if TYPE_CHECKING:
    from distributed import Client

    from facesphere.methods import Model
    from facesphere.settings import Settings
    from facesphere.store import Store

SCRATCH = "work/evaluate"
INPUTS = ("depth", "seen", "shf", "gsgf", "lbp3d")


def paper_results(
    store: Store,
    settings: Settings,
    client: Client | None,
    split: Split,
    results: Mapping[str, Any],
    models: Mapping[str, Model],
) -> list[dict[str, Any]]:
    """For each paper its citation, figures and tables."""
    if absent := [name for name in INPUTS if name not in store.arrays]:
        raise FacesphereError(f"The papers' tables need descriptors that are not stored: {absent}.")
    everyone = make_cohort(store.scans, by_person(store.scans, np.ones(len(store.scans), bool)), {})
    needed = {name: p for name, p in everyone.protocols.items() if not name.startswith("neutral")}
    everyone = replace(everyone, protocols=needed)
    methods = {name: built_in()[name] for name in ("shf", *second_paper.COMBINATION.values())}
    lazy = {}
    for label, method in (methods | second_paper.variants(settings)).items():
        templates = Update(store, method, "", everyone.accepted, under=SCRATCH).graph({})
        lazy[label] = everyone.figures(method, templates, tile=settings.evaluation.tile)[0]
    whole, first = compute((lazy, first_paper.graph(store, settings, split, models)), client)
    return [
        {
            "citation": published.FIRST_PAPER,
            "figures": first_paper.figures(results, whole, first, settings.harmonics.degree),
            "tables": first_paper.tables(results, whole, first),
        },
        {
            "citation": published.SECOND_PAPER,
            "figures": second_paper.figures(results, whole),
            "tables": [],
        },
    ]
