"""How every hot loop is compiled. Numba is imported only when a kernel is first called."""

import os
import socket
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property, partial
from importlib import import_module
from typing import Any, TypeVar, cast

import numpy as np

F = TypeVar("F", bound=Callable[..., object])
_REORDERED = {"reassoc", "contract", "arcp", "nsz", "afn"}
signed = cast(Callable[[Any], int], np.int64)
"""Kernels count in unsigned numbers, which spares each look-up a test for a negative index.
Compiled, `int()` would leave them unsigned."""


def kernel(function: F) -> F:
    """Compile on first use, without the GIL, and keep the result on disk."""
    return cast(F, Deferred(partial(_kept, function, fastmath=False), function))


def vector_kernel(function: F) -> F:
    """As `kernel`, but sums may be reordered so that loops vectorise. NaN keeps its meaning."""
    return cast(F, Deferred(partial(_kept, function, fastmath=_REORDERED), function))


def inlined(function: F) -> F:
    """A part of the kernels that call it, whose sums may be reordered. Python runs it as Python.

    It is compiled into each of them and never kept alone, since it would then round otherwise.
    """
    options = {"fastmath": _REORDERED, "forceinline": True, "no_cpython_wrapper": True}
    return cast(F, _Inlined(partial(_dispatcher, function, **options), function))


def intrinsic(module: str, name: str, *arguments: Any) -> Any:
    """An intrinsic of a module of this package, which only a kernel can call.

    With `arguments`, `name` is the function that makes it.
    """

    def make() -> Any:
        found = getattr(import_module(f"{__name__}.{module}"), name)
        return found(*arguments) if arguments else found

    return Deferred(make)


def cache_folder() -> str:
    """A folder for each host: hosts that share one over NFS can leave it inconsistent."""
    caches = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    root = os.environ.get("NUMBA_CACHE_DIR") or os.path.join(caches, "facesphere")
    return os.path.join(root, socket.gethostname())


class Deferred:
    """Stands for one of Numba's functions, which is made when Python or a kernel first calls it."""

    def __init__(self, make: Callable[[], Any], py_func: Any = None) -> None:
        self._make, self.py_func = make, py_func

    @cached_property
    def compiled(self) -> Any:
        return self._make()

    def __call__(self, *arguments: Any) -> Any:
        return self.compiled(*arguments)

    @property
    def _numba_type_(self) -> Any:
        from numba.core.registry import cpu_target

        compiled, typer = self.compiled, cpu_target.typing_context
        typer.refresh()  # an intrinsic that was only just made is not known yet
        return typer.resolve_value_type(compiled)


class _Inlined(Deferred):
    def __call__(self, *arguments: Any) -> Any:
        return self.py_func(*arguments)


def _dispatcher(function: Callable[..., object], **options: Any) -> Any:
    import numba

    options |= {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
    return numba.jit(**options)(function)


def _kept(function: Callable[..., object], **options: Any) -> Any:
    from facesphere_tasks.jit.cache import HostCache

    dispatcher = _dispatcher(function, **options)
    with suppress(RuntimeError):  # raised where no folder is writable
        dispatcher._cache = HostCache(function, cache_folder())
    return dispatcher


empty, zeros = (intrinsic("allocation", "allocator", is_zeroed) for is_zeroed in (False, True))
"""For kernels, in place of NumPy's, which are slow to compile. Both take a shape and a type."""
