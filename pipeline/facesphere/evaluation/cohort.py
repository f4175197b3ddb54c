"""Scans that are compared with each other, and the protocols that their labels allow."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property, partial
from operator import attrgetter, itemgetter
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from facesphere.cluster.graphs import constant, task
from facesphere.errors import FacesphereError
from facesphere.evaluation.masks import read_mask
from facesphere.evaluation.scorer import Scorer
from facesphere.evaluation.similarity import counter_graph, score_matrix, tally_graphs, tile_size
from facesphere.evaluation.split import label
from facesphere.methods.matchers import FUSED, MATCHERS, SURFACE
from facesphere.methods.registry import is_built_in
from facesphere.settings.sections import EvaluationSettings
from facesphere_tasks.matching.fused import adaptation_scores
from facesphere_tasks.metrics import protocols as rules
from facesphere_tasks.metrics.summary import FIRST, ROLES, summarise
from facesphere_tasks.metrics.tally import ALL
from facesphere_tasks.metrics.verification import ENOUGH_ERRORS, HEADLINE_FAR
from facesphere_tasks.selection.blocks import numbered

if TYPE_CHECKING:
    from dask.delayed import Delayed

    from facesphere.methods.method import Method
    from facesphere.study import Draft, ScanTable

MOST_GENUINE_PAIRS = 20_000_000
MOST_VALUES = 50
"""A label with more values than this is no grouping."""
_PATH = re.compile(r"^[/\\~]|[^\d][/\\].*[/\\]")
PLAIN = {
    "pose": ("", "frontal", "front", "neutral", "none", "0"),
    "occlusion": ("", "none", "no", "false", "0"),
}
"""The values of these labels that a neutral scan may have."""
TITLES = {
    ALL: "All against all",
    FIRST: "First scan against the rest",
    ROLES: "Gallery against probes",
    "within_session": "Within a session (ROC I-style)",
    "any_session": "Within and across sessions (ROC II-style)",
    "across_sessions": "Across sessions (ROC III-style)",
    "neutral_vs_neutral": "Neutral against neutral",
    "neutral_vs_non_neutral": "Neutral against non-neutral",
}


class Counting(NamedTuple):
    """One method's lazy `Tally` and `Plan`, and the files of its scores that were staged."""

    tally: Delayed
    plan: Delayed
    scores: Delayed


@dataclass(frozen=True)
class Cohort:
    scans: ScanTable
    rows: np.ndarray
    """Rows of the study, sorted by person."""
    protocols: Mapping[str, rules.Protocol]
    captures: np.ndarray
    """A number for each row, which the frames of one capture share."""
    notes: list[str] = field(default_factory=list)

    @cached_property
    def people(self) -> np.ndarray:
        return numbered(self.scans.subject[self.rows])

    @cached_property
    def accepted(self) -> np.ndarray:
        return self.rows[self.scans.ok[self.rows]]

    @cached_property
    def _shared(self) -> tuple[Delayed, ...]:
        """What the graph holds once for all methods."""
        rows = np.where(self.scans.ok[self.rows], self.rows, -1).astype(np.int32)
        labels = {
            name: values[self.rows]
            for name, values in self.scans.labels.items()
            if name != "split" and _is_grouping(values[self.rows])
        }
        shared = (rows, (self.people, self.protocols, self.captures), labels)
        return tuple(constant("describe_cohort", value) for value in shared)

    def figures(self, name: str, counted: Counting, resamples: int = 0, seed: int = 0) -> Delayed:
        """A method's lazy figures."""
        labels = self._shared[2]
        return task(f"figures_{name}", summarise, *counted[:2], labels, resamples, seed)

    def count(
        self,
        templates: Mapping[Method, Delayed],
        tile: int | None,
        study: Draft | None = None,
        keep_scores: bool = False,
    ) -> dict[str, Counting]:
        """All pairs under each method. The `study` is where scores and checkpoints are staged."""
        (rows, layout, _), scans = self._shared, len(self.rows)
        tile, counters = tile_size(scans, tile), {}
        for method, own in templates.items():
            name, adds = method.name, adaptation_scores if method == FUSED else None
            make = partial(Scorer, name, method.compare, trusted=is_built_in(method), adds=adds)
            matrix = score_matrix(study, name, scans, tile) if study and keep_scores else None
            scorer = task(f"plan_{name}", make, own, rows)
            counters[method] = counter_graph(name, scorer, self.people, layout, matrix)
        families = [[method] for method in templates]
        if SURFACE in templates and FUSED in templates:
            families = [[SURFACE, FUSED], *(own for own in families if own[0] not in MATCHERS)]
        files = constant("open_checkpoints", study.files.under()) if study else None
        counted = {}
        for family in families:
            # A user's code may have changed under the same version.
            checkpoints = files if is_built_in(family[0]) else None
            together = {method.name: counters[method] for method in family}
            for name, graph in tally_graphs(together, scans, tile, checkpoints).items():
                tally, scores = (task(f"merge_{name}", itemgetter(side), graph) for side in (0, 1))
                plan = task(f"plan_{name}", attrgetter("plan"), together[name])
                counted[name] = Counting(tally, plan, scores)
        return counted

    def titles(self) -> dict[str, Any]:
        return {name: TITLES.get(name, name) for name in self.protocols}


