"""Vectors of float32 that a kernel works on at once, whatever the processor.

Numba vectorises a simple loop by itself, but cannot be told to keep a tile of sums in registers.
The kernels that compare all pairs of scans need that. `+`, `-`, `*` and `/` work lane by lane; a
product and a sum may be fused, and nothing else is reordered. Arrays are contiguous float32, an
index counts in their flat order, and nothing checks it.
"""

from typing import Any

import numpy as np
from llvmlite import binding

from facesphere_tasks.jit import intrinsic

REGISTER_LANES = 16 if binding.get_host_cpu_features().get("avx512f") else 8
"""For a kernel that needs most of the registers, whose lanes must then fit in one each."""

store = intrinsic("vectors", "store")
"""`store(array, index, lanes)` is the reverse of `load`."""
total = intrinsic("vectors", "total")
"""The sum of some lanes, in float64."""
bits_and_mantissa = intrinsic("vectors", "bits_and_mantissa")
"""Of positive lanes m 2ᵉ, with m from 1 to 2: their bits, 2²³ (e + 126 + m); and m."""


def loaders(width: int) -> list[Any]:
    """Three ways to fill `width` lanes.

    `load(array, index)` takes the numbers from there on, `load_one(array, index)` repeats the one
    that is there, and `every(number)` repeats that.
    """
    return [intrinsic("vectors", name, width) for name in ("load", "load_one", "every")]


def read_only(array: np.ndarray) -> np.ndarray:
    """As contiguous float32. Numba would compile a kernel twice for writable arrays and others."""
    view = np.ascontiguousarray(array, np.float32).view()
    view.flags.writeable = False
    return view
