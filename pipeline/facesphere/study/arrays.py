"""Zarr arrays whose chunks are a study's files, so that a bad chunk is an error, never a blank."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypedDict

import numpy as np

from facesphere.errors import Damaged
from facesphere.study.files import Files, digest
from facesphere.study.layout import FEATURES, spare_of

if TYPE_CHECKING:
    import dask.array as da

METADATA = "zarr.json"
IMAGE: dict[str, np.dtype] = {"depth": np.dtype("float16"), "seen": np.dtype("bool")}
"""The range image's arrays. Every descriptor can be computed again from them."""


class ArraySpec(TypedDict):
    """What the header says of an array of features.zarr."""

    key: str
    """Changes when the array's definition does."""
    shape: list[int]
    """Of one row."""
    dtype: str


def chunk_name(array: str, spec: ArraySpec, number: int) -> str:
    """The file of one chunk of an array of features.zarr."""
    return f"{FEATURES}/{array}/c.{number}" + ".0" * len(spec["shape"])


def blank(dtype: Any) -> Any:
    """What a refused scan's row holds."""
    return np.nan if np.dtype(dtype).kind == "f" else np.zeros((), dtype).item()


def by_chunk(rows: np.ndarray, size: int) -> list[np.ndarray]:
    """Rising rows, parted where they pass from one run of `size` rows to another."""
    return np.split(rows, np.flatnonzero(np.diff(rows // size)) + 1) if len(rows) else []


class _Chunks(dict[str, Any]):
    """The mapping behind a Zarr store. It reads each key when asked, and keeps none."""

    def __init__(self, files: Files, path: str) -> None:
        self.files, self.path = files, path

    def __missing__(self, key: str) -> Any:
        from zarr.buffer import cpu

        return cpu.Buffer.from_bytes(self.files.read(f"{self.path}/{key}"))


class Array:
    """A read-only array, indexed as Zarr's are."""

    def __init__(self, files: Files, path: str) -> None:
        self._files, self._path = files.under(path, spare_of(f"{path}/{METADATA}")), path
        self.shape, self.chunks, self.dtype = self._zarr.shape, self._zarr.chunks, self._zarr.dtype
        self.ndim = len(self.shape)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_zarr"}

    @cached_property
    def _zarr(self) -> Any:
        import zarr

        store = zarr.storage.MemoryStore(_Chunks(self._files, self._path), read_only=True)
        return zarr.open_array(store, mode="r", zarr_format=3)

    def __getitem__(self, selection: Any) -> Any:
        try:
            return self._zarr[selection]
        except (RuntimeError, ValueError) as error:  # a chunk of format 1 that does not decode
            raise Damaged(f"{self._files.folder.url(self._path)} is damaged: {error}") from error

    def rows(self, rows: np.ndarray) -> np.ndarray:
        """Some rows, in any order, read a chunk at a time."""
        values, order = np.empty((len(rows), *self.shape[1:]), self.dtype), np.argsort(rows)
        for places in np.split(order, np.flatnonzero(np.diff(rows[order] // self.chunks[0])) + 1):
            some = rows[places]
            span = self[some[0] : some[-1] + 1]
            values[places] = span if (np.diff(some) == 1).all() else span[some - some[0]]
        return values

    def lazy(self) -> da.Array:
        """As a Dask array, in the stored chunks."""
        import dask.array as da

        files, meta = self._files, np.empty((0,) * self.ndim, self.dtype)
        token = digest(files.folder.address, files.header_checksum, files.checksums)
        name = f"load_{self._path.rpartition('/')[2]}-{token}"
        return da.from_array(self, self.chunks, name=name, inline_array=True, meta=meta)


@dataclass(frozen=True)
class NewArray:
    """Makes the files of an array, in memory. Each chunk can be made by another task."""

    path: str
    shape: tuple[int, ...]
    chunks: tuple[int, ...]
    dtype: Any
    dimensions: Sequence[str]
    attributes: Mapping[str, Any] = field(default_factory=dict)
    compressed: bool = True

    def metadata(self) -> dict[str, bytes]:
        return _named(self.path, self._create()[1])

    def encode(self, region: Any, values: Any) -> dict[str, bytes]:
        """The files of the whole chunks that make up a region."""
        array, files = self._create()
        array[region] = values
        del files[METADATA]
        return _named(self.path, files)

    def _create(self) -> tuple[Any, dict[str, Any]]:
        import zarr
        from zarr.codecs import BloscCodec, Crc32cCodec, ZstdCodec

        is_text, files = self.dtype is str, dict[str, Any]()
        codec = ZstdCodec() if is_text else BloscCodec(cname="lz4", clevel=5, shuffle="shuffle")
        array = zarr.create_array(
            zarr.storage.MemoryStore(files),
            shape=self.shape,
            chunks=self.chunks,
            dtype=self.dtype,
            fill_value="" if is_text else blank(self.dtype),
            # Zarr's own checksum is for other programs, which do not know the header's.
            compressors=[codec, Crc32cCodec()] if self.compressed else [Crc32cCodec()],
            chunk_key_encoding={"name": "default", "separator": "."},
            dimension_names=self.dimensions,
            attributes=dict(self.attributes),
            config={"write_empty_chunks": True},
        )
        return array, files


def group_files(
    path: str, attributes: dict[str, Any], columns: Mapping[str, np.ndarray]
) -> dict[str, bytes]:
    """The files of a group with some 1-D arrays along `scan`, each in one chunk."""
    import zarr

    group: dict[str, Any] = {}
    zarr.create_group(zarr.storage.MemoryStore(group), attributes=attributes)
    files = _named(path, group)
    for name, column in columns.items():
        dtype: Any = str if column.dtype.kind in "OU" else column.dtype
        if dtype is str:  # file names need not be valid Unicode, and Zarr's strings must be
            text = [cell.encode(errors="backslashreplace").decode() for cell in column.tolist()]
            column = np.array(text, object)
        array = NewArray(f"{path}/{name}", column.shape, (max(len(column), 1),), dtype, ["scan"])
        files |= array.metadata() | array.encode(slice(None), column)
    return files


def _named(path: str, buffers: Mapping[str, Any]) -> dict[str, bytes]:
    return {f"{path}/{key}": buffer.to_bytes() for key, buffer in buffers.items()}
