"""The worker processes of the local cluster, as the run sees them. `worker.py` is the other end."""

from __future__ import annotations

import json
import subprocess
import sys
from contextlib import suppress
from typing import Any

from facesphere.errors import FacesphereError
from facesphere.processes import python_process

START_METHOD = "fork" if sys.platform == "linux" else "spawn"
"""Windows cannot fork, and the libraries of macOS may crash in a fork."""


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
