"""A cluster on this machine that listens on loopback only."""

from __future__ import annotations

import logging
import math
import os
import signal
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from multiprocessing import resource_tracker, spawn
from typing import Any

import dask
import psutil
from dask.system import CPU_COUNT
from distributed import Client, LocalCluster
from distributed.system import MEMORY_LIMIT

from facesphere.threads import one_native_thread, shared

SCANS_A_WORKER = 24
"""With fewer, another process takes longer to start than it saves."""
BYTES_A_WORKER = 1.5e9
ALLOCATOR = {"MALLOC_TRIM_THRESHOLD_": 2**27, "MALLOC_MMAP_THRESHOLD_": 2**25}
"""Dask's default has glibc return each scan's arrays to the system and fault them in again."""
CONFIG = {
    "distributed.scheduler.allowed-failures": 2,
    # At their defaults, Dask's timers take a twentieth of a two-core machine.
    "distributed.admin.tick.interval": "1s",
    "distributed.admin.system-monitor.interval": "2s",
    "distributed.admin.system-monitor.disk": False,
    "distributed.worker.memory.monitor-interval": "500ms",
}
SPAWN_ENVIRONMENT = "distributed.nanny.pre-spawn-environ"


def workers_for(scans: int) -> int:
    most = min(CPU_COUNT, int(MEMORY_LIMIT / BYTES_A_WORKER))
    return max(1, min(most, math.ceil(scans / SCANS_A_WORKER)))


@contextmanager
def local_client(processes: int, dashboard: bool, profile: bool) -> Iterator[Client]:
    """Single-threaded worker processes or, if `processes` is 0, threads of this one."""
    with ExitStack() as stack:
        stack.enter_context(_settled())
        if not processes:
            stack.enter_context(one_native_thread())
        stack.enter_context(nullcontext() if profile else _no_profiler())
        with _uninterrupted():
            cluster = LocalCluster(
                n_workers=processes or 1,
                threads_per_worker=1 if processes else CPU_COUNT,
                processes=bool(processes),
                memory_limit="auto" if processes else 0,
                host="127.0.0.1",
                protocol="tcp://",
                dashboard_address="127.0.0.1:0",
                scheduler_kwargs={"dashboard": dashboard},
                silence_logs=logging.CRITICAL,
            )
            stack.callback(_close, cluster)
            client = stack.enter_context(Client(cluster, set_as_default=False))
        yield client


@contextmanager
def _uninterrupted() -> Iterator[None]:
    """Ctrl-C takes effect afterwards, since Dask cannot close a cluster that is half started."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    pressed = []
    usual = signal.signal(signal.SIGINT, lambda *_: pressed.append(True))
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, usual)
        if pressed:
            signal.raise_signal(signal.SIGINT)


def _close(cluster: LocalCluster) -> None:
    """Workers hold nothing that is not on disk, so a task in flight is not waited for."""
    from distributed.core import Status

    for worker in cluster.workers.values():
        if pid := getattr(worker, "pid", None):
            worker.status = Status.closing_gracefully  # so that its nanny starts no other
            with suppress(psutil.Error):
                psutil.Process(pid).kill()
    cluster.close()


_no_profiler = shared(lambda: dask.config.set({"distributed.worker.profile.enabled": False}))


@shared
@contextmanager
def _settled() -> Iterator[None]:
    environment = dask.config.get(SPAWN_ENVIRONMENT) | ALLOCATOR
    if os.name == "posix":
        # It frees a dead worker's semaphores, and would print a warning each time.
        with _restoring(["PYTHONWARNINGS"]):
            os.environ["PYTHONWARNINGS"] = "ignore"
            resource_tracker.ensure_running()
    with (
        dask.config.set({SPAWN_ENVIRONMENT: environment, **CONFIG}),
        _restoring([*environment, "PYTHONHASHSEED"]),
        _own_main_module(),
        quiet_logs(),
    ):
        yield


@contextmanager
def _own_main_module() -> Iterator[None]:
    """Keep new workers from running the caller's script again, so that it needs no guard.

    They lose nothing: Dask sends functions of `__main__` by value.
    """
    usual = spawn.get_preparation_data

    def preparation(name: str) -> dict[str, Any]:
        data = usual(name)
        if name.startswith("Dask Worker"):
            data.pop("init_main_from_path", None)
            data["init_main_from_name"] = "facesphere.worker_main"
        return data

    spawn.get_preparation_data = preparation
    try:
        yield
    finally:
        spawn.get_preparation_data = usual


@contextmanager
def _restoring(variables: list[str]) -> Iterator[None]:
    """Dask sets its workers' environment in this process, and leaves it set."""
    before = {name: os.environ.get(name) for name in variables}
    try:
        yield
    finally:
        for name, value in before.items():
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value


@shared
@contextmanager
def quiet_logs() -> Iterator[None]:
    """What matters of Dask's log reaches the user as an error or a note."""
    with ExitStack() as stack:
        for name in ("distributed", "distributed.client", "tornado.application", "asyncio"):
            logger = logging.getLogger(name)
            stack.callback(logger.setLevel, logger.level)
            logger.setLevel(logging.CRITICAL + 1)
        yield
