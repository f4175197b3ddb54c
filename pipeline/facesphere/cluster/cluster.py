"""The cluster of one run, started or joined only when there is work for it."""

from __future__ import annotations

import sys
import time
import uuid
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from facesphere.cluster import preflight
from facesphere.cluster.compiling import compiling
from facesphere.cluster.graphs import constant, task
from facesphere.cluster.pool import Pool
from facesphere.errors import RESUME, FacesphereError
from facesphere.progress import Monitor
from facesphere.threads import one_native_thread

if TYPE_CHECKING:
    from dask.delayed import Delayed
    from distributed import Client

    from facesphere.cluster.local import LocalCluster

SMALL_STUDY = 600
"""Up to this many scans, work that reads no files runs on threads of this process."""
SMALL_HEAVY_STUDY = 60
FEW_THREADS = 4
POLL_SECONDS = 1.0
CONNECT_SECONDS = 10
LARGE_GRAPHS = {"distributed.admin.large-graph-warning-threshold": "1GB"}
"""Dask warns from 10 MB, which the paths of 90,000 scans reach. A user can do nothing about it."""


@dataclass(frozen=True)
class ClusterOptions:
    """Resources, which never change results. They are keywords of every verb that computes."""

    client: Client | None = None
    scheduler: str | None = None
    workers: int | None = None
    dashboard: bool = True
    performance_report: str | Path | None = None

    def __post_init__(self) -> None:
        given = [n for n in ("client", "scheduler", "workers") if getattr(self, n) is not None]
        if len(given) > 1:
            raise FacesphereError(f"Give either {given[0]} or {given[1]}, not both.")
        if self.workers is not None and self.workers < 1:
            raise FacesphereError(f"workers must be at least 1, not {self.workers}.")
        if self.performance_report and not Path(self.performance_report).parent.is_dir():
            raise FacesphereError(f"{self.performance_report}: its folder does not exist.")


