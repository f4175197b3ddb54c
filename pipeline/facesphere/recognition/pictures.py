"""Pictures of single scans, for `inspect` and `verify`."""

from __future__ import annotations

import os
import textwrap
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from facesphere.errors import FacesphereError
from facesphere.study.systems import make_private
from facesphere.words import printable
from facesphere_tasks.alignment import Face
from facesphere_tasks.alignment.cloud import spread_sample
from facesphere_tasks.descriptors import geometry, harmonics, patterns
from facesphere_tasks.maps.filters import blur
from facesphere_tasks.maps.grid import MASK, PIXEL_MM, RangeImage, Y
from facesphere_tasks.maps.shading import shade
from facesphere_tasks.maps.spherical import find_nasion, fit_sphere, spherical_depth_map
from facesphere_tasks.matching.difference import agreement, depth_difference

if TYPE_CHECKING:
    from facesphere.settings import Settings
    from facesphere.study import Address
    from facesphere_tasks.readers import Scan

FORMATS = (".png", ".svg", ".pdf")
PANEL = 3.1
"""Inches, with its margins."""


def save(figure: Figure, file: Address) -> None:
    """Write a picture that only its owner can read, since it shows a face."""
    path = Path(file).expanduser()
    if path.suffix.lower() not in FORMATS:
        raise FacesphereError(f"{path}: a plot's name ends in one of {', '.join(FORMATS)}.")
    try:
        with open(path, "wb", opener=lambda name, flags: os.open(name, flags, 0o600)) as out:
            make_private(path)
            figure.savefig(out, format=path.suffix[1:].lower(), dpi=110)
    except OSError as error:
        raise FacesphereError(f"{path}: {error.strerror}.") from None


def stages(path: str, scan: Scan, face: Face | None, reason: str, settings: Settings) -> Figure:
    """The points as read; and, if they hold a face, everything that is made of it."""
    name = Path(path).name
    points = spread_sample(scan.surface_points(), 40_000)
    if face is None:
        figure, axes = _sheet(1, 3, f"{name}\n{textwrap.fill(reason, 110)}")
        for ax, order in zip(axes, ([0, 1, 2], [2, 1, 0], [0, 2, 1]), strict=True):
            _cloud(ax, points[:, order], f"Seen along {'xyz'[order[2]]}")
        return figure

    figure, axes = _sheet(3, 4, name)
    _cloud(axes[0], points, "As read, seen along z", face.nose)
    placed = (points - face.nose) @ face.rotation * face.unit_mm
    _cloud(axes[1], placed[np.abs(placed).max(1) < 160], "Aligned (mm)", np.zeros(3))
    _profile(axes[2], placed, face)
    _image(axes[3], shade(*face.image), "Range image; blue is filled in")

    sdm, degree = spherical_depth_map(face.image), settings.harmonics.degree
    scale = {"vmin": sdm.min(), "vmax": sdm.max()}
    _image(axes[4], sdm, "Spherical depth map", **scale)
    rebuilt = harmonics.rebuild(harmonics.expand(sdm, degree))
    _image(axes[5], rebuilt, f"Rebuilt from {(degree + 1) ** 2} harmonics", **scale)
    smooth = blur(face.image.depth, geometry.SMOOTHING_PIXELS)
    features = geometry.geometric_features(smooth, PIXEL_MM, np.ones_like(MASK))
    for ax, feature in zip(axes[6:8], ("shape_index", "curvedness"), strict=True):
        values = features[geometry.FEATURES.index(feature)].reshape(MASK.shape)
        title = feature.replace("_", " ").capitalize()
        _image(ax, np.where(MASK, values, np.nan), title, clim=geometry.RANGES[feature])
    options = settings.patterns
    levels = face.image.depth / options.mm_per_level
    for layer, codes in enumerate(
        patterns.pattern_codes(levels, options.neighbours, options.radius)
    ):
        title = f"3DLBP layer {layer + 1}" + (" (plain LBP)" if layer == 0 else "")
        _image(axes[8 + layer], np.where(MASK, codes, np.nan), title, cmap="gray")
    return figure


def comparison(first: RangeImage, second: RangeImage, verdict: str) -> Figure:
    """Two faces, and where they differ."""
    figure, axes = _sheet(1, 4, verdict)
    _image(axes[0], shade(*first), "A")
    _image(axes[1], shade(*second), "B")
    for ax, values, title, limit, colours in (
        (axes[2], depth_difference(first, second), "B less A, in mm", 6, "RdBu_r"),
        (axes[3], agreement(first, second), "What each region adds to the score", 5, "PiYG"),
    ):
        image = _image(ax, values, title, cmap=colours, clim=(-limit, limit))
        figure.colorbar(image, ax.inset_axes((0.1, -0.02, 0.8, 0.03)), orientation="horizontal")
    return figure


def _sheet(rows: int, columns: int, title: str) -> tuple[Figure, list[Axes]]:
    """Margins are fixed, in inches: a layout that measures every label doubles the time."""
    width, height = PANEL * columns, PANEL * rows + 0.25 + 0.19 * len(title.splitlines())
    figure = Figure((width, height))
    figure.suptitle(printable(title), y=1 - 0.1 / height, fontsize=11, parse_math=False)
    size = (PANEL - 0.6) / width, (PANEL - 0.6) / height
    return figure, [
        figure.add_axes(((PANEL * column + 0.45) / width, (PANEL * row + 0.3) / height, *size))
        for row in reversed(range(rows))
        for column in range(columns)
    ]


def _image(ax: Axes, values: np.ndarray, title: str, **style: Any) -> Any:
    ax.set_title(title, fontsize=10, y=1)
    ax.set_axis_off()
    return ax.imshow(values, **style)


def _cloud(ax: Axes, points: np.ndarray, title: str, nose: np.ndarray | None = None) -> None:
    x, y, z = points[np.argsort(points[:, 2])].T
    size = np.clip(20_000 / max(len(x), 1), 1, 12)
    ax.scatter(x, y, size, np.arange(len(z)), cmap="cividis", linewidths=0, rasterized=True)
    if nose is not None:
        ax.plot(nose[0], nose[1], "+", color="red", markersize=12)
    _frame(ax, title)


def _profile(ax: Axes, placed: np.ndarray, face: Face) -> None:
    middle = placed[np.abs(placed[:, 0]) < max(1.5, face.quality["spacing_mm"])]
    ax.plot(middle[:, 2], middle[:, 1], ".", color="0.6", markersize=2, rasterized=True)
    ax.plot(face.image.depth[:, MASK.shape[1] // 2], Y[:, 0], linewidth=1)
    (_, y, z), radius, _ = fit_sphere(face.image.depth)
    arc = np.linspace(-np.pi / 4, np.pi / 4)
    ax.plot(np.r_[z, z + radius * np.cos(arc), z], np.r_[y, y + radius * np.sin(arc), y], ":")
    nasion_y, nasion_z = find_nasion(face.image.depth)
    ax.plot([0, nasion_z], [0, nasion_y], "+", color="red", markersize=9)
    ax.set(xlim=(-140, 40), ylim=(-85, 95))
    _frame(ax, "Profile, landmarks and sphere", "box")


def _frame(ax: Axes, title: str, adjustable: Any = "datalim") -> None:
    ax.set_title(title, fontsize=10, y=1)
    ax.set_aspect("equal", adjustable)
    ax.tick_params(labelsize=7)
    ax.ticklabel_format(scilimits=(-2, 4))  # longer labels would not fit in the margin
    for axis in (ax.xaxis, ax.yaxis):
        axis.get_offset_text().set_fontsize(7)
