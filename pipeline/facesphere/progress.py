"""What a run tells the person who started it."""

from __future__ import annotations

import os
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

from facesphere.errors import FacesphereError
from facesphere.words import count, printable

PLAIN_SECONDS = 10.0
"""How often progress is written where there is no terminal to redraw."""


class Monitor:
    """Prints notes and progress, keeps them for other threads to read, and can stop the run."""

    def __init__(self, quiet: bool = False) -> None:
        self._quiet = quiet
        self._bar: Any = None
        self._written = 0.0
        self.notes: list[str] = []
        self.stage = "Starting"
        self.is_busy = False
        self.finished: list[str] = []
        """The stages so far."""
        self.done = 0
        self.total = 0
        self.dashboard = ""
        self.cancelled = threading.Event()

    def say(self, text: str) -> None:
        self.notes.append(text)
        self._print(text)

    def _print(self, text: str) -> None:
        if self._quiet or not sys.stdout:  # pythonw has no output at all
            return
        # A script's output may lack a name's letters.
        encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
        shown = printable(text).encode(encoding, "backslashreplace").decode(encoding)
        if self._bar:
            self._bar.console.print(shown, soft_wrap=True)
            return
        with suppress(BrokenPipeError):  # nobody is reading, which is no reason to lose the work
            print(shown, flush=True)

    def check(self) -> None:
        if self.cancelled.is_set():
            raise FacesphereError("Cancelled. Finished work is kept for the next run.")

    @contextmanager
    def during(self, stage: str, scans: int = 0) -> Iterator[None]:
        """A stage of the run, with a bar if its length in scans is known."""
        self.check()
        self.stage, self.done, self.total = stage, 0, scans
        self._written = time.monotonic()
        title = f"{stage} {count(scans, 'scan')}" if scans else stage
        with ExitStack() as stack:
            if _can_redraw() and not self._quiet:
                self._bar = stack.enter_context(self._new_bar())
                stack.callback(setattr, self, "_bar", None)
            else:
                self._print(f"{title}...")
            self.is_busy = True
            stack.callback(setattr, self, "is_busy", False)
            yield
        self.finished.append(title)

    def advance(self, scans: int) -> None:
        self.done += scans
        if self._bar:
            self._bar.advance(self._bar.task_ids[0], scans)
        elif time.monotonic() > self._written + PLAIN_SECONDS:
            self._written = time.monotonic()
            self._print(f"  {self.done:,} of {self.total:,} scans")

    def _new_bar(self) -> Any:
        from rich import progress
        from rich.console import Console

        console = Console(
            markup=False, highlight=False, emoji=False, force_jupyter=False, force_terminal=True
        )
        spinner = "line" if console.options.ascii_only else "dots"
        columns: list[Any] = [progress.SpinnerColumn(spinner), self.stage]
        if self.total:
            count = "{task.completed:,} of {task.total:,} scans"
            columns += [progress.BarColumn(), count, progress.TimeRemainingColumn()]
        else:
            columns += [progress.TimeElapsedColumn()]
        bar = progress.Progress(*columns, console=console, transient=True, refresh_per_second=4)
        bar.add_task(self.stage, total=self.total or None)
        return bar


def _can_redraw() -> bool:
    is_terminal = bool(sys.stdout and sys.stdout.isatty())
    return is_terminal and os.environ.get("TERM", "").lower() not in ("dumb", "unknown")
