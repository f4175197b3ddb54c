"""The worker processes of the local cluster, as the run sees them. `worker.py` is the other end."""

from __future__ import annotations

import json
import os
import subprocess
import sys
from contextlib import suppress
from typing import Any

from facesphere.errors import FacesphereError

ALLOCATOR = {"MALLOC_TRIM_THRESHOLD_": 2**27, "MALLOC_MMAP_THRESHOLD_": 2**25}
"""By default glibc returns each scan's arrays to the system, and faults them in again."""
ONE_THREAD = {f"{name}_NUM_THREADS": 1 for name in ("OMP", "MKL", "OPENBLAS")}
START_METHOD = "fork" if sys.platform == "linux" else "spawn"
"""Windows cannot fork, and the libraries of macOS may crash in a fork."""


def python_process(module: str, *arguments: str, **options: Any) -> subprocess.Popen[bytes]:
    """Run a module in a new Python that finds what this one finds. `options` are `Popen`'s."""
    environment = {name: str(value) for name, value in (ALLOCATOR | ONE_THREAD).items()}
    environment["PYTHONPATH"] = os.pathsep.join(map(os.path.abspath, sys.path))
    return subprocess.Popen(
        [sys.executable, "-P", "-m", module, *arguments],
        env=os.environ | environment,
        # Ctrl-C is for this process, which stops the other itself.
        start_new_session=True,
        creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
        **options,
    )


class Pool:
    """Begins to load at once what this process has loaded, beside whatever this one does next."""

    def __init__(self) -> None:
        ours = [name for name in [*sys.modules] if name.startswith("facesphere")]
        self._keeper = python_process(
            "facesphere.cluster.worker", START_METHOD, *ours, stdin=subprocess.PIPE, bufsize=0
        )

    def order(self, size: int, options: dict[str, Any]) -> None:
        """Have so many workers from now on. `options` are those of `worker.work`."""
        assert self._keeper.stdin
        with suppress(OSError):  # `check` tells
            self._keeper.stdin.write(f"{json.dumps([size, options])}\n".encode())

    def check(self) -> None:
        if self._keeper.poll() is not None:
            raise FacesphereError(
                "Worker processes cannot start. If no error is above, memory is short: "
                "use fewer workers."
            )

    def close(self) -> None:
        """Workers hold nothing that is not on disk, so a task in flight is not waited for."""
        assert self._keeper.stdin
        self._keeper.stdin.close()
        self._keeper.wait()
