"""Typed settings, one section a stage."""

from typing import Literal

from pydantic import Field

from facesphere.section import Section


class HarmonicSettings(Section):
    degree: int = Field(25, ge=1, le=60, description="highest degree l; (l + 1)² coefficients")


class PatternSettings(Section):
    neighbours: Literal[8, 16] = Field(8, description="P, the points on the circle")
    radius: int = Field(2, ge=1, le=4, description="R, in pixels")
    mm_per_level: float = Field(0.35, gt=0, description="depth of one grey level")
    regions: Literal["parts", "grid"] = Field("parts", description="five face parts, or a grid")


class Settings(Section):
    seed: int = Field(0, ge=0)
    harmonics: HarmonicSettings = HarmonicSettings()
    patterns: PatternSettings = PatternSettings()
