"""The first command on a machine: several processes share out the kernels to compile.

Numba compiles one kernel at a time, so threads would not help. Left to their tasks, all workers
would compile all kernels.
"""

from __future__ import annotations

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from importlib import import_module
from pathlib import Path

from facesphere.processes import cores, python_process
from facesphere.progress import Monitor
from facesphere.study.files import digest
from facesphere.threads import one_native_thread
from facesphere_tasks import jit

MOST_PROCESSES = 4
"""With so many, the slowest rehearsal alone decides the time."""
EXTRACTING = ("alignment", "matching", "descriptors")
EVALUATING = ("matching", "evaluation")
_REHEARSALS = "facesphere_tasks.rehearsals"


def uncompiled(*groups: str) -> list[str]:
    """Those of some groups that this host can keep, and has not compiled yet."""
    marks = {group: _mark(group) for group in groups}
    return [group for group, mark in marks.items() if not os.path.exists(mark) and _can_keep(mark)]


def compile_kernels(*groups: str) -> None:
    """For a command that has no cluster, and shows no progress."""
    with compiling(groups, Monitor(quiet=True)):
        pass


@contextmanager
def compiling(
    groups: Sequence[str], monitor: Monitor, processes: int | None = None
) -> Iterator[None]:
    """Helpers begin on some groups of `rehearsals`, and this process joins them after the block.

    It only saves time, so no lack of processes or of space is an error. A kernel that is not
    compiled here is compiled when it is used.
    """
    claims, helpers = "", []
    with ExitStack() as stack:
        if groups := uncompiled(*groups):
            with suppress(OSError):
                claims = stack.enter_context(tempfile.TemporaryDirectory(prefix="facesphere-"))
                for _ in range(min(processes or MOST_PROCESSES, cores(), MOST_PROCESSES) - 1):
                    helper = python_process(_REHEARSALS, claims, *groups, stderr=subprocess.DEVNULL)
                    helpers.append(stack.enter_context(helper))
                    stack.callback(helper.kill)
        yield
        if not claims:
            return
        with monitor.during("Compiling, once for this machine"), suppress(OSError):
            with one_native_thread():
                import_module(_REHEARSALS).rehearse(claims, groups)
            for helper in helpers:
                helper.wait()
            for group in groups:
                _mark(group).touch()


def _mark(group: str) -> Path:
    """The file that says that a group is compiled. An upgrade has new ones."""
    source = Path(jit.__file__)
    installation = digest(str(source), source.stat().st_mtime, sys.version)
    return Path(jit.cache_folder(), f"rehearsed_{installation}", group)


def _can_keep(file: Path) -> bool:
    with suppress(OSError):
        file.parent.mkdir(parents=True, exist_ok=True)
    return os.access(file.parent, os.W_OK)
