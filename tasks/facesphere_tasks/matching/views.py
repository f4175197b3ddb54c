"""The views of a face that `fused` learns from a study's people.

Three of them are of the face's deviation. That is its relief less the study's average, with the
main patterns of change within one person damped, and with each small region scaled to like
contrast, so that one which is far off, under a hand or in a grimace, cannot outvote the others.
"""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from facesphere_tasks.matching.likelihood import CODE, VARIANCE, WEIGHT, blocks_of
from facesphere_tasks.matching.metric import split_by_person
from facesphere_tasks.matching.relief import PLACES

# The constants of this file were chosen on development people of ICT-FaceKit and GNM Head.
PATTERNS, PATTERN_FLOOR = 60, 10.0
"""So many patterns of change are damped, until their variance is about this."""
CONTRAST_MM, CONTRAST_FLOOR = 3.75, 0.3
MIRROR_TRUST = 0.6
"""How far to believe a place that was filled in from the other side of the face."""


class View(NamedTuple):
    share: float
    """Its weight in the score."""
    ridge: float
    places: np.ndarray | None = PLACES


VIEWS = {
    "deviation_across": View(1.8, 1.0),
    "deviation_down": View(0.5, 1.0),
    "asymmetry": View(0.8, 1.0),
    "normals_across": View(0.4, 0.1),
    "normals_down": View(0.3, 0.1),
    "codes": View(1.5, 1.0, None),
}


class Faces(NamedTuple):
    """What the built-in matcher makes of N range images."""

    normals: np.ndarray
    """(N, 2, 2, places), as in `Relief`."""
    seen: np.ndarray
    """(N, 2, places)."""
    templates: np.ndarray
    """(N, T), of `surface`."""

    @property
    def codes(self) -> np.ndarray:
        """(N, blocks, CODE)."""
        return blocks_of(self.templates)[..., :CODE]


class Moments(NamedTuple):
    """Sums that add up over groups of people."""

    people: int
    repeats: int
    normals: np.ndarray
    codes: np.ndarray
    changes: np.ndarray
    """Of the squared changes of the normals within a person."""


class Nuisance(NamedTuple):
    """What to take from a study's faces."""

    normals: np.ndarray
    codes: np.ndarray
    """These two are averages."""
    weight: np.ndarray
    """Of each normal: less where it changes more within a person."""
    patterns: np.ndarray
    """(K, normals): orthogonal; each one's squared length is the share to remove."""


def moments(faces: Faces, people: np.ndarray) -> Moments:
    means, changes = split_by_person(faces.normals, people)
    codes = split_by_person(faces.codes, people)[0].sum(0)
    return Moments(len(means), len(people) - len(means), means.sum(0), codes, (changes**2).sum(0))


def sketch(faces: Faces, people: np.ndarray, total: Moments) -> np.ndarray:
    """A few rows with nearly the scatter of these faces' weighted changes. See `merged`."""
    changes = split_by_person(faces.normals, people)[1] * _weight(total)
    return merged([changes.reshape(len(changes), -1)])


def merged(sketches: Sequence[np.ndarray]) -> np.ndarray:
    """The leading principal axes of all rows, weakest first, each as long as its singular value."""
    rows = np.concatenate(sketches)
    return np.linalg.eigh(rows @ rows.T)[1][:, -2 * PATTERNS :].T @ rows


def nuisance(total: Moments, whole_sketch: np.ndarray) -> Nuisance:
    axes = whole_sketch[-PATTERNS:]
    squares = np.maximum((axes * axes).sum(1, keepdims=True), np.float32(1e-6))
    removed = 1 - 1 / np.sqrt(1 + squares / (total.people + total.repeats) / PATTERN_FLOOR)
    averages = total.normals / total.people, total.codes / total.people
    return Nuisance(*averages, _weight(total), axes * np.sqrt(removed / squares))


def views(faces: Faces, usual: Nuisance) -> dict[str, np.ndarray]:
    """A row a scan for each of `VIEWS`."""
    count, normals = len(faces.normals), faces.normals - usual.normals
    flat = (normals * usual.weight).reshape(count, -1)
    deviation = (flat - flat @ usual.patterns.T @ usual.patterns).reshape(normals.shape)
    energy = _around((deviation * deviation).sum(1).reshape(2 * count, -1))
    belief = np.maximum(faces.seen, np.float32(MIRROR_TRUST) * faces.seen[:, ::-1])
    deviation *= (belief * (energy.reshape(belief.shape) + CONTRAST_FLOOR**2) ** -0.75)[:, None]

    blocks = blocks_of(faces.templates)
    spread = np.sqrt((faces.codes**2).sum(2) + blocks[..., VARIANCE])
    codes = (faces.codes - usual.codes) * (blocks[..., WEIGHT] / spread)[..., None]
    return {
        "deviation_across": deviation[:, 0].sum(1),
        "deviation_down": deviation[:, 1].sum(1),
        "asymmetry": deviation[:, 0, 0] - deviation[:, 0, 1],
        "normals_across": normals[:, 0].mean(1),
        "normals_down": normals[:, 1].mean(1),
        "codes": codes.reshape(count, -1),
    }


def _weight(total: Moments) -> np.ndarray:
    variance = total.changes / max(total.repeats, 1)
    return 1 / np.sqrt(variance + 0.3 * np.median(variance) + np.float32(1e-5))


def _around(maps: np.ndarray) -> np.ndarray:
    """(N, places): the mean over about a centimetre around each place."""
    return np.hstack([maps[:, near] @ bells for near, bells in _surroundings()])


@cache
def _surroundings() -> list[tuple[slice, np.ndarray]]:
    """For each run of places: those that lie near them, and a column of weights for each."""
    squared = sum((axis[:, None] - axis) ** 2 for axis in PLACES) / (2 * CONTRAST_MM**2)
    bells = np.exp(-np.minimum(squared, 20)) * (squared < 7)
    runs = []
    for columns in np.array_split(bells / bells.sum(0), 12, axis=1):
        first, *_, last = np.flatnonzero(columns.any(1))
        runs.append((slice(first, last + 1), columns[first : last + 1].copy()))
    return runs
