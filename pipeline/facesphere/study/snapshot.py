"""Reading a study as it was at one moment. Nothing here writes."""

from __future__ import annotations

import json
from collections.abc import Iterable
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from facesphere.errors import Damaged, FacesphereError
from facesphere.study import format1, layout
from facesphere.study.arrays import Array, ArraySpec
from facesphere.study.files import Files, digest
from facesphere.study.folder import Address, Folder
from facesphere.study.header import read_header
from facesphere.study.index import Part
from facesphere.study.table import ScanRecord, ScanTable

if TYPE_CHECKING:
    from facesphere.settings import Settings


class Snapshot:
    """Whatever is read of it belongs together. If a writer has replaced that, reading fails."""

    def __init__(self, address: Address) -> None:
        self.folder = Folder(address)
        self.address = self.folder.address
        self.header, header_checksum = read_header(self.folder)
        if self.header["facesphere_study"] == 1:
            self.header, scans = format1.read_index(self.folder, self.header)
            self.scans = ScanTable(ScanRecord(**record) for record in scans)
        pending = self.folder.exists(layout.COMMIT)
        self.files = Files(self.folder, self.header.pop("files"), header_checksum, pending)

    @classmethod
    def open(cls, address: Address) -> Snapshot:
        """A study that some command has published."""
        study = cls(address)
        study.check_finished()
        return study

    def check_finished(self) -> None:
        if not self.revision:
            raise FacesphereError(
                f"{self.address} is not finished: a run is writing it, or was interrupted. "
                "Run the same command again; it goes on from where it stopped."
            )

    def exists(self, name: str) -> bool:
        return name in self.files.checksums

    def names(self, *folders: str) -> list[str]:
        """The files at or below some names."""
        return sorted(self.files.under(*folders).checksums)

    def read_bytes(self, name: str) -> bytes:
        return self.files.read(name)

    def read_json(self, name: str) -> Any:
        try:
            return json.loads(self.read_bytes(name))
        except ValueError as error:
            raise Damaged(f"{self.url(name)} is damaged: {error}") from error

    def url(self, name: str) -> str:
        return self.folder.url(name)

    @cached_property
    def scans(self) -> ScanTable:
        """A record for each row of the arrays, refused scans included."""
        parts = [Part({}, self.read_bytes(name)) for name in self.names(layout.INDEX)]
        table = ScanTable.of_parts(parts)
        if self.exists(layout.ORDER):
            table.order = np.array(self.read_json(layout.ORDER))
        return table

    @property
    def revision(self) -> str:
        """Changes whenever a scan, a label or an array does."""
        return self.header["revision"]

    @property
    def specs(self) -> dict[str, ArraySpec]:
        return self.header["arrays"]

    @property
    def arrays(self) -> dict[str, str]:
        """The stored arrays' names, each with a key that changes when its definition does."""
        return {name: spec["key"] for name, spec in self.specs.items()}

    @property
    def settings(self) -> Settings:
        """The settings of the latest run."""
        from facesphere.settings import Settings

        return Settings.model_validate(self.saved_settings)

    @property
    def saved_settings(self) -> dict[str, Any]:
        """The same as plain data."""
        return self._optional(layout.SETTINGS)

    @property
    def sources(self) -> dict[str, dict[str, Any]]:
        """Each folder or manifest that has scans here, with the settings that were its own."""
        return self._optional(layout.SOURCES)

    def _optional(self, name: str) -> dict[str, Any]:
        return self.read_json(name) if self.exists(name) else {}

    def marked(self, kind: str, subjects: Iterable[str]) -> set[str]:
        """Those who are `forgotten`, or who `departed` when their last scan was removed."""
        hashes, salt = set(self.header[kind]), self.header["salt"]
        return {name for name in set(subjects) if hashes and digest(salt, name) in hashes}

    def array(self, name: str) -> Array:
        """`depth`, `seen` or a descriptor. Refused scans' rows hold NaN or zero."""
        if name not in self.specs:
            held = ", ".join(self.specs) or "none, as every scan was refused"
            raise FacesphereError(f"{self.address} has no array {name!r}. Its arrays: {held}.")
        return Array(self.files, f"{layout.FEATURES}/{name}")
