"""Every descriptor that extraction stores, each declared once."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from facesphere_tasks.descriptors.geometry import geometric_histograms
from facesphere_tasks.descriptors.harmonics import expand
from facesphere_tasks.descriptors.patterns import pattern_histograms
from facesphere_tasks.maps.grid import RangeImage
from facesphere_tasks.maps.spherical import spherical_depth_map

if TYPE_CHECKING:
    from facesphere.settings import Settings


@dataclass(frozen=True)
class Descriptor:
    """A row of numbers for each face, stored in features.zarr under `name`."""

    name: str
    function: Callable[[RangeImage, Settings], np.ndarray]
    """Returns a 1-D array, of one length and type for every face."""
    depends_on: tuple[str, ...] = ()
    """The sections of the settings that it reads. When they change, it is computed again."""
    version: int = 1
    """Raise it when the function's results change."""


def _shf(image: RangeImage, settings: Settings) -> np.ndarray:
    return expand(spherical_depth_map(image), settings.harmonics.degree)


def _gsgf(image: RangeImage, settings: Settings) -> np.ndarray:
    return geometric_histograms(image).ravel()


def _lbp3d(image: RangeImage, settings: Settings) -> np.ndarray:
    return pattern_histograms(image, **settings.patterns.model_dump()).ravel()


def _lbp(image: RangeImage, settings: Settings) -> np.ndarray:
    return np.split(_lbp3d(image, settings), 4)[0]


DESCRIPTORS = {
    descriptor.name: descriptor
    for descriptor in (
        Descriptor("shf", _shf, ("harmonics",)),
        Descriptor("gsgf", _gsgf),
        Descriptor("lbp", _lbp, ("patterns",)),
        Descriptor("lbp3d", _lbp3d, ("patterns",)),
    )
}