def few_pairs_note(impostor_pairs: int) -> list[str]:
    needed = round(ENOUGH_ERRORS / HEADLINE_FAR)
    note = (
        f"A false accept rate of {HEADLINE_FAR:.1%} needs {needed:,} impostor pairs to be steady, "
        f"and there are {impostor_pairs:,}."
    )
    return [note] if impostor_pairs < needed else []


def _is_grouping(column: np.ndarray) -> bool:
    """Results can be shared, so a column of paths is not reported."""
    values = np.unique(column).tolist()
    return 1 < len(values) <= MOST_VALUES and not any(map(_PATH.search, values))


def make_cohort(scans: ScanTable, rows: np.ndarray, options: EvaluationSettings) -> Cohort:
    people, captures = numbered(scans.subject[rows]), capture_numbers(scans, rows)
    sizes = np.bincount(people)
    if (genuine := int((sizes * (sizes - 1) // 2).sum())) > MOST_GENUINE_PAIRS:
        raise FacesphereError(
            f"These scans make {genuine:,} genuine pairs, and the limit is {MOST_GENUINE_PAIRS:,}. "
            f"One person has {sizes.max():,} scans: check the subjects, or keep fewer of each."
        )
    everyone = np.ones(len(rows), bool)
    enrol_first = partial(rules.enrol_first, people, captures=captures)
    protocols = {ALL: rules.Protocol(), FIRST: enrol_first(everyone, everyone)}
    notes = _capture_notes(people, captures)
    session, expression, role = (
        np.char.lower(label(scans, name)[rows]) for name in ("session", "expression", "role")
    )
    neutral = expression == "neutral"
    expressive = ~neutral & (expression != "")
    for name, plain in PLAIN.items():
        neutral &= np.isin(np.char.lower(label(scans, name)[rows]), plain)
    if options.protocol == "bosphorus":
        if not neutral.any():
            raise FacesphereError(
                "The Bosphorus protocol enrols neutral, frontal, uncovered scans, and the labels "
                "`expression`, `pose` and `occlusion` show none."
            )
        role = np.where(rules.first_scans(people, neutral), "gallery", "probe")
    if (roles := set(role.tolist()) - {""}) == {"gallery", "probe"}:
        gallery = protocols[ROLES] = rules.enrol(
            people, role == "gallery", role == "probe", captures
        )
        notes.append(
            f"Ranks are of {gallery.probes.sum():,} probes in a gallery of "
            f"{gallery.enrolled.sum():,} scans."
        )
        if strangers := gallery.strangers.sum():
            notes[-1] += f" Searches by strangers: {strangers:,}."
        if others := np.isin(np.char.lower(np.delete(label(scans, "role"), rows)), [*roles]).sum():
            notes.append(
                f"Scans that have a role, but are not tested: {others:,}. "
                "--set evaluation.split=none tests everyone."
            )
    elif roles & {"gallery", "probe"}:
        notes.append(
            "`role` is taken for an ordinary label. To decide the ranks, the test scans must have "
            "both gallery and probe, and no other value."
        )
    if len(set(session.tolist()) - {""}) > 1:
        codes = np.where(session == "", -1, numbered(session))
        protocols["within_session"] = rules.Sessions(codes, same=True)
        if (codes < 0).any():
            protocols["any_session"] = rules.Sessions(codes, same=None)
        protocols["across_sessions"] = rules.Sessions(codes, same=False)
    if neutral.any() and expressive.any():
        protocols["neutral_vs_neutral"] = enrol_first(neutral, neutral)
        protocols["neutral_vs_non_neutral"] = enrol_first(neutral, expressive)
    for name, address in options.masks.items():
        if name in TITLES:
            raise FacesphereError(f"The mask {address} needs another name: {name} is built in.")
        protocols[name] = _listed(address, scans, rows, options.signatures)
    return Cohort(scans, rows, protocols, captures, notes)


def capture_numbers(scans: ScanTable, rows: np.ndarray) -> np.ndarray:
    """A number for each of some rows, equal where both the subject and a `capture` label are."""
    labels, people = label(scans, "capture")[rows], numbered(scans.subject[rows]).astype(np.int64)
    own = np.where(labels == "", len(rows) + np.arange(len(rows)), numbered(labels))
    return numbered(people << 32 | own)


def _capture_notes(people: np.ndarray, captures: np.ndarray) -> list[str]:
    frames = np.bincount(captures)
    if not (pairs := int((frames * (frames - 1) // 2).sum())):
        return []
    notes = [
        f"Pairs left out, as their `capture` label shows two frames of one capture: {pairs:,}. "
        "They count neither as genuine pairs nor as probe against gallery."
    ]
    alone = (frames[captures] > 1) & (frames[captures] == np.bincount(people)[people])
    if alone.any():
        notes.append(
            f"People with no genuine pair, as all their scans have one value of `capture`: "
            f"{len(np.unique(people[alone])):,} of {people[-1] + 1:,}. If those are separate "
            "captures, give each its own value, or rename the column."
        )
    return notes


def _listed(
    address: str, scans: ScanTable, rows: np.ndarray, signatures: str | None
) -> rules.Listed:
    number = np.full(len(scans), -1)
    number[rows] = np.arange(len(rows))
    i, j = (number[side] for side in read_mask(address, scans, signatures))
    tested = (i >= 0) & (j >= 0) & (i != j)
    if not tested.any():
        raise FacesphereError(
            f'The mask {address} marks no pair of test scans. With split = "none", all are tested.'
        )
    return rules.Listed(np.unique(rules.pair_keys(i[tested], j[tested])))
