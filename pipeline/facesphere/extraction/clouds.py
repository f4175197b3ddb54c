"""An accepted scan's points in the face's frame. They are not stored, so its file is read again."""

from __future__ import annotations

import numpy as np

from facesphere.errors import FacesphereError, cause_of
from facesphere.extraction.captures import split_options
from facesphere.extraction.scans import fingerprint, read_capture
from facesphere.settings.sections import COLUMNS
from facesphere.study import ScanRecord
from facesphere_tasks.errors import Refusal
from facesphere_tasks.maps.cloud import FaceCloud, face_cloud, face_transform
from facesphere_tasks.maps.grid import RangeImage
from facesphere_tasks.rotations import rotation_from_angles


def transform_of(record: ScanRecord) -> np.ndarray:
    nose, pose = ([record.found[name] for name in COLUMNS[kind]] for kind in ("nose", "pose"))
    return face_transform(np.array(nose), rotation_from_angles(*pose), record.found["unit_mm"])


def read_cloud(record: ScanRecord, image: RangeImage) -> FaceCloud:
    """Of a merged capture, the points of the file that gave it its frame."""
    locations, _, options = split_options(record.location, record.options)
    try:
        scans = read_capture(locations, **options).scans
        first = next(iter(scans.values()))
        if fingerprint(first) != record.fingerprint:
            raise Refusal("it has changed; extract it again")
    except (Refusal, OSError) as error:
        raise FacesphereError(
            f"The points of {record.location} are needed, and it cannot be used: {cause_of(error)}."
        ) from None
    kept = (scan for at, scan in scans.items() if locations.index(at) not in record.dropped)
    return face_cloud(next(kept, first).surface_points(), transform_of(record), image)
