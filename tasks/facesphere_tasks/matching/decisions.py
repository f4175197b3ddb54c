"""What a pair of templates proves: its score, and the false accept rate (FAR) of that score.

The built-in rates come from the score of `surface` and the pair's evidence. They were measured on
people who share a population, a sensor and whatever covers them, so they need no study.

A study's test people can show that those rates are too low for them, which raises them. They also
give the rates of `fused`. Those hold only for faces like the study's: two scans that are strange to
it in the same way look alike to its model, and no single scan shows that reliably. So the study's
rate may stray far from the built-in one only for a familiar pair: one with a scan that the study
was trained or tested on.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from facesphere_tasks.matching.calibration import (
    LEAST_FAR,
    Calibration,
    calibrate,
    measurable_rates,
)
from facesphere_tasks.matching.fused import adaptation_scores, parts_of
from facesphere_tasks.matching.likelihood import likelihood_scores
from facesphere_tasks.matching.surface import built_in_calibration, evidence, least_evidence

FEWEST_PEOPLE = 6
"""Fewer test people than this cannot calibrate a method."""
STUDY_SHARE = 0.8
"""Of the errors allowed, this share goes to the study's score and the rest to the built-in one."""
AGAINST = -2.0
"""A built-in score below this is itself evidence of two people: about seven to one."""
LEEWAY, FAMILIAR_LEEWAY = 2.0, 1000.0
"""How many times lower than the built-in rate a study's may be. The first is about the margin that
the built-in rates keep."""


class Pairs(NamedTuple):
    """Arrays of one shape, with an entry for each pair."""

    score: np.ndarray
    surface: np.ndarray
    """The part of the score that the built-in matcher gives."""
    evidence: np.ndarray
    familiar: np.ndarray | bool = False

    @property
    def inconclusive(self) -> np.ndarray:
        """Whether a failure to match would say nothing, since one person might well fail too."""
        return (self.evidence < least_evidence()) & (self.surface > AGAINST)


def compare(first: np.ndarray, second: np.ndarray) -> Pairs:
    """(a, b) pairs of templates (a, T) and (b, T), of `surface` or of `fused`."""
    a, b = parts_of(first)[0], parts_of(second)[0]
    own = likelihood_scores(a, b)
    return Pairs(own + adaptation_scores(first, second), own, evidence(a, b))


class Rates(NamedTuple):
    """By default the built-in rates; `measure_rates` gives a study's."""

    people: int = 0
    """How many test people it was measured on."""
    shift: float = 0.0
    """How much higher their scores under `surface` are than the built-in rates expect."""
    study: Calibration | None = None
    """Of their scores under `fused`."""

    def far(self, pairs: Pairs) -> np.ndarray:
        """The share of pairs of different people, with this evidence, that score higher."""
        far = built_in_calibration().far(pairs.surface - self.shift, pairs.evidence)
        if self.study is None:
            return far
        own = self.study.far(pairs.score, pairs.evidence) / STUDY_SHARE
        return np.clip(own, far / self._leeway(pairs), far / (1 - STUDY_SHARE)).clip(LEAST_FAR, 1)

    def threshold(self, far: float, pairs: Pairs) -> np.ndarray:
        """The score that each pair must exceed."""

        def built_in(rate: float | np.ndarray) -> np.ndarray:
            own = built_in_calibration().threshold(rate, pairs.evidence)
            return own + self.shift + (pairs.score - pairs.surface)

        if self.study is None:
            return built_in(far)
        own = self.study.threshold(far * STUDY_SHARE, pairs.evidence)
        return np.clip(own, built_in(far * self._leeway(pairs)), built_in(far * (1 - STUDY_SHARE)))

    def against_rivals(self, pairs: Pairs, comparisons: int) -> Pairs:
        """The best pairs (1, people) of a search, best first, less what the runner-up shows.

        If the second person scores higher than a search's best stranger usually does, the probe
        shares something with part of the gallery, and the study's model has taken it for identity.
        """
        if self.study is None or pairs.score.size < 2:
            return pairs
        usual = self.study.threshold(0.5 / comparisons, pairs.evidence[0, 1])
        return pairs._replace(score=pairs.score - max(pairs.score[0, 1] - usual, 0))

    def _leeway(self, pairs: Pairs) -> np.ndarray:
        """Never more than there are pairs of test people to vouch for it."""
        vouched = min(self.people * (self.people - 1) / 2, FAMILIAR_LEEWAY)
        return np.where(pairs.familiar, vouched, LEEWAY)

    @property
    def least_measured_far(self) -> float:
        return float((self.study or built_in_calibration()).rates[-1])

    def as_json(self) -> dict[str, Any]:
        study = self.study and {name: v.tolist() for name, v in self.study._asdict().items()}
        return self._asdict() | {"study": study}

    @classmethod
    def from_json(cls, saved: Mapping[str, Any]) -> "Rates":
        tables = {name: np.array(values) for name, values in (saved["study"] or {}).items()}
        return cls(saved["people"], saved["shift"], Calibration(**tables) if tables else None)


def measure_rates(templates: np.ndarray, people: np.ndarray) -> Rates | None:
    """From test scans; None if their people are too few, or their labels cannot be believed."""
    pairs = compare(templates, templates)
    impostor = _sure_impostors(pairs, people)
    count = len(np.unique(people[impostor.any(0) | impostor.any(1)]))
    if count < FEWEST_PEOPLE:
        return None
    least_far = 2 / (count * (count - 1) / 2)  # below it, one pair of look-alikes would decide
    score, own, weight = pairs.score[impostor], pairs.surface[impostor], pairs.evidence[impostor]
    shift = 0.0
    for rate in measurable_rates(len(score), least_far)[1:][-2:]:
        excess = own - built_in_calibration().threshold(rate, weight)
        shift = max(shift, float(np.quantile(excess, 1 - rate)))
    if not parts_of(templates)[1].size:
        return Rates(count, shift)
    shares = (1 / 3, 2 / 3) if len(score) * least_far > 200 else ()
    return Rates(count, shift, calibrate(score, weight, shares, least_far))


def _sure_impostors(pairs: Pairs, people: np.ndarray) -> np.ndarray:
    """(N, N): each pair once, if it is labelled as two people and nothing says otherwise."""
    margin = pairs.surface - built_in_calibration().threshold(1e-5, pairs.evidence)
    np.fill_diagonal(margin, -np.inf)
    astray = people[margin.argmax(1)] != people
    if astray.mean() > 0.5:
        return np.zeros(margin.shape, bool)
    believed = ~(astray & (margin.max(1) > 0))
    np.fill_diagonal(margin, 0)
    names, person = np.unique(people, return_inverse=True)
    members = np.eye(len(names))[person]
    one_person = (members.T @ margin @ members > 0)[np.ix_(person, person)]  # under two names
    return (person[:, None] < person) & np.outer(believed, believed) & ~one_person
