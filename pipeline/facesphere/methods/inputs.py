"""What methods read: a study's stored arrays, or those that other settings would give."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from operator import attrgetter
from typing import TYPE_CHECKING

import numpy as np

from facesphere.cluster.graphs import constant, task
from facesphere.errors import FacesphereError
from facesphere.methods.method import ROW, Features, Method, Model, Source, TrainingSet
from facesphere.methods.templates import Computed, Embedding
from facesphere.study.arrays import IMAGE
from facesphere_tasks.maps.grid import RangeImage
from facesphere_tasks.selection.blocks import numbered

if TYPE_CHECKING:
    from facesphere.methods.recipe import Recipe
    from facesphere.study import Snapshot


@dataclass
class Inputs:
    """An array of the `recipe` that the study lacks is computed in the graph, and not kept."""

    study: Snapshot
    recipe: Recipe | None = None
    made: dict[str, tuple[Computed, np.ndarray]] = field(default_factory=dict)
    """By key, each with a sample row. Recipes that share this compute an array once."""

    @property
    def keys(self) -> dict[str, str]:
        return self.study.arrays | dict(self.recipe.keys if self.recipe else {})

    def computed(self, names: Sequence[str]) -> dict[str, Computed]:
        """Those of some inputs that are not stored."""
        return {name: self._compute(name)[0] for name in names if not self._is_stored(name)}

    def training_set(
        self, rows: np.ndarray, names: Sequence[str], subjects: np.ndarray | None = None
    ) -> TrainingSet:
        """Some accepted scans, sorted by person. `subjects` may replace the study's."""
        subjects = self.study.scans.subject[rows] if subjects is None else subjects
        return TrainingSet({name: self._source(name) for name in names}, rows, numbered(subjects))

    def _is_stored(self, name: str) -> bool:
        return self.keys.get(name) == self.study.arrays.get(name)

    def _source(self, name: str) -> Source:
        if name == ROW:
            return Source(constant("open_rows", np.asarray), np.zeros((), int))
        if self._is_stored(name):
            array = self.study.array(name)
            return Source(
                constant(f"open_{name}", array.rows), np.empty(array.shape[1:], array.dtype)
            )
        computed, like = self._compute(name)
        return Source(computed.reader, like)

    def _compute(self, name: str) -> tuple[Computed, np.ndarray]:
        """Its rows are staged as templates are, and go when the draft is published."""
        assert self.recipe
        study, key, origin = self.study, self.keys[name], self.recipe.descriptors[name].derived_from
        if key not in self.made:
            from_origin = origin in study.arrays and self._is_stored(origin)
            if self.recipe.needs_points(name) and not from_origin:
                raise FacesphereError(
                    f"Descriptor {name!r} takes points, and an experiment reads no scan. Store it "
                    "first, by giving it to `extract` or `evaluate`."
                )
            given = (origin,) if from_origin else tuple(IMAGE)
            method = Method(
                f"{name}_{key}", "", given, np.inner, partial(_describe, self.recipe, name)
            )
            rows = np.flatnonzero(study.scans.ok)
            arrays, _ = Embedding(study, method, rows).graph(constant("describe", {}))
            like = Embedding(study, method, rows[:1]).in_memory({})[0]
            self.made[key] = Computed(key, task("describe", attrgetter("read"), arrays)), like
        return self.made[key]


def _describe(recipe: Recipe, name: str, features: Features, model: Model) -> np.ndarray:
    if len(features) == 1:
        return recipe.describe(name, *features.values())
    images = list(map(RangeImage, features["depth"].astype(np.float32), features["seen"]))
    return recipe.arrays(images, [name])[name]
