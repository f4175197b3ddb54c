"""Every setting, with its default and its meaning: one section a stage."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, NonNegativeFloat, PositiveInt, field_validator

UNITS_MM = {"mm": 1.0, "cm": 10.0, "m": 1000.0, "in": 25.4, "free": 0.0}
COLUMNS = {
    "pose": ("face_yaw", "face_pitch", "face_roll"),
    "nose": ("nose_x", "nose_y", "nose_z"),
}
"""Settings that a manifest can give for one scan, under the names that scans.csv uses."""
UNIT_COLUMNS = ("unit", "unit_mm")

Triple = tuple[float, float, float]


class Section(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class SourceSettings(Section):
    pattern: str | None = Field(
        None,
        description="where a path names its subject and labels, as in {subject}_{expression}.ply",
    )
    subset: str | None = Field(
        None, description="a dataset's named subset, or label=value[,value] for any source"
    )
    merge_by: str | None = Field(
        None, description="merge a person's files that share a value of this label into one scan"
    )
    encoding: str = Field(
        "utf-8-sig", description="the manifest's text encoding, such as cp1252 or utf-16"
    )
    intrinsics: tuple[float, ...] | None = Field(
        None, description="the camera of all depth images: fx,fy,cx,cy in pixels, or a JSON file"
    )
    depth_unit_mm: float | None = Field(
        None, gt=0, allow_inf_nan=False, description="millimetres a count in depth images"
    )

    def reader_options(self) -> dict[str, Any]:
        """Keyword arguments for `read_scan`: what in this section changes a scan's points."""
        return {"intrinsics": self.intrinsics, "depth_unit_mm": self.depth_unit_mm}

    @field_validator("intrinsics", mode="before")
    @classmethod
    def _numbers_of_camera(cls, given: Any) -> Any:
        """A file is read here and now, so that workers and the study hold its numbers."""
        if given is None:
            return None
        from facesphere_tasks.readers import calibration, camera, limits

        if isinstance(given, str) and re.fullmatch(r"[-+\d.eE,;\s()\[\]]+", given):
            given = re.findall(r"[-+\d.eE]+", given)
        if isinstance(given, str | Path):
            try:
                with Path(given).expanduser().open("rb") as file:
                    text = file.read(limits.MAX_HEADER_BYTES)
                return calibration.parse_intrinsics(text).numbers()
            except OSError as error:
                raise ValueError(f"{given}: {error.strerror}") from None
            except ValueError as error:
                raise ValueError(f"{given}: {error}") from None
        with suppress(TypeError):
            if len(given) == 4 or len(given) >= 7:
                return camera.checked(*given).numbers()
        raise ValueError("give four numbers, fx,fy,cx,cy, or a JSON file")


class ScanSettings(Section):
    unit: NonNegativeFloat | None = Field(
        None, description="mm, cm, m, in, millimetres per unit, or free for an arbitrary scale"
    )
    pose: Triple | None = Field(
        None, description="yaw, pitch, roll in degrees; 0,0,0 looks along +z with +y up"
    )
    nose: Triple | None = Field(None, description="the nose tip, in the file's frame and unit")

    @field_validator("unit", mode="before")
    @classmethod
    def _named_unit(cls, unit: Any) -> Any:
        if not isinstance(unit, str):
            return unit
        name = unit.strip().lower()
        if name == "auto":
            return None
        try:
            return float(UNITS_MM.get(name, name))
        except ValueError:
            raise ValueError("give mm, cm, m, in, free, auto, or millimetres per unit") from None

    @field_validator("pose", "nose", mode="before")
    @classmethod
    def _listed(cls, numbers: Any) -> Any:
        if isinstance(numbers, str):
            return None if numbers == "auto" else numbers.split(",")
        return numbers

    def for_scan(self, labels: Mapping[str, str]) -> ScanSettings:
        """With what one row of a manifest says. Empty cells say nothing."""
        unit = next(filter(None, map(labels.get, UNIT_COLUMNS)), None)
        given: dict[str, Any] = {"unit": unit} if unit else {}
        for setting, columns in COLUMNS.items():
            if any(map(labels.get, columns)):
                given[setting] = [labels.get(column, "") for column in columns]
        return ScanSettings.model_validate(self.model_dump() | given) if given else self


class StoreSettings(Section):
    chunk_rows: int = Field(256, ge=1, le=4096, description="scans in one file of features.zarr")


