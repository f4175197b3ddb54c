"""What a way to compare faces declares. The built-in ones are in `registry`."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from operator import call
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from facesphere.cluster.graphs import constant, task
from facesphere_tasks.selection import blocks

if TYPE_CHECKING:
    import dask.array as da
    from dask.delayed import Delayed

    from facesphere.settings import Settings

Features = Mapping[str, np.ndarray]
"""Stored arrays by name, a row a scan."""
Model = Any
"""What a method has learned. Only a dictionary of plain arrays is stored."""
Reader = Callable[[np.ndarray], Any]
"""From rows of a study to what an input holds for them."""
ROW = "scan"
"""An input that every study has: each scan's row."""


def is_plain(model: Model) -> bool:
    return isinstance(model, dict) and all(
        isinstance(name, str) and isinstance(value, np.ndarray) and not value.dtype.hasobject
        for name, value in model.items()
    )


class Source(NamedTuple):
    """Where one input comes from."""

    reader: Delayed
    """A lazy `Reader`."""
    like: np.ndarray
    """One row, for its shape and type."""


@dataclass(frozen=True)
class TrainingSet:
    """The accepted scans of the training people, sorted by person."""

    sources: Mapping[str, Source]
    rows: np.ndarray
    subjects: np.ndarray
    """Numbered from 0."""

    @cached_property
    def features(self) -> dict[str, da.Array]:
        """Each input as a lazy array, in chunks of whole people."""
        import dask.array as da

        return {
            name: da.concatenate(
                [
                    da.from_delayed(rows, (len(people), *like.shape), like.dtype)
                    for rows, people in self.blocks(name)
                ]
            )
            for name, (_, like) in self.sources.items()
        }

    def blocks(self, name: str) -> list[tuple[Delayed, np.ndarray]]:
        """One input's lazy rows, some whole people at a time, and whose they are."""
        spans = blocks.whole_people(self.subjects, blocks.BLOCK_SCANS)
        return [(self.read(name, span), self.subjects[span]) for span in spans]

    def read(self, name: str, places: np.ndarray | slice) -> Delayed:
        """One input's lazy rows, for some of the scans."""
        return task(f"load_{name}", call, self.sources[name].reader, self.rows[places])

    def part(self, places: np.ndarray, names: Sequence[str]) -> TrainingSet:
        """Some of the scans and of the inputs."""
        people = blocks.numbered(self.subjects[places])
        return TrainingSet({name: self.sources[name] for name in names}, self.rows[places], people)


def fit(method: Method, training: TrainingSet, settings: Settings) -> Delayed:
    """A method's lazy model, whether its `train` builds a graph or does the work at once."""
    from dask.delayed import Delayed

    model = method.train(training, settings) if method.train else {}
    stage, may_be_lazy = f"train_{method.name}", isinstance(model, Delayed | dict)
    return task(stage, _as_arrays, model if may_be_lazy else constant(stage, model))


def _as_arrays(model: Model) -> Model:
    """A dictionary of numbers as one of arrays; anything else as it is."""
    with suppress(ValueError, TypeError, RuntimeError):
        if isinstance(model, dict):
            arrays = {name: np.asarray(value) for name, value in model.items()}
            return arrays if is_plain(arrays) else model
    return model


def concatenate(features: Features, model: Model) -> np.ndarray:
    """Templates that are the descriptors themselves, side by side."""
    return np.hstack([rows.reshape(len(rows), -1) for rows in features.values()])


@dataclass(frozen=True)
class Method:
    """Stored features become templates by `embed`, and templates become scores by `compare`."""

    name: str
    summary: str
    inputs: tuple[str, ...]
    """The descriptors that it reads; `depth` and `seen` are the range image."""
    compare: Callable[[np.ndarray, np.ndarray], np.ndarray]
    """(a, T) and (b, T) templates to (a, b) float32 scores; symmetric, higher is more alike."""
    embed: Callable[[Features, Model], np.ndarray] = concatenate
    train: Callable[[TrainingSet, Settings], Model] | None = None
    """Returns a `Model`, or the graph of one. Without it, `embed` gets an empty dictionary."""
    depends_on: tuple[str, ...] | None = None
    """The sections of `Settings` that `train` reads, beside the seed. None stands for all."""
    version: int = 1
    """Raise it when `train` or `embed` changes. Older models and templates then go unused."""
