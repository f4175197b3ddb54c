"""Which reader serves which file name."""

import re
from collections.abc import Callable
from contextlib import AbstractContextManager
from importlib import import_module
from typing import BinaryIO

import numpy as np

from facesphere_tasks.errors import Refusal

from .camera import Intrinsics, find_intrinsics
from .scan import Scan, cleaned
from .source import Source

Opener = Callable[[str], AbstractContextManager[BinaryIO]]

# Suffix to module, which is imported on first use and holds read_<module>(source).
READERS = {
    ".ply": "ply",
    ".obj": "obj",
    ".off": "off",
    ".wrl": "vrml",
    ".vrml": "vrml",
    ".wrz": "vrml",
    ".stl": "stl",
    ".pcd": "pcd",
    ".abs": "frgc",
    ".bnt": "bosphorus",
    ".npy": "npy",
    ".xyz": "xyz",
    ".xyzn": "xyz",
    ".xyzrgb": "xyz",
    ".pts": "xyz",
    ".asc": "xyz",
    ".csv": "xyz",
    ".tsv": "xyz",
    ".txt": "xyz",
    ".png": "png",
}

_CHAIN = re.compile(r"((?:\w+::)*)(\w+://(?:\[[^]/]*\])?.*?)((?:::.*)?)", re.S)
_SIGNATURES = {
    (b"ply\n", b"ply\r"): ("ply", "a PLY file"),
    (b"OFF\n", b"OFF\r", b"COFF\n", b"COFF\r"): ("off", "an OFF file"),
    (b"#VRML",): ("vrml", "a VRML file"),
    (b"# .PCD",): ("pcd", "a PCD file"),
    (b"\x93NUMPY",): ("npy", "a NumPy array"),
    (b"\x89PNG",): ("png", "a PNG image"),
    (b"\xff\xd8\xff",): ("", "a JPEG image"),
    (b"PK\x03\x04",): ("", "a zip archive or a workbook"),
    (b"%PDF",): ("", "a PDF document"),
    (b"<!DOCTYPE", b"<!doctype", b"<html"): ("", "a web page"),
    (b"version https://git-lfs",): ("", "a Git LFS pointer (git lfs pull fetches the scan)"),
}


def split_chain(path: str) -> tuple[str, str, str]:
    """Of an fsspec address such as zip://a.ply::s3://b.zip: the file, and what is around it."""
    if "::" in path and (match := _CHAIN.fullmatch(path)):
        return match[1], match[2], match[3]
    return "", path, ""


def split_suffix(path: str) -> tuple[str, str]:
    """A path without its suffix, and that suffix in lower case; a final .gz counts as neither."""
    name = split_chain(path)[1]
    name = name[:-3] if name.lower().endswith(".gz") else name
    stem, dot, suffix = name.rpartition(".")
    return (stem, f".{suffix.lower()}") if dot and "/" not in suffix else (name, "")


def companions(path: str) -> list[str]:
    """Other files that the scan's points depend on if they exist: a depth image's intrinsics."""
    stem, suffix = split_suffix(path)
    before, _, after = split_chain(path)
    return [f"{before}{stem}.json{after}"] if suffix == ".png" else []


def open_local(path: str) -> BinaryIO:
    return open(path, "rb")


def read_scan(
    path: str,
    open_file: Opener = open_local,
    intrinsics: Intrinsics | tuple[float, ...] | None = None,
    depth_unit_mm: float | None = None,
) -> Scan:
    """Read one scan. Bad content raises Refusal; trouble in reaching the file raises OSError.

    `open_file(path)` gives a seekable binary file. `intrinsics` and `depth_unit_mm` (millimetres
    per count) apply to depth images, and take the place of what the image's own JSON says.
    """
    path = str(path)
    suffix = split_suffix(path)[1]
    # Damaged bytes may spell any float, and arithmetic on those is not worth a warning.
    with open_file(path) as file, np.errstate(invalid="ignore", over="ignore"):
        if suffix not in READERS:
            raise Refusal(
                f"{suffix or 'a name without a suffix'} is not a format that can be read; "
                f"use one of {' '.join(READERS)}"
            )
        source, reader = Source(file), READERS[suffix]
        head = source.peek(32)
        for signatures, (owner, what) in _SIGNATURES.items():
            if head.startswith(signatures) and owner != reader:
                raise Refusal(f"the name ends in {suffix}, but it is {what}")
        read = getattr(import_module(f"{__package__}.{reader}"), f"read_{reader}")
        if reader == "png":
            sidecar = companions(path)[0]
            scan = read(
                source, path, lambda: find_intrinsics(intrinsics, sidecar, open_file), depth_unit_mm
            )
        else:
            scan = read(source)
        source.verify()
        return cleaned(scan)
