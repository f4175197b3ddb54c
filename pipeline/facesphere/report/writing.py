"""Which files are written, after an evaluation and on request."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping, Sequence
from datetime import UTC, datetime
from typing import Any

from facesphere.processes import cores
from facesphere.progress import Monitor
from facesphere.report import formats
from facesphere.report.document import Chart, Plot, Section, Table, exhibits
from facesphere.report.outline import outline, summary
from facesphere.report.pages import report_page
from facesphere.report.plotter import Drawings, plotter
from facesphere.report.review import review_page
from facesphere.report.score_files import captures_of, score_lines
from facesphere.study import Draft
from facesphere.study.arrays import Array
from facesphere.study.folder import to_json
from facesphere.study.layout import DEMO_SCANS, EXPORTS, REPORT_PAGE, RESULTS, REVIEW_PAGE, SCORES

MOST_PLOTTERS = 4
_DATE = re.compile(rb"<time>([-\d]+)</time>")
_SIMULATED = re.compile(rf"{DEMO_SCANS}.person\d+.take\d+\.ply$")
"""Where the demo puts its scans, whichever study then reads them."""


def plots_of(results: Mapping[str, Any]) -> list[Plot]:
    return [item for item in exhibits(outline(results)) if not isinstance(item, Table)]


def write_reports(
    draft: Draft,
    results: Mapping[str, Any],
    svgs: Callable[[], Drawings],
    thumbnails: Mapping[int, str],
) -> None:
    """Give a draft results.json, both pages, and the tables and SVG plots under exports/."""
    draft.put(RESULTS, to_json(results, indent=None))
    date = datetime.now(UTC).date().isoformat()
    if draft.files.checksums[RESULTS] == draft.published.checksums.get(RESULTS):
        earlier = draft.published.find(REPORT_PAGE)  # the same results keep their date
        date = found[1].decode() if earlier and (found := _DATE.search(earlier[1])) else date
    else:
        draft.drop(EXPORTS)  # what `export` made of other results
    sections, remark = outline(results), simulation_remark(draft)
    _write_tables(draft, sections, remark)
    about = {"remark": remark, "date": date, "revision": results["revision"]}
    draft.put(REVIEW_PAGE, review_page(draft, results, thumbnails, **about))
    _write_plots(draft, svgs())
    page = report_page(
        sections,
        {name.removesuffix(".svg"): svg for name, svg in svgs().items()},
        summary=summary(results),
        notes=results["notes"],
        version=results["versions"]["facesphere"],
        **about,
    )
    draft.put(REPORT_PAGE, page)


def write_exports(
    draft: Draft, results: Mapping[str, Any], scored: Sequence[str], monitor: Monitor
) -> None:
    """The tables, the plots as SVG and PDF, and every score of the `scored` methods."""
    with plotter(min(cores(), MOST_PLOTTERS)) as draw:
        drawn = draw(plots_of(results), ["svg", "pdf"])
        _write_tables(draft, outline(results), simulation_remark(draft))
        _write_plots(draft, drawn())
    for method in scored:
        with monitor.during(f"Writing the scores of {method}"):
            matrix, subjects = (Array(draft.files, f"{SCORES}/{n}") for n in (method, "subject"))
            name = f"{EXPORTS}/scores/{method}.txt"
            draft.add(
                {
                    name: draft.published.stage_pieces(
                        name, score_lines(matrix, subjects[:], captures_of(draft))
                    )
                }
            )


def _write_tables(draft: Draft, sections: Sequence[Section], remark: str) -> None:
    files: dict[str, bytes | str] = {}
    for item in exhibits(sections):
        if isinstance(item, Table):
            stem = f"{EXPORTS}/tables/{item.name}"
            files[f"{stem}.csv"] = formats.table_csv(item)
            files[f"{stem}.tex"] = formats.table_latex(item, remark)
        elif isinstance(item, Chart):
            files[f"{EXPORTS}/plots/{item.name}.csv"] = formats.chart_csv(item)
    draft.put_all(files)


def _write_plots(draft: Draft, drawn: Drawings) -> None:
    draft.put_all({f"{EXPORTS}/plots/{name}": content for name, content in drawn.items()})


def simulation_remark(*drafts: Draft) -> str:
    """What a reader must know if the demo made the scans."""
    made = [bool(_SIMULATED.search(at)) for own in drafts for at in own.scans.column("location")]
    if not any(made):
        return ""
    which = "These scans" if all(made) else "Some of these scans"
    return f"{which} are simulated. The figures do not tell how a method does on real faces."
