"""Extraction as plain Dask arrays, for those who want features and no study."""

from __future__ import annotations

from collections.abc import Sequence

import dask
import dask.array as da
import numpy as np

from facesphere.graphs.extract import Reading, Recipe, find_faces
from facesphere.store.rewrite import blank
from facesphere_tasks.maps.grid import MASK, RangeImage, X, Y


def feature_arrays(
    readings: Sequence[Reading], recipe: Recipe, batch_size: int
) -> dict[str, da.Array]:
    """`ok`, the range image and each descriptor. Arrays computed together read each file once."""
    dome = RangeImage((-(X**2 + Y**2) / 200).astype(np.float32), MASK.copy())
    empty = {"ok": np.empty(0, bool)} | {n: a[:0].copy() for n, a in recipe.arrays([dome]).items()}
    extract = dask.delayed(extract_rows, traverse=False)
    shared = dask.delayed((recipe, empty), traverse=False)
    blocks: dict[str, list[da.Array]] = {name: [] for name in empty}
    for start in range(0, len(readings), batch_size):
        batch = readings[start : start + batch_size]
        rows = extract(dask.delayed(batch, traverse=False), shared)
        for name, like in empty.items():
            shape = (len(batch), *like.shape[1:])
            blocks[name].append(da.from_delayed(rows[name], shape, like.dtype))
    return {name: da.concatenate(parts) for name, parts in blocks.items()}


def extract_rows(
    readings: Sequence[Reading], shared: tuple[Recipe, dict[str, np.ndarray]]
) -> dict[str, np.ndarray]:
    recipe, empty = shared
    images = [image for _, image in find_faces(readings)]
    ok = np.array([image is not None for image in images])
    rows = {n: np.full((len(ok), *a.shape[1:]), blank(a.dtype), a.dtype) for n, a in empty.items()}
    for name, values in recipe.arrays([image for image in images if image]).items():
        rows[name][ok] = values
    return rows | {"ok": ok}
