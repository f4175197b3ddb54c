"""A cluster on this machine that lets in only its owner.

Every user of a machine can reach its loopback. So scheduler and workers speak TLS with a key made
for this run, and the dashboard answers only under a secret path.
"""

from __future__ import annotations

import logging
import math
import secrets
import signal
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import dask
from dask.system import CPU_COUNT
from distributed import Client, Scheduler, Security, SpecCluster, Worker
from distributed.system import MEMORY_LIMIT
from tornado.routing import Matcher, PathMatches, Rule
from tornado.web import RequestHandler

from facesphere.cluster.keys import new_keys
from facesphere.cluster.overview import Overview
from facesphere.cluster.pool import Pool
from facesphere.progress import Monitor
from facesphere.threads import one_native_thread, shared

SCANS_A_WORKER = 24
"""With fewer, another process takes longer to start than it saves."""
BYTES_A_WORKER = 1.5e9
LOOPBACK: dict[str, Any] = {
    "host": "127.0.0.1",
    "protocol": "tls://",
    "dashboard_address": "127.0.0.1:0",
}
CONFIG = {
    # The pages left out show logs, call stacks and errors, which can hold a scan's path.
    "distributed.scheduler.http.routes": ["distributed.http.statics"],
    "distributed.worker.http.routes": [],
    # At their defaults, Dask's timers take a twentieth of a two-core machine.
    "distributed.admin.tick.interval": "1s",
    "distributed.admin.system-monitor.interval": "2s",
    "distributed.admin.system-monitor.disk": False,
    "distributed.worker.memory.monitor-interval": "500ms",
}


def most_workers() -> int:
    return max(1, min(CPU_COUNT, int(MEMORY_LIMIT / BYTES_A_WORKER)))


def workers_for(scans: int) -> int:
    return max(1, min(most_workers(), math.ceil(scans / SCANS_A_WORKER)))


class LocalCluster:
    """Single-threaded workers from a pool or, with none, threads of this process.

    All that it starts is closed with `stack`.
    """

    def __init__(self, stack: ExitStack, pool: Pool | None, profile: bool = False) -> None:
        self.pool, self.processes = pool, 0
        stack.enter_context(quiet_logs())
        private = stack.enter_context(
            tempfile.TemporaryDirectory(prefix="facesphere-", ignore_cleanup_errors=True)
        )
        keys = new_keys(Path(private))
        config = CONFIG | {"distributed.worker.profile.enabled": profile}
        worker = LOOPBACK | {"local_directory": private}  # where it would spill faces
        security = Security(**keys)
        scheduler = LOOPBACK | {"port": 0, "security": security, "allowed_failures": 2}
        threads = worker | {"nthreads": CPU_COUNT, "memory_limit": 0, "security": security}
        if not pool:
            stack.enter_context(one_native_thread())
        with _uninterrupted(), dask.config.set(config):
            cluster = SpecCluster(
                scheduler={"cls": _Scheduler, "options": scheduler},
                workers={} if pool else {0: {"cls": Worker, "options": threads}},
                security=security,
            )
            stack.callback(cluster.close)
            if pool:
                stack.callback(pool.close)  # first, or the scheduler would wait for them
            self.client = stack.enter_context(Client(cluster, set_as_default=False))
        self._scheduler = cluster.scheduler
        worker |= {"scheduler_ip": cluster.scheduler_address, "nthreads": 1}
        self._worker = worker | {"config": config, "keys": keys}

    def grow(self, processes: int) -> None:
        if self.pool and processes > self.processes:
            self.processes = processes
            memory = int(0.95 * MEMORY_LIMIT / processes)  # the share at which Dask's nanny kills
            self.pool.order(processes, self._worker | {"memory_limit": memory})

    def await_workers(self) -> None:
        while self.pool and len(self._scheduler.workers) < self.processes:
            self.pool.check()
            time.sleep(0.005)

    def serve_dashboard(self, monitor: Monitor) -> str:
        """Serve a page of the run's progress, which leads to Dask's pages, and return its link."""
        scheduler, secret = self._scheduler, self._scheduler.secret
        shown = {"scheduler": scheduler, "monitor": monitor}
        scheduler.http_application.default_router.rules[:0] = [
            Rule(PathMatches(f"/{secret}/progress"), Overview, shown),
            Rule(_FirstVisit(scheduler), _Forbidden),
        ]
        return f"http://127.0.0.1:{scheduler.http_server.port}/{secret}/progress"


class _Forbidden(RequestHandler):
    def prepare(self) -> None:
        self.set_status(403)
        self.finish("Open the whole link that facesphere printed.")


class _Scheduler(Scheduler):
    """Dask's own would give the secret path away, in its redirect and its site map."""

    def __init__(self, **options: Any) -> None:
        self.secret = secrets.token_hex(16)
        super().__init__(http_prefix=self.secret, dashboard=False, **options)
        elsewhere = Rule(PathMatches(f"(?!/{self.secret}/).*"), _Forbidden)
        self.http_application.default_router.rules.insert(0, elsewhere)


class _FirstVisit(Matcher):
    """Matches nothing, but adds Dask's pages when one is first asked for: Bokeh loads slowly."""

    def __init__(self, scheduler: _Scheduler) -> None:
        self._scheduler, self._is_added = scheduler, False

    def match(self, request: Any) -> None:
        own = self._scheduler
        if not self._is_added and request.path.startswith(f"/{own.secret}/"):
            from distributed.dashboard.scheduler import connect

            connect(own.http_application, own.http_server, own, prefix=own.secret)
            self._is_added = True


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


@shared
@contextmanager
def quiet_logs() -> Iterator[None]:
    """What matters of Dask's log reaches the user as an error or a note."""
    names = ("distributed", "distributed.client", "tornado.application", "tornado.general")
    with ExitStack() as stack:
        for logger in map(logging.getLogger, (*names, "tornado.access", "asyncio")):
            stack.callback(logger.setLevel, logger.level)
            logger.setLevel(logging.CRITICAL + 1)
        yield
