"""A study and its results, as a script or a notebook sees them."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from html import escape
from typing import TYPE_CHECKING, Any

from facesphere.errors import FacesphereError
from facesphere.store import Store
from facesphere.store.store import RESULTS
from facesphere.words import count, printable

if TYPE_CHECKING:
    import dask.array as da

FIGURES = {"vr_at_far_0.001": "VR at 0.1% FAR", "eer": "EER", "rank1": "Rank 1"}


class Study(Store):
    """`Study.open(path)`. Nothing but the table of scans is read until it is asked for."""

    def __fspath__(self) -> str:
        return self.address

    @property
    def features(self) -> dict[str, da.Array]:
        """Each stored array, lazily, with a row for each of `scans`."""
        return {name: self.lazy(name) for name in self.arrays}

    @property
    def scores(self) -> dict[str, da.Array]:
        """Each method's square matrix over the test scans, lazily, and their `path`."""
        import dask.array as da

        if not (self.exists(RESULTS) and self.exists("scores.zarr")):
            raise FacesphereError(
                f"{self.address} keeps no scores. Evaluate it; if it is large, with the setting "
                "evaluation.keep_scores."
            )
        return {
            name: da.from_array(array, array.chunks, name=False)
            for name, array in self.group("scores.zarr").arrays()
        }

    @property
    def results(self) -> Results:
        if not self.exists(RESULTS):
            raise FacesphereError(f"{self.address} has no results yet. Evaluate it.")
        return Results(self.read_json(RESULTS), self)

    def __str__(self) -> str:
        return self.address

    def __repr__(self) -> str:
        return f"<Study {self.address}: {self._summary()}>"

    def _summary(self) -> str:
        people = count(len(set(self.scans.subject)), "person", "people")
        refused = len(self.scans) - int(self.scans.ok.sum())
        return f"{count(len(self.scans), 'scan')} of {people}, {refused:,} refused"

    def _repr_html_(self) -> str:
        arrays = [
            (name, " × ".join(map(str, [len(self.scans), *spec["shape"]])), spec["dtype"])
            for name, spec in self.index["arrays"].items()
        ]
        parts = [
            f"<p><b>Study</b> <code>{escape(self.address)}</code>: {self._summary()}</p>",
            html_table(("Array", "Shape", "Type"), arrays),
        ]
        if refusals := self.scans.refusals()[:5]:
            parts.append(html_table(("Refused because", "Scans"), refusals))
        if self.exists(RESULTS):
            parts.append(self.results._repr_html_())
        return "".join(parts)


class Results(dict[str, Any]):
    """The content of results.json, which prints as a table."""

    def __init__(self, content: dict[str, Any], study: Study) -> None:
        super().__init__(content)
        self.study = study

    @property
    def report(self) -> str:
        return self.study.url("report.html")

    def _rows(self) -> list[list[str]]:
        return [
            [name, *(_percent(figures.get(key)) for key in FIGURES)]
            for name, figures in self["methods"].items()
        ]

    def _notes(self) -> list[str]:
        notes = list(self.get("notes", []))
        if self.get("revision") != self.study.revision:
            notes.append("The study has changed since these results. Evaluate it again.")
        return notes

    def __str__(self) -> str:
        rows = [["Method", *FIGURES.values()], *self._rows()]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        table = [
            "   ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])])
            for row in rows
        ]
        table.insert(1, "-" * len(table[0]))
        return printable("\n".join([*self._notes(), "", *table, "", f"Report: {self.report}"]))

    def __repr__(self) -> str:
        return str(self).lstrip()

    def _repr_html_(self) -> str:
        notes = "".join(f"<p>{escape(note)}</p>" for note in self._notes())
        table = html_table(("Method", *FIGURES.values()), self._rows())
        return f"{table}{notes}<p>Report: <code>{escape(self.report)}</code></p>"


def html_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    def line(tag: str, cells: Sequence[object]) -> str:
        return "<tr>" + "".join(f"<{tag}>{escape(str(c))}</{tag}>" for c in cells) + "</tr>"

    body = "".join(line("td", row) for row in rows)
    return f"<table><thead>{line('th', header)}</thead><tbody>{body}</tbody></table>"


def _percent(fraction: float | None) -> str:
    return "-" if fraction is None or fraction != fraction else f"{fraction:.2%}"
