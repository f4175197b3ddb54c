"""Where compiled kernels are kept, and what decides whether a kept one will do."""

import hashlib
import os
import threading
from collections.abc import Callable, Iterator
from contextlib import suppress
from types import CodeType, FunctionType, ModuleType
from typing import Any

import locket
import numba
import numpy as np
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys

PACKAGE = "facesphere_tasks"
_CONFIG_LOCK = threading.Lock()


class HostCache(FunctionCache):
    """Numba keeps a kernel in two files, so the processes of a host take turns at them.

    A cache that cannot be read or written, or is damaged, costs a compilation and nothing else.
    Numba's public `cache=True` offers none of this, nor the key below. So this leans on a private
    class: pyproject.toml pins Numba, and tests/tasks/test_jit.py covers each override.
    """

    def __init__(self, function: Callable[..., object], folder: str) -> None:
        config: Any = numba.config
        with _CONFIG_LOCK:
            usual, config.CACHE_DIR = config.CACHE_DIR, folder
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
        """Numba's own first imports all that it could compile, which takes a fifth of a second."""
        rtsys.initialize(target_context)
        with suppress(OSError), self._turn():
            try:
                return self._load_overload(sig, target_context)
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
