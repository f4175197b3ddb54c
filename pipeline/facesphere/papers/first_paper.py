"""The experiments of the spherical harmonics paper."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from facesphere.cluster.graphs import task
from facesphere.evaluation.cohort import capture_numbers
from facesphere.evaluation.split import Split
from facesphere.methods.classic import descending, selected_harmonics
from facesphere.methods.inputs import Inputs
from facesphere.methods.selection import Selection
from facesphere.papers import published
from facesphere.papers.cross_validation import CrossValidation
from facesphere.papers.exhibits import Exhibit, figure, roc_figure, table
from facesphere_tasks.descriptors.harmonics import degrees_and_orders, expand, rebuild
from facesphere_tasks.maps.spherical import spherical_depth_map
from facesphere_tasks.selection.blocks import numbered
from facesphere_tasks.selection.subsets import candidate_sizes

if TYPE_CHECKING:
    from facesphere.methods.method import Model
    from facesphere.settings import Settings
    from facesphere.study import Snapshot

SELECTORS = {"Relief-F": "shf_relieff", "mRMR": "shf_mrmr"}


def subsets_of(models: Mapping[str, Model]) -> dict[str, np.ndarray]:
    """The columns that each trained selector keeps."""
    trained = {label: models[name] for label, name in SELECTORS.items() if name in models}
    return {label: model["order"][: model["size"]] for label, model in trained.items()}


def graph(
    study: Snapshot, settings: Settings, split: Split, models: Mapping[str, Model]
) -> dict[str, Any]:
    """Everything that `exhibits` needs beyond the methods' own figures."""
    shf, scans, seed = study.array("shf"), study.scans, settings.seed
    sides = {}
    for side, rows in (("Training people", split.train), ("Test people", split.test)):
        # One frame of each capture, or a fold would find its own capture in the others.
        rows = rows[np.sort(np.unique(capture_numbers(scans, rows), return_index=True)[1])]
        if scans.ok[rows].any():
            folds = CrossValidation(shf, rows, numbered(scans.subject[rows]), scans.ok[rows], seed)
            if folds.is_possible:
                sides[side] = folds
    subsets, trees = subsets_of(models), settings.selection.trees
    lazy: dict[str, Any] = {"curves": {}, "identification": {}, "forest": None}
    for label in subsets:
        order = models[SELECTORS[label]]["order"]
        sizes = candidate_sizes(len(order), smallest=2, count=32)
        accuracies = {side: folds.curve(order, sizes) for side, folds in sides.items()}
        lazy["curves"][label] = sizes, accuracies
    if tested := sides.get("Test people"):
        names = {"KNN (all)": np.arange(shf.shape[1])}
        for name, columns in (names | {f"{k} + KNN": v for k, v in subsets.items()}).items():
            lazy["identification"][name] = tested.nearest_neighbour(columns)
            lazy["identification"][name.replace("KNN", "SVM")] = tested.svm(columns)
        lazy["identification"]["Random forest"] = tested.forest(trees, seed)
    if not split.untrainable:
        selection = Selection(Inputs(study).training_set(split.train, ("shf",)), "shf")
        ranking = task("order_forest", descending, selection.forest_importance(trees, seed))
        lazy["forest"] = ranking, selection.best_size(ranking)
    lazy["faces"] = task("rebuild_face", _rebuilt, settings.harmonics.degree, subsets)
    return lazy


