"""The first command on a machine: several processes share out the kernels to compile.

Numba compiles one kernel at a time, so threads would not help. Left to their tasks, all workers
would compile all kernels.
"""

from __future__ import annotations

import os
import subprocess
import sys
import tempfile
import threading
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from pathlib import Path

from facesphere.processes import cores, python_process
from facesphere.study.files import digest
from facesphere.threads import one_native_thread
from facesphere_tasks import jit

MOST_PROCESSES = 4
"""With so many, the slowest rehearsal alone decides the time."""
_turn = threading.Lock()


def uncompiled(*groups: str) -> list[str]:
    """Those of some groups of `rehearsals` that this host can keep, and has not compiled yet."""
    return [n for n in groups if not os.path.exists(mark := _mark(n)) and _can_keep(mark)]


def compile_kernels(groups: Sequence[str], processes: int | None = None) -> None:
    """Compile some groups. A kernel that a helper fails to keep is compiled when it is used."""
    with _turn, ExitStack() as stack:
        if not (groups := uncompiled(*groups)):
            return
        claims = stack.enter_context(tempfile.TemporaryDirectory(prefix="facesphere-"))
        helpers = []
        for _ in range(min(processes or MOST_PROCESSES, cores(), MOST_PROCESSES) - 1):
            helper = python_process(
                "facesphere_tasks.rehearsals", claims, *groups, stderr=subprocess.DEVNULL
            )
            helpers.append(stack.enter_context(helper))
            stack.callback(helper.kill)

        from facesphere_tasks.rehearsals import rehearse

        with one_native_thread():
            rehearse(claims, groups)
        for helper in helpers:
            helper.wait()
        with suppress(OSError):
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
