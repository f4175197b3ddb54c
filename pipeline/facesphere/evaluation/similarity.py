"""All pairs of a cohort, tile by tile, down to one tally.

The scans are cut into a bounded number of bands, and a task counts the tiles between two bands.
"""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from operator import itemgetter
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

import facesphere
from facesphere.cluster.graphs import FAN_IN, reduce, task
from facesphere.evaluation.scorer import BLOCK, LARGE_BLOCK, LARGE_COHORT, Scorer
from facesphere.study.arrays import NewArray
from facesphere.study.checkpoints import Results, remembered
from facesphere.study.files import Files, checksum, digest
from facesphere.study.layout import SCORES
from facesphere_tasks.metrics import tally
from facesphere_tasks.metrics.protocols import Protocol
from facesphere_tasks.metrics.tally import Pairs, Plan, Tally
from facesphere_tasks.selection.blocks import whole_people

if TYPE_CHECKING:
    from dask.delayed import Delayed

    from facesphere.study import Draft

Layout = tuple[np.ndarray, Mapping[str, Protocol], np.ndarray]
"""Each scan's person, the protocols, and each scan's capture."""
Counted = tuple[Tally, dict[str, str]]
"""A tally, and the name and checksum of each file of scores that was staged with it."""
MOST_BANDS = 32
"""These make 528 tasks, each of a few seconds at 200,000 scans."""
GENUINE_RUN = 32
"""Genuine pairs are scored within runs of whole people of about this many scans."""
GENUINE_TASK = 4096
FLOOR_SCANS = 4096


def tile_size(scans: int, asked: int | None = None) -> int:
    """Whole blocks. Unless `asked`: enough tiles to share out, none above four million scores."""
    size = asked or BLOCK * int(np.clip(np.ceil(scans / (3 * BLOCK)), 2, 8))
    return size + -size % (LARGE_BLOCK if scans > LARGE_COHORT else BLOCK)


@dataclass(frozen=True)
class ScoreMatrix:
    """One method's array of scores.zarr, with a chunk for each tile."""

    array: NewArray
    files: Files

    def stage(self, scores: np.ndarray, down: slice, across: slice, plan: Plan) -> dict[str, str]:
        """A tile and its mirror image. Its genuine scores become the ones that were counted."""
        row, column = down.start, across.start
        i, j, genuine = plan.genuine.pick(slice(*np.searchsorted(plan.genuine.i, [row, down.stop])))
        here = (column <= j) & (j < across.stop)
        scores[i[here] - row, j[here] - column] = genuine[here]
        encoded = dict(self.array.metadata()) if row == column == 0 else {}
        if row == column:
            scores[j[here] - row, i[here] - column] = genuine[here]
        else:
            encoded |= self.array.encode((across, down), scores.T)
        encoded |= self.array.encode((down, across), scores)
        return {name: self.files.stage(name, data) for name, data in encoded.items()}


def score_matrix(draft: Draft, method: str, scans: int, tile: int) -> ScoreMatrix:
    path, chunks = f"{SCORES}/{method}", (min(tile, scans),) * 2
    array = NewArray(path, (scans, scans), chunks, "f4", ["scan", "other_scan"], compressed=False)
    return ScoreMatrix(array, draft.published.under(path))


class Counter(NamedTuple):
    """What a task needs to count one method's tiles."""

    scorer: Scorer
    plan: Plan
    matrix: ScoreMatrix | None
    key: str
    """A hash of all that decides a tally."""


def counter_graph(
    name: str, scorer: Delayed, people: np.ndarray, layout: Delayed, matrix: ScoreMatrix | None
) -> Delayed:
    """The lazy `Counter` of a lazy `Scorer`. `layout` is a lazy `Layout`, shared by all methods."""
    genuine = [
        task(f"genuine_{name}", _genuine_pairs, scorer, layout, span.start, span.stop)
        for span in whole_people(people, GENUINE_TASK)
    ]
    return task(f"plan_{name}", partial(_counter, matrix), scorer, layout, genuine)


