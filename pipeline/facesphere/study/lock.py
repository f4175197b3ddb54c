"""One writer a study, with nothing to clear by hand after a crash."""

from __future__ import annotations

import os
import socket
import threading
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from typing import Any

import locket

from facesphere.errors import FacesphereError
from facesphere.study import outages
from facesphere.study.folder import Folder, to_json
from facesphere.study.layout import LOCK

LEASE_SECONDS = 600.0
"""How long a remote study stays locked after its writer, on another host, was last heard of.

It is well above `outages.OUTAGE_SECONDS`, so that a writer gives up before another can take over.
"""
RELEASE_SECONDS = 10.0


def lock(folder: Folder) -> AbstractContextManager[Callable[[], None]]:
    """Hold the lock. The context gives a function that raises if it has been lost."""
    return _file_lock(folder) if folder.is_local else _lease(folder)


@contextmanager
def _file_lock(folder: Folder) -> Iterator[Callable[[], None]]:
    """The operating system releases this when the process ends, however it ends, and not before."""
    held = locket.lock_file(folder.url(LOCK), timeout=0)
    try:
        held.acquire()
    except locket.LockError:
        raise FacesphereError(
            f"{folder.address} is in use by another run. Wait for it to finish."
        ) from None
    try:
        yield lambda: None
    finally:
        held.release()


@contextmanager
def _lease(folder: Folder) -> Iterator[Callable[[], None]]:
    """Object stores have no locks. Each run writes a claim, then yields to any other live one.

    Of two runs, the later to write must see the other's claim, so they never both go ahead. A claim
    lapses in a long outage, so the writer claims again before it publishes.
    """
    mine = f"{uuid.uuid4().hex}.json"
    done = threading.Event()

    def renew() -> None:
        holder = {"host": socket.gethostname(), "pid": os.getpid(), "time": time.time()}
        folder.write(f"{LOCK}/{mine}", to_json(holder))

    def claim() -> None:
        renew()
        for other in set(folder.names(LOCK)) - {mine}:
            with suppress(FileNotFoundError):
                holder = folder.read_json(f"{LOCK}/{other}")
                if _is_alive(holder):
                    raise FacesphereError(
                        f"{folder.address} is in use by another run on {holder['host']}. Wait for "
                        f"it to finish. If it has died, wait {LEASE_SECONDS / 60:.0f} minutes, or "
                        f"delete {folder.url(LOCK)}/{other}."
                    )
                folder.remove(f"{LOCK}/{other}")

    def keep_renewing() -> None:
        outages.waits.set(False)
        while not done.wait(LEASE_SECONDS / 30):
            with suppress(Exception):  # each store's library has its own errors for an outage
                renew()
        with suppress(Exception):  # a claim that stays lapses by itself
            folder.remove(f"{LOCK}/{mine}")

    renewer = threading.Thread(target=keep_renewing, daemon=True)
    renewer.start()
    try:
        claim()
        yield claim
    finally:
        done.set()
        renewer.join(RELEASE_SECONDS)


def _is_alive(holder: dict[str, Any]) -> bool:
    import psutil

    if holder["host"] == socket.gethostname() and not psutil.pid_exists(holder["pid"]):
        return False
    return time.time() - holder["time"] < LEASE_SECONDS