def _rebuilt(degree: int, subsets: Mapping[str, np.ndarray]) -> list[dict[str, Any]]:
    """The built-in head's spherical depth map, and what some of its coefficients keep."""
    from facesphere_tasks.head.anatomy import average_head
    from facesphere_tasks.head.meshes import head_mesh
    from facesphere_tasks.simulation.sensors import front_view

    sdm = spherical_depth_map(front_view(head_mesh(average_head())))
    coefficients, degrees = expand(sdm, degree), degrees_and_orders(degree)[0]
    kept = {f"l ≤ {top}": degrees <= top for top in sorted({degree // 3, 2 * degree // 3, degree})}
    kept |= {label: np.isin(range(len(degrees)), columns) for label, columns in subsets.items()}
    maps = {"Spherical depth map": sdm}
    maps |= {
        f"{label} ({mask.sum()})": rebuild(coefficients * mask) for label, mask in kept.items()
    }
    return [{"label": k, "depth": v.astype(float).round(4).tolist()} for k, v in maps.items()]


def figures(
    results: Mapping[str, Any], whole: Mapping[str, Any], done: Mapping[str, Any], degree: int
) -> list[Exhibit]:
    methods = results["methods"]
    drawn = roc_figure(
        "shf_fig8",
        "Fig. 8: ROC of SHF",
        "All against all, on every scan of the study.",
        {"SHF": whole.get("shf")},
    )
    for number, label in enumerate(SELECTORS, 9):
        sizes, accuracies = done["curves"].get(label, ([], {}))
        if accuracies:
            drawn.append(
                figure(
                    f"shf_fig{number}",
                    f"Fig. {number}: accuracy against the number of {label} features",
                    "lines",
                    "Nearest neighbour, ten-fold. The ranking is learned on the training people.",
                    x_label="Features",
                    y_label="Identification rate",
                    marker=len(methods[SELECTORS[label]]["selected"]["l"]),
                    curves=[{"label": k, "x": sizes, "y": v} for k, v in accuracies.items()],
                )
            )
    chosen = {label: methods[name] for label, name in SELECTORS.items() if name in methods}
    if chosen:
        drawn += roc_figure(
            "shf_fig11",
            "Fig. 11: ROC with and without selection",
            "All against all, on the test people.",
            {"All features": methods.get("shf"), **chosen},
        )
        panels = [{"label": label, **own["selected"]} for label, own in chosen.items()]
        if done["forest"]:
            order, size = done["forest"]
            panels.append({"label": "Random forest", **selected_harmonics(order[:size])})
        note = "Each point is one selected coefficient; they are listed best first."
        title = "The selected harmonics"
        drawn.append(figure("shf_selected", title, "harmonics", note, degree=degree, panels=panels))
    title, note = "A face rebuilt from its coefficients", "The built-in head, not a scan."
    return [*drawn, figure("shf_rebuilt", title, "maps", note, panels=done["faces"])]


def tables(
    results: Mapping[str, Any], whole: Mapping[str, Any], done: Mapping[str, Any]
) -> list[Exhibit]:
    data, methods = results["data"], results["methods"]
    census = [[kind.title(), data[kind], *published.WHOLE[kind]] for kind in ("people", "scans")]
    verified = ["SHF", whole["shf"]["vr_at_far_0.001"], *published.WHOLE_SET_VR]
    sides = [
        [f"{title} {kind}", results["split"][side][kind], *counts]
        for title, side in (("Training", "train"), ("Test", "test"))
        for kind, counts in published.SPLIT[side].items()
    ]
    sizes = [
        [label, len(methods[name]["selected"]["l"]), *published.SUBSET_SIZES[label]]
        for label, name in SELECTORS.items()
        if name in methods
    ]
    rates = [
        [name, done["identification"][name], *theirs]
        for name, theirs in published.IDENTIFICATION.items()
        if name in done["identification"]
    ]
    made = [
        table("shf_table1", "Table I: the data", "", "", "count", census),
        table(
            "shf_table2",
            "Table II and Fig. 8: verification rate at 0.1% FAR",
            "All against all, on every scan of the study.",
            "Method",
            "fraction",
            [verified],
        ),
        table("shf_table3", "Table III: the disjoint split", "", "", "count", sides),
        table(
            "shf_table4",
            "Table IV: features selected",
            "The paper chose its sizes on the test people; ours are never chosen on them.",
            "Selector",
            "count",
            sizes,
        ),
        table(
            "shf_table5",
            "Table V: ten-fold identification",
            "On the test people. Nine tenths of a person's scans are known, so this is not rank 1.",
            "Classifier",
            "fraction",
            rates,
        ),
    ]
    return [made_table for made_table in made if made_table["rows"]]
