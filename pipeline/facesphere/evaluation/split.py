"""Who is trained on and who is tested. Nobody is both."""

from __future__ import annotations

import hashlib
import re
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

import numpy as np

from facesphere.errors import FacesphereError
from facesphere.settings.sections import is_selection
from facesphere.study.folder import absolute
from facesphere.study.table import LOST

if TYPE_CHECKING:
    from facesphere.settings import Settings
    from facesphere.settings.sections import EvaluationSettings
    from facesphere.study import ScanTable

FEWEST_PEOPLE = 8
"""On each side of a seeded split, with two accepted scans or more."""
FEWEST_GIVEN = 3
"""The same on the training side of the source's own split, where skipping tests nobody more."""
FRGC_SIDES = ("session=Spring2003", "session=Fall2003,Spring2004")


@dataclass(frozen=True)
class Split:
    """Rows of the study, sorted by person and within a person in capture order."""

    kind: str
    """`manifest`, `chosen`, `seeded` or `none`."""
    train: np.ndarray
    """Accepted scans only."""
    test: np.ndarray
    """Refused scans too, since they count as failures."""
    notes: list[str] = field(default_factory=list)
    untrainable: str = ""
    """Why no method can be trained, if none can."""


def by_person(scans: ScanTable, chosen: np.ndarray) -> np.ndarray:
    rows = scans.order[chosen[scans.order]]
    return rows[np.argsort(scans.subject[rows], kind="stable")]


def label(scans: ScanTable, name: str) -> np.ndarray:
    """A label's column, whatever the case of its name; empty text where a scan has none."""
    column = np.full(len(scans), "")
    for other, values in scans.labels.items():
        if other.lower() == name:
            column = np.where(column == "", values, column)
    return column


def repeated_splits(
    scans: ScanTable, settings: Settings, repeats: int
) -> list[tuple[Settings, Split]]:
    """Seeded splits from `settings.seed` upwards, passing over any that leave a side too small."""
    options, found = settings.evaluation, []
    fixed = [name for name in ("model", "train", "test", "protocol") if getattr(options, name)]
    if fixed := fixed + ["split"] * (options.split == "none"):
        raise FacesphereError(
            f"Repeats draw new splits, but the setting evaluation.{fixed[0]} fixes the split. "
            f"Add --set evaluation.{fixed[0]}=default."
        )
    seeded = options.model_copy(update={"split": "seeded"})
    for seed in range(settings.seed, settings.seed + 10 * repeats):
        own = settings.model_copy(update={"seed": seed % 2**32, "evaluation": seeded})
        if (split := make_split(scans, own)).kind == "seeded":
            found.append((own, split))
        if len(found) == repeats:
            return found
    raise FacesphereError(
        f"There are too few people for {repeats} splits: training and testing each need "
        f"{FEWEST_PEOPLE} with two accepted scans or more."
    )


def make_split(scans: ScanTable, settings: Settings) -> Split:
    split, lost = _split(scans, settings), scans.reason == LOST
    if settings.seed and split.kind != "seeded":
        why = "every scan is tested" if split.kind == "none" else "the split is given"
        split.notes.append(
            f"The seed does not change who is tested, as {why}. --repeats draws other splits."
        )
    if not lost.any():
        return split
    note = f"Left out, as damage took their range images: {lost.sum():,} scans. Extract them again."
    return replace(split, test=split.test[~lost[split.test]], notes=[*split.notes, note])


def _split(scans: ScanTable, settings: Settings) -> Split:
    options = settings.evaluation
    if options.train or options.test or options.protocol == "frgc":
        return _chosen(scans, options)
    if options.protocol == "bosphorus":
        reason = "the Bosphorus protocol tests everyone; give --model to use a trained one"
        return _all_tested(scans, reason, label(scans, "family") != "IGN")
    labels = scans.labels.get("split", np.full(len(scans), ""))
    if options.split == "auto" and np.isin(labels, ["train", "test"]).any():
        return _given(scans, labels == "train", labels == "test", options.overlap)
    if options.split == "none" or (options.split == "auto" and options.model):
        return _all_tested(scans, "the split is set to none")
    people, person = np.unique(scans.subject, return_inverse=True)
    lots = np.array([_lot(settings.seed, name) for name in people.tolist()])
    training = (lots < options.train_share)[person]
    counts = [_repeated(scans, side) for side in (training, ~training)]
    if min(counts) < FEWEST_PEOPLE:
        reason = (
            f"training and testing each need {FEWEST_PEOPLE} people with two scans or more, and "
            f"the split gives {counts[0]} and {counts[1]}; every scan is tested instead"
        )
        return _all_tested(scans, reason)
    return Split("seeded", by_person(scans, training & scans.ok), by_person(scans, ~training))


