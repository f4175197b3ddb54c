"""Named arrays as the bytes of an npz file, which holds no code."""

import io
from collections.abc import Mapping

import numpy as np


def to_npz(arrays: Mapping[str, np.ndarray]) -> bytes:
    archive = io.BytesIO()
    np.savez(archive, allow_pickle=False, **arrays)
    return archive.getvalue()


def from_npz(data: bytes) -> dict[str, np.ndarray]:
    with np.load(io.BytesIO(data), allow_pickle=False) as arrays:
        return dict(arrays)
