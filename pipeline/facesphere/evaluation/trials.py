"""Many evaluations in one graph, for their headline figures. They leave nothing in a study."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from facesphere.cluster.graphs import task
from facesphere.evaluation.cohort import Cohort, few_pairs_note, make_cohort
from facesphere.evaluation.split import Split, make_split, repeated_splits
from facesphere.evaluation.training import plan_training
from facesphere.methods.inputs import Inputs
from facesphere.methods.models import input_keys
from facesphere.methods.templates import Embedding
from facesphere.study.files import digest
from facesphere_tasks.metrics.bootstrap import by_figure
from facesphere_tasks.metrics.summary import FIRST, ROLES, headline
from facesphere_tasks.metrics.tally import ALL, count_impostors

if TYPE_CHECKING:
    from dask.delayed import Delayed

    from facesphere.cluster.cluster import Cluster
    from facesphere.methods.method import Method
    from facesphere.methods.recipe import Recipe
    from facesphere.settings import Settings
    from facesphere.study import Draft

Trial = tuple[np.ndarray, np.ndarray]
"""One method on one split: its `FIGURES`, and the same for each resample of the study's people."""


@dataclass
class Trials:
    """Builds the graph for one study. Work that two trials have in common is done once."""

    study: Draft
    resamples: int = 0
    notes: list[str] = field(default_factory=list)
    tested: set[str] = field(default_factory=set)
    """The people whom any split tests."""
    _arrays: dict[str, Any] = field(default_factory=dict)
    _templates: dict[str, Delayed] = field(default_factory=dict)
    _figures: dict[str, Delayed] = field(default_factory=dict)

    def graph(
        self, recipe: Recipe, methods: Sequence[Method], repeats: int | None
    ) -> dict[str, list[Delayed]]:
        """For each method that can run, a lazy `Trial` for each split."""
        scans, settings = self.study.scans, recipe.settings
        inputs = Inputs(self.study, recipe, self._arrays)
        if repeats:
            splits = repeated_splits(scans, settings, repeats)
            if settings.evaluation.split == "auto" and "split" in scans.labels:
                self._note("Repeats draw their own splits by person, and ignore the source's.")
        else:
            splits = [(settings, make_split(scans, settings))]
        graph: dict[str, list[Delayed]] = {}
        for number, (own, split) in enumerate(splits):
            cohort = make_cohort(scans, split.test, own.evaluation.model_copy(update={"masks": {}}))
            needed = {n: p for n, p in cohort.protocols.items() if n in (ALL, FIRST, ROLES)}
            cohort = replace(cohort, protocols=needed)
            self.tested |= set(scans.subject[split.test].tolist())
            if not number:
                pairs = count_impostors(cohort.people[scans.ok[cohort.rows]])
                notes = split.notes + cohort.notes + few_pairs_note(pairs)
                self._note(*(f"First split: {note}" if repeats else note for note in notes))
            for method in methods if len(cohort.accepted) else ():
                trial = self._trial(method, inputs, own, split, cohort, settings.seed)
                if trial is not None:
                    graph.setdefault(method.name, []).append(trial)
        return graph

    def _trial(
        self,
        method: Method,
        inputs: Inputs,
        settings: Settings,
        split: Split,
        cohort: Cohort,
        seed: int,
    ) -> Delayed | None:
        study, name = self.study, method.name
        sections = settings.model_dump(mode="json")
        read = sections if method.depends_on is None else ("seed", *method.depends_on)
        learned = [settings.evaluation.model, split.train.tolist(), [sections[n] for n in read]]
        model = digest(name, input_keys(method, inputs.keys), learned if method.train else None)
        key = digest(model, split.test.tolist(), settings.evaluation.protocol, seed)
        if key in self._figures:
            return self._figures[key]
        embedding = digest(model, split.test.tolist()) if method.train else model
        if embedding not in self._templates:
            training = plan_training(study, [method], split, settings, inputs)
            self._note(
                *training.notes, *(f"Skipped {name}: {r}." for r in training.skipped.values())
            )
            if training.skipped:
                return None
            # An untrained method's templates serve every split.
            rows = cohort.accepted if method.train else np.flatnonzero(study.scans.ok)
            made = Embedding(study, method, rows, inputs.computed(method.inputs))
            self._templates[embedding], _ = made.graph(training.models[name].arrays)
        embedded = {method: self._templates[embedding]}
        tally, plan, _ = cohort.count(embedded, settings.evaluation.tile)[name]
        chosen = np.isin(np.unique(study.scans.subject), study.scans.subject[split.test])
        trial = task(f"figures_{name}", headline, tally, plan, self.resamples, seed, chosen)
        return self._figures.setdefault(key, trial)

    def _note(self, *notes: str) -> None:
        self.notes += [note for note in notes if note not in self.notes]


def add_repeats(
    results: dict[str, Any],
    study: Draft,
    recipe: Recipe,
    methods: Sequence[Method],
    repeats: int,
    cluster: Cluster,
) -> None:
    """Give each method of an evaluation's results its figures over seeded splits."""
    trials = Trials(study)
    graph = trials.graph(recipe, [m for m in methods if m.name in results["methods"]], repeats)
    for name, own in cluster.compute("repeat", graph).items():
        results["methods"][name]["repeats"] = by_figure([figures for figures, _ in own])
    results["notes"] += [note for note in trials.notes if not note.startswith("First split")]
