"""One scan, stage by stage."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from facesphere.cluster.compiling import compile_kernels
from facesphere.errors import FacesphereError, cause_of
from facesphere.extraction import scans
from facesphere.recognition.given import Given, files_of, located
from facesphere.settings import SettingsLike, resolve
from facesphere.settings.sections import COLUMNS, UNITS_MM
from facesphere.study import Address, Snapshot
from facesphere.words import printable
from facesphere_tasks.alignment import Face
from facesphere_tasks.errors import Refusal
from facesphere_tasks.readers import Scan


@dataclass(frozen=True, repr=False)
class Inspection:
    path: str
    scan: Scan
    """Of several files, the first that could be read."""
    face: Face | None
    reason: str
    """Why there is no face; empty if there is one."""
    notes: list[str]

    @property
    def status(self) -> str:
        return "refused" if self.reason else "ok"

    def as_dict(self) -> dict[str, Any]:
        return {
            "path": self.path,
            "points": len(self.scan.points),
            "status": self.status,
            "reason": self.reason,
            "nose": self.face.nose.tolist() if self.face else None,
            **(scans.figures(self.face) if self.face else {}),
            "notes": self.notes,
        }

    def __repr__(self) -> str:
        rows = [("Read", f"{len(self.scan.points):,} points"), *(("", n) for n in self.notes)]
        if self.face is None:
            rows.append(("Refused", self.reason))
        else:
            found = scans.figures(self.face)
            names = {mm: name for name, mm in UNITS_MM.items()}
            unit = names.get(self.face.unit_mm, f"{self.face.unit_mm:.4g} mm")
            pose = "yaw {:.0f}°, pitch {:.0f}°, roll {:.0f}°"
            surface = (
                "{coverage:.0%} of the face seen, {occluded:.0%} covered; "
                "points {spacing_mm:.2f} mm apart, noise {noise_mm:.2f} mm"
            )
            rows += [
                ("Face", "found, with likeness {face_likeness:.2f}".format(**found)),
                ("Unit", unit if self.face.true_size else f"arbitrary; about {unit}"),
                ("Nose", ", ".join(f"{value:.9g}" for value in self.face.nose.round(5))),
                ("Pose", pose.format(*(found[angle] for angle in COLUMNS["pose"]))),
                ("Surface", surface.format(**found)),
            ]
        return printable("\n".join([self.path, *(f"  {name:9}{text}" for name, text in rows)]))


def inspect(
    scan: Given,
    plot: Address | None = None,
    settings: SettingsLike = None,
    study: Address | None = None,
) -> Inspection:
    """Read a scan and look for its face. A file that cannot be read is an error.

    A list of files is one capture, from which bad files are dropped.

    Args:
        plot: A PNG, SVG or PDF file in which to draw each stage.
        study: Lets `scan` be a path that this study shows, which is read as the study reads it.
    """
    files, chosen = located(
        files_of(scan), resolve(settings), Snapshot.open(study) if study else None
    )
    path = files[0]
    try:
        capture = scans.read_capture(files, **chosen.source.reader_options())
    except (Refusal, OSError) as error:
        raise FacesphereError(f"{path}: {cause_of(error)}.") from None
    compile_kernels("alignment")
    read = next(iter(capture.scans.values()))
    try:
        face, notes, _ = scans.align_capture(capture, chosen.scan)
        result = Inspection(path, read, face, "", notes)
    except Refusal as refusal:
        result = Inspection(path, read, None, str(refusal), capture.notes)
    if plot:
        from facesphere.recognition import pictures

        pictures.save(pictures.stages(path, read, result.face, result.reason, chosen), plot)
    return result
