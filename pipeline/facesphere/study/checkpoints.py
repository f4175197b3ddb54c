"""Results of tasks, staged so that a command which was interrupted need not compute them again.

They are never published, and go with the rest of `work/`.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence

import numpy as np

from facesphere.study.files import Files
from facesphere.study.npz import from_npz, to_npz

Results = Sequence[Mapping[str, np.ndarray]]
"""Each is some named arrays, at least one."""


def remembered(
    files: Files | None,
    key: str,
    compute: Callable[[], Results],
    is_usable: Callable[[Results], bool] = bool,
) -> Results:
    """What an earlier command staged under a `key` that says all that decides it; else `compute()`.

    Without `files`, nothing is looked for or staged.
    """
    from numcodecs import LZ4

    if files is None:
        return compute()
    name = f"results/{key}"
    if (found := files.recover(name)) and is_usable(earlier := _parted(LZ4().decode(found[1]))):
        return earlier
    results = compute()
    joined = {
        f"{n}/{field}": array for n, own in enumerate(results) for field, array in own.items()
    }
    files.stage(name, LZ4().encode(to_npz(joined)), durable=False)
    return results


def _parted(file: bytes) -> Results:
    results: dict[str, dict[str, np.ndarray]] = defaultdict(dict)
    for name, array in from_npz(file).items():
        number, _, field = name.partition("/")
        results[number][field] = array
    return list(results.values())
