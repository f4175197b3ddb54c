"""Changes to the whole process that several threads may want at once."""

import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import lru_cache, partial

from threadpoolctl import ThreadpoolController


def shared(
    change: Callable[[], AbstractContextManager[object]], state: Callable[[], bool] = bool
) -> Callable[[], AbstractContextManager[None]]:
    """A context that the first thread to enter sets up, and the last to leave undoes.

    A thread that finds another `state` than the last one did makes the change again.
    """
    users, seen, undo, turn = 0, False, ExitStack(), threading.Lock()

    @contextmanager
    def context() -> Iterator[None]:
        nonlocal users, seen
        with turn:
            if (now := state()) != seen or not users:
                undo.enter_context(change())
            users, seen = users + 1, now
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


@partial(shared, state=lambda: "scipy.linalg" in sys.modules)
def one_native_thread() -> AbstractContextManager[object]:
    """More BLAS threads would compete with Dask's, and change the last bits of a result.

    SciPy has a BLAS of its own, which is held only if it was imported before.
    """
    return _libraries(len(sys.modules)).limit(limits=1)
