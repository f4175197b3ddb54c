"""How every hot loop is compiled."""

import os
import socket
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

import locket
import numba
from numba.core.caching import FunctionCache

F = TypeVar("F", bound=Callable[..., object])


def kernel(function: F) -> F:
    """Compile on first use, without the GIL, and keep the result on disk."""
    return _compile(function, fastmath=False)


def vector_kernel(function: F) -> F:
    """As `kernel`, but sums may be reordered so that loops vectorise. NaN keeps its meaning."""
    return _compile(function, fastmath={"reassoc", "contract", "arcp", "nsz", "afn"})


def cache_folder() -> str:
    """A folder for each host: hosts that share one over NFS can leave it inconsistent."""
    caches = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    root = os.environ.get("NUMBA_CACHE_DIR") or os.path.join(caches, "facesphere")
    return os.path.join(root, socket.gethostname())


class _HostCache(FunctionCache):
    """Numba keeps a kernel in two files, so the processes of a host take turns at them.

    A cache that cannot be read or written costs a compilation and nothing else.
    """

    def __init__(self, function: Callable[..., object]) -> None:
        config: Any = numba.config
        usual, config.CACHE_DIR = config.CACHE_DIR, cache_folder()
        try:
            super().__init__(function)
        finally:
            config.CACHE_DIR = usual

    def _turn(self) -> Any:
        return locket.lock_file(os.path.join(self.cache_path, "lock"))

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        with suppress(OSError), self._turn():
            return super().load_overload(sig, target_context)
        return None

    def save_overload(self, sig: Any, data: Any) -> None:
        with suppress(OSError), self._turn():
            super().save_overload(sig, data)


def _compile(function: F, fastmath: bool | set[str]) -> F:
    compiled: Any = numba.jit(nogil=True, error_model="numpy", fastmath=fastmath)(function)
    with suppress(RuntimeError):  # raised where no folder is writable
        compiled._cache = _HostCache(function)
    return cast(F, compiled)
