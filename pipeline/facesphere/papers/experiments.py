"""Both papers' experiments, after the methods' own evaluation."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, Any

from facesphere.cluster.graphs import constant
from facesphere.errors import FacesphereError
from facesphere.evaluation.cohort import make_cohort
from facesphere.evaluation.split import by_person
from facesphere.methods.registry import built_in
from facesphere.methods.templates import Embedding
from facesphere.papers import first_paper, published, second_paper
from facesphere.settings.sections import EvaluationSettings
from facesphere.study.table import LOST

if TYPE_CHECKING:
    from facesphere.cluster.cluster import Cluster
    from facesphere.evaluation.run import Evaluation
    from facesphere.settings import Settings
    from facesphere.study import Draft

INPUTS = ("depth", "seen", "shf", "gsgf", "lbp3d")


def paper_results(
    draft: Draft, settings: Settings, evaluation: Evaluation, cluster: Cluster
) -> list[dict[str, Any]]:
    """For each paper its citation, figures and tables. Their templates are not kept."""
    results = evaluation.results
    if absent := [name for name in INPUTS if name not in draft.arrays]:
        raise FacesphereError(f"The papers' tables need descriptors that are not stored: {absent}.")
    rows = by_person(draft.scans, draft.scans.reason != LOST)
    everyone = make_cohort(draft.scans, rows, EvaluationSettings())
    needed = {name: p for name, p in everyone.protocols.items() if not name.startswith("neutral")}
    everyone = replace(everyone, protocols=needed)
    methods = {name: built_in()[name] for name in ("shf", *second_paper.COMBINATION.values())}
    lazy, untrained = {}, constant("plan_papers", {})
    for label, method in (methods | second_paper.variants(settings)).items():
        templates, _ = Embedding(draft, method, everyone.accepted).graph(untrained)
        counted = everyone.count({method: templates}, settings.evaluation.tile)[method.name]
        lazy[label] = everyone.figures(method.name, counted)
    graph = lazy, first_paper.graph(draft, settings, evaluation.split, evaluation.models)
    whole, first = cluster.compute("evaluate", graph)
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