class EvaluationSettings(Section):
    methods: tuple[str, ...] = Field(
        (), description="the methods to run; by default, all but the baselines"
    )
    split: Literal["auto", "seeded", "none"] = Field(
        "auto",
        description="auto (the source's split, else seeded), seeded, or none (test everyone)",
    )
    train_share: float = Field(
        0.5, gt=0, lt=1, description="the share of people to train on, in a seeded split"
    )
    train: str | None = Field(
        None, description="the training scans: label=value[,value], or a source"
    )
    test: str | None = Field(None, description="the test scans, likewise; by default, all others")
    overlap: Literal["refuse", "test", "train", "allow"] = Field(
        "refuse", description="for people on both sides: refuse, test, train or allow"
    )
    protocol: Literal["frgc", "bosphorus"] | None = Field(
        None, description="a dataset's own protocol: frgc or bosphorus"
    )
    model: str | None = Field(None, description="a model folder to use instead of training")
    masks: dict[str, str] = Field({}, description="protocols of your own: a name, then a file")
    signatures: str | None = Field(
        None, description="a BEE signature set: the order of square masks"
    )
    keep_scores: bool | None = Field(
        None, description="write scores.zarr; by default, up to 6,000 test scans"
    )
    resamples: int = Field(
        200, ge=0, le=10_000, description="how often people are resampled for the intervals"
    )
    tile: int | None = Field(
        None, ge=256, le=4096, multiple_of=256, description="scans along a task's tile of scores"
    )

    @field_validator("train", "test")
    @classmethod
    def _names_nobody(cls, choice: str | None) -> str | None:
        """Settings are saved, and results.json shows them."""
        if choice and re.match(r"\s*subject\s*=", choice, re.I):
            raise ValueError("to choose people by name, give the manifest a `split` column")
        return choice


def is_selection(choice: str) -> bool:
    """Whether it is LABEL=VALUE, and not the address of a source."""
    return bool(re.match(r"[\w -]+=", choice))


class SelectionSettings(Section):
    relieff_size: PositiveInt | None = Field(
        None, description="features to keep; by default, chosen on the training people"
    )
    mrmr_size: PositiveInt | None = Field(
        None, description="features to keep; by default, chosen on the training people"
    )
    neighbours: PositiveInt = Field(10, description="k of Relief-F")
    spread: float = Field(
        0.5, gt=0, description="mRMR calls a value low or high beyond this many standard deviations"
    )
    trees: int = Field(100, ge=1, le=10_000, description="the trees in a random forest")


class HarmonicSettings(Section):
    degree: int = Field(
        25, ge=1, le=60, description="the highest degree l, which gives (l + 1)^2 coefficients"
    )


class PatternSettings(Section):
    neighbours: Literal[8, 16] = Field(8, description="P, the points on the circle")
    radius: int = Field(2, ge=1, le=4, description="R, in pixels")
    mm_per_level: float = Field(0.35, gt=0, description="depth of one grey level")
    regions: Literal["parts", "grid"] = Field(
        "parts", description="parts (five bands) or grid (5 x 5)"
    )


class Settings(Section):
    seed: int = Field(0, ge=0, lt=2**32, description="the seed of every random choice")
    source: SourceSettings = SourceSettings()
    scan: ScanSettings = ScanSettings()
    harmonics: HarmonicSettings = HarmonicSettings()
    patterns: PatternSettings = PatternSettings()
    selection: SelectionSettings = SelectionSettings()
    evaluation: EvaluationSettings = EvaluationSettings()
    store: StoreSettings = StoreSettings()

    def changed(self) -> list[str]:
        """NAME=VALUE for each setting that is not at its default."""
        defaults = dict(flatten(Settings()))
        return [f"{n}={toml_value(value)}" for n, value in flatten(self) if value != defaults[n]]


SOURCE_SECTIONS = {"source", "scan"}
"""These describe one source's files, and so do not carry over to another source."""
DESCRIPTOR_SECTIONS = {"harmonics", "patterns"}
"""A saved model keeps these, since its scans must be described alike."""


def toml_value(value: Any) -> str:
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{toml_value(k)} = {toml_value(v)}" for k, v in value.items()) + "}"
    return json.dumps(value, ensure_ascii=False)


def flatten(section: Section, prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in section:
        if isinstance(value, Section):
            yield from flatten(value, f"{name}.")
        else:
            yield prefix + name, value
