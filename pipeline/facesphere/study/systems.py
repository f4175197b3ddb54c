"""What Linux, macOS and Windows each need for a file to be private, replaced, or on the disk."""

import logging
import os
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

IS_WINDOWS = sys.platform == "win32"
BUSY_SECONDS = (0.05, 0.2, 0.5, 1.0)


def make_private(path: str | Path) -> None:
    """Shut other users out of a file or a folder, if this user may. Only its owner may."""
    if not IS_WINDOWS:
        with suppress(PermissionError):
            os.chmod(path, 0o700 if os.path.isdir(path) else 0o600)
        return
    import psutil

    # Modes mean nothing here. The list of who may enter replaces the one that was inherited.
    grant = f"{psutil.Process().username()}:{'(OI)(CI)' * os.path.isdir(path)}F"
    icacls = os.path.join(os.environ["SYSTEMROOT"], "System32", "icacls.exe")
    command = [icacls, os.path.abspath(path), "/grant:r", grant, "/inheritance:r"]
    if subprocess.run(command, capture_output=True).returncode:
        logging.getLogger(__name__).warning("%s could not be closed to other users.", path)


def is_own(path: str) -> bool:
    return sys.platform != "win32" and os.stat(path).st_uid == os.geteuid()


def replace(old: str | Path, new: str | Path) -> None:
    """Windows refuses while anything has either file open, as a virus scanner briefly does."""
    for seconds in BUSY_SECONDS if IS_WINDOWS else ():
        with suppress(PermissionError):
            return os.replace(old, new)
        time.sleep(seconds)
    return os.replace(old, new)


def sync_folder(path: Path) -> None:
    """Windows and some network filesystems cannot, and raise `OSError`."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
        if sys.platform == "darwin":  # where fsync leaves all that was written in the drive's cache
            import fcntl

            fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
    finally:
        os.close(descriptor)
