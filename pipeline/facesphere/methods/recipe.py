"""Which descriptors a command computes, and the keys that tell when stored ones will do."""

from __future__ import annotations

import re
import uuid
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from facesphere.errors import FacesphereError
from facesphere.methods.descriptors import DESCRIPTORS, Descriptor
from facesphere.settings import SOURCE_SECTIONS, Settings
from facesphere.study.arrays import IMAGE
from facesphere.study.files import checksum, digest
from facesphere.threads import one_native_thread
from facesphere_tasks.maps.cloud import FaceCloud, face_mesh
from facesphere_tasks.maps.grid import MASK, RangeImage, X, Y

RESERVED = {"path", "subject", "ok", "scan", "row", "column", "theta", "phi", "capture_order"}
RESERVED |= {"file", "allow_pickle"}  # keywords of np.savez


@dataclass(frozen=True)
class Recipe:
    """What is stored of each face."""

    descriptors: Mapping[str, Descriptor]
    settings: Settings
    keys: Mapping[str, str]
    """For each array, the range image's included, a hash of all that defines it."""

    def arrays(
        self,
        images: Sequence[RangeImage],
        names: Collection[str] | None = None,
        clouds: Callable[[], Sequence[FaceCloud]] = tuple,
    ) -> dict[str, np.ndarray]:
        """The arrays named, with a row for each image. Nothing if there is no image.

        By default, all that need no points. `clouds` is called for those that do.
        """
        names = names or [name for name in self.keys if not self.needs_points(name)]
        clouds, made = cache(clouds), dict[str, np.ndarray]()
        with one_native_thread():
            return {name: self._rows(name, images, clouds, made) for name in names if images}

    def _rows(
        self,
        name: str,
        images: Sequence[RangeImage],
        clouds: Callable[[], Sequence[FaceCloud]],
        made: dict[str, np.ndarray],
    ) -> np.ndarray:
        """No closure: a recursive one is a cycle, and would hold the images until a collection."""
        if name in made:
            return made[name]
        if name in IMAGE:
            rows = np.array([getattr(image, name) for image in images], IMAGE[name])
        elif origin := self.descriptors[name].derived_from:
            rows = self.describe(name, self._rows(origin, images, clouds, made))
        else:
            rows = self.describe(name, clouds() if self.descriptors[name].points else images)
        return made.setdefault(name, rows)

    def describe(self, name: str, given: Sequence[Any] | np.ndarray) -> np.ndarray:
        """A descriptor's rows, from what its function takes."""
        descriptor = self.descriptors[name]
        if name in DESCRIPTORS:
            return np.array([descriptor.function(one, self.settings) for one in given], np.float32)
        return _users_rows(descriptor, given, self.settings)

    def needs_points(self, name: str) -> bool:
        own = self.descriptors.get(name)
        return own is not None and (own.points or self.needs_points(own.derived_from))


def make_recipe(settings: Settings, own: Sequence[Descriptor] = ()) -> Recipe:
    """The built-in descriptors and the user's `own`."""
    values, keys = settings.model_dump(mode="json"), {name: name for name in IMAGE}

    def key(descriptor: Descriptor, code: str = "") -> str:
        sections = [values[section] for section in descriptor.depends_on]
        origin = keys[descriptor.derived_from] if descriptor.derived_from else ""
        return digest(descriptor.name, descriptor.version, sections, origin + code)

    for name, descriptor in DESCRIPTORS.items():
        keys[name] = key(descriptor)
    recipe = Recipe(
        DESCRIPTORS | {descriptor.name: descriptor for descriptor in own}, settings, keys
    )
    for descriptor in own:
        name = descriptor.name
        if not re.fullmatch("[a-z][a-z0-9_]*", name) or name in RESERVED or name in keys:
            raise FacesphereError(
                f"A descriptor cannot be called {name!r}. Use lower-case letters, digits and _, "
                f"and none of {', '.join(sorted(RESERVED | keys.keys()))}."
            )
        if unknown := set(descriptor.depends_on) - values.keys():
            raise FacesphereError(f"Descriptor {name!r} depends on unknown settings: {unknown}.")
        if descriptor.derived_from not in ("", *keys):
            raise FacesphereError(f"Descriptor {name!r} is derived from one that is not known.")
        keys[name] = key(
            descriptor, _code_token(descriptor, settings) + _sample_token(recipe, name)
        )
    return recipe


def _sample_token(recipe: Recipe, name: str) -> str:
    """What a descriptor makes of a made-up face, which changes with any weights that it loads."""
    nose = 25 * np.exp(-((X / 12) ** 2) - (Y / 20) ** 2) - 25
    noise = np.random.default_rng(0).normal(0, 0.3, X.shape)
    image = RangeImage((nose + noise - (X**2 + Y**2 / 2) / 120).astype(np.float32), MASK.copy())
    try:
        rows = recipe.arrays([image], [name], lambda: [FaceCloud(face_mesh(image.depth)[0], image)])
    except FacesphereError:
        return uuid.uuid4().hex  # nothing shows that stored rows will do
    return checksum(rows[name].tobytes())


def _code_token(descriptor: Descriptor, settings: Settings) -> str:
    """People edit a cell and forget to raise the version, so their code is part of the key."""
    from dask.base import tokenize

    code = getattr(descriptor.function, "__code__", None)
    undeclared = None if descriptor.depends_on else settings.model_dump(exclude=SOURCE_SECTIONS)
    return tokenize(descriptor.function, code, undeclared)


def _users_rows(
    descriptor: Descriptor, given: Sequence[Any] | np.ndarray, settings: Settings
) -> np.ndarray:
    try:
        if descriptor.batch:
            rows = [np.asarray(row) for row in descriptor.function(list(given), settings)]
        else:
            rows = [np.asarray(descriptor.function(one, settings)) for one in given]
    except Exception as error:
        raise FacesphereError(f"Descriptor {descriptor.name!r} failed: {error!r}") from error
    if len(rows) != len(given):
        raise FacesphereError(
            f"Descriptor {descriptor.name!r} returned {len(rows)} rows for {len(given)} faces."
        )
    first = rows[0]
    if first.ndim != 1 or not first.size or first.dtype.kind not in "biuf":
        raise FacesphereError(
            f"Descriptor {descriptor.name!r} must return a 1-D array of numbers, "
            f"not {first.dtype} of shape {first.shape}."
        )
    if any(row.shape != first.shape for row in rows):
        raise FacesphereError(f"Descriptor {descriptor.name!r} must return one length for all.")
    return np.array(rows, np.float32 if first.dtype == np.float64 else first.dtype)
