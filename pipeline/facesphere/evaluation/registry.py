"""The built-in methods. To add one, declare it and list it in `built_in`."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from facesphere.errors import FacesphereError
from facesphere.learned import FUSED, SURFACE
from facesphere.methods import Features, Method, Model, TrainingSet
from facesphere_tasks.descriptors.geometry import FEATURES
from facesphere_tasks.matching.distances import chi_square, euclidean
from facesphere_tasks.matching.relief import cosine_scores
from facesphere_tasks.selection import components

if TYPE_CHECKING:
    from dask.delayed import Delayed

    from facesphere.settings import Settings

BEST_GEOMETRY = ("depth", "gradient_x", "gradient_y", "shape_index")
"""The second paper's best combination of histograms."""
MRMR_RANKED = 300
"""How many features the first paper has mRMR rank."""
PCA_AXES = 100
RESERVED = ("path", "subject")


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
    return features["shf"][:, model["order"][: model["size"]]]


def _depth_components(features: Features, model: Model) -> np.ndarray:
    return components.project(features["depth"], model["mean"], model["axes"])


def _train_relieff(training: TrainingSet, settings: Settings) -> Delayed:
    from facesphere.graphs import selection, tasks

    options = settings.selection
    weights = selection.relieff_weights(
        training.features["shf"], training.subjects, options.neighbours
    )
    order = tasks.task("order_relieff", descending, weights)
    return _subset(training, order, options.relieff_size)


def descending(weights: np.ndarray) -> np.ndarray:
    return np.argsort(-weights, kind="stable")


def _train_mrmr(training: TrainingSet, settings: Settings) -> Delayed:
    from facesphere.graphs import selection

    options, shf = settings.selection, training.features["shf"]
    ranked = max(MRMR_RANKED, options.mrmr_size or 0)
    order = selection.mrmr_order(shf, training.subjects, options.spread, ranked)
    return _subset(training, order, options.mrmr_size)


def _subset(training: TrainingSet, order: Delayed, fixed: int | None) -> Delayed:
    from facesphere.graphs import selection, tasks

    size = fixed or selection.best_size(training.features["shf"], training.subjects, order)
    return tasks.task("select_features", _subset_model, order, size)


def _subset_model(order: np.ndarray, size: int) -> Model:
    return {"order": order, "size": np.array(min(size, len(order)))}


def _train_depth_pca(training: TrainingSet, settings: Settings) -> Delayed:
    from facesphere.graphs import selection

    return selection.depth_whitening(training.features["depth"], PCA_AXES)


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
    ),
    Method(
        "shf_mrmr",
        "the harmonics that mRMR selects",
        ("shf",),
        euclidean_scores,
        _selected,
        _train_mrmr,
        depends_on=("selection",),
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


def built_in() -> dict[str, Method]:
    """Every built-in method, by name."""
    return {method.name: method for method in (*PAPER_METHODS, *BASELINES, SURFACE, FUSED)}


def is_built_in(method: Method) -> bool:
    return built_in().get(method.name) == method


def default_methods() -> list[Method]:
    return [method for method in built_in().values() if method not in BASELINES]


def resolve(methods: Sequence[str | Method]) -> list[Method]:
    """Look up names, and check that users' own methods can be stored under theirs."""
    known = built_in()
    chosen: dict[str, Method] = {}
    for method in [methods] if isinstance(methods, str | Method) else methods:
        if isinstance(method, str):
            if method not in known:
                raise FacesphereError(f"No method is called {method!r}. Known: {', '.join(known)}.")
            method = known[method]
        if not re.fullmatch(r"[a-z][a-z0-9_]{0,63}", method.name) or method.name in RESERVED:
            raise FacesphereError(
                f"A method cannot be called {method.name!r}. Use lower-case letters, digits and _, "
                f"starting with a letter, and neither of {' and '.join(RESERVED)}."
            )
        if (known | chosen).get(method.name, method) != method:
            raise FacesphereError(f"Two methods are called {method.name!r}. Rename yours.")
        chosen[method.name] = method
    return list(chosen.values())
