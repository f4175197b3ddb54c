"""One scan, from its address to an aligned face, as the settings ask."""

from __future__ import annotations

import os
import time
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from facesphere.errors import cause_of
from facesphere.extraction.captures import MORE_FILES
from facesphere.settings.sections import COLUMNS, ScanSettings
from facesphere.study import ScanRecord
from facesphere.study.files import checksum, digest
from facesphere.study.folder import open_file
from facesphere.threads import one_native_thread
from facesphere_tasks import alignment, readers
from facesphere_tasks.angles import angles_from_rotation, rotation_from_angles
from facesphere_tasks.errors import Refusal
from facesphere_tasks.maps.grid import RangeImage

VERSION = f"{readers.VERSION}.{alignment.VERSION}"
RETRY_SECONDS = (0.1, 0.5)
LASTING_ERRORS = (FileNotFoundError, PermissionError, IsADirectoryError, NotADirectoryError)

Outcome = dict[str, Any]
"""The fields of a `ScanRecord` that come of reading its file."""


class Reading(NamedTuple):
    """A file to read."""

    location: str
    options: dict[str, Any]
    stamp: str = ""
    known: Sequence[Outcome] = ()
    """Of stored scans that this file may be, under a new name or date."""


class Capture(NamedTuple):
    """The files of one sitting, usually one."""

    scans: dict[str, readers.Scan]
    """By location, those that could be read; at least one."""
    notes: list[str]
    unreachable: bool
    """Whether a file was left out for a cause that may pass."""


def refusal(reason: str, stamp: str = "") -> Outcome:
    """The outcome for an unusable file. Without a stamp, the next run tries it again."""
    return ScanRecord("", "", stamp=stamp, version=VERSION, reason=reason).outcome()


def find_face(reading: Reading) -> tuple[Outcome, RangeImage | None]:
    """A file's outcome, and its range image unless it is refused or known.

    Only a `Refusal`, a read error or a lack of memory is put down to the scan. Any other error is
    ours, and stops the run.
    """
    outcome, options = refusal("", reading.stamp), dict(reading.options)
    locations = [reading.location, *options.pop(MORE_FILES, ())]
    settings = ScanSettings(**{name: options.pop(name, None) for name in ScanSettings.model_fields})
    try:
        try:
            capture = read_capture(locations, **options)
        except OSError as error:
            return refusal(f"the file could not be read: {cause_of(error)}"), None
        outcome |= _identity(capture, reading.options)
        if capture.unreachable:  # so it is tried again, and does not replace what is stored
            outcome["stamp"] = ""
        for known in reading.known:
            if known["key"] == outcome["key"]:
                return known | {"stamp": outcome["stamp"]}, None
        face, notes, used = align_capture(capture, settings)
        dropped = [place for place, location in enumerate(locations) if location not in used]
        found = figures(face) | outcome["found"]
        return outcome | {"found": found, "notes": "; ".join(notes), "dropped": dropped}, face.image
    except Refusal as error:
        return outcome | {"reason": str(error)}, None
    except MemoryError:
        return refusal("there was not enough memory to read it"), None
    except Exception as error:
        error.add_note(f"This is a fault of facesphere, met while working on {reading.location}.")
        raise


def _identity(capture: Capture, options: dict[str, Any]) -> Outcome:
    """A capture has the fingerprint of its first file."""
    (fingerprint, content), *rest = map(_hashes, capture.scans.values())
    options = {name: value for name, value in options.items() if name != MORE_FILES}
    return {
        "key": digest(*content, options, VERSION, *rest),
        "fingerprint": fingerprint,
        "notes": "; ".join(capture.notes),
        "found": {"points": sum(len(scan.points) for scan in capture.scans.values())},
    }


def _hashes(scan: readers.Scan) -> tuple[str, tuple[Any, ...]]:
    """Of the points in single precision; and all of the file that bears on its range image."""

    def hashed(array: np.ndarray) -> str:
        return checksum(np.ascontiguousarray(array).data)

    with np.errstate(over="ignore"):
        single = scan.points.astype(np.float32, copy=False)
    fingerprint = hashed(single)
    exact = fingerprint if single is scan.points else hashed(scan.points)
    faces = None if scan.triangles is None else hashed(scan.triangles)
    return fingerprint, (exact, faces, scan.unit_mm)


def read_capture(locations: Sequence[str], **options: Any) -> Capture:
    """Leaves out, with a note, what cannot be read. If nothing can, raises as `read` does."""
    scans, errors = {}, {}
    for location in dict.fromkeys(locations):
        try:
            scans[location] = read(location, **options)
        except (Refusal, OSError) as error:
            errors[location] = error
    if not scans:
        raise errors[locations[0]]
    notes = [*dict.fromkeys(note for scan in scans.values() for note in scan.notes)]
    notes += [_dropped(location, cause_of(error)) for location, error in errors.items()]
    return Capture(scans, notes, any(isinstance(error, OSError) for error in errors.values()))


def align_capture(
    capture: Capture, settings: ScanSettings
) -> tuple[alignment.Face, list[str], list[str]]:
    """The face that its files make together, all notes, and the files used. Raises `Refusal`."""
    first, *rest = scans = [*capture.scans.values()]
    if not rest:
        return align(first, settings), capture.notes, [*capture.scans]
    unit_mm = first.unit_mm if all(scan.unit_mm == first.unit_mm for scan in rest) else None
    with one_native_thread():
        points = [scan.surface_points() for scan in scans]
        face, dropped = alignment.align_burst(points, **_hints(settings, unit_mm))
    locations = [*capture.scans]
    notes = [_dropped(locations[index], why) for index, why in dropped.items()]
    used = [location for index, location in enumerate(locations) if index not in dropped]
    return face, [f"merged {len(used)} files", *capture.notes, *notes], used


def _dropped(location: str, why: str) -> str:
    return f"dropped {os.path.basename(location)}: {why}"


def read(location: str, **options: Any) -> readers.Scan:
    """Read a path or URL, trying again after an error that may pass. Options are `read_scan`'s."""
    opener: Any = open_file
    waits = list(RETRY_SECONDS)
    while True:
        try:
            return readers.read_scan(location, opener, **options)
        except OSError as error:
            if isinstance(error, LASTING_ERRORS) or not waits:
                raise
            time.sleep(waits.pop(0))


def align(scan: readers.Scan, settings: ScanSettings) -> alignment.Face:
    with one_native_thread():
        return alignment.align_face(scan.surface_points(), **_hints(settings, scan.unit_mm))


def _hints(settings: ScanSettings, files_unit_mm: float | None) -> dict[str, Any]:
    return {
        "unit_mm": files_unit_mm if settings.unit is None else settings.unit,
        "rotation": rotation_from_angles(*settings.pose) if settings.pose else None,
        "nose": np.array(settings.nose) if settings.nose else None,
    }


def figures(face: alignment.Face) -> dict[str, float]:
    """Where the face is and how well it was seen, as scans.csv has it."""
    angles = (round(angle, 2) for angle in angles_from_rotation(face.rotation))
    return {
        **dict(zip(COLUMNS["nose"], face.nose.tolist(), strict=True)),
        "unit_mm": float(face.unit_mm),
        "true_size": int(face.true_size),
        **dict(zip(COLUMNS["pose"], angles, strict=True)),
        **{name: float(f"{value:.5g}") for name, value in face.quality.items()},
    }