def _lot(seed: int, subject: str) -> float:
    """Uniform in [0, 1), and decided by the name alone, so that newcomers move nobody."""
    text = f"{seed}:{subject}".encode(errors="surrogatepass")
    return int.from_bytes(hashlib.blake2b(text, digest_size=6).digest()) / 2**48


def _given(scans: ScanTable, training: np.ndarray, testing: np.ndarray, overlap: str) -> Split:
    notes = []
    if not testing.any():
        testing = ~training
    if unmarked := int((~training & ~testing).sum()):
        notes.append(f"Neither trained on nor tested, as their split is blank: {unmarked:,} scans.")
    # One source is checked when it is listed, so these are people whom two sources disagree on.
    notes += _settle(scans, training, testing, "test" if overlap == "refuse" else overlap)
    return _sides("manifest", scans, training, testing, notes)


def _chosen(scans: ScanTable, options: EvaluationSettings) -> Split:
    """The sides that the settings name. One that they do not name has all the other scans."""
    usual = FRGC_SIDES if options.protocol == "frgc" else (None, None)
    train, test = options.train or usual[0], options.test or usual[1]
    if not options.train and train and "Spring2003" not in label(scans, "session"):
        train = None  # the validation scans alone
    training = _selected(scans, train) if train else ~_selected(scans, test or "")
    testing = _selected(scans, test) if test else ~training
    if len(twice := np.flatnonzero(training & testing)):
        raise FacesphereError(f"{scans.path[twice[0]]} is chosen for both training and testing.")
    notes = [] if options.model else _settle(scans, training, testing, options.overlap)
    return _sides("chosen", scans, training, testing, notes)


def _settle(scans: ScanTable, training: np.ndarray, testing: np.ndarray, overlap: str) -> list[str]:
    """Take people who are on both sides off one of these masks, and say what was done."""
    if not len(shared := np.intersect1d(scans.subject[training], scans.subject[testing])):
        return []
    if overlap == "refuse":
        own = scans.subject == shared[0]
        one, other = (scans.path[side & own][0] for side in (training, testing))
        raise FacesphereError(
            f"{str(shared[0])!r} is on both sides: {one} is for training, and {other} for "
            f"testing. People like that: {len(shared):,}. Give --overlap test to only test "
            "them, train to only train on them, or allow to do both, as FRGC does."
        )
    if overlap == "allow":
        return [
            f"People who are both trained on and tested, as allowed: {len(shared):,}. The "
            "trained methods would do worse on new people."
        ]
    side, name = (training, "training") if overlap == "test" else (testing, "testing")
    theirs = side & np.isin(scans.subject, shared)
    note = (
        f"Left out of {name}, as their people are on both sides: "
        f"{theirs.sum():,} of {side.sum():,} scans."
    )
    side &= ~theirs
    return [note]


def _selected(scans: ScanTable, choice: str) -> np.ndarray:
    """The scans with LABEL=VALUE[,VALUE], or those of the source at an address."""
    name, _, values = choice.partition("=")
    if not is_selection(choice):
        column, wanted = scans.column("source"), [absolute(choice)]
        name = "the source"
    else:
        column = np.char.lower(label(scans, re.sub(r"[\s-]+", "_", name.strip().lower())))
        wanted = [value.strip().lower() for value in values.split(",")]
    if absent := [value for value in wanted if value not in column]:
        there = ", ".join(sorted(set(column.tolist()) - {""})[:12])
        hint = f"There are: {there}." if there else "No scan has that label."
        raise FacesphereError(f"No scan has {name} {absent[0]!r}. {hint}")
    return np.isin(column, wanted)


def _sides(
    kind: str, scans: ScanTable, training: np.ndarray, testing: np.ndarray, notes: list[str]
) -> Split:
    training = training & scans.ok
    people, reason = _repeated(scans, training), ""
    if people < FEWEST_GIVEN:
        reason = (
            f"training needs {FEWEST_GIVEN} people with two scans or more, and the split has "
            f"{people}"
        )
        if not testing.any():
            return _all_tested(scans, f"{reason}; every scan is tested instead")
    return Split(kind, by_person(scans, training), by_person(scans, testing), notes, reason)


def _all_tested(scans: ScanTable, reason: str, among: np.ndarray | None = None) -> Split:
    everyone = by_person(scans, np.ones(len(scans), bool) if among is None else among)
    return Split("none", everyone[:0], everyone, untrainable=reason)


def _repeated(scans: ScanTable, chosen: np.ndarray) -> int:
    """How many people have two accepted scans or more among the chosen."""
    return int((np.unique(scans.subject[chosen & scans.ok], return_counts=True)[1] > 1).sum())
