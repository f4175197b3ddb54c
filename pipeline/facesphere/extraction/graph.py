"""The lazy graph from files to rows of features, which `run` stores and `features` returns.

A task takes a batch of scans all the way, so their points stay on the worker that read them.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

import numpy as np

from facesphere.cluster.graphs import constant, task
from facesphere.errors import FacesphereError
from facesphere.extraction.scans import Outcome, Reading, find_face
from facesphere.methods.recipe import Recipe
from facesphere.study.arrays import blank
from facesphere_tasks.maps.grid import MASK, RangeImage, X, Y

if TYPE_CHECKING:
    import dask.array as da
    from dask.delayed import Delayed

    from facesphere.cluster.cluster import Cluster

T = TypeVar("T")
KILLER = "it killed every worker that read it, most likely by using too much memory"
MOST_KILLERS = 4
"""If this many scans in a row kill workers before any is read, the workers are at fault."""


class Rows(NamedTuple):
    """What one task has computed."""

    keys: list[str]
    """The scan key of each row."""
    arrays: dict[str, np.ndarray]
    outcomes: list[Outcome]
    """Of each file that was read, whether or not it has a row."""


def batch_size(scans: int, threads: int) -> int:
    """Small enough to share out evenly; large enough for few tasks, and few files."""
    return max(min(math.ceil(scans / (4 * threads)), 48), min(scans // 2048, 256), 1)


def batches(items: Sequence[T], size: int) -> list[Sequence[T]]:
    return [items[start : start + size] for start in range(0, len(items), size)]


def run_batches(
    cluster: Cluster,
    stage: str,
    items: Sequence[T],
    size: int,
    graph: Callable[[list[Sequence[T]], str], list[Delayed]],
) -> Iterator[tuple[Sequence[T], Any]]:
    """Each batch with its result, as it ends; then, with None, the items that kill workers.

    `graph(batches, stage)` gives a task for each batch.
    """
    parts, suspects, killers = batches(items, size), list[T](), list[T]()
    for number, result in cluster.each(stage, graph(parts, stage)):
        if result is None:
            suspects += parts[number]
        else:
            yield parts[number], result
    # Dask blames every task that a dead worker had, so each suspect then runs alone.
    alone, any_done = f"{stage}_alone", len(suspects) < len(items)
    for suspect in suspects:
        [(_, result)] = cluster.each(alone, graph([[suspect]], alone))
        if result is None:
            killers.append(suspect)
        else:
            any_done = True
            yield [suspect], result
        if len(killers) >= MOST_KILLERS and not any_done:
            cluster.survived(None)
    if killers:
        yield killers, None


def extraction_graph(
    parts: Sequence[Sequence[Reading]],
    recipe: Recipe,
    deliver: Callable[[Callable[[], Rows], int], Any],
    stage: str = "extract",
) -> list[Delayed]:
    """A task for each batch of files. Its result is `deliver(work, number of the batch)`.

    `deliver` runs on the worker, and calls `work` unless it has the rows from an earlier attempt.
    """
    import dask

    shared, tasks = constant(f"plan_{stage}", (recipe, deliver)), []
    for number, part in enumerate(parts):
        with dask.annotate(priority=-number):  # in the order of the files, as a disk likes it
            tasks.append(task(stage, partial(_run, part, number), shared))
    return tasks


def _run(readings: Sequence[Reading], number: int, shared: tuple[Recipe, Callable]) -> Any:
    recipe, deliver = shared
    return deliver(partial(_extract, readings, recipe), number)


def _extract(readings: Sequence[Reading], recipe: Recipe) -> Rows:
    results = [find_face(reading)[:2] for reading in readings]  # each scan's points are let go
    faces = {outcome["key"]: image for outcome, image in results if image}
    return Rows(list(faces), recipe.arrays([*faces.values()]), [outcome for outcome, _ in results])


def feature_arrays(readings: Sequence[Reading], recipe: Recipe, size: int) -> dict[str, da.Array]:
    """`ok`, the range image and each descriptor. Arrays computed together read each file once."""
    import dask.array as da

    if wanting := [name for name in recipe.keys if recipe.needs_points(name)]:
        raise FacesphereError(f"Descriptor {wanting[0]!r} takes points, so it needs `extract`.")
    dome = RangeImage((-(X**2 + Y**2) / 200).astype(np.float32), MASK.copy())
    empty = {"ok": np.empty(0, bool)} | {n: a[:0].copy() for n, a in recipe.arrays([dome]).items()}
    parts = batches(readings, size)
    tasks: list[Any] = extraction_graph(parts, recipe, partial(_row_for_each_file, empty))
    return {
        name: da.concatenate(
            [
                da.from_delayed(rows[name], (len(part), *like.shape[1:]), like.dtype)
                for part, rows in zip(parts, tasks, strict=True)
            ]
        )
        for name, like in empty.items()
    }


def _row_for_each_file(
    empty: dict[str, np.ndarray], work: Callable[[], Rows], number: int
) -> dict[str, np.ndarray]:
    keys, arrays, outcomes = work()
    ok = np.array([not outcome["reason"] for outcome in outcomes])
    rows = [keys.index(outcome["key"]) for outcome in outcomes if not outcome["reason"]]
    full = {n: np.full((len(ok), *a.shape[1:]), blank(a.dtype), a.dtype) for n, a in empty.items()}
    for name, values in arrays.items():
        full[name][ok] = values[rows]
    return full | {"ok": ok}
