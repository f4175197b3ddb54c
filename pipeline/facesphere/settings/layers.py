"""Laying a TOML file, options or a mapping over saved settings, and explaining mistakes."""

from __future__ import annotations

import json
import os
import tomllib
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeAlias

from pydantic import ValidationError

from facesphere.errors import FacesphereError
from facesphere.settings.sections import Section, Settings, flatten, is_selection, toml_value

SettingsLike: TypeAlias = Settings | Mapping[str, Any] | str | os.PathLike[str] | None
"""Whole settings, or changes: a mapping, nested or with dotted names, or a TOML file's path."""


def resolve(settings: SettingsLike = None, base: Mapping[str, Any] | None = None) -> Settings:
    """Changes are laid over `base`, which is laid over the defaults."""
    if isinstance(settings, Settings):
        values = settings.model_dump()
    elif settings is None or isinstance(settings, Mapping):
        values = overlay(base or {}, settings or {})
    else:
        values = overlay(base or {}, read_toml(settings))
    try:
        return Settings.model_validate(_anchored(values, Path()))
    except ValidationError as error:
        raise FacesphereError(explain(error)) from None


def overlay(base: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    merged = dict(base)
    for name, value in changes.items():
        name, dot, rest = str(name).partition(".")
        value = {rest: value} if dot else value
        if isinstance(value, Mapping):
            below = merged.get(name)
            value = overlay(below if isinstance(below, Mapping) else {}, value)
        merged[name] = value.model_dump() if isinstance(value, Section) else value
    return merged


def read_toml(file: str | os.PathLike[str]) -> dict[str, Any]:
    """Paths in the file are relative to it."""
    path = Path(file).expanduser()
    try:
        data = path.read_bytes()  # PowerShell's > writes UTF-16
        values = overlay({}, tomllib.loads(data.decode(json.detect_encoding(data))))
        Settings.model_validate(values)
    except OSError as error:
        raise FacesphereError(f"{file}: {error.strerror}.") from None
    except ValidationError as error:
        raise FacesphereError(f"{file}: {explain(error)}") from None
    except ValueError as error:
        raise FacesphereError(f"{file} is not valid TOML: {error}") from None
    return _anchored(values, path.parent)


def parse_assignment(text: str) -> dict[str, Any]:
    """NAME=VALUE as typed in a shell, where text needs no quotes and a list no brackets."""
    name, equals, value = (part.strip() for part in text.partition("="))
    if not equals:
        raise FacesphereError(f"--set takes NAME=VALUE, such as harmonics.degree=20, not {text!r}.")
    readings: list[Any] = [value, [item.strip() for item in value.split(",") if item.strip()]]
    with suppress(ValueError):
        readings.insert(1, tomllib.loads(f"value = {value}")["value"])
    if value in ("", "default") and name in (defaults := dict(flatten(Settings()))):
        return {name: defaults[name]}
    for reading in readings:
        with suppress(ValidationError):
            Settings.model_validate(overlay({}, {name: reading}))
            return {name: reading}
    return {name: value}


def explain(error: ValidationError) -> str:
    """The first fault, in the words of the settings."""
    fault = error.errors()[0]
    name = ".".join(part for part in fault["loc"] if isinstance(part, str))
    if fault["type"] == "missing":
        return f"{name} has too few values in {fault['input']!r}."
    if fault["type"] != "extra_forbidden":
        cause = fault["msg"].removeprefix("Value error, ")
        return f"{name or 'A setting'} cannot be {fault['input']!r}: {cause[0].lower()}{cause[1:]}."
    import difflib

    known = [name for name, _ in flatten(Settings())]
    close = [other for other in known if other.endswith(f".{name.rpartition('.')[2]}")]
    close += difflib.get_close_matches(name, [*known, *Settings.model_fields], 1)
    hint = f" Did you mean {close[0]}?" if close else ""
    return f"There is no setting {name}.{hint} `facesphere settings` lists them."


def to_toml(settings: Settings) -> str:
    """Every setting with its meaning, as a file that `read_toml` accepts."""

    def lines(section: Section) -> Iterator[str]:
        for name, field in type(section).model_fields.items():
            value = getattr(section, name)
            if isinstance(value, Section):
                yield f"\n[{name}]"
                yield from lines(value)
            else:
                line = f"# {name} =" if value is None else f"{name} = {toml_value(value)}"
                yield f"{line:32}  # {field.description}" if field.description else line

    return "\n".join(lines(settings))


def _anchored(values: dict[str, Any], folder: Path) -> dict[str, Any]:
    """With absolute paths, which mean the same on a worker and in a later run."""

    def anchor(path: Any) -> Any:
        if isinstance(path, Mapping):
            return {name: anchor(value) for name, value in path.items()}
        if isinstance(path, str | os.PathLike) and "://" not in str(path):
            return str((folder / Path(path).expanduser()).resolve())
        return path

    section = values.get("evaluation")
    if not isinstance(section, Mapping):
        return values
    sides = [name for name in ("train", "test") if not is_selection(str(section.get(name)))]
    paths = {
        n: anchor(section[n]) for n in ("model", "masks", "signatures", *sides) if n in section
    }
    return values | {"evaluation": {**section, **paths}}
