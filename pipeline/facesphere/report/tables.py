"""The report's tables, from the content of results.json."""

from __future__ import annotations

import json
import math
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from statistics import fmean
from typing import Any

from facesphere.report import FIGURES
from facesphere.report.document import Cell, Column, Table
from facesphere_tasks.metrics.verification import ENOUGH_ERRORS, allowed_errors

Data = Mapping[str, Any]
VR = "vr_at_far_0.001"
METHOD = Column("Method", "text")
DOUBTS = {
    "suspects": "Scans probably under the wrong person",
    "aliases": "People under two names",
    "strangers": "Scans like nobody in the study",
}
COUNTERPARTS = {
    "shf": ("all_vs_all", "shf_fig8", "SHF"),
    "gsgf": ("within_session", "lbp3d_fig6", "GSGF"),
}
"""For a method with a published figure: its protocol, and the plot and curve of `--paper`."""


def best_first(methods: Data) -> dict[str, Any]:
    """By VR, then by EER, then by rank 1."""

    def rank(name: str) -> tuple[float, ...]:
        own = methods[name]
        return -(own[VR] or 0), own["eer"] or 0, -(own["rank1"] or 0)

    return {name: methods[name] for name in sorted(methods, key=rank)}


def headline(methods: Data) -> Table:
    columns = []
    for key in FIGURES:
        cells = [_cell(own, key) for own in methods.values()]
        columns.append(_with_best(cells, min if key == "eer" else max))
    names = [Cell(name, remark=_describe(own)) for name, own in methods.items()]
    first = next(iter(methods.values()))
    note = (
        f"From {first['genuine_pairs']:,} genuine and {first['impostor_pairs']:,} impostor pairs."
    )
    if any(own["intervals"] for own in methods.values()):
        note += " In brackets, 95% intervals from resampling people."
    if any(c.interval and c.interval[0] == c.interval[1] for cells in columns for c in cells):
        note += " An interval of no width shows only that these scans are too few or too easy."
    rows = list(zip(names, *columns, strict=True))
    return Table(
        "headline", "Headline figures", [METHOD, *map(Column, FIGURES.values())], rows, note
    )


def _describe(figures: Data) -> str:
    trained = f"; trained on {figures['training_people']:,} people" if figures["trained"] else ""
    return figures["summary"] + trained


def _cell(figures: Data, key: str) -> Cell:
    value = figures.get(key)
    weak = key == VR and value is not None and not figures["far_supported"]
    interval = figures.get("intervals", {}).get(key)
    return Cell(value, interval if interval and None not in interval else None, weak)


def _with_best(cells: list[Cell], pick: Callable[..., float]) -> list[Cell]:
    values = {cell.value for cell in cells} - {None}
    return [replace(c, best=len(values) > 1 and c.value == pick(values)) for c in cells]


def _at_rate(value: float | None, rate: float, trials: int) -> Cell:
    return Cell(value, weak=value is not None and int(allowed_errors(rate, trials)) < ENOUGH_ERRORS)


def _look_up(xs: Sequence[float], ys: Sequence[float], wanted: float) -> float | None:
    return next((y for x, y in zip(xs, ys, strict=True) if math.isclose(x, wanted)), None)


def published(results: Data) -> list[Table]:
    methods, papers = results["methods"], results["published"]
    known = [f for f in papers["figures"] if f["method"] in methods]
    columns = [METHOD, Column("Figure", "text"), Column("This study"), Column("Its pairs", "text")]
    columns += [Column("Paper", published=True), Column("The paper's data", "text")]
    rows = [
        (f["method"], FIGURES[f["figure"]], *_counterpart(results, f), f["value"], f["dataset"])
        for f in known
    ]
    note = f"{papers['caution']} Sources: {'; '.join(dict.fromkeys(f['source'] for f in known))}."
    return [Table("published", "Beside the published figures", columns, rows, note)] if rows else []


def _counterpart(results: Data, theirs: Data) -> tuple[Cell, str]:
    """Our figure under the paper's protocol. The papers test every scan, as `--paper` does."""
    protocol, name, label = COUNTERPARTS[theirs["method"]]
    protocol = protocol if protocol in results["protocols"] else "all_vs_all"
    title, key = results["protocols"][protocol], theirs["figure"]
    plots = (f for paper in results["paper"] or () for f in paper["figures"] if f["id"] == name)
    if curve := next((c for plot in plots for c in plot["curves"] if c["label"] == label), None):
        cell = _at_rate(curve[key], 0.001, round(1 / curve["far"][0]))
        return cell if key == VR else Cell(cell.value), f"{title}; every scan"
    own = results["methods"][theirs["method"]]["protocols"][protocol]
    scans = "every scan" if results["split"]["kind"] == "none" else "test people only"
    return _cell(own, key), f"{title}; {scans}"


