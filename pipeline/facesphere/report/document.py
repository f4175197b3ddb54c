"""What a report is made of, before it is HTML, CSV, LaTeX or a picture."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

Unit = Literal["text", "count", "fraction", "rare"]
"""`rare` is a fraction that needs one more decimal."""


@dataclass(frozen=True)
class Cell:
    value: Any
    interval: Sequence[float] | None = None
    weak: bool = False
    """It is taken at an error rate that too few comparisons support."""
    best: bool = False
    remark: str = ""
    """Said on the page, and left out of exports."""


@dataclass(frozen=True)
class Column:
    title: str
    unit: Unit = "fraction"
    published: bool = False
    """Its figures are a paper's, from other data."""
    shaded: bool = False
    """Darker for a higher fraction."""

    @property
    def heading(self) -> str:
        return f"{self.title} (published, other data)" if self.published else self.title

    def show(self, value: Any) -> str:
        """Fractions come as percentages, and are never rounded to none or all."""
        if value is None:
            return "–"
        if self.unit in ("text", "count"):
            return str(value) if self.unit == "text" else f"{value:,}"
        digits = 3 if self.unit == "rare" else 2
        percent, step = round(100 * value, digits), 10**-digits
        if percent == 0 < value:
            return f"<{step:.{digits}f}"
        if percent == 100 and value < 1:
            return f">{100 - step:.{digits}f}"
        return f"{percent:.{digits}f}"


@dataclass
class Table:
    name: str
    """Of its files and its anchor: lower-case letters, digits and _."""
    title: str
    columns: Sequence[Column]
    rows: Sequence[Sequence[Any]]
    """Each a `Cell` or a bare value."""
    note: str = ""
    folded: bool = False

    @property
    def cells(self) -> list[list[Cell]]:
        return [[c if isinstance(c, Cell) else Cell(c) for c in row] for row in self.rows]

    @property
    def caption(self) -> str:
        units = {column.unit for column in self.columns}
        if not units & {"fraction", "rare"}:
            return self.title
        return f"{self.title} ({'rates in %' if 'count' in units else '%'})"

    @property
    def footnote(self) -> str:
        parts = [self.note]
        if any(cell.weak for row in self.cells for cell in row):
            parts.append("† Unsteady: this rate stands for fewer than 10 false matches.")
        return " ".join(filter(None, parts))


@dataclass(frozen=True)
class Axis:
    label: str
    scale: Literal["linear", "whole", "percent", "log", "normal"] = "linear"
    """`whole` has integer ticks; `normal` is a DET plot's scale of normal deviates."""
    limits: tuple[float, float] | None = None
    """By default, those of the data."""


@dataclass(frozen=True)
class Curve:
    label: str
    x: Sequence[float]
    y: Sequence[float]
    style: int = 0
    """One method has one style throughout."""


@dataclass
class Chart:
    name: str
    title: str
    x: Axis
    y: Axis
    curves: Sequence[Curve]
    note: str = ""
    kind: Literal["lines", "histograms", "harmonics"] = "lines"
    marker: float | None = None
    """A dotted line at this x."""
    weak_below: float | None = None
    """Smaller x are greyed."""


@dataclass
class Maps:
    """Depth maps side by side, each a label and rows of heights."""

    name: str
    title: str
    panels: Sequence[tuple[str, Sequence[Sequence[float]]]]
    note: str = ""


Plot = Chart | Maps


@dataclass
class Section:
    name: str
    title: str
    intro: str = ""
    items: list[Table | Plot] = field(default_factory=list)


def exhibits(sections: Sequence[Section]) -> Iterator[Table | Plot]:
    for section in sections:
        yield from section.items
