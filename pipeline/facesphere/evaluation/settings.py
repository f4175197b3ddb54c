"""Settings of evaluation and of feature selection."""

from typing import Literal

from pydantic import Field, PositiveInt

from facesphere.section import Section


class EvaluationSettings(Section):
    methods: tuple[str, ...] = Field((), description="the methods to run; by default, all")
    split: Literal["auto", "seeded", "none"] = Field(
        "auto", description="auto is the source's own split if it has one, else seeded"
    )
    train_share: float = Field(0.5, gt=0, lt=1, description="of people, in a seeded split")
    model: str | None = Field(None, description="a model folder to use instead of training")
    masks: dict[str, str] = Field({}, description="protocols of your own: a name, then a file")
    keep_scores: bool | None = Field(
        None, description="write scores.zarr; by default, up to 6,000 test scans"
    )
    resamples: int = Field(200, ge=0, le=10_000, description="of people, for the intervals")
    tile: int | None = Field(
        None, ge=256, le=4096, multiple_of=256, description="scans along a task's tile of scores"
    )


class SelectionSettings(Section):
    relieff_size: PositiveInt | None = Field(None, description="by default, chosen in training")
    mrmr_size: PositiveInt | None = Field(None, description="by default, chosen in training")
    neighbours: PositiveInt = Field(10, description="k of Relief-F")
    spread: float = Field(0.5, gt=0, description="mRMR's states part at mean ± this many σ")
    trees: int = Field(100, ge=1, le=10_000, description="in a random forest")
