"""Other Python processes that work for this one. They never run the caller's script."""

import os
import subprocess
import sys
from typing import Any

ALLOCATOR = {"MALLOC_TRIM_THRESHOLD_": 2**27, "MALLOC_MMAP_THRESHOLD_": 2**25}
"""By default glibc returns each scan's arrays to the system, and faults them in again."""
ONE_THREAD = {f"{name}_NUM_THREADS": 1 for name in ("OMP", "MKL", "OPENBLAS")}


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


def cores() -> int:
    """How many this process may use."""
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
