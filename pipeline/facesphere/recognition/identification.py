"""Who, among a study's people, is in a scan, if anyone?"""

from __future__ import annotations

import os
from bisect import bisect_right
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from facesphere.errors import FacesphereError, cause_of, explained
from facesphere.methods.templates import Embedding
from facesphere.recognition.given import Given, captures_of
from facesphere.recognition.matcher import TOO_LITTLE, check_far, load_matcher, one_in
from facesphere.settings import SettingsLike
from facesphere.study import Address, Snapshot
from facesphere.study.index import among
from facesphere.threads import one_native_thread
from facesphere.words import count, printable
from facesphere_tasks.errors import Refusal
from facesphere_tasks.matching.calibration import far_in_gallery
from facesphere_tasks.matching.surface import least_evidence

PROBES = 64
"""So many share one pass over the gallery."""
MOST_THREADS = 4


@dataclass(frozen=True)
class Candidate:
    subject: str
    path: str
    """Their most similar scan."""
    score: float
    far: float
    """How often a stranger scores this high against anyone in the gallery."""


@dataclass(frozen=True, repr=False)
class Answer:
    probe: str
    status: str
    """`identified`, `nobody` or `refused`."""
    subject: str | None
    reason: str
    candidates: list[Candidate]
    notes: list[str]
    """What was odd in the files, and which of a capture's were dropped."""

    def __repr__(self) -> str:
        verdict = f"refused: {self.reason}" if self.reason else self.subject or "nobody"
        width = max((len(candidate.subject) for candidate in self.candidates), default=0)
        lines = (
            f"  {c.subject:{width}}  score {c.score:6.1f}  strangers who reach it: {one_in(c.far)}"
            for c in self.candidates
        )
        notes = (f"  ({note})" for note in self.notes)
        return printable("\n".join([f"{self.probe}: {verdict}", *lines, *notes]))


@dataclass(frozen=True, repr=False)
class Identification:
    probes: list[Answer]
    requested_far: float
    people: int
    scans: int
    method: str
    calibrated_on: str

    def as_dict(self) -> dict[str, Any]:
        return asdict(self)

    def __repr__(self) -> str:
        summary = (
            f"Searched {count(self.scans, 'scan')} of {count(self.people, 'person', 'people')}, "
            f"naming a stranger in {one_in(self.requested_far)} searches at most.\n"
            f"Method {self.method}, calibrated on {self.calibrated_on}."
        )
        return "\n\n".join([*map(str, self.probes), summary])


