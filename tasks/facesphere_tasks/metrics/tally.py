"""What a tile of the score matrix leaves behind, so that the matrix need never be whole.

Genuine pairs are few and are scored first. Each tile then counts its impostor scores against
them, and the tallies of tiles merge, in any grouping, to the same result.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from facesphere_tasks.jit import kernel
from facesphere_tasks.metrics.protocols import Gallery, Protocol
from facesphere_tasks.metrics.verification import HEADLINE_FAR, Ladder, ladder_of

ALL = "all_vs_all"
KEPT = 2**15
"""The size of the sample of impostor pairs, and the fewest of the highest that are kept."""
MOST_KEPT, LARGE_SAMPLE = 6_500_000, 2_000_000
"""The first reaches the headline threshold of 100,000 scans. With more, the sample grows to the
second, and gives that threshold's false accept rate to within a few percent of itself."""
_GUESS_STEP = 61


class Pairs(NamedTuple):
    """Scored pairs of scans, i < j."""

    i: np.ndarray
    j: np.ndarray
    scores: np.ndarray

    def pick(self, which: np.ndarray | slice) -> Pairs:
        return Pairs(self.i[which], self.j[which], self.scores[which])


def join(parts: Sequence[Pairs]) -> Pairs:
    return Pairs(*map(np.concatenate, zip(*parts, strict=True)))


def pairs_at(scores: np.ndarray, chosen: np.ndarray, row: int, column: int) -> Pairs:
    """The `chosen` cells of a tile whose corner is at (row, column)."""
    i, j = np.divmod(np.flatnonzero(chosen).astype(np.int32), scores.shape[1])
    return Pairs(i + row, j + column, scores[i, j])


class Plan(NamedTuple):
    """What every tile needs to know."""

    people: np.ndarray
    """(scans,) ascending numbers."""
    protocols: Mapping[str, Protocol]
    genuine: Pairs
    """The pairs of one person that count, in order of i and then j."""
    ladders: Mapping[str, Ladder]
    """Each protocol's genuine scores."""
    mated: Mapping[str, np.ndarray]
    """For each gallery, every probe's best score against its own person; −inf if there is none."""
    tail: int
    """So many of the highest impostor pairs are kept,"""
    floor: float
    """and none that scores less than this."""
    stride: int


