"""study.json: the one file that says what a study holds."""

from __future__ import annotations

import json
import os
import secrets
from typing import Any

from facesphere.errors import Damaged, FacesphereError
from facesphere.study.files import checksum, digest
from facesphere.study.folder import PARTIAL, Folder, to_json
from facesphere.study.layout import FORMAT, HEADER, spare_of

Header = dict[str, Any]


def is_study(folder: Folder) -> bool:
    return folder.exists(HEADER) or folder.exists(spare_of(HEADER))


def read_header(folder: Folder) -> tuple[Header, str]:
    """The header, from its spare copy if need be, and the checksum of study.json as it is."""
    data = folder.read_or_nothing(HEADER)
    header = _parsed(folder, data) or _parsed(folder, folder.read_or_nothing(spare_of(HEADER)))
    if header:
        return header, checksum(data)
    if b"facesphere_study" in data or folder.exists("features.zarr"):
        raise Damaged(f"{folder.url(HEADER)} is missing or damaged. Restore it from a backup.")
    state = "is not a study" if folder.exists("") else "does not exist"
    raise FacesphereError(
        f"{folder.address} {state}. `facesphere run SOURCE --out STUDY` makes a study."
    )


def _parsed(folder: Folder, data: bytes) -> Header | None:
    try:
        header = json.loads(data)
        version = header["facesphere_study"]
    except (ValueError, TypeError, KeyError):
        return None
    if version not in (1, FORMAT):
        raise FacesphereError(
            f"{folder.address} has study format {version}, and this facesphere reads up to "
            f"{FORMAT}. Upgrade facesphere."
        )
    if "checksum" in header or version != 1:
        return header if header.pop("checksum", None) == digest(header) else None
    return header


def header_bytes(header: Header) -> bytes:
    return to_json(header | {"checksum": digest(header)})


def check_vacant(folder: Folder) -> None:
    """Refuse to begin a study at an address that holds anything."""
    if not folder.is_local and set(folder.address) & set("*?["):
        raise FacesphereError(f"{folder.address}: fsspec would take * ? or [ for a wildcard.")
    names = [n for n in folder.names() if not (n.startswith(HEADER) and n.endswith(PARTIAL))]
    if names or (folder.is_local and os.path.isfile(folder.address)):
        raise FacesphereError(
            f"{folder.address} exists and is not a study, so it is left alone. "
            "Give --out a new or empty folder."
        )


def begin_study(folder: Folder) -> None:
    """Write the header of a study with no scans, unless there is a study."""
    if is_study(folder):
        return
    check_vacant(folder)
    folder.create()
    header: Header = {"facesphere_study": FORMAT, "salt": secrets.token_hex(16)}
    header |= {"forgotten": [], "departed": []}
    header |= {"revision": "", "chunk_rows": 0, "arrays": {}, "files": {}}
    folder.write(HEADER, header_bytes(header))
