"""Plots are drawn in other processes: Matplotlib is slow to load, and holds the GIL throughout."""

from __future__ import annotations

import gc
import os
import pickle
import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from functools import cache

from facesphere.processes import python_process
from facesphere.report.document import Plot

Drawings = dict[str, bytes]
"""By file name."""
Draw = Callable[[Sequence[Plot], Sequence[str]], Callable[[], Drawings]]
"""Begins to draw some plots in some file types, and returns a function that waits for them."""


@contextmanager
def plotter(processes: int = 1) -> Iterator[Draw]:
    """Loads Matplotlib while the caller goes on. It can then draw once."""
    with ExitStack() as stack:
        threads, helpers = stack.enter_context(ThreadPoolExecutor(processes)), []
        for _ in range(processes):
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
            helpers.append(stack.enter_context(python_process(__name__, **pipes)))
            stack.callback(helpers[-1].kill)

        def draw(plots: Sequence[Plot], file_types: Sequence[str]) -> Callable[[], Drawings]:
            shares = [(plots[first::processes], file_types) for first in range(processes)]
            drawn = threads.map(_ask, helpers, shares)
            return cache(lambda: {name: data for some in drawn for name, data in some.items()})

        yield draw


def _ask(helper: subprocess.Popen[bytes], share: object) -> Drawings:
    answer, _ = helper.communicate(pickle.dumps(share))
    if helper.returncode:
        raise RuntimeError(f"The process that draws plots ended with status {helper.returncode}.")
    return pickle.loads(answer)


def _serve() -> None:
    gc.set_threshold(100_000)
    from facesphere.report.drawing import draw

    if order := sys.stdin.buffer.read():  # there is none if the caller was killed
        plots, file_types = pickle.loads(order)
        drawn = {f"{plot.name}.{kind}": draw(plot, kind) for plot in plots for kind in file_types}
        with suppress(OSError):
            sys.stdout.buffer.write(pickle.dumps(drawn))
            sys.stdout.flush()
    os._exit(0)


if __name__ == "__main__":
    _serve()