def operating_points(methods: Data) -> list[Table]:
    """Of methods that have an ROC, at each power of ten that the pairs reach."""
    lowest = min((own["roc"]["far"][0] for own in methods.values()), default=1)
    rates = [10.0**-power for power in range(1, 7) if 10.0**-power >= lowest * 0.999]
    rows = [
        [name]
        + [
            _at_rate(_look_up(own["roc"]["far"], own["roc"]["vr"], r), r, own["impostor_pairs"])
            for r in rates
        ]
        for name, own in methods.items()
    ]
    columns = [METHOD, *(Column(f"FAR {100 * rate:g}%", shaded=True) for rate in rates)]
    title = "Verification rate at other false accept rates"
    return [Table("operating_points", title, columns, rows)] if rates else []


def error_rates(methods: Data) -> list[Table]:
    """Of methods that have an ROC: the errors of comparison apart from the refusals."""
    rows = [
        [name, own["fmr"], own["fnmr"], own["fta"], *map(own["accepted_only"].get, FIGURES)]
        for name, own in methods.items()
        if "accepted_only" in own
    ]
    titles = ["FNMR", "FTA", *(f"{title}, accepted scans" for title in FIGURES.values())]
    columns = [METHOD, Column("FMR", "rare"), *map(Column, titles)]
    note = (
        "False match and false non-match rates (FMR, FNMR) are at the headline threshold. Only the "
        "failure to acquire (FTA) counts refused scans here, whereas the headline figures do."
    )
    return [Table("error_rates", "Without the refusals", columns, rows, note)] if rows else []


def repeats(methods: Data) -> list[Table]:
    rows = []
    for name, own in methods.items():
        if "repeats" in own:
            known = ([v for v in own["repeats"][key] if v is not None] for key in FIGURES)
            cells = [Cell(fmean(v), (min(v), max(v))) if v else None for v in known]
            rows.append([name, len(own["repeats"][VR]), *cells])
    columns = [METHOD, Column("Splits", "count"), *map(Column, FIGURES.values())]
    note = "The mean and, in brackets, the lowest and the highest."
    return [Table("repeats", "Over repeated splits", columns, rows, note)] if rows else []


def identification(methods: Data) -> list[Table]:
    """Of methods that have a CMC."""
    if not methods:
        return []
    protocols = next(iter(methods.values()))["protocols"]
    search = protocols.get("gallery_vs_probe", protocols["first_vs_rest"])
    ranks = [rank for rank in (1, 5, 10) if rank < search["gallery"]]
    rows = []
    for name, own in methods.items():
        found = own["open_set"] or {"searches": 0}
        closed = [_look_up(own["cmc"]["rank"], own["cmc"]["rate"], rank) for rank in ranks]
        opened = [
            _at_rate(found.get(f"dir_at_fpir_{rate}"), rate, found["searches"])
            for rate in (0.1, 0.01)
        ]
        rows.append([name, *closed, *opened])
    titles = [*(f"Rank {rank}" for rank in ranks), "DIR at 10% FPIR", "DIR at 1% FPIR"]
    columns = [METHOD, *(Column(title, shaded=True) for title in titles)]
    note = f"Gallery: {search['gallery']:,} people. Probes: {search['probes']:,}."
    return [Table("identification", "Closed-set and open-set identification", columns, rows, note)]


def _across_methods(
    name: str, title: str, heading: str, groups: Mapping[str, Data], key: str, counts: Sequence[str]
) -> list[Table]:
    """A row for each group, which holds each method's figures, and a column for each method."""
    rows, methods = [], list(next(iter(groups.values()), ()))
    for label, group in groups.items():
        cells = [_cell(group.get(method, {}), key) for method in methods]
        if any(cell.value is not None for cell in cells):
            first = next(iter(group.values()))
            rows.append([label, *(first[count] for count in counts), *cells])
    columns = [Column(heading, "text")]
    columns += [Column(count.replace("_", " ").capitalize(), "count") for count in counts]
    columns += [Column(method, shaded=key != "eer") for method in methods]
    return [Table(name, title, columns, rows, folded=key == "eer")] if rows else []


