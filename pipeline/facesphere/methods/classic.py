"""The methods of the two papers, and their baselines."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from facesphere.cluster.graphs import task
from facesphere.methods.method import Features, Method, Model, TrainingSet
from facesphere.methods.selection import Selection, depth_whitening
from facesphere_tasks.descriptors.geometry import FEATURES
from facesphere_tasks.descriptors.harmonics import degrees_and_orders
from facesphere_tasks.matching.distances import chi_square, cosine_scores, euclidean
from facesphere_tasks.selection import components

if TYPE_CHECKING:
    from dask.delayed import Delayed

    from facesphere.settings import Settings

BEST_GEOMETRY = ("depth", "gradient_x", "gradient_y", "shape_index")
"""The second paper's best combination of histograms."""
MRMR_RANKED = 300
"""How many features the first paper has mRMR rank."""
PCA_AXES = 100


def euclidean_scores(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return -euclidean(a, b)


def chi_square_scores(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return -chi_square(a, b)


def geometric(features: Features, model: Model, which: Sequence[str] = BEST_GEOMETRY) -> np.ndarray:
    """Some of the stored geometric histograms, side by side."""
    histograms = np.split(features["gsgf"], len(FEATURES), axis=1)
    return np.hstack([histograms[FEATURES.index(name)] for name in which])


def _depth_histogram(features: Features, model: Model) -> np.ndarray:
    return geometric(features, model, ["depth"])


def _geometry_and_patterns(features: Features, model: Model) -> np.ndarray:
    return np.hstack([geometric(features, model), features["lbp3d"]])


def _selected(features: Features, model: Model) -> np.ndarray:
    """The chosen harmonics, each in units of its range over the training scans."""
    chosen = model["order"][: model["size"]]
    return features["shf"][:, chosen] / model["span"][chosen]


def selected_harmonics(columns: np.ndarray) -> dict[str, list[int]]:
    """The degree l and order m of some coefficients."""
    degrees, orders = degrees_and_orders(int(np.sqrt(columns.max())))
    return {"l": degrees[columns].tolist(), "m": orders[columns].tolist()}


def _depth_components(features: Features, model: Model) -> np.ndarray:
    return components.project(features["depth"], model["mean"], model["axes"])


def _train_relieff(training: TrainingSet, settings: Settings) -> Delayed:
    options, selection = settings.selection, Selection(training, "shf")
    order = task("order_relieff", descending, selection.relieff_weights(options.neighbours))
    return _subset(selection, order, options.relieff_size)


def descending(weights: np.ndarray) -> np.ndarray:
    return np.argsort(-weights, kind="stable")


def _train_mrmr(training: TrainingSet, settings: Settings) -> Delayed:
    options, selection = settings.selection, Selection(training, "shf")
    order = selection.mrmr_order(options.spread, max(MRMR_RANKED, options.mrmr_size or 0))
    return _subset(selection, order, options.mrmr_size)


def _subset(selection: Selection, order: Delayed, fixed: int | None) -> Delayed:
    size = fixed or selection.best_size(order)
    return task("select_features", _subset_model, order, size, selection.spans)


def _subset_model(order: np.ndarray, size: int, span: np.ndarray) -> Model:
    return {"order": order, "size": np.array(min(size, len(order))), "span": span}


def _train_depth_pca(training: TrainingSet, settings: Settings) -> Delayed:
    return depth_whitening(training, PCA_AXES)


PAPER_METHODS = (
    Method("shf", "spherical harmonic features, Euclidean distance", ("shf",), euclidean_scores),
    Method(
        "shf_relieff",
        "the harmonics that Relief-F selects",
        ("shf",),
        euclidean_scores,
        _selected,
        _train_relieff,
        depends_on=("selection",),
        version=2,
    ),
    Method(
        "shf_mrmr",
        "the harmonics that mRMR selects",
        ("shf",),
        euclidean_scores,
        _selected,
        _train_mrmr,
        depends_on=("selection",),
        version=2,
    ),
    Method(
        "gsgf",
        "histograms of depth, gradients and shape index, χ²",
        ("gsgf",),
        chi_square_scores,
        geometric,
    ),
    Method("lbp", "local binary patterns of depth, χ²", ("lbp",), chi_square_scores),
    Method("lbp3d", "3D local binary patterns, χ²", ("lbp3d",), chi_square_scores),
    Method(
        "gsgf_lbp3d",
        "geometric histograms and 3D local binary patterns together, χ²",
        ("gsgf", "lbp3d"),
        chi_square_scores,
        _geometry_and_patterns,
    ),
)
BASELINES = (
    Method(
        "depth_pca",
        "principal components of depth, whitened cosine",
        ("depth",),
        cosine_scores,
        _depth_components,
        _train_depth_pca,
        depends_on=(),
    ),
    Method(
        "depth_histogram",
        "one histogram of depth, χ²",
        ("gsgf",),
        chi_square_scores,
        _depth_histogram,
    ),
)
"""The second paper's baselines, which run with its tables or when named."""
