"""One writer a study, with nothing to clear by hand after a crash."""

from __future__ import annotations

import os
import socket
import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from typing import Any

import locket
import psutil

from facesphere.errors import FacesphereError
from facesphere.store.files import Folder
from facesphere.store.store import LOCK

LEASE_SECONDS = 60.0
"""How long a remote study stays locked after its writer, on another host, was last heard of."""


def lock(folder: Folder) -> AbstractContextManager[None]:
    return _file_lock(folder) if folder.is_local else _lease(folder)


def _in_use(folder: Folder, detail: str = "") -> FacesphereError:
    return FacesphereError(
        f"{folder.address} is in use by another run{detail}. Wait for it to finish."
    )


@contextmanager
def _file_lock(folder: Folder) -> Iterator[None]:
    """The operating system releases this when the process ends, however it ends."""
    held = locket.lock_file(folder.url(LOCK), timeout=0)
    try:
        held.acquire()
    except locket.LockError:
        raise _in_use(folder) from None
    try:
        yield
    finally:
        held.release()


@contextmanager
def _lease(folder: Folder) -> Iterator[None]:
    """Object stores have no locks. Each run writes a claim, then yields to any other live one.

    Of two runs, the later to write must see the other's claim, so they never both go ahead.
    """
    mine = f"{uuid.uuid4().hex}.json"
    done = threading.Event()

    def claim() -> None:
        holder = {"host": socket.gethostname(), "pid": os.getpid(), "time": time.time()}
        folder.write_json(f"{LOCK}/{mine}", holder)

    def renew() -> None:
        while not done.wait(LEASE_SECONDS / 6):
            with suppress(OSError):
                claim()

    claim()
    renewer = threading.Thread(target=renew, daemon=True)
    renewer.start()
    try:
        for other in set(folder.names(LOCK)) - {mine}:
            with suppress(FileNotFoundError):
                holder = folder.read_json(f"{LOCK}/{other}")
                if _is_alive(holder):
                    raise _in_use(folder, f" on {holder['host']}")
                folder.remove(f"{LOCK}/{other}")
        yield
    finally:
        done.set()
        renewer.join()
        folder.remove(f"{LOCK}/{mine}")


def _is_alive(holder: dict[str, Any]) -> bool:
    if holder["host"] == socket.gethostname() and not psutil.pid_exists(holder["pid"]):
        return False
    return time.time() - holder["time"] < LEASE_SECONDS
