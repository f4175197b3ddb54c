"""The trained matcher: several views of a face, each through its own metric, in one template."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from facesphere_tasks.matching import relief
from facesphere_tasks.matching.metric import learn_metric, split_by_person

Arrays = dict[str, np.ndarray]
Features = Mapping[str, np.ndarray]
_HALF = relief.FACE & (relief.AXIS_X > 0)
_PLACES = np.stack([axis[_HALF] for axis in np.meshgrid(relief.AXIS_X, relief.AXIS_Y)], 1)


class View(NamedTuple):
    share: float
    """Its weight in the score."""
    ridge: float
    on_grid: bool = True


VIEWS = {
    "relief_across": View(1.8, 1.0),
    "relief_down": View(0.5, 1.0),
    "asymmetry": View(0.8, 1.0),
    "normals": View(0.4, 0.1),
    "lbp3d": View(1.0, 1.0, on_grid=False),
    "shf": View(0.3, 0.002, on_grid=False),
}


def train_fused(features: Features, people: np.ndarray) -> Arrays:
    """Learn from rows of `depth`, `seen`, `shf` and `lbp3d`, sorted by person."""
    normals = np.concatenate([_normals(block) for block in _blocks(features)])
    nuisance = _learn_nuisance(normals, people)
    model = {f"nuisance_{part}": values for part, values in nuisance._asdict().items()}
    del normals

    blocks = [_views(block, model) for block in _blocks(features)]
    for name, view in VIEWS.items():
        rows = np.concatenate([block[name] for block in blocks])
        learned = learn_metric(rows, people, view.ridge, _PLACES if view.on_grid else None)
        model[f"{name}_mean"], model[f"{name}_basis"] = learned

    # What several views say at once is damped, so that it is not counted several times.
    projected = np.concatenate([_project(block, model) for block in blocks])
    variances, axes = np.linalg.eigh(projected.T @ projected)
    return model | {"fusion": axes / np.sqrt(1 + variances / (0.5 * variances[-1] + 1e-20))}


def fused_templates(features: Features, model: Arrays) -> np.ndarray:
    """(N, T) float32 templates of length 1."""
    return relief.unit_rows(_project(_views(features, model), model) @ model["fusion"])


def _blocks(features: Features) -> Iterator[Features]:
    for start in range(0, len(features["depth"]), 128):
        yield {name: rows[start : start + 128] for name, rows in features.items()}


def _normals(features: Features) -> np.ndarray:
    return relief.normal_maps(relief.shrink(features["depth"]))


def _learn_nuisance(normals: np.ndarray, people: np.ndarray) -> relief.Nuisance:
    means, changes = split_by_person(normals, people)
    variance = np.einsum("ncij,ncij->cij", changes, changes) / max(len(normals) - len(means), 1)
    weight = relief.FACE / np.sqrt(variance + 0.3 * np.median(variance[:, relief.FACE]) + 1e-5)
    changes *= weight
    return relief.Nuisance(means.mean(0), weight, relief.nuisance_patterns(changes, 60, 10.0))


def _views(features: Features, model: Arrays) -> Arrays:
    """A row a scan for each of `VIEWS`. Views on the grid fold the face along its midline."""
    nuisance = relief.Nuisance(*(model[f"nuisance_{part}"] for part in relief.Nuisance._fields))
    normals, seen = _normals(features), relief.shrink(features["seen"])
    maps = relief.even_contrast(relief.deviation(normals, nuisance), seen, 0.3)
    left, right = _half(relief.mirror(maps)), _half(maps)
    return {
        "relief_across": left[:, 0] + right[:, 0],
        "relief_down": left[:, 1] + right[:, 1],
        "asymmetry": left[:, 0] - right[:, 0],
        "normals": _half(normals + relief.mirror(normals))[:, 0].copy(),
        "lbp3d": np.sqrt(features["lbp3d"]),
        "shf": features["shf"],
    }


def _half(maps: np.ndarray) -> np.ndarray:
    """(N, 2, places): the right half of the face in normal maps."""
    return maps.reshape(len(maps), 2, -1).compress(_HALF.ravel(), 2)


def _project(views: Arrays, model: Arrays) -> np.ndarray:
    """Each view in its metric, weighted by its share, side by side."""
    parts = []
    for name, view in VIEWS.items():
        projected = (views[name] - model[f"{name}_mean"]) @ model[f"{name}_basis"]
        parts.append(relief.unit_rows(projected) * view.share**0.5)
    return np.hstack(parts)
