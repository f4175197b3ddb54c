"""Results of tasks, staged so that a command which was interrupted need not compute them again.

They are never published, and go with the rest of `work/`.
"""

from __future__ import annotations

import io
from collections.abc import Callable, Mapping

import numpy as np

from facesphere.study.files import Files

Arrays = Mapping[str, np.ndarray]


def remembered(
    files: Files | None,
    key: str,
    compute: Callable[[], Arrays],
    is_usable: Callable[[Arrays], bool] = bool,
) -> Arrays:
    """What an earlier command staged under a `key` that says all that decides it; else `compute()`.

    Without `files`, nothing is looked for or staged.
    """
    from numcodecs import LZ4

    if files is None:
        return compute()
    name = f"checkpoints/{key}"
    if found := files.recover(name):
        with np.load(io.BytesIO(LZ4().decode(found[1]))) as file:
            if is_usable(arrays := dict(file)):
                return arrays
    arrays, packed = dict(compute()), io.BytesIO()
    np.savez(packed, allow_pickle=False, **arrays)
    files.stage(name, LZ4().encode(packed.getbuffer()), durable=False)
    return arrays
