"""What the faces say against a study's labels. Only the built-in matcher is asked, since a trained
one may have learned the wrong labels."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import asdict, dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from facesphere.cluster.cluster import Cluster
from facesphere.cluster.graphs import constant
from facesphere.errors import Damaged
from facesphere.methods.matchers import SURFACE
from facesphere.methods.templates import Embedding
from facesphere.recognition.fitting import fits_graph
from facesphere.recognition.matcher import load_matcher
from facesphere.study import Draft, Snapshot
from facesphere.study.layout import REVIEW
from facesphere.words import count, printable
from facesphere_tasks.collection.fits import Fits
from facesphere_tasks.collection.labels import RELATED, findings
from facesphere_tasks.selection.blocks import numbered

if TYPE_CHECKING:
    from dask.delayed import Delayed


@dataclass(frozen=True)
class Suspect:
    path: str
    subject: str
    likely_subject: str | None
    """None for a scan that is like nobody in the study."""
    nearest: str | None
    """The likely subject's scan that is most like it."""
    own_fit: float | None
    """Standard deviations above strangers, with its subject's other scans; None if it has none."""
    likely_fit: float | None
    sure: bool
    """Whether it is clearly the likely subject's. If not, it may also be of someone new."""


@dataclass(frozen=True)
class Audit:
    study: str
    scans: int = 0
    """How many were compared: the accepted ones."""
    suspects: list[Suspect] = field(default_factory=list)
    """Probably under the wrong person, surest first."""
    aliases: list[Suspect] = field(default_factory=list)
    """One person under `subject` and `likely_subject`, with the scan that shows it best."""
    strangers: list[Suspect] = field(default_factory=list)
    """Unlike the other scans of their subject, and unlike anyone else."""
    duplicates: list[dict[str, Any]] = field(default_factory=list)
    """`path` repeats the capture of `original`."""

    def as_dict(self) -> dict[str, Any]:
        return asdict(self)

    def __str__(self) -> str:
        kinds = {
            "Probably under the wrong person": [
                f"{s.path}: labelled {s.subject}, "
                f"{'likely' if s.sure else 'perhaps'} {s.likely_subject}"
                for s in self.suspects
            ],
            "One person under two names": [
                f"{s.subject} and {s.likely_subject}" for s in self.aliases
            ],
            "Like nobody in the study": [f"{s.path}: labelled {s.subject}" for s in self.strangers],
            "Repeated captures": [f"{d['path']} repeats {d['original']}" for d in self.duplicates],
        }
        lines = [f"Compared {count(self.scans, 'scan')}. Nothing was changed."]
        for title, found in kinds.items():
            lines += [f"{title}: {len(found):,}", *(f"  {line}" for line in found)]
        return printable("\n".join(lines))


def check_labels(study: Snapshot, cluster: Cluster) -> Audit:
    """All but the repeated captures. Nothing is written."""
    with cluster.monitor.during("Checking the labels"):
        return read_fits(study, cluster.compute("check_labels", labels_graph(study)))


def labels_graph(study: Snapshot) -> Delayed | None:
    """The accepted scans' lazy `Fits`, if they show two people."""
    rows = np.flatnonzero(study.scans.ok)
    people = numbered(study.scans.subject[rows])
    if not people.any() or not set(SURFACE.inputs) <= study.arrays.keys():
        return None
    method, model = SURFACE, {}
    with suppress(Damaged):  # the study's matcher has its templates stored
        matcher = load_matcher(study, None, None)
        method, model = matcher.method, matcher.model
    embedding = Embedding(study, method, rows)
    templates, _ = embedding.graph(constant("open_model", model), isinstance(study, Draft))
    checkpoints = study.files.under() if isinstance(study, Draft) else None
    return fits_graph(templates, rows, people, checkpoints)


def read_fits(study: Snapshot, fit: Fits | None) -> Audit:
    rows = np.flatnonzero(study.scans.ok)
    if fit is None:
        return Audit(study.address, len(rows))
    paths, subjects = study.scans.path[rows].tolist(), study.scans.subject[rows].tolist()

    def described(scan: int, owned: bool = True) -> Suspect:
        other, own = fit.nearest[scan], round(float(fit.own[scan]), 1)
        return Suspect(
            paths[scan],
            subjects[scan],
            subjects[other] if owned else None,
            paths[other] if owned else None,
            None if np.isnan(own) else own,
            round(float(fit.rival_fit[scan]), 1) if owned else None,
            owned and bool(fit.rival_fit[scan] > RELATED),
        )

    found = findings(fit, numbered(study.scans.subject[rows]))
    return Audit(
        study.address,
        len(rows),
        suspects=[described(scan) for scan in found.suspects],
        aliases=[described(scan) for scan in found.aliases],
        strangers=[described(scan, owned=False) for scan in found.strangers],
    )


def note_suspects(draft: Draft, results: dict[str, Any], fit: Fits | None) -> None:
    """Add the findings to review.json; and to the results their counts, which name nobody."""
    audit = read_fits(draft, fit).as_dict()
    found = {kind: audit[kind] for kind in ("suspects", "aliases", "strangers")}
    draft.put_json(REVIEW, draft.read_json(REVIEW) | found, indent=None)
    results["data"]["audit"] = {kind: len(entries) for kind, entries in found.items()}
    faults = {
        "suspects": f"{count(len(found['suspects']), 'scan')} probably under the wrong person",
        "aliases": f"{count(len(found['aliases']), 'person', 'people')} under two names",
    }
    if said := [text for kind, text in faults.items() if found[kind]]:
        results["notes"].insert(
            0,
            f"Suspect labels: {' and '.join(said)}. They distort every figure; review.html and "
            "`facesphere audit` name them.",
        )
