"""The cluster of one run, started or joined only when there is work for it."""

from __future__ import annotations

import sys
import time
import uuid
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from facesphere.cluster import preflight
from facesphere.errors import FacesphereError
from facesphere.progress import Monitor

if TYPE_CHECKING:
    from distributed import Client

SMALL_STUDY = 600
"""Up to this many scans, work that reads no files runs on threads of this process."""
FEW_CHUNKS = 32
POLL_SECONDS = 1.0
CONNECT_SECONDS = 10
RESUME = "Finished work is kept: the same command goes on from there."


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
        self._options, self._monitor, self._study = options, monitor, study
        self._stack = ExitStack()
        self._client: Client | None = None
        self._given = options.client
        if not (self._given or options.scheduler or options.workers):
            self._given = _default_client()
        self.is_foreign = bool(self._given or options.scheduler)
        self.later = 0
        """The scans of a later stage, which count towards the processes worth starting."""
        self.samples: list[str] = []
        """Files that workers must be able to read."""
        self._checked: set[str] = set()
        self._polled = 0.0

    def __enter__(self) -> Cluster:
        return self

    def __exit__(self, kind: Any, error: BaseException | None, traceback: Any) -> None:
        if error and self._client and _is_lost(self._client, error):
            self._stack.close()
            raise FacesphereError(f"The connection to the scheduler was lost. {RESUME}") from error
        self._stack.__exit__(kind, error, traceback)
        if type(error).__name__ == "KilledWorker":
            raise workers_died(self._monitor.stage.lower()) from error

    def is_worth_using(self, chunks: int) -> bool:
        """Whether to copy chunks on the cluster; if so, it is started."""
        if self._client is None and chunks > FEW_CHUNKS:
            self.start(chunks * 8, isolated=True)
        return self._client is not None

    def start(self, scans: int, isolated: bool = False) -> Client:
        """Be ready for work on so many scans. `isolated` work may crash: not in this process."""
        if self._client is None:
            self._client = client = self._given or self._connect(max(scans, self.later), isolated)
            self._stack.enter_context(client.as_current())
            if self._options.dashboard:
                self._monitor.dashboard = client.dashboard_link
                self._monitor.say(f"Dashboard: {client.dashboard_link}")
            if self.is_foreign:
                # A file that cannot be opened here either says nothing about the workers.
                self.samples = [
                    scan for scan in self.samples if not preflight.unreachable(self._study, [scan])
                ]
                preflight.check_scheduler(client)
                self._await_worker(client)
                self._poll(client)
            if self._options.performance_report:
                self._stack.enter_context(_performance_report(self._options.performance_report))
        return self._client

    def threads(self) -> int:
        return max(1, sum(self.start(0).nthreads().values()))

    def _connect(self, scans: int, isolated: bool) -> Client:
        from distributed import Client

        from facesphere.cluster import local

        options = self._options
        if not options.scheduler:
            small = not isolated and scans <= SMALL_STUDY
            processes = options.workers or (0 if small else local.workers_for(scans))
            return self._stack.enter_context(
                local.local_client(processes, options.dashboard, bool(options.performance_report))
            )
        self._stack.enter_context(local.quiet_logs())
        try:
            client = Client(options.scheduler, timeout=CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError, TypeError, RuntimeError, AssertionError) as error:
            raise FacesphereError(
                f"Cannot join the scheduler at {options.scheduler}: {error.__cause__ or error}. "
                "Check the address and, for tls://, the keys (docs/clusters.md)."
            ) from error
        self._stack.enter_context(client)
        if is_exposed(client.scheduler.address):
            self._monitor.say(
                f"Warning: {options.scheduler} is not encrypted. Whoever can reach it can read "
                "the faces and run code there. docs/clusters.md shows how to use TLS."
            )
        return client

    def _await_worker(self, client: Client) -> None:
        """An adaptive cluster starts workers only when it has a task, so it is given one."""
        if not client.nthreads():
            self._monitor.say("Waiting for a worker to join the cluster...")
            future = client.submit(int, key=f"await_worker-{uuid.uuid4().hex}")
            while not future.done():
                self._monitor.check()
                time.sleep(0.1)
            future.result()

    def each(self, stage: str, tasks: Sequence[Callable[[], Any]]) -> Iterator[tuple[int, Any]]:
        """Each task's index and result as it ends. The result is None if its workers died."""
        from distributed import KilledWorker, span

        client, run = self.start(0), uuid.uuid4().hex
        with span(stage):
            keys = [(f"{stage}-{run}", index) for index in range(len(tasks))]
            futures = client.map(_call, tasks, key=keys, retries=1)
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

    def _next(self, ended: SimpleQueue[int], client: Client) -> int:
        while True:
            self._monitor.check()
            if time.monotonic() > self._polled + POLL_SECONDS:
                self._poll(client)
            with suppress(Empty):
                return ended.get(timeout=POLL_SECONDS)

    def _poll(self, client: Client) -> None:
        """Workers may join or leave someone else's cluster at any time."""
        self._polled = time.monotonic()
        if client.status != "running":
            raise CancelledError
        if self.is_foreign:
            workers = set(client.nthreads())
            if self._checked and not workers:
                self._monitor.say("The cluster has no workers left; waiting for one to join...")
            self._checked &= workers
            if workers - self._checked:
                self._checked = preflight.check_workers(client, self._study, self.samples)

    def run(self, stage: str, tasks: Sequence[Callable[[], object]]) -> Iterator[Any]:
        """The results of tasks that must all succeed."""
        for _, result in self.each(stage, tasks):
            if result is None:
                raise workers_died(self._monitor.stage.lower())
            yield result


def _call(task: Callable[[], Any]) -> Any:
    """None is left to stand for a task whose workers died."""
    return task() or True


def workers_died(stage: str) -> FacesphereError:
    return FacesphereError(
        f"Workers kept dying while {stage}, most likely for lack of memory. "
        f"Use fewer workers, or give each more. {RESUME}"
    )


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
