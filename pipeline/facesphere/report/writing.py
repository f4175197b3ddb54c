"""Which files are written, after an evaluation and on request."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from typing import Any

from facesphere.errors import FacesphereError
from facesphere.progress import Monitor
from facesphere.report import formats
from facesphere.report.document import Chart, Section, Table, exhibits
from facesphere.report.drawing import draw
from facesphere.report.outline import outline, summary
from facesphere.report.pages import report_page
from facesphere.report.review import review_page
from facesphere.report.score_files import write_scores
from facesphere.session import explained
from facesphere.store import Store
from facesphere.store.files import Address
from facesphere.store.store import DEMO_SCANS
from facesphere.study import Study

EXPORTS = "exports"
_SIMULATED = re.compile(rf"{DEMO_SCANS}.person\d+.take\d+\.ply$")
"""Where the demo puts its scans, whichever study then reads them."""


def write_reports(store: Store, results: Mapping[str, Any]) -> None:
    """Write report.html, review.html, and the tables and SVG plots under exports/.

    `results` is the content of results.json. The caller holds the study's lock.
    """
    sections, remark = outline(results), _simulation_remark(store)
    _write_tables(store, sections, remark)
    svgs = _write_plots(store, sections, "svg")
    page = report_page(
        sections,
        svgs,
        remark=remark,
        summary=summary(results),
        notes=results["notes"],
        version=results["versions"]["facesphere"],
    )
    store.write_text("report.html", page)
    store.write_text("review.html", review_page(store, results, remark))


def export(
    study: Address, *, scores: bool = False, methods: Sequence[str] = (), quiet: bool = False
) -> str:
    """Add PDF plots to the study's exports, and return that folder's address.

    Args:
        scores: Also write every pair's score, in the two columns that bob.measure reads.
        methods: Write the scores of these methods only.
    """
    opened, monitor = Study(study), Monitor(quiet)
    with explained(opened):
        opened.check_finished()
        with opened.lock():
            results = opened.results
            names = _chosen(opened, results, methods) if scores or methods else []
            if results["revision"] != opened.revision:
                monitor.say("The study has changed since these results; `evaluate` renews them.")
            sections = outline(results)
            _write_tables(opened, sections, _simulation_remark(opened))
            for file_type in ("svg", "pdf"):
                _write_plots(opened, sections, file_type)
            for name in names:
                with monitor.during(f"Writing the scores of {name}"):
                    _write_scores(opened, name)
    return opened.url(EXPORTS)


def _chosen(study: Study, results: Mapping[str, Any], methods: Sequence[str]) -> list[str]:
    known = study.scores.keys() & results["methods"].keys()
    names = [methods] if isinstance(methods, str) else list(methods)
    for name in names:
        if name not in known:
            raise FacesphereError(
                f"{study.address} has no scores of {name!r}. It has: {', '.join(sorted(known))}."
            )
    return names or sorted(known)


def _write_scores(store: Store, method: str) -> None:
    subjects: Any = store.array_at("scores.zarr/subject")[:]
    with store.writing(f"{EXPORTS}/scores/{method}.txt") as file:
        write_scores(file, store.array_at(f"scores.zarr/{method}"), subjects)


def _write_tables(store: Store, sections: Sequence[Section], remark: str) -> None:
    for item in exhibits(sections):
        if isinstance(item, Table):
            stem = f"{EXPORTS}/tables/{item.name}"
            store.write_text(f"{stem}.csv", formats.table_csv(item))
            store.write_text(f"{stem}.tex", formats.table_latex(item, remark))
        elif isinstance(item, Chart):
            store.write_text(f"{EXPORTS}/plots/{item.name}.csv", formats.chart_csv(item))


def _write_plots(store: Store, sections: Sequence[Section], file_type: str) -> dict[str, bytes]:
    drawn = {p.name: draw(p, file_type) for p in exhibits(sections) if not isinstance(p, Table)}
    for name, content in drawn.items():
        store.write_bytes(f"{EXPORTS}/plots/{name}.{file_type}", content)
    return drawn


def _simulation_remark(store: Store) -> str:
    """What a reader must know if the demo made the scans."""
    made = [bool(_SIMULATED.search(record.location)) for record in store.scans]
    if not any(made):
        return ""
    which = "These scans" if all(made) else "Some of these scans"
    return f"{which} are simulated. The figures do not tell how a method does on real faces."
