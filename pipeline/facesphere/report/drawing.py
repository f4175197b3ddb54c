"""Plots as SVG or PDF. Margins and ticks are fixed here, since measuring text is slow."""

from __future__ import annotations

import io
import math
from collections.abc import Callable, Sequence
from typing import Any

import matplotlib.style
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LightSource
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from facesphere.report.document import Axis, Chart, Curve, Maps, Plot
from facesphere_tasks.normal import sigmas_at

COLOURS = (
    *("#111111", "#b2182b", "#0072b2", "#56b4e9", "#009e73", "#e69f00", "#cc79a7"),
    *("#6a3d9a", "#d55e00", "#8c510a", "#7f7f7f", "#e7298a", "#4d9221"),
)
HISTOGRAM_COLOURS = ("#0072b2", "#d55e00")
DASHES = ("-", (0, (4, 1.5)), (0, (1, 1)), (0, (5, 1.2, 1, 1.2)))
"""With the colours, 52 styles; they also tell neighbours apart in black and white."""
MARKERS = "osD^vPX<>ph*d"
"""Each curve has its own, at its own places, so that curves which coincide can be told apart."""
STYLE: dict[Any, Any] = {
    "font.size": 8.5,
    "text.parse_math": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "facesphere",
    "pdf.fonttype": 42,
    "font.sans-serif": ["DejaVu Sans", "Verdana"],
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": "#555555",
    "axes.linewidth": 0.6,
    "grid.color": "#dddddd",
    "grid.linewidth": 0.5,
    "xtick.major.size": 0,
    "ytick.major.size": 0,
    "lines.linewidth": 1.4,
    "legend.frameon": False,
    "legend.fontsize": 8,
}
UNDATED = {
    "svg": dict.fromkeys(("Creator", "Date", "Format", "Type")),
    "pdf": {"CreationDate": None},
}
WIDTH, LEGEND_ROW = 4.3, 0.168
"""Inches."""
SCALES: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "percent": lambda rates: 100 * rates,
    "log": np.log10,
    "normal": lambda rates: -sigmas_at(rates.clip(1e-15, 1 - 1e-15)),
}
_DET_PERCENTS = (0.001, 0.01, 0.1, 1, 5, 20, 50, 80, 95)
_RAISED = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")


def draw(plot: Plot, file_type: str) -> bytes:
    """The same bytes for the same plot, whatever style the user has set."""
    with matplotlib.style.context(["default", STYLE]):
        figure = _maps(plot) if isinstance(plot, Maps) else _KINDS[plot.kind](plot)
        file = io.BytesIO()
        figure.savefig(file, format=file_type, metadata=UNDATED[file_type])
    return file.getvalue()


def _frame(width: float, height: float, left: float, below: float = 0) -> tuple[Figure, Axes]:
    """Axes `height` inches tall, with `below` inches free under their labels."""
    bottom = 0.45 + below
    total = height + bottom + 0.08
    figure = Figure(figsize=(width, total))
    box = (left / width, bottom / total, (width - left - 0.17) / width, height / total)
    return figure, figure.add_axes(box)


def _scaled(axis: Axis, values: Sequence[float]) -> np.ndarray:
    return SCALES.get(axis.scale, np.asarray)(np.asarray(values, float))


def _limits(axis: Axis, values: Sequence[float]) -> tuple[float, float]:
    if axis.limits:
        low, high = _scaled(axis, axis.limits)
    else:
        scaled = _scaled(axis, values)
        low, high = min(scaled[~np.isnan(scaled)], default=0), np.nanmax(scaled, initial=-np.inf)
    if axis.scale == "percent":
        margin = 0.02 * max(100 - low, 5)
        return min(low, 95) - margin, 100 + margin
    return (low, high) if math.isfinite(high) and low != high else (low - 1, low + 1)


def _ticks(axis: Axis, low: float, high: float, most: int) -> dict[float, str]:
    if axis.scale == "log":
        powers = range(math.floor(low), 1)
        ticks = {float(p): "10" + str(p).translate(_RAISED) if p else "1" for p in powers}
    elif axis.scale == "normal":
        ticks = {
            -float(sigmas_at(p / 100)): np.format_float_positional(p, trim="-")
            for p in _DET_PERCENTS
        }
    else:
        locator = MaxNLocator(most, integer=axis.scale != "linear", steps=[1, 2, 5, 10])
        places = [*locator.tick_values(low, high), *([1] if low == 1 else [])]
        ticks = {at: f"{at + 0:.6g}".replace("-", "−") for at in places}
    return {at: label for at, label in ticks.items() if low - 1e-9 <= at <= high + 1e-9}


def _set_axes(axes: Axes, chart: Chart, grid: bool) -> None:
    for name, axis, side in (("x", chart.x, axes.xaxis), ("y", chart.y, axes.yaxis)):
        limits = _limits(axis, [v for curve in chart.curves for v in getattr(curve, name)])
        ticks = _ticks(axis, min(limits), max(limits), 4 if axis.scale == "linear" else 7)
        side.set_ticks(list(ticks), list(ticks.values()))
        axes.set(**{f"{name}lim": limits, f"{name}label": axis.label})
        side.grid(grid)
    width, height = np.divide(axes.bbox.size, axes.figure.dpi)
    axes.xaxis.set_label_coords(0.5, -0.25 / height)
    axes.yaxis.set_label_coords(-0.4 / width, 0.5)
    axes.set_title("", y=1)  # or Matplotlib measures every label to place one
    if chart.marker is not None:
        (marker,) = _scaled(chart.x, [chart.marker])
        axes.axvline(marker, color="#222222", linewidth=0.9, linestyle=(0, (1, 2)))


