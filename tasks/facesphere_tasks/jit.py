"""How every hot loop is compiled."""

from collections.abc import Callable
from typing import TypeVar, cast

import numba

F = TypeVar("F", bound=Callable[..., object])


def kernel(function: F) -> F:
    """Compile on first use, without the GIL, and keep the result on disk."""
    return _compile(function, fastmath=False)


def vector_kernel(function: F) -> F:
    """As `kernel`, but sums may be reordered so that loops vectorise. NaN keeps its meaning."""
    return _compile(function, fastmath={"reassoc", "contract", "arcp", "nsz", "afn"})


def _compile(function: F, fastmath: bool | set[str]) -> F:
    options = {"nogil": True, "cache": True, "error_model": "numpy", "fastmath": fastmath}
    return cast(F, numba.jit(**options)(function))
