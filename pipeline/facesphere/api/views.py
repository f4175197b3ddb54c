"""A study and its results, as a script or a notebook sees them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from html import escape
from typing import TYPE_CHECKING, Any

from facesphere.api.additions import listed
from facesphere.errors import FacesphereError, explained
from facesphere.report import FIGURES
from facesphere.study import Address, Folder, ScanTable, Snapshot
from facesphere.study.arrays import METADATA, Array
from facesphere.study.layout import EXPERIMENTS, REPORT_PAGE, RESULTS, SCORES
from facesphere.words import count, html_table, printable, text_table

if TYPE_CHECKING:
    import dask.array as da
    import pandas as pd
    from matplotlib.axes import Axes

    from facesphere.experiments.outcome import Experiment
    from facesphere.experiments.viewer import FaceView
    from facesphere.settings import Settings

MORE_FIGURES = ("fmr", "fnmr", "fta", "threshold", "genuine_pairs", "impostor_pairs")


class Study:
    """`Study.open(path)`. It reads what is asked for, when it is asked for, and never writes.

    Its `scans` and `features` always belong together. Once it has given either, it refuses both if
    a command changes the study's rows: open the study again.
    """

    def __init__(self, address: Address) -> None:
        self._folder = Folder(address)
        self.address = self._folder.address
        self._snapshot: Snapshot | None = None
        self._given: ScanTable | None = None

    @classmethod
    def open(cls, address: Address) -> Study:
        study = cls(address)
        study._latest()
        return study

    def _latest(self) -> Snapshot:
        with explained(self.address):
            if not (self._snapshot and self._snapshot.files.is_current()):
                self._snapshot = Snapshot.open(self.address)
        return self._snapshot

    def _same_rows(self) -> Snapshot:
        """The latest snapshot, if its rows are those that were given out."""
        snapshot = self._latest()
        given, scans = self._given, snapshot.scans
        if given is not None and given is not scans and _names(given) != _names(scans):
            raise FacesphereError(
                f"The scans of {self.address} have changed since it was opened. Open it again."
            )
        self._given = scans
        return snapshot

    @property
    def scans(self) -> ScanTable:
        """A record for each row of the arrays, refused scans included."""
        return self._same_rows().scans

    @property
    def features(self) -> dict[str, da.Array]:
        """Each stored array, lazily, with a row for each of `scans`."""
        snapshot = self._same_rows()
        return {name: snapshot.array(name).lazy() for name in snapshot.arrays}

    def array(self, name: str) -> Array:
        """One of `features`, to index without Dask."""
        return self._same_rows().array(name)

    @property
    def scores(self) -> dict[str, da.Array]:
        """Each method's square matrix over the test scans, lazily, and their `path`."""
        names, files = sorted(self.scored()), self._latest().files
        return {name: Array(files, f"{SCORES}/{name}").lazy() for name in names}

    def scored(self) -> set[str]:
        """The names of `scores`."""
        snapshot = self._latest()
        files = [name.split("/") for name in snapshot.names(SCORES)]
        if not (files and snapshot.exists(RESULTS)):
            raise FacesphereError(
                f"{self.address} keeps no scores. Evaluate it; if it is large, with the setting "
                "evaluation.keep_scores."
            )
        return {parts[1] for parts in files if parts[2:] == [METADATA]}

    @property
    def results(self) -> Results:
        if not (snapshot := self._latest()).exists(RESULTS):
            raise FacesphereError(f"{self.address} has no results yet. Evaluate it.")
        return Results(snapshot.read_json(RESULTS), self)

    @property
    def experiments(self) -> dict[str, Experiment]:
        """Those that were kept, by name."""
        from facesphere.experiments.outcome import Experiment

        snapshot = self._latest()
        folders = sorted({name.rpartition("/")[0] for name in snapshot.names(EXPERIMENTS)})
        kept = (Experiment(snapshot.read_json(f"{at}/{RESULTS}"), self.url(at)) for at in folders)
        return {experiment["name"]: experiment for experiment in kept}

    def face(self, scan: str | int) -> FaceView:
        """An aligned face, by its path or row, which a notebook shows and lets you turn."""
        from facesphere.experiments.viewer import FaceView

        paths = self.scans.path.tolist()
        if scan not in paths and scan not in range(-len(paths), len(paths)):
            raise FacesphereError(f"{self.address} has no scan {scan!r}.")
        row = paths.index(scan) if isinstance(scan, str) else scan
        if reason := self.scans[row].reason:
            raise FacesphereError(f"{paths[row]} was refused: {reason}.")
        return FaceView(paths[row], self.array("depth")[row])

    @property
    def revision(self) -> str:
        return self._latest().revision

    @property
    def arrays(self) -> list[str]:
        return list(self._latest().arrays)

    @property
    def settings(self) -> Settings:
        return self._latest().settings

    @property
    def sources(self) -> dict[str, dict[str, Any]]:
        return self._latest().sources

    def url(self, name: str) -> str:
        return self._folder.url(name)

    def exists(self, name: str) -> bool:
        return self._latest().exists(name) or self._folder.exists(name)

    def read_bytes(self, name: str) -> bytes:
        """Any file in the study, such as an export."""
        snapshot = self._latest()
        return (snapshot if snapshot.exists(name) else self._folder).read_bytes(name)

    def __fspath__(self) -> str:
        return self.address

    def __str__(self) -> str:
        return self.address

    def __repr__(self) -> str:
        return f"<Study {self.address}: {self._summary()}>"

    def _summary(self) -> str:
        scans = self._latest().scans
        people = count(scans.people, "person", "people")
        refused = len(scans) - int(scans.ok.sum())
        return f"{count(len(scans), 'scan')} of {people}, {refused:,} refused"

    def _repr_html_(self) -> str:
        snapshot = self._latest()
        arrays = [
            (name, " × ".join(map(str, [len(snapshot.scans), *spec["shape"]])), spec["dtype"])
            for name, spec in snapshot.specs.items()
        ]
        parts = [
            f"<p><b>Study</b> <code>{escape(self.address)}</code>: {self._summary()}</p>",
            html_table(("Array", "Shape", "Type"), arrays),
        ]
        if refusals := snapshot.scans.refusals()[:5]:
            parts.append(html_table(("Refused because", "Scans"), refusals))
        if self.exists(RESULTS):
            parts.append(self.results._repr_html_())
        return "".join(parts)


