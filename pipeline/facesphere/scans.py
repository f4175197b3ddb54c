"""One scan, from its address to an aligned face, as the settings ask."""

from __future__ import annotations

import time
from typing import Any

import numpy as np

from facesphere.extraction.settings import COLUMNS, ScanSettings
from facesphere.store.files import open_file
from facesphere.threads import one_native_thread
from facesphere_tasks import alignment, readers
from facesphere_tasks.angles import angles_from_rotation, rotation_from_angles

VERSION = f"{readers.VERSION}.{alignment.VERSION}"
RETRY_SECONDS = (0.1, 0.5)
LASTING_ERRORS = (FileNotFoundError, PermissionError, IsADirectoryError, NotADirectoryError)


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
        return alignment.align_face(
            scan.surface_points(),
            unit_mm=scan.unit_mm if settings.unit is None else settings.unit,
            rotation=rotation_from_angles(*settings.pose) if settings.pose else None,
            nose=np.array(settings.nose) if settings.nose else None,
        )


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