def _legend_columns(lengths: list[int]) -> int:
    """As many as fit, going by the labels' characters."""
    for columns in (3, 2):
        widths = [0.45 + 0.058 * max(part, default=0) for part in np.array_split(lengths, columns)]
        if sum(widths) < WIDTH:
            return columns
    return 1


def _marked(chart: Chart, curve: Curve, place: int) -> list[int]:
    """A few points along the x axis. The curves take turns, so that their markers lie apart."""
    low, high = _limits(chart.x, [x for other in chart.curves for x in other.x])
    turns = len(chart.curves) * (3 if len(chart.curves) < 7 else 2)
    wanted = low + (high - low) * (np.arange(place, turns, len(chart.curves)) + 0.5) / turns
    distances = np.nan_to_num(np.abs(_scaled(chart.x, curve.x) - wanted[:, None]), nan=np.inf)
    return np.unique(distances.argmin(1)).tolist()


def _lines(chart: Chart) -> Figure:
    columns = _legend_columns([len(curve.label) for curve in chart.curves])
    rows = math.ceil(len(chart.curves) / columns)
    figure, axes = _frame(WIDTH, 2.6, 0.58, LEGEND_ROW * rows + 0.1)
    _set_axes(axes, chart, grid=True)
    if chart.weak_below is not None:
        left, (edge,) = axes.get_xlim()[0], _scaled(chart.x, [chart.weak_below])
        axes.axvspan(left, max(left, edge), color="#efefef", linewidth=0, zorder=0)
    lines = [
        axes.plot(
            _scaled(chart.x, curve.x),
            _scaled(chart.y, curve.y),
            color=COLOURS[curve.style % len(COLOURS)],
            linestyle=DASHES[curve.style % len(DASHES)],
            marker=MARKERS[curve.style % len(MARKERS)],
            markevery=_marked(chart, curve, place),
            markersize=3.6,
            markerfacecolor="white",
            markeredgewidth=0.8,
        )[0]
        for place, curve in enumerate(chart.curves)
    ]
    legend = figure.legend(
        lines,
        [curve.label for curve in chart.curves],
        loc="lower center",
        ncols=columns,
        handlelength=2.6,
        columnspacing=1.2,
        borderaxespad=0.1,
    )
    for curve, *parts in zip(
        chart.curves, lines, legend.get_lines(), legend.get_texts(), strict=True
    ):
        for role, part in zip(("curve", "key", "label"), parts, strict=True):
            part.set_gid(f"series-{curve.style}-{role}")
    return figure


def _histograms(chart: Chart) -> Figure:
    figure, axes = _frame(2.9, 1.25, 0.17)
    _set_axes(axes, chart, grid=False)
    axes.yaxis.set_visible(False)
    axes.spines["left"].set_visible(False)
    axes.set_ylim(0, 1.3 * max(max(curve.y) for curve in chart.curves) or 1)
    for curve in chart.curves:
        colour = HISTOGRAM_COLOURS[curve.style]
        axes.fill_between(curve.x, curve.y, step="mid", color=colour, alpha=0.5, linewidth=0)
        place = 0.02 + 0.13 * curve.style
        axes.text(0, 1 - place, curve.label, color=colour, va="top", transform=axes.transAxes)
    return figure


def _harmonics(chart: Chart) -> Figure:
    figure, axes = _frame(WIDTH, 1.85, 0.58)
    _set_axes(axes, chart, grid=False)
    (curve,), edge = chart.curves, axes.get_ylim()[0] - 0.5
    axes.fill([-0.5, 0.5, edge + 0.5, -edge - 0.5], [-0.5, -0.5, edge, edge], color="#efefef")
    side = 0.85 * 72 * 1.85 / (edge + 1.5)
    shades = matplotlib.colormaps["Blues"](np.linspace(1, 0.4, len(curve.x)))
    axes.scatter(curve.x, curve.y, side**2, shades, marker="s", linewidths=0, zorder=2)
    return figure


def _maps(maps: Maps) -> Figure:
    columns = len(maps.panels) if len(maps.panels) <= 4 else 3
    rows = math.ceil(len(maps.panels) / columns)
    figure = Figure(figsize=(WIDTH, rows * (WIDTH / columns + 0.2)))
    for number, (label, depth) in enumerate(maps.panels):
        row, column = divmod(number, columns)
        box = ((column + 0.03) / columns, 1 - (row + 0.99) / rows, 0.94 / columns, 0.85 / rows)
        axes = figure.add_axes(box)
        lit = LightSource(315, 50).hillshade(np.array(depth, float), vert_exag=len(depth) * 0.8)
        axes.imshow(lit, cmap="gray", interpolation="none")
        axes.set_title(label, fontsize=8, y=1, pad=3)
        axes.set_axis_off()
    return figure


_KINDS = {"lines": _lines, "histograms": _histograms, "harmonics": _harmonics}