def _names(scans: ScanTable) -> list[list[str]]:
    return [scans.column(name).tolist() for name in ("path", "subject")]


class Results(dict[str, Any]):
    """The content of results.json, which prints as a table."""

    def __init__(self, content: dict[str, Any], study: Study) -> None:
        super().__init__(content)
        self.study = study

    @property
    def report(self) -> str:
        return self.study.url(REPORT_PAGE)

    def to_frame(self) -> pd.DataFrame:
        """A row a method, a column a figure. Those that the scans cannot give are NaN."""
        import pandas as pd

        from facesphere.experiments.outcome import mean_and_spread

        rows = {}
        for name, own in self["methods"].items():
            row = rows[name] = {key: own.get(key) for key in (*FIGURES, *MORE_FIGURES)}
            row["dir_at_fpir_0.01"] = (own["open_set"] or {}).get("dir_at_fpir_0.01")
            row |= {f"{key}_accepted": value for key, value in own.get("accepted_only", {}).items()}
            for key, values in own.get("repeats", {}).items():
                row[f"{key}_mean"], row[f"{key}_sd"] = mean_and_spread(values)
        return pd.DataFrame.from_dict(rows, orient="index", dtype=float).rename_axis("method")

    def plot(
        self,
        curve: str = "roc",
        methods: Sequence[str] | Mapping[str, str] = (),
        ax: Axes | None = None,
        protocol: str | None = None,
    ) -> Axes:
        """Draw `roc`, `det` or `cmc` onto your axes, or the current ones.

        Args:
            methods: Names, or names with what to call them; by default, all.
            protocol: One of `self["protocols"]`, in place of the headline.
        """
        from facesphere.experiments.plots import draw_curves

        figures = self["methods"]
        if protocol:
            if protocol not in self["protocols"]:
                known = ", ".join(self["protocols"])
                raise FacesphereError(f"There is no protocol {protocol!r}. There are: {known}.")
            figures = {name: own["protocols"][protocol] for name, own in figures.items()}
        names = listed(methods) or figures
        labels = methods if isinstance(methods, Mapping) else {name: name for name in names}
        return draw_curves(figures, curve.lower(), labels, ax)

    def _rows(self) -> list[list[str]]:
        methods = self["methods"]
        rows = [
            [name, *(_percent(own.get(key)) for key in FIGURES)] for name, own in methods.items()
        ]
        for name, own in methods.items():
            if repeats := own.get("repeats"):
                from facesphere.experiments.outcome import mean_and_spread, percentages

                cells = (percentages(*mean_and_spread(repeats[key])) + "%" for key in FIGURES)
                rows.append([f"{name}, {count(len(repeats['eer']), 'split')}", *cells])
        return rows

    def _notes(self) -> list[str]:
        notes = list(self.get("notes", []))
        if self.get("revision") != self.study.revision:
            notes.append("The study has changed since these results. Evaluate it again.")
        return notes

    def __str__(self) -> str:
        table = text_table(("Method", *FIGURES.values()), self._rows())
        return printable("\n".join([*self._notes(), "", table, "", f"Report: {self.report}"]))

    def __repr__(self) -> str:
        return str(self).lstrip()

    def _repr_html_(self) -> str:
        notes = "".join(f"<p>{escape(note)}</p>" for note in self._notes())
        table = html_table(("Method", *FIGURES.values()), self._rows())
        return f"{table}{notes}<p>Report: <code>{escape(self.report)}</code></p>"


def _percent(fraction: float | None) -> str:
    return "-" if fraction is None or fraction != fraction else f"{fraction:.2%}"
