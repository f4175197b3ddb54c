"""Changes to the whole process that several threads may want at once."""

import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import lru_cache

from threadpoolctl import ThreadpoolController


def shared(
    change: Callable[[], AbstractContextManager[object]],
) -> Callable[[], AbstractContextManager[None]]:
    """A context that the first thread to enter sets up, and the last to leave undoes."""
    users, undo, turn = 0, ExitStack(), threading.Lock()

    @contextmanager
    def context() -> Iterator[None]:
        nonlocal users
        with turn:
            if not users:
                undo.enter_context(change())
            users += 1
        try:
            yield
        finally:
            with turn:
                users -= 1
                if not users:
                    undo.close()

    return context


@lru_cache(1)
def _libraries(modules: int) -> ThreadpoolController:
    """Finding them takes milliseconds, and only an import can add one."""
    return ThreadpoolController()


class _OneNativeThread:
    """As a `shared` context, but it takes hold again if SciPy is imported meanwhile."""

    def __init__(self) -> None:
        self._users, self._undo, self._turn = 0, ExitStack(), threading.Lock()
        self._has_scipy = False

    def __enter__(self) -> None:
        with self._turn:
            has_scipy = "scipy.linalg" in sys.modules
            if not self._users or has_scipy != self._has_scipy:
                self._undo.enter_context(_libraries(len(sys.modules)).limit(limits=1))
            self._users, self._has_scipy = self._users + 1, has_scipy

    def __exit__(self, *error: object) -> None:
        with self._turn:
            self._users -= 1
            if not self._users:
                self._undo.close()


_one_native_thread = _OneNativeThread()


def one_native_thread() -> AbstractContextManager[None]:
    """More BLAS threads would compete with Dask's, and change the last bits of a result.

    SciPy has a BLAS of its own, which is held only if it was imported before.
    """
    return _one_native_thread
