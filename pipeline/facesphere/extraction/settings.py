"""How scans are read and how their features are kept."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from pydantic import Field, NonNegativeFloat, field_validator

from facesphere.section import Section

UNITS_MM = {"mm": 1.0, "cm": 10.0, "m": 1000.0, "in": 25.4, "free": 0.0}
COLUMNS = {
    "pose": ("face_yaw", "face_pitch", "face_roll"),
    "nose": ("nose_x", "nose_y", "nose_z"),
}
"""Settings that a manifest can give for one scan, under the names that scans.csv uses."""
UNIT_COLUMNS = ("unit", "unit_mm")

Triple = tuple[float, float, float]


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
