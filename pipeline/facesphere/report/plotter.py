"""Plots are drawn in other processes: Matplotlib is slow to load, and holds the GIL throughout."""

from __future__ import annotations

import gc
import os
import pickle
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import cache
from pathlib import Path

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
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="facesphere-")))
        answers, helpers = [folder / str(number) for number in range(processes)], []
        threads = stack.enter_context(ThreadPoolExecutor(processes))
        for answer in answers:
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.DEVNULL}
            helpers.append(stack.enter_context(python_process(__name__, str(answer), **pipes)))
            stack.callback(helpers[-1].kill)

        def draw(plots: Sequence[Plot], file_types: Sequence[str]) -> Callable[[], Drawings]:
            shares = [(plots[first::processes], file_types) for first in range(processes)]
            drawn = threads.map(_ask, helpers, shares, answers)
            return cache(lambda: {name: data for some in drawn for name, data in some.items()})

        yield draw


def _ask(helper: subprocess.Popen[bytes], share: object, answer: Path) -> Drawings:
    helper.communicate(pickle.dumps(share))
    if helper.returncode:
        raise RuntimeError(f"The process that draws plots ended with status {helper.returncode}.")
    return pickle.loads(answer.read_bytes())


def _serve(answer: Path) -> None:
    gc.set_threshold(100_000)
    from facesphere.report.drawing import draw

    if order := sys.stdin.buffer.read():  # there is none if the caller was killed
        plots, file_types = pickle.loads(order)
        drawn = {f"{plot.name}.{kind}": draw(plot, kind) for plot in plots for kind in file_types}
        answer.write_bytes(pickle.dumps(drawn))
    os._exit(0)


if __name__ == "__main__":
    _serve(Path(sys.argv[1]))