class Gallery:
    """A study's templates, for many searches. It follows changes to the study.

    Those of a large study are not held in memory, but read a part at a time for each call.
    """

    most_held = 100_000
    """Up to this many templates, of 6.5 kB each, are kept in memory."""

    def __init__(self, study: Address, settings: SettingsLike = None) -> None:
        self._settings = settings
        self._load(study)

    def _load(self, address: Address) -> None:
        with explained(os.fspath(address)):
            study = Snapshot.open(address)
            self.matcher = load_matcher(study, None, self._settings)
            self._rows = np.flatnonzero(study.scans.ok)
            self._embedding = Embedding(study, self.matcher.method, self._rows)
            self._parts = [*self._embedding.parts(self.matcher.model).items()]
            self._held: list[np.ndarray] = []
            if len(self._rows) <= self.most_held:
                self._held = [*map(self._part, range(len(self._parts)))]
        subjects = study.scans.column("subject")[self._rows]
        self.subjects = sorted(set(subjects))
        numbers = {subject: number for number, subject in enumerate(self.subjects)}
        self._people = np.fromiter(map(numbers.get, subjects), int)
        self._study = study

    def _part(self, number: int) -> np.ndarray:
        if self._held:
            return self._held[number]
        return self._embedding.load(*self._parts[number], self.matcher.model)

    def _template(self, row: int) -> np.ndarray:
        number = bisect_right(self._parts, row, key=lambda part: part[1][0]) - 1
        return self._part(number)[np.searchsorted(self._parts[number][1], row)].copy()

    def _scores(self, templates: np.ndarray) -> np.ndarray:
        """(probes, accepted scans), in one pass over the parts."""

        def compare(number: int) -> np.ndarray:
            return self.matcher.method.compare(templates, self._part(number))

        with (
            explained(self._study.address),
            one_native_thread(),
            ThreadPoolExecutor(min(os.cpu_count() or 1, MOST_THREADS)) as pool,
        ):
            return np.hstack(list(pool.map(compare, range(len(self._parts)))))

    def _candidates(self, template: np.ndarray, scores: np.ndarray, top: int) -> list[Candidate]:
        """The `top` people most like a template (1, T), each by their best scan."""
        best, places = np.full(len(self.subjects), -np.inf, scores.dtype), self._people.copy()
        np.maximum.at(best, self._people, scores)
        peaks = np.flatnonzero(scores == best[self._people])[::-1]
        places[self._people[peaks]] = peaks  # each person's first scan with their best score
        # The runner-up bears on the first one's rate.
        places = places[np.argsort(-best, kind="stable")[: max(top, 2)]]
        rows, rates = self._rows[places], self.matcher.rates
        leaders = self._study.scans[rows]
        pairs = self.matcher.compare(template, np.stack([*map(self._template, rows)]))
        familiar = among(leaders.column("fingerprint"), self.matcher.familiar)
        pairs = rates.against_rivals(pairs._replace(familiar=familiar), len(scores))
        fars = far_in_gallery(rates.far(pairs)[0], len(scores)).tolist()
        names = leaders.column("subject"), leaders.column("path")
        return [*map(Candidate, *names, scores[places].tolist(), fars)][:top]

    def identify(
        self, probes: Address | Iterable[Given], far: float = 0.001, top: int = 5
    ) -> Identification:
        """As `facesphere.identify`."""
        check_far(far)
        if top < 1:
            raise FacesphereError(f"top is how many candidates to list: 1 or more, not {top}.")
        with explained(self._study.address):
            if not self._study.files.is_current():
                self._load(self._study.address)
        captures, answers, unreadable = captures_of(probes), dict[int, Answer](), 0
        for start in range(0, len(captures), PROBES):
            read = {}
            for number, files in enumerate(captures[start : start + PROBES], start):
                try:
                    image, notes = self.matcher.image(files)
                    read[number] = files[0], self.matcher.template(image), notes
                except (Refusal, OSError) as error:
                    unreadable += isinstance(error, OSError)
                    answers[number] = Answer(files[0], "refused", None, cause_of(error), [], [])
            scores: Any = self._scores(np.vstack([own[1] for own in read.values()])) if read else []
            for (number, (name, template, notes)), own in zip(read.items(), scores, strict=True):
                candidates = self._candidates(template, own, top)
                answers[number] = self._answer(name, template, candidates, notes, far)
        if answers and unreadable == len(answers):
            raise FacesphereError(f"{answers[0].probe}: {answers[0].reason}.")
        method, source = self.matcher.method.name, self.matcher.calibrated_on
        in_order = [answers[number] for number in range(len(captures))]
        return Identification(in_order, far, len(self.subjects), len(self._rows), method, source)

    def _answer(
        self,
        name: str,
        template: np.ndarray,
        candidates: list[Candidate],
        notes: list[str],
        far: float,
    ) -> Answer:
        if candidates[0].far < far:
            return Answer(name, "identified", candidates[0].subject, "", candidates, notes)
        if self.matcher.compare(template, template).evidence.item() < least_evidence():
            return Answer(name, "refused", None, f"it gives {TOO_LITTLE}", candidates, notes)
        return Answer(name, "nobody", None, "", candidates, notes)


class _OneSearch(Gallery):
    most_held = 0


def identify(
    study: Address,
    probes: Address | Iterable[Given],
    far: float = 0.001,
    top: int = 5,
    settings: SettingsLike = None,
    merge: bool = False,
) -> Identification:
    """Look each probe scan up among all of a study's people. A list among them is one capture.

    Args:
        far: How often a stranger may be given a name, in a search of the whole gallery.
        top: How many candidates to list.
        settings: How to read the probes, if their unit or camera must be given.
        merge: Take all the probes as one capture.
    """
    if merge:
        probes = [[file for files in captures_of(probes) for file in files]]
    return _OneSearch(study, settings).identify(probes, far, top)