def protocols(titles: Mapping[str, str], methods: Data) -> list[Table]:
    groups = {
        title: {method: own["protocols"][name] for method, own in methods.items()}
        for name, title in titles.items()
    }
    kinds = (
        ("vr", VR, ("genuine_pairs", "impostor_pairs")),
        ("rank1", "rank1", ("gallery", "probes")),
        ("eer", "eer", ()),
    )
    return [
        table
        for short, key, counts in kinds
        for table in _across_methods(
            f"protocols_{short}", f"{FIGURES[key]}, by protocol", "Protocol", groups, key, counts
        )
    ]


def file_stem(text: str, taken: set[str]) -> str:
    """A safe part of a file's name for a user's text, which is then added to `taken`."""
    stem = re.sub(r"[^a-z0-9]+", "_", text.lower())[:40].strip("_") or "unnamed"
    while stem in taken:
        stem += f"_{len(taken) + 1}"
    taken.add(stem)
    return stem


def census(results: Data) -> list[Table]:
    keys = ("scans", "people", "refused", "failure_to_acquire")
    split, note = results["split"], "A refused scan fails its genuine pairs and its probes."
    rows = [["All", *(results["data"][key] for key in keys)]]
    if split["kind"] != "none":
        rows.append(["Training", *(split["train"][key] for key in keys[:3]), None])
        rows.append(["Test", *(split["test"][key] for key in keys)])
        rest = [results["data"][k] - split["train"][k] - split["test"][k] for k in keys[:3]]
        if rest[0]:
            rows.append(["Neither", *rest, None])
            note += (
                " Neither: the refused scans of training people, and any that a note at the top "
                "sets aside. Its people are those with no scan in another row."
            )
    columns = [Column("Set", "text"), *(Column(key.capitalize(), "count") for key in keys[:3])]
    columns.append(Column("Failure to acquire"))
    repeats = results["data"]["duplicates"]
    duplicates = [
        ("Scans that repeat another capture", repeats["scans"]),
        ("Of these, under another person's name", repeats["across_people"]),
        ("Of these, across the split", repeats["across_split"]),
    ]
    audit = results["data"].get("audit", {})
    doubts = [(title, audit[kind]) for kind, title in DOUBTS.items() if kind in audit]
    columns_of_doubts = [Column("", "text"), Column("Count", "count")]
    return [
        Table("data", "Scans and refusals", columns, rows, note),
        Table(
            "duplicates",
            "Duplicates",
            [Column("", "text"), Column("Scans", "count")],
            duplicates,
            "They are left in, and distort every figure." if repeats["scans"] else "",
        ),
        *([Table("audit", "Suspect labels", columns_of_doubts, doubts)] if doubts else []),
    ]


def provenance(results: Data) -> list[Table]:
    settings = []
    for section, values in results["settings"].items():
        named = values if isinstance(values, dict) else {"": values}
        for name, value in named.items():
            if name in ("model", "signatures"):  # results say only whether a path was given
                value = "given" if value else None
            shown = "not set" if value is None else json.dumps(value, ensure_ascii=False)
            settings.append((f"{section}.{name}".rstrip("."), shown))
    versions = list(results["versions"].items())
    return [
        Table("settings", "Settings", [Column(t, "text") for t in ("Setting", "Value")], settings),
        Table(
            "versions", "Versions", [Column(t, "text") for t in ("Package", "Version")], versions
        ),
    ]


def of_paper(table: Data, caution: str) -> Table:
    columns = [Column(**column) for column in table["columns"]]
    note = table["note"]
    if any(column.published and column.unit == "fraction" for column in columns):
        note = f"{note} The data sets' columns: {caution[0].lower()}{caution[1:]}".strip()
    return Table(table["id"], table["title"], columns, table["rows"], note)


def of_curves(figure: Data) -> Table:
    """The two figures that sum up each curve of a paper's ROC plot."""
    rows = [
        (c["label"], _at_rate(c[VR], 0.001, round(1 / c["far"][0])), c["eer"])
        for c in figure["curves"]
    ]
    columns = [Column("Curve", "text"), Column(FIGURES[VR]), Column(FIGURES["eer"])]
    title = f"{figure['title'].partition(':')[0]}: VR and EER of each curve"
    return Table(figure["id"], title, columns, rows, figure["note"], folded=True)