def make_plan(
    people: np.ndarray, protocols: Mapping[str, Protocol], genuine: Pairs, floor: float = -np.inf
) -> Plan:
    genuine = genuine.pick(np.lexsort([genuine.j, genuine.i]))
    ladders, mated = {}, {}
    for name, protocol in protocols.items():
        held = genuine.pick(protocol.holds(genuine.i, genuine.j))
        ladders[name] = ladder_of(held.scores)
        if isinstance(protocol, Gallery):
            mated[name] = np.full(len(people), -np.inf, np.float32)
            probe = np.where(protocol.probes[held.i], held.i, held.j)
            np.fmax.at(mated[name], probe, held.scores)
    impostors = count_impostors(people)
    tail = _tail_size(impostors)
    stride = max(1, impostors // (LARGE_SAMPLE if tail == MOST_KEPT else KEPT))
    return Plan(people, protocols, genuine, ladders, mated, tail, floor, stride)


def count_impostors(people: np.ndarray) -> int:
    """The pairs of scans that are of two people."""
    return (len(people) ** 2 - int((np.bincount(people) ** 2).sum())) // 2


def _tail_size(impostors: int) -> int:
    return min(max(KEPT, int(1.25 * HEADLINE_FAR * impostors)), MOST_KEPT)


def floor_of(scores: np.ndarray, people: np.ndarray, impostors: int) -> float:
    """A score that somewhat more of a cohort's `impostors` pairs exceed than are to be kept.

    It is found from all pairs of some thousand of the scans, drawn by lot.
    """
    drawn = scores[(people[:, None] < people) & ~np.isnan(scores)]
    above = max(1000, int(1.6 * len(drawn) * _tail_size(impostors) / max(impostors, 1)))
    return float(np.partition(drawn, -above)[-above]) if above < len(drawn) else -np.inf


class Tally(NamedTuple):
    """The impostor scores of some tiles. Mappings are by protocol."""

    impostors: dict[str, int]
    false_accepts: dict[str, np.ndarray]
    """How many are at least as high as each of the plan's genuine scores."""
    ahead: dict[str, np.ndarray]
    """For each probe, the other people who score at least as high as its own."""
    straddling: dict[str, np.ndarray]
    """The same for people whose enrolled scans lie in several tiles, as probe << 32 | person."""
    rival: dict[str, np.ndarray]
    """For each probe, the best score of another person."""
    impostor_pairs: np.ndarray
    """For each scan, the impostor pairs that it is in."""
    highest: Pairs
    sample: Pairs

    def as_arrays(self) -> dict[str, np.ndarray]:
        """By field, or by field/protocol."""
        arrays: dict[str, np.ndarray] = {}
        for field, value in self._asdict().items():
            if isinstance(value, dict):
                arrays |= {f"{field}/{name}": np.asarray(own) for name, own in value.items()}
            elif isinstance(value, Pairs):
                arrays |= {f"{field}/{name}": own for name, own in value._asdict().items()}
            else:
                arrays[field] = value
        return arrays

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> Tally:
        fields: dict[str, Any] = {field: {} for field in cls._fields}
        for key, array in arrays.items():
            field, _, name = key.partition("/")
            if name:
                fields[field][name] = array if array.ndim else int(array)
            elif field in fields:
                fields[field] = array
        for kept in ("highest", "sample"):
            fields[kept] = Pairs(**fields[kept])
        return cls(**fields)


def tally_tile(scores: np.ndarray, row: int, column: int, plan: Plan) -> Tally:
    """Tally the cells above the diagonal of a tile whose corner is at (row, column)."""
    i = np.arange(row, row + scores.shape[0], dtype=np.int32)
    j = np.arange(column, column + scores.shape[1], dtype=np.int32)
    scores = np.ascontiguousarray(scores, np.float32)
    if plan.people[i[-1]] >= plan.people[j[0]]:  # from here on, all but impostors are NaN
        scores = np.where(plan.people[i, None] < plan.people[j], scores, np.float32(np.nan))
    impostors, false_accepts, ahead, straddling, rival = {}, {}, {}, {}, {}
    for name, protocol in plan.protocols.items():
        held = None if name == ALL else protocol.holds(i[:, None], j)
        impostors[name], false_accepts[name] = plan.ladders[name].climb(scores, held)
        if isinstance(protocol, Gallery):
            found = _search(scores, i, j, protocol, plan.mated[name], plan.people)
            ahead[name], straddling[name], rival[name] = found
    impostor_pairs = np.zeros(len(plan.people), np.int32)
    _count_scored(scores, impostor_pairs[row:], impostor_pairs[column:])
    kept = _tail(scores, row, column, plan), _sample(scores, i, j, plan.stride)
    return Tally(impostors, false_accepts, ahead, straddling, rival, impostor_pairs, *kept)


@kernel
def _count_scored(scores: np.ndarray, by_row: np.ndarray, by_column: np.ndarray) -> None:
    for i in range(scores.shape[0]):
        scored = np.int32(0)
        for j in range(scores.shape[1]):
            is_scored = np.int32(scores[i, j] == scores[i, j])
            by_column[j] += is_scored
            scored += is_scored
        by_row[i] += scored


def _tail(scores: np.ndarray, row: int, column: int, plan: Plan) -> Pairs:
    """A tile's highest pairs. A guess from a few of its cells spares a look at most of them."""
    few, enough = scores.ravel()[::_GUESS_STEP], 2 * plan.tail // _GUESS_STEP
    few = few[few >= plan.floor]
    guess = np.partition(few, -enough)[-enough] if 0 < enough < len(few) else plan.floor
    chosen = scores >= guess
    if guess > plan.floor and np.count_nonzero(chosen) < plan.tail:
        chosen = scores >= plan.floor
    return _highest([pairs_at(scores, chosen, row, column)], plan.tail)


def _sample(scores: np.ndarray, i: np.ndarray, j: np.ndarray, stride: int) -> Pairs:
    """Every scan meets every `stride`-th other, starting from a place scrambled by its number."""
    starts = ((i.astype(np.int64) * 2654435761 >> 12) - j[0]) % stride
    places = starts[:, None] + np.arange(0, len(j), stride)
    rows, columns = np.nonzero(places < len(j))[0], places[places < len(j)]
    pairs = Pairs(i[rows], j[columns], scores[rows, columns])
    return pairs.pick(~np.isnan(pairs.scores))


def _search(
    scores: np.ndarray,
    i: np.ndarray,
    j: np.ndarray,
    gallery: Gallery,
    mated: np.ndarray,
    people: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    ahead, rival = np.zeros(len(mated), np.int32), np.full(len(mated), -np.inf, np.float32)
    sizes, straddling = np.bincount(people[gallery.enrolled]), []
    for axis, searching, searched in ((1, i, j), (0, j, i)):
        enrolled = gallery.enrolled[searched]
        others = np.moveaxis(scores.compress(enrolled, axis), axis, 1)
        whose, starts, here = np.unique(
            people[searched[enrolled]], return_index=True, return_counts=True
        )
        if len(whose) < others.shape[1]:
            others = np.fmax.reduceat(others, starts, axis=1)
        beaten, whole = others >= mated[searching, None], here == sizes[whose]
        probe, person = np.nonzero(partly := beaten[:, ~whole] & gallery.probes[searching, None])
        straddling.append(searching[probe].astype(np.int64) << 32 | whose[~whole][person])
        ahead[searching] += beaten.sum(1, dtype=np.int32) - partly.sum(1, dtype=np.int32)
        rival[searching] = np.fmax(rival[searching], np.fmax.reduce(others, 1, initial=-np.inf))
    return ahead, np.concatenate(straddling), rival


def _highest(parts: Sequence[Pairs], count: int) -> Pairs:
    """Of tens of millions of pairs, so they are not joined before they are thinned."""
    if sum(len(part.scores) for part in parts) <= count:
        return join(parts)
    scores = np.concatenate([part.scores for part in parts])
    scores.partition(-count)
    floor, tied = scores[-count], int((scores[-count:] == scores[-count]).sum())
    del scores
    masks = [part.scores > floor for part in parts]
    for part, kept in zip(parts, masks, strict=True):
        ties = np.flatnonzero(part.scores == floor)[:tied]
        kept[ties], tied = True, tied - len(ties)
    return Pairs(
        *(np.concatenate([*map(np.compress, masks, own)]) for own in zip(*parts, strict=True))
    )


def merge(tallies: Sequence[Tally], plan: Plan) -> Tally:
    """The tally of all their tiles."""
    return Tally(
        {name: sum(t.impostors[name] for t in tallies) for name in plan.protocols},
        {name: reduce(np.add, (t.false_accepts[name] for t in tallies)) for name in plan.protocols},
        {name: reduce(np.add, (t.ahead[name] for t in tallies)) for name in plan.mated},
        {name: np.concatenate([t.straddling[name] for t in tallies]) for name in plan.mated},
        {name: reduce(np.maximum, (t.rival[name] for t in tallies)) for name in plan.mated},
        reduce(np.add, (t.impostor_pairs for t in tallies)),
        _highest([t.highest for t in tallies], plan.tail),
        join([t.sample for t in tallies]),
    )