class Cluster:
    """A context manager. It closes what it started, and leaves a caller's client open."""

    def __init__(self, options: ClusterOptions, monitor: Monitor, study: str) -> None:
        self._options, self.monitor, self._study = options, monitor, study
        self._stack = ExitStack()
        self._client: Client | None = None
        self._given = options.client
        if not (self._given or options.scheduler or options.workers):
            self._given = _default_client()
        self.is_foreign = bool(self._given or options.scheduler)
        self._local: LocalCluster | None = None
        self.samples: list[str] = []
        """Files that workers must be able to read."""
        self.later_kernels: Sequence[str] = ()
        """Groups that a later stage will need. Compiling them with the first saves a start."""
        self._checked: set[str] = set()
        self._polled = 0.0

    def __enter__(self) -> Cluster:
        return self

    def __exit__(self, kind: Any, error: BaseException | None, traceback: Any) -> None:
        if error and self._client and _is_lost(self._client, error):
            self._stack.close()
            raise FacesphereError(f"The connection to the scheduler was lost. {RESUME}") from error
        self._stack.__exit__(kind, error, traceback)

    def start(self, scans: int, isolated: bool = False, heavy: bool = False) -> None:
        """Be ready for a stage's work on so many scans.

        `isolated` work may crash, and `heavy` work holds the GIL: neither runs in this process.
        """
        if self.is_foreign:
            if self._client is None:
                self._join(self._given or self._connect())
            return
        options, pool = self._options, None
        is_small = scans <= (SMALL_HEAVY_STUDY if heavy else SMALL_STUDY)
        in_processes = options.workers or isolated or not is_small
        if in_processes and not (self._local and self._local.pool):
            self._stack.close()
            self._local, pool = None, Pool()  # it loads Dask while this process does
            self._stack.callback(pool.close)

        from facesphere.cluster.local import LocalCluster, workers_for

        if self._local is None:
            self._local = LocalCluster(self._stack, pool, bool(options.performance_report))
            link = self._local.serve_dashboard(self.monitor) if options.dashboard else ""
            self._use(self._local.client, link)
        if in_processes:
            self._local.grow(options.workers or workers_for(scans))

    def compiling(self, groups: Sequence[str]) -> AbstractContextManager[None]:
        """By its end, these groups of kernels are ready, if the work is done on this machine."""
        groups = () if self.is_foreign else (*groups, *self.later_kernels)
        return compiling(groups, self.monitor, self._options.workers)

    def threads(self) -> int:
        if self._local and self._local.pool:
            return self._local.processes
        return max(1, sum(self._client.nthreads().values())) if self._client else 1

    def _use(self, client: Client, dashboard_link: str) -> None:
        self._client = client
        self._stack.enter_context(client.as_current())
        if self._options.dashboard:
            self.monitor.dashboard = dashboard_link
            self.monitor.say(f"Dashboard: {dashboard_link}")
        if self._options.performance_report:
            self._stack.enter_context(_performance_report(self._options.performance_report))

    def _join(self, client: Client) -> None:
        self._use(client, client.dashboard_link)
        # A file that cannot be opened here either says nothing about the workers.
        self.samples = [s for s in self.samples if not preflight.unreachable(self._study, [s])]
        preflight.check_scheduler(client)
        self._await_worker(client)
        self._poll(client)

    def _connect(self) -> Client:
        from distributed import Client

        from facesphere.cluster.local import quiet_logs

        options = self._options
        self._stack.enter_context(quiet_logs())
        try:
            client = Client(options.scheduler, timeout=CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError, TypeError, RuntimeError, AssertionError) as error:
            raise FacesphereError(
                f"Cannot join the scheduler at {options.scheduler}: {error.__cause__ or error}. "
                "Check the address and, for tls://, the keys (docs/clusters.md)."
            ) from error
        self._stack.enter_context(client)
        if is_exposed(client.scheduler.address):
            self.monitor.say(
                f"Warning: {options.scheduler} is not encrypted. Whoever can reach it can read "
                "the faces and run code there. docs/clusters.md shows how to use TLS."
            )
        return client

    def _await_worker(self, client: Client) -> None:
        """An adaptive cluster starts workers only when it has a task, so it is given one."""
        if not client.nthreads():
            self.monitor.say("Waiting for a worker to join the cluster...")
            future = client.submit(int, key=f"await_worker-{uuid.uuid4().hex}")
            while not future.done():
                self.monitor.check()
                time.sleep(0.1)
            future.result()

    def compute(self, stage: str, graph: Any) -> Any:
        """A nest of lazy values, computed on the cluster or, if none was started, here."""
        import dask

        whole = task(f"finish_{stage}", _identity, graph)
        if self._client is None:
            with one_native_thread():
                return dask.compute(whole, scheduler="threads", optimize_graph=False)[0]
        [(_, result)] = self.each(stage, [whole], retries=0)
        return self.survived(result)

    def map(self, stage: str, calls: Sequence[Callable[[Any], Any]], shared: Any) -> list[Any]:
        """The result of each call on `shared`. With no cluster started, Dask is not loaded."""
        if self._client is None:
            with ThreadPoolExecutor(FEW_THREADS) as pool:
                return list(pool.map(lambda call: call(shared), calls))
        argument = constant(f"plan_{stage}", shared)
        return self.compute(stage, [task(stage, call, argument) for call in calls])

    def each(
        self, stage: str, tasks: Sequence[Delayed], retries: int = 1
    ) -> Iterator[tuple[int, Any]]:
        """Each task's index and result as it ends, on a cluster that was started.

        The result is None if the task's workers kept dying.
        """
        import dask
        from distributed import KilledWorker, span

        client = self._client
        assert client
        if self._local:
            self._local.await_workers()  # not sooner: they start while the graph is being built
        with span(stage), dask.config.set(LARGE_GRAPHS):
            futures = client.compute(list(tasks), optimize_graph=False, retries=retries)
        ended: SimpleQueue[int] = SimpleQueue()
        for index, future in enumerate(futures):
            future.add_done_callback(lambda _, index=index: ended.put(index))
        try:
            for _ in futures:
                index = self._next(ended, client)
                try:
                    result = futures[index].result()
                except KilledWorker:
                    result = None
                except Exception:
                    self._poll(client)  # an unfit worker is the better explanation
                    raise
                yield index, result
        finally:
            # Not sooner: the dashboard's progress counts only the tasks that are still wanted.
            for future in futures:
                future.release()

    def survived(self, result: Any) -> Any:
        """A result of `each` that the run cannot do without."""
        if result is None:
            raise FacesphereError(
                f"Workers kept dying while {self.monitor.stage.lower()}, most likely for lack of "
                f"memory. Use fewer workers, or give each more. {RESUME}"
            )
        return result

    def _next(self, ended: SimpleQueue[int], client: Client) -> int:
        while True:
            self.monitor.check()
            if time.monotonic() > self._polled + POLL_SECONDS:
                self._poll(client)
            with suppress(Empty):
                return ended.get(timeout=POLL_SECONDS)

    def _poll(self, client: Client) -> None:
        """Workers may join or leave someone else's cluster at any time."""
        self._polled = time.monotonic()
        if client.status != "running":
            raise CancelledError
        if self._local and self._local.pool:
            self._local.pool.check()
        if self.is_foreign:
            workers = set(client.nthreads())
            if self._checked and not workers:
                self.monitor.say("The cluster has no workers left; waiting for one to join...")
            self._checked &= workers
            if workers - self._checked:
                self._checked = preflight.check_workers(client, self._study, self.samples)


def _identity(value: Any) -> Any:
    return value


def is_exposed(address: str) -> bool:
    """Whether traffic to a scheduler leaves this machine unencrypted."""
    url = urlsplit(address)
    host = url.hostname or ""
    loopback = host in ("localhost", "::1") or host.startswith("127.")
    return url.scheme not in ("tls", "wss") and not loopback


def _is_lost(client: Client, error: BaseException) -> bool:
    from distributed.comm import CommClosedError

    if isinstance(error, KeyboardInterrupt | FacesphereError):
        return False
    return isinstance(error, CancelledError | CommClosedError) or client.status != "running"


def _default_client() -> Client | None:
    """The client that the caller has made, as in a notebook."""
    if "distributed" not in sys.modules:
        return None
    from distributed import default_client

    try:
        return default_client()
    except ValueError:
        return None


@contextmanager
def _performance_report(file: str | Path) -> Iterator[None]:
    """Written only if the run ends well. Bokeh is inlined, so that opening it fetches nothing."""
    from distributed import performance_report

    report = performance_report(str(file), mode="inline")
    report.__enter__()
    yield
    report.__exit__(None, None, None)
