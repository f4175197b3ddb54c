"""Waiting for an object store that has stopped answering, so that no scan is blamed for it."""

from __future__ import annotations

import logging
import time
from collections.abc import Callable
from contextvars import ContextVar
from functools import partial
from typing import Any, TypeVar

from facesphere.errors import RESUME, FacesphereError

T = TypeVar("T")

OUTAGE_SECONDS = 180.0
"""How long a store may be away before the run stops."""
FAULT_SECONDS = 30.0
"""How long status 500 is put down to a store that is starting, and not to the file asked for."""
PAUSE_SECONDS = 2.0
_SILENCE = {"ConnectionError", "TimeoutError", "HTTPClientError", "IncompleteReadError"}
_SILENCE |= {"ClientConnectionError", "ClientPayloadError", "FSTimeoutError"}
"""By name, since they come from Python, botocore, aiohttp and fsspec."""

waits: ContextVar[bool | None] = ContextVar("waits", default=None)
"""By default, only for a store that has answered this process: any other may be mistyped."""
_is_up: dict[str, bool] = {}
"""Of each store that has ever answered."""


def patiently(address: str, request: Callable[..., T], *arguments: Any, **keywords: Any) -> T:
    """The answer to a request, which must be safe to repeat."""
    store, began, faulty_since = "/".join(address.split("/")[:3]), time.monotonic(), 0.0
    while True:
        try:
            answer = request(*arguments, **keywords)
        except Exception as error:
            status = _status(error)
            if status not in (500, 502, 503, 504):
                _is_up[store] = True
                raise
            if _is_up.get(store) and status != 500:
                _is_up[store] = False
                logging.getLogger(__name__).warning("Waiting for %s, which does not answer.", store)
            waited, wanted = time.monotonic() - began, waits.get()
            if not (store in _is_up if wanted is None else wanted):
                raise
            faulty_since = (faulty_since or waited) if status == 500 else 0.0
            if faulty_since and waited > faulty_since + FAULT_SECONDS:
                raise
            if waited > OUTAGE_SECONDS:
                raise FacesphereError(
                    f"{store} has not answered for {waited:.0f} s: {error}. {RESUME}"
                ) from error
            time.sleep(PAUSE_SECONDS)
        else:
            _is_up[store] = True
            return answer


def _status(error: BaseException | None) -> int | None:
    """The HTTP status behind an error. No answer at all counts as 503, unavailable."""
    while error:
        if _SILENCE & {kind.__name__ for kind in type(error).__mro__}:
            return 503
        if isinstance(response := getattr(error, "response", None), dict):
            return response.get("ResponseMetadata", {}).get("HTTPStatusCode")
        if isinstance(status := getattr(error, "status", None), int):
            return status
        error = error.__cause__
    return None


class Patient:
    """An fsspec filesystem, each of whose requests outlasts an outage."""

    def __init__(self, filesystem: Any, address: str) -> None:
        self._filesystem, self._address = filesystem, address

    def __getattr__(self, name: str) -> Any:
        own = getattr(self._filesystem, name)
        return partial(patiently, self._address, own) if callable(own) else own
