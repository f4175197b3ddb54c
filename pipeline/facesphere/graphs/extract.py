"""The tasks of extraction. Each takes a batch of scans from their paths to stored rows.

Points stay on the worker that read them; only a few figures for each scan come back.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import xxhash

from facesphere import scans
from facesphere.errors import FacesphereError, cause_of
from facesphere.extraction.settings import ScanSettings
from facesphere.store.blocks import Batch, Piece, gather, save_batch, saved_batch
from facesphere.store.files import Folder
from facesphere.store.store import HEADER, digest
from facesphere.store.table import ScanRecord
from facesphere.threads import one_native_thread
from facesphere_tasks.errors import Refusal
from facesphere_tasks.maps.grid import SIZE, RangeImage

if TYPE_CHECKING:
    from facesphere.descriptors import Descriptor
    from facesphere.settings import Settings
    from facesphere_tasks.readers import Scan

IMAGE: dict[str, np.dtype] = {"depth": np.dtype("float16"), "seen": np.dtype("bool")}
"""The range image's arrays. Every descriptor can be computed again from them."""


class Reading(NamedTuple):
    """A file to read."""

    location: str
    options: dict[str, Any]
    stamp: str = ""
    known: Sequence[dict] = ()
    """Outcomes of stored scans that this file may be, under a new name or date."""


@dataclass(frozen=True)
class Recipe:
    """What to compute of each face."""

    descriptors: Sequence[Descriptor]
    settings: Settings
    keys: Mapping[str, str]

    def describe(self, images: Sequence[RangeImage]) -> dict[str, np.ndarray]:
        with one_native_thread():
            return {d.name: _rows(d, images, self.settings) for d in self.descriptors}

    def arrays(self, images: Sequence[RangeImage]) -> dict[str, np.ndarray]:
        """The range images and their descriptors; nothing if there are none."""
        if not images:
            return {}
        stored = {n: np.array([getattr(i, n) for i in images], dtype) for n, dtype in IMAGE.items()}
        return stored | self.describe(images)


def extract_batch(study: Folder, name: str, readings: Sequence[Reading], recipe: Recipe) -> Batch:
    if not study.exists(HEADER):
        raise FacesphereError(f"A worker cannot see the study, {study.address}.")
    if batch := saved_batch(study, name):
        return batch
    results = find_faces(readings)
    faces = {outcome["key"]: image for outcome, image in results if image}
    arrays = recipe.arrays(list(faces.values()))
    outcomes = [outcome for outcome, _ in results]
    return save_batch(study, name, list(faces), arrays, recipe.keys, outcomes)


def describe_batch(
    study: Folder, name: str, keys: list[str], pieces: Mapping[str, list[Piece]], recipe: Recipe
) -> Batch:
    """New or changed descriptors, from stored range images."""
    if batch := saved_batch(study, name):
        return batch
    depth, seen = (
        gather(study, array, pieces[array], np.empty((len(keys), SIZE, SIZE), dtype))
        for array, dtype in (("depth", np.float32), ("seen", np.bool_))
    )
    images = [RangeImage(*pair) for pair in zip(depth, seen, strict=True)]
    return save_batch(study, name, keys, recipe.describe(images), recipe.keys)


def refusal(reason: str, stamp: str = "") -> dict[str, Any]:
    """The outcome for an unusable file. Without a stamp, the next run tries it again."""
    return ScanRecord("", "", stamp=stamp, version=scans.VERSION, reason=reason).outcome()


def find_faces(readings: Sequence[Reading]) -> list[tuple[dict[str, Any], RangeImage | None]]:
    """Each file's outcome, and its range image unless it is refused or known. It never raises."""
    with one_native_thread():
        return [_find_face(reading) for reading in readings]


def _find_face(reading: Reading) -> tuple[dict[str, Any], RangeImage | None]:
    outcome = refusal("", reading.stamp)
    options = dict(reading.options)
    settings = ScanSettings(**{name: options.pop(name, None) for name in ScanSettings.model_fields})
    try:
        scan = scans.read(reading.location, **options)
        outcome |= _identity(scan, reading.options)
        for known in reading.known:
            if known["key"] == outcome["key"]:
                return known | {"stamp": reading.stamp}, None
        face = scans.align(scan, settings)
        return outcome | {"found": scans.figures(face) | outcome["found"]}, face.image
    except Refusal as error:
        return outcome | {"reason": str(error)}, None
    except OSError as error:
        return refusal(f"the file could not be read: {cause_of(error)}"), None
    except Exception as error:
        return refusal(f"unexpected {type(error).__name__}: {error}"), None


def _identity(scan: Scan, options: dict[str, Any]) -> dict[str, Any]:
    def hashed(array: np.ndarray) -> str:
        return xxhash.xxh3_128_hexdigest(np.ascontiguousarray(array).data)

    with np.errstate(over="ignore"):
        single = scan.points.astype(np.float32, copy=False)
    fingerprint = hashed(single)
    exact = fingerprint if single is scan.points else hashed(scan.points)
    faces = None if scan.triangles is None else hashed(scan.triangles)
    return {
        "key": digest(exact, faces, scan.unit_mm, options, scans.VERSION),
        "fingerprint": fingerprint,
        "notes": "; ".join(scan.notes),
        "found": {"points": len(scan.points)},
    }


def _rows(descriptor: Descriptor, images: Sequence[RangeImage], settings: Settings) -> np.ndarray:
    try:
        rows = [np.asarray(descriptor.function(image, settings)) for image in images]
    except Exception as error:
        raise FacesphereError(f"Descriptor {descriptor.name!r} failed: {error!r}") from error
    first = rows[0]
    if first.ndim != 1 or not first.size or first.dtype.kind not in "biuf":
        raise FacesphereError(
            f"Descriptor {descriptor.name!r} must return a 1-D array of numbers, "
            f"not {first.dtype} of shape {first.shape}."
        )
    if any(row.shape != first.shape for row in rows):
        raise FacesphereError(f"Descriptor {descriptor.name!r} must return one length for all.")
    return np.array(rows, np.float32 if first.dtype == np.float64 else first.dtype)
