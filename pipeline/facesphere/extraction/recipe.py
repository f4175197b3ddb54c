"""Which descriptors a run computes, and the keys that tell when stored ones will do."""

from __future__ import annotations

import re
from collections.abc import Sequence

from facesphere.descriptors import DESCRIPTORS, Descriptor
from facesphere.errors import FacesphereError
from facesphere.graphs.extract import IMAGE, Recipe
from facesphere.settings import SOURCE_SECTIONS, Settings
from facesphere.store.rewrite import COLUMNS
from facesphere.store.store import digest

RESERVED = {*IMAGE, *COLUMNS, "scan", "row", "column", "file", "allow_pickle"}


def make_recipe(settings: Settings, own: Sequence[Descriptor] = ()) -> Recipe:
    """The built-in descriptors and the user's `own`."""
    values = settings.model_dump(mode="json")

    def key(descriptor: Descriptor, code: str = "") -> str:
        sections = [values[section] for section in descriptor.depends_on]
        return digest(descriptor.name, descriptor.version, sections, code)

    keys = {name: name for name in IMAGE} | {n: key(d) for n, d in DESCRIPTORS.items()}
    for descriptor in own:
        name = descriptor.name
        if not re.fullmatch("[a-z][a-z0-9_]*", name) or name in RESERVED or name in keys:
            raise FacesphereError(
                f"A descriptor cannot be called {name!r}. Use lower-case letters, digits and _, "
                f"and none of {', '.join(sorted(RESERVED | keys.keys()))}."
            )
        if unknown := set(descriptor.depends_on) - values.keys():
            raise FacesphereError(f"Descriptor {name!r} depends on unknown settings: {unknown}.")
        keys[name] = key(descriptor, _code_token(descriptor, settings))
    return Recipe([*DESCRIPTORS.values(), *own], settings, keys)


def _code_token(descriptor: Descriptor, settings: Settings) -> str:
    """People edit a cell and forget to raise the version, so their code is part of the key."""
    from dask.base import tokenize

    code = getattr(descriptor.function, "__code__", None)
    undeclared = None if descriptor.depends_on else settings.model_dump(exclude=SOURCE_SECTIONS)
    return tokenize(descriptor.function, code, undeclared)
