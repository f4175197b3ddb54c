"""How every hot loop is compiled."""

import hashlib
import os
import socket
from collections.abc import Callable, Iterator
from contextlib import suppress
from types import CodeType, FunctionType, ModuleType
from typing import Any, TypeVar, cast

import locket
import numba
import numpy as np
from numba.core.caching import FunctionCache

F = TypeVar("F", bound=Callable[..., object])
PACKAGE = "facesphere_tasks"
_REORDERED = {"reassoc", "contract", "arcp", "nsz", "afn"}
signed = cast(Callable[[Any], int], np.int64)
"""Kernels count in unsigned numbers, which spares each look-up a test for a negative index.
Compiled, `int()` would leave them unsigned."""


def kernel(function: F) -> F:
    """Compile on first use, without the GIL, and keep the result on disk."""
    return _cached(_compiled(function, fastmath=False))


def vector_kernel(function: F) -> F:
    """As `kernel`, but sums may be reordered so that loops vectorise. NaN keeps its meaning."""
    return _cached(_compiled(function, fastmath=_REORDERED))


def inlined(function: F) -> F:
    """A part of the vector kernels that call it. Python cannot call it.

    It is compiled into each, and never kept alone: it would round otherwise once it was loaded.
    """
    return _compiled(function, fastmath=_REORDERED, forceinline=True, no_cpython_wrapper=True)


def cache_folder() -> str:
    """A folder for each host: hosts that share one over NFS can leave it inconsistent."""
    caches = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    root = os.environ.get("NUMBA_CACHE_DIR") or os.path.join(caches, "facesphere")
    return os.path.join(root, socket.gethostname())


class _HostCache(FunctionCache):
    """Numba keeps a kernel in two files, so the processes of a host take turns at them.

    A cache that cannot be read or written, or is damaged, costs a compilation and nothing else.
    Numba's public `cache=True` offers none of this, nor the key below. So this leans on a private
    class: pyproject.toml pins Numba, and tests/tasks/test_jit.py covers each override.
    """

    def __init__(self, function: Callable[..., object]) -> None:
        config: Any = numba.config
        usual, config.CACHE_DIR = config.CACHE_DIR, cache_folder()
        try:
            super().__init__(function)
        finally:
            config.CACHE_DIR = usual

    def _index_key(self, sig: Any, codegen: Any) -> Any:
        """Numba watches the kernel's own file, but compiles in what it uses of other files too."""
        used = hashlib.sha256(b"\0".join(_ingredients(self._py_func, set())))
        return (*super()._index_key(sig, codegen), used.hexdigest())

    def _turn(self) -> Any:
        return locket.lock_file(os.path.join(self.cache_path, "lock"))

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        with suppress(OSError), self._turn():
            try:
                return super().load_overload(sig, target_context)
            except Exception:  # unpickling a damaged file can raise nearly anything
                self.flush()
        return None

    def save_overload(self, sig: Any, data: Any) -> None:
        # Numba would use helpers such as x ** 2 again, rounding as in whichever kernel came first.
        data.target_context.cached_internal_func.clear()
        with suppress(OSError), self._turn():
            super().save_overload(sig, data)


def _ingredients(value: Any, seen: set[object]) -> Iterator[bytes]:
    """A function's code, then the constants and the kernels that it names, and so on down."""
    value = getattr(value, "py_func", value)
    if isinstance(value, np.ndarray):
        yield from (f"{value.dtype}{value.shape}".encode(), value.tobytes())
    elif isinstance(value, int | float | str | bytes | np.generic):
        yield repr(value).encode()
    elif isinstance(value, tuple):
        for item in value:
            yield from _ingredients(item, seen)
    elif isinstance(value, CodeType):
        yield from _ingredients((value.co_code, value.co_names, value.co_consts), seen)
    elif isinstance(value, FunctionType) and value not in seen:
        seen.add(value)
        names, scope = value.__code__.co_names, value.__globals__
        named = [scope[name] for name in names if name in scope]
        ours = [m for m in named if isinstance(m, ModuleType) and m.__name__.startswith(PACKAGE)]
        named += [getattr(module, name, None) for module in ours for name in names]
        yield from _ingredients((value.__code__, value.__defaults__, *named), seen)


def _compiled(function: F, **options: Any) -> F:
    options |= {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
    return cast(F, numba.jit(**options)(function))


def _cached(compiled: Any) -> Any:
    with suppress(RuntimeError):  # raised where no folder is writable
        compiled._cache = _HostCache(compiled.py_func)
    return compiled