def tally_graphs(
    counters: Mapping[str, Delayed], scans: int, tile: int, checkpoints: Delayed | None = None
) -> dict[str, Delayed]:
    """Each method's lazy `Counted`. A method after the first only `adds` to the first's scores.

    With `checkpoints`, a study's `Files`, an interrupted evaluation goes on from finished tasks.
    """
    band = tile * -(-scans // (tile * MOST_BANDS))
    bands = [range(start, min(start + band, scans), tile) for start in range(0, scans, band)]
    stage, together = f"compare_{next(iter(counters))}", list(counters.values())
    parts = [
        task(stage, partial(_count_bands, down, across), together, checkpoints)
        for place, down in enumerate(bands)
        for across in bands[place:]
    ]
    # With a tree for each method, Dask would finish one while the other's tallies pile up. Only
    # the last merge, which needs the most memory, takes one method at a time.
    stage, size = f"merge_{next(iter(counters))}", -(-len(parts) // FAN_IN)
    branches = [
        reduce(stage, _merge_each, parts[start : start + size], together)
        for start in range(0, len(parts), size)
    ]
    graphs = {}
    for place, (name, counter) in enumerate(counters.items()):
        own = [task(f"merge_{name}", itemgetter(place), branch) for branch in branches]
        graphs[name] = reduce(f"merge_{name}", _merge, own, counter)
    return graphs


def _genuine_pairs(scorer: Scorer, layout: Layout, first: int, stop: int) -> Pairs:
    people, captures, parts = layout[0][first:stop], layout[2][first:stop], []
    for run in whole_people(people, GENUINE_RUN):
        span = slice(first + run.start, first + run.stop)
        same = np.triu(people[run, None] == people[run], 1) & (captures[run, None] != captures[run])
        parts.append(tally.pairs_at(scorer.tile(span, span), same, span.start, span.start))
    return tally.join(parts)


def _counter(
    matrix: ScoreMatrix | None, scorer: Scorer, layout: Layout, genuine: list[Pairs]
) -> Counter:
    (people, protocols, _), floor = layout, -np.inf
    if len(people) > LARGE_COHORT:
        some = np.sort(np.random.default_rng(0).choice(len(people), FLOOR_SCANS, replace=False))
        scores = replace(scorer, rows=scorer.rows[some]).tile(np.s_[:], np.s_[:])
        floor = tally.floor_of(scores, people[some], tally.count_impostors(people))
    plan = tally.make_plan(people, protocols, tally.join(genuine), floor)
    rules = [np.asarray(value) for rule in protocols.values() for value in vars(rule).values()]
    key = digest(
        (facesphere.__version__, scorer.name, list(protocols), floor, matrix is None),
        [part.checksum for part in scorer.templates.parts],
        [checksum(a) if a.ndim else a.item() for a in (scorer.rows, people, *plan.genuine, *rules)],
    )
    return Counter(scorer, plan, matrix, key)


def _count_bands(
    down: range, across: range, counters: Sequence[Counter], checkpoints: Files | None
) -> list[Counted]:
    """`down` and `across` step from tile to tile."""

    def count() -> Results:
        each = _count_tiles(down, across, counters)
        return [own.as_arrays() | {"staged": np.array(json.dumps(staged))} for own, staged in each]

    def unpacked(results: Results) -> list[Counted]:
        return [(Tally.from_arrays(own), json.loads(own["staged"].item())) for own in results]

    def has_its_scores(results: Results) -> bool:
        assert checkpoints
        staged = {name: own for _, files in unpacked(results) for name, own in files.items()}
        return all(map(replace(checkpoints, checksums=staged, pending=True).find, staged))

    key = digest([counter.key for counter in counters], str(down), str(across))
    return unpacked(remembered(checkpoints, key, count, has_its_scores))


def _count_tiles(down: range, across: range, counters: Sequence[Counter]) -> list[Counted]:
    totals: list[Counted] = []
    for row, column in ((row, column) for row in down for column in across if row <= column):
        spans = slice(row, row + down.step), slice(column, column + down.step)
        first, *others = (counter.scorer for counter in counters)
        base = first.tile(*spans)
        tiles = [base, *(scorer.added_to(base, *spans) for scorer in others)]
        counted = []
        for scores, (_, plan, matrix, _) in zip(tiles, counters, strict=True):
            staged = matrix.stage(scores, *spans, plan) if matrix else {}
            counted.append((tally.tally_tile(scores, row, column, plan), staged))
        totals = _merge_each([totals, counted], counters) if totals else counted
    return totals


def _merge_each(parts: Sequence[list[Counted]], counters: Sequence[Counter]) -> list[Counted]:
    return [*map(_merge, zip(*parts, strict=True), counters)]


def _merge(parts: Sequence[Counted], counter: Counter) -> Counted:
    tallies, staged = zip(*parts, strict=True)
    return tally.merge(tallies, counter.plan), {n: c for own in staged for n, c in own.items()}
