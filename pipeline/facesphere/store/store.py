"""Opening, locking and reading a study."""

from __future__ import annotations

import hashlib
import json
import os
import secrets
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from facesphere.errors import FacesphereError
from facesphere.store.files import PARTIAL, Address, Folder
from facesphere.store.table import ScanRecord, ScanTable

if TYPE_CHECKING:
    import dask.array as da
    import zarr

    from facesphere.settings import Settings

FORMAT = 1
HEADER = "study.json"
INDEX = "index.json"
SETTINGS = "settings.json"
FEATURES = "features.zarr"
SOURCES = "sources.json"
TABLE = "scans.csv"
RESULTS = "results.json"
LOCK = ".lock"
DEMO_SCANS = "demo-scans"
WORK = "work"
"""Finished batches and staged files of a run that has not ended."""
BATCHES = f"{WORK}/batches"
COMMIT = f"{WORK}/commit.json"
"""Present while staged files are being moved into place."""
OWN = (HEADER, INDEX, SETTINGS, SOURCES, TABLE, FEATURES, LOCK, WORK)
REPORTS = (RESULTS, "review.json", "report.html", "review.html", "exports")
DERIVED = (*REPORTS, "scores.zarr", "templates", "model")
"""What is made from all scans together, and so goes when one person is erased."""


def digest(*values: Any) -> str:
    """A short key for plain data, the same in every process and Python."""
    return hashlib.blake2b(json.dumps(values, sort_keys=True).encode(), digest_size=12).hexdigest()


class Store(Folder):
    """A study's table, arrays and other files. Get one from `open` or `create`."""

    @classmethod
    def open(cls, address: Address) -> Self:
        """An existing study whose extraction has finished."""
        store = cls(address)
        store.check_finished()
        return store

    @classmethod
    def create(cls, address: Address) -> Self:
        """The study at an address, begun if there is nothing there yet."""
        store = cls(address)
        if not store.exists(HEADER):
            store.check_vacant()
            if store.is_local:
                os.makedirs(store.address, exist_ok=True)
                os.chmod(store.address, 0o700)
            header = {"facesphere_study": FORMAT, "salt": secrets.token_hex(16)}
            store.write_json(HEADER, header | {"forgotten": [], "departed": []})
        store.check_format()
        return store

    def check_vacant(self) -> None:
        """Refuse an address that holds anything but a study."""
        if self.exists(HEADER):
            self.check_format()
            return
        if not self.is_local and set(self.address) & set("*?["):
            raise FacesphereError(f"{self.address}: fsspec would take * ? or [ for a wildcard.")
        names = [n for n in self.names() if not (n.startswith(HEADER) and n.endswith(PARTIAL))]
        if names or (self.is_local and Path(self.address).is_file()):
            raise FacesphereError(
                f"{self.address} exists and is not a study, so it is left alone. "
                "Give --out a new or empty folder."
            )

    def check_finished(self) -> None:
        self.check_format()
        if self.exists(COMMIT) or not self.exists(INDEX):
            raise FacesphereError(
                f"{self.address} is not finished: a run is writing it, or was interrupted. "
                "Run the same command again; it goes on from where it stopped."
            )

    def check_format(self) -> None:
        if not self.exists(HEADER):
            state = "is not a study" if self.exists("") else "does not exist"
            raise FacesphereError(
                f"{self.address} {state}. `facesphere run SOURCE --out STUDY` makes a study."
            )
        header = self.read_json(HEADER)
        version = header.get("facesphere_study") if isinstance(header, dict) else None
        if version is None:
            raise FacesphereError(f"{self.address} is not a study: its {HEADER} is not ours.")
        if version != FORMAT:
            raise FacesphereError(
                f"{self.address} has study format {version}, and this facesphere reads {FORMAT}."
            )

    @contextmanager
    def lock(self) -> Iterator[None]:
        """Be the study's only writer, and first complete any commit that was cut short."""
        from facesphere.store.commit import roll_forward
        from facesphere.store.lock import lock

        with lock(self):
            roll_forward(self)
            self.refresh()
            yield

    def refresh(self) -> None:
        """Drop what was read earlier."""
        for name in ("index", "scans"):
            self.__dict__.pop(name, None)

    @cached_property
    def index(self) -> dict[str, Any]:
        if self.exists(INDEX):
            return self.read_json(INDEX)
        return {"revision": "", "chunk_rows": 0, "arrays": {}, "scans": []}

    @cached_property
    def scans(self) -> ScanTable:
        """A record for each row of the arrays, refused scans included."""
        return ScanTable(ScanRecord(**record) for record in self.index["scans"])

    @property
    def revision(self) -> str:
        """Changes whenever a scan, a label or an array does."""
        return self.index["revision"]

    @property
    def arrays(self) -> dict[str, str]:
        """The stored arrays' names, each with a key that changes when its definition does."""
        return {name: spec["key"] for name, spec in self.index["arrays"].items()}

    @property
    def settings(self) -> Settings:
        """The settings of the latest run."""
        from facesphere.settings import Settings

        return Settings.model_validate(self.read_json(SETTINGS) if self.exists(SETTINGS) else {})

    @property
    def sources(self) -> dict[str, dict[str, Any]]:
        """Each folder or manifest that has scans here, with the settings that were its own."""
        return self.read_json(SOURCES) if self.exists(SOURCES) else {}

    @property
    def size_settings(self) -> dict[str, Any]:
        """If its faces were brought to one size, the settings that do the same to other scans."""
        free = any(own.get("scan", {}).get("unit") == 0 for own in self.sources.values())
        return {"scan": {"unit": 0}} if free else {}

    def marked(self, kind: str, subjects: Iterable[str]) -> set[str]:
        """Those who are `forgotten`, or who `departed` when their last scan was removed."""
        header = self.read_json(HEADER)
        marks = set(header[kind])
        return {name for name in set(subjects) if digest(header["salt"], name) in marks}

    def header_marking(self, kind: str, subjects: Iterable[str]) -> dict[str, Any]:
        """The header, with these people marked too. A mark is a salted hash of the name."""
        header = self.read_json(HEADER)
        marks = {*header[kind], *(digest(header["salt"], name) for name in subjects)}
        return header | {kind: sorted(marks)}

    def array(self, name: str) -> zarr.Array:
        """`depth`, `seen` or a descriptor, read-only. Refused scans' rows hold NaN or zero."""
        if name not in self.arrays:
            held = ", ".join(self.arrays) or "none, as every scan was refused"
            raise FacesphereError(f"{self.address} has no array {name!r}. Its arrays: {held}.")
        return self.array_at(f"{FEATURES}/{name}")

    def lazy(self, name: str) -> da.Array:
        """The same as a Dask array, in the stored chunks."""
        import dask.array as da

        array = self.array(name)
        key = f"load_{name}-{digest(self.address, self.revision, name)}"
        meta = np.empty((0,) * array.ndim, array.dtype)
        return da.from_array(array, array.chunks, name=key, inline_array=True, meta=meta)
