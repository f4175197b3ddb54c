"""Small helpers for building graphs whose tasks the dashboard names by stage."""

from __future__ import annotations

import uuid
from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

from facesphere.study import outages
from facesphere.threads import one_native_thread

if TYPE_CHECKING:
    from dask.delayed import Delayed

FAN_IN = 6


def task(stage: str, function: Callable[..., Any], *arguments: Any) -> Delayed:
    """A call. Lazy arguments may be nested in lists and dictionaries."""
    from dask.delayed import Delayed, delayed

    # Dask copies the whole graph behind each lazy value that it finds nested, so it is given none.
    lazy: list[Delayed] = []

    def take_out(value: Delayed) -> _Place:
        lazy.append(value)
        return _Place(len(lazy) - 1)

    rest = _replaced(arguments, Delayed, take_out)
    call = delayed(partial(_call, function, len(lazy)), name=stage)
    return call(*lazy, *rest, dask_key_name=f"{stage}-{uuid.uuid4().hex}")


class _Place(int):
    """Stands for the lazy argument with this number."""


def _replaced(nest: Any, kind: type, replace: Callable[[Any], Any]) -> Any:
    if type(nest) in (list, tuple):
        return type(nest)(_replaced(item, kind, replace) for item in nest)
    if type(nest) is dict:
        return {name: _replaced(item, kind, replace) for name, item in nest.items()}
    return replace(nest) if isinstance(nest, kind) else nest


def _call(function: Callable[..., Any], lazy: int, *values: Any) -> Any:
    """On one thread: however a worker was started, it then rounds as every other does."""
    import scipy.linalg  # noqa: F401  # so that its BLAS is held too

    outages.waits.set(True)  # the client has reached the store, even if this process has not
    with one_native_thread():
        return function(*_replaced(values[lazy:], _Place, values.__getitem__))


def constant(stage: str, value: Any) -> Delayed:
    """A value that the graph holds once, however many tasks use it, and does not look into."""
    return task(stage, _Constant(value))


class _Constant:
    def __init__(self, value: Any) -> None:
        self.value = value

    def __call__(self) -> Any:
        return self.value


def reduce(
    stage: str, combine: Callable[..., Any], parts: Sequence[Delayed], *more: Any
) -> Delayed:
    """`combine(some_parts, *more)` in a tree whose shape depends on the number of parts alone."""
    while len(parts) > 1:
        groups = [list(parts[start : start + FAN_IN]) for start in range(0, len(parts), FAN_IN)]
        parts = [task(stage, combine, group, *more) for group in groups]
    return parts[0]
