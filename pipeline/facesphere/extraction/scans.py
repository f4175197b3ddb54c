"""One scan, from its address to an aligned face, as the settings ask."""

from __future__ import annotations

import os
import re
import time
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from facesphere.errors import cause_of
from facesphere.extraction.captures import MORE_FILES, split_options
from facesphere.settings.sections import COLUMNS, ScanSettings
from facesphere.study import ScanRecord
from facesphere.study.files import checksum, digest
from facesphere.study.folder import open_file
from facesphere.threads import one_native_thread
from facesphere_tasks import alignment, readers
from facesphere_tasks.errors import Refusal
from facesphere_tasks.maps.grid import RangeImage
from facesphere_tasks.rotations import angles_from_rotation, rotation_from_angles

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

    locations: Sequence[str]
    scans: dict[str, readers.Scan]
    """By location, those that could be read; at least one."""
    notes: list[str]
    unreachable: bool
    """Whether a file was left out for a cause that may pass."""


class Found(NamedTuple):
    """What came of reading a file. One that is refused, or known, has only its outcome."""

    outcome: Outcome
    image: RangeImage | None = None
    scan: readers.Scan | None = None
    """Of a merged capture, the file that gave it its frame."""


def refusal(reason: str, stamp: str = "") -> Outcome:
    """The outcome for an unusable file. Without a stamp, the next run tries it again."""
    return ScanRecord("", "", stamp=stamp, version=VERSION, reason=reason).outcome()


def find_face(reading: Reading) -> Found:
    """Read and align a file.

    Only a `Refusal`, a read error or a lack of memory is put down to the scan. Any other error is
    ours, and stops the run.
    """
    outcome = refusal("", reading.stamp)
    locations, settings, options = split_options(reading.location, reading.options)
    try:
        try:
            capture = read_capture(locations, **options)
        except OSError as error:
            return Found(refusal(f"the file could not be read: {cause_of(error)}"))
        outcome |= _identity(capture, reading.options)
        if capture.unreachable:  # so it is tried again, and does not replace what is stored
            outcome["stamp"] = ""
        for known in reading.known:
            if known["key"] == outcome["key"]:
                return Found(known | {"stamp": outcome["stamp"]})
        face, notes, used = align_capture(capture, ScanSettings(**settings))
        dropped = [place for place, location in enumerate(locations) if location not in used]
        found = figures(face) | outcome["found"]
        outcome |= {"found": found, "notes": "; ".join(notes), "dropped": dropped}
        return Found(outcome, face.image, capture.scans[used[0]])
    except Refusal as error:
        return Found(outcome | {"reason": str(error)})
    except MemoryError:
        return Found(refusal("there was not enough memory to read it"))
    except Exception as error:
        error.add_note(f"This is a fault of facesphere, met while working on {reading.location}.")
        raise


def _identity(capture: Capture, options: dict[str, Any]) -> Outcome:
    """A capture has the fingerprint of its first file."""
    (first, content), *rest = map(_hashes, capture.scans.values())
    options = {name: value for name, value in options.items() if name != MORE_FILES}
    return {
        "key": digest(*content, options, VERSION, *rest),
        "fingerprint": first,
        "notes": "; ".join(capture.notes),
        "found": {"points": sum(len(scan.points) for scan in capture.scans.values())},
    }


def fingerprint(scan: readers.Scan) -> str:
    """Of the points in single precision."""
    with np.errstate(over="ignore"):
        return _hashed(scan.points.astype(np.float32, copy=False))


def _hashes(scan: readers.Scan) -> tuple[str, tuple[Any, ...]]:
    """Its fingerprint, and all of the file that bears on its range image."""
    single = fingerprint(scan)
    exact = single if scan.points.dtype == np.float32 else _hashed(scan.points)
    faces = None if scan.triangles is None else _hashed(scan.triangles)
    return single, (exact, faces, scan.unit_mm)


def _hashed(array: np.ndarray) -> str:
    return checksum(np.ascontiguousarray(array).data)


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
    notes += [_dropped(location, locations, cause_of(error)) for location, error in errors.items()]
    unreachable = any(isinstance(error, OSError) for error in errors.values())
    return Capture(locations, scans, notes, unreachable)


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
    notes = [_dropped(locations[index], capture.locations, why) for index, why in dropped.items()]
    used = [location for index, location in enumerate(locations) if index not in dropped]
    return face, [f"merged {len(used)} files", *capture.notes, *notes], used


def _dropped(location: str, locations: Sequence[str], why: str) -> str:
    """Names the file from the folder that holds the whole capture: views often share a name."""
    shared = os.path.commonprefix(locations)  # noqa: RUF071  # commonpath would mangle a URL
    folder = re.sub(r"[^/\\]*\Z", "", shared)
    return f"dropped {location.removeprefix(folder)}: {why}"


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
