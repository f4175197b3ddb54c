"""HTML from the templates. Every value is escaped, and the pages run no script."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from functools import cache
from itertools import groupby
from typing import Any

import jinja2
from markupsafe import Markup

from facesphere.report.document import Chart, Section, Table, exhibits
from facesphere.words import count


@cache
def _templates() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("facesphere.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"count": count, "breakable": _breakable}
    return environment


def render(template: str, **values: Any) -> str:
    return _templates().get_template(template).render(values)


def report_page(sections: Sequence[Section], svgs: Mapping[str, bytes], **values: Any) -> str:
    """`svgs` has each plot's drawing, by its name."""
    charts = [item for item in exhibits(sections) if isinstance(item, Chart)]
    return render(
        "report.html.jinja",
        sections=[
            (section, [(kind, list(run)) for kind, run in groupby(section.items, _layout)])
            for section in sections
        ],
        svgs={name: _inline(svg.decode()) for name, svg in svgs.items()},
        styles=sorted({curve.style for chart in charts for curve in chart.curves}),
        **values,
    )


def _layout(item: object) -> str:
    if isinstance(item, Table):
        return "pairs" if len(item.columns) == 2 else "tables"
    return "small-plots" if getattr(item, "kind", "") == "histograms" else "plots"


def _breakable(text: str) -> Markup:
    """A long name may wrap after an underscore."""
    return Markup("_<wbr>").join(text.split("_"))


def _inline(svg: str) -> Markup:
    """Without what only a file of its own needs, and with classes for the series' ids."""
    start = re.search(r'<svg [^>]*(viewBox="[^"]*")[^>]*>', svg)
    assert start
    body = re.sub(r"<style.*?</style>", "", svg[start.end() :], flags=re.DOTALL)
    body = re.sub(r'<g id="series-(\d+)-\w+"', r'<g class="series s\1"', body)
    body = re.sub(r"\s+", " ", re.sub(r'<g id="[^"]*"', "<g", body))
    return Markup(f"<svg {start[1]}>{body}")
