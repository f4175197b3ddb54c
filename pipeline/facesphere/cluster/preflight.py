"""Checks that someone else's workers can do our work, before they are given any."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cache
from typing import TYPE_CHECKING, Any

from facesphere.errors import FacesphereError

if TYPE_CHECKING:
    from distributed import Client


def check_scheduler(client: Client) -> None:
    """The scheduler unpacks graphs, so it needs the package too."""
    probe = _make_probe()
    _compare("The scheduler", client.run_on_scheduler(probe), probe())


def check_workers(client: Client, study: str, scans: Sequence[str]) -> set[str]:
    """Raise for the first unfit worker; otherwise return the addresses of those that answered."""
    probe = _make_probe()
    ours = probe()
    answers = client.run(probe, study, list(scans), on_error="return")
    # A worker that died meanwhile will get no work.
    answers = {worker: answer for worker, answer in answers.items() if isinstance(answer, dict)}
    for worker, theirs in answers.items():
        _compare(f"Worker {worker}", theirs, ours)
    return set(answers)


def _compare(who: str, theirs: dict[str, str], ours: dict[str, str]) -> None:
    who = f"{who} (on {theirs['host']})"
    if theirs["python"] != ours["python"]:
        raise FacesphereError(
            f"{who} runs Python {theirs['python']} and this is Python {ours['python']}. "
            "Use one environment everywhere."
        )
    if "version" not in theirs:
        raise FacesphereError(
            f"{who} cannot import facesphere: {theirs['problem']}. "
            f"Install facesphere {ours['version']} in its environment."
        )
    if theirs["version"] != ours["version"]:
        raise FacesphereError(
            f"{who} has facesphere {theirs['version']} and this is {ours['version']}. "
            "Install the same version everywhere, and restart it."
        )
    if "problem" in theirs:
        raise FacesphereError(
            f"{who} {theirs['problem']}. Scans and study must be at the same address on every "
            "host: on a shared filesystem, or in an object store that all have the keys to."
        )


def _make_probe() -> Callable[..., dict[str, str]]:
    """A nested function travels by value, and so runs where the package is missing."""

    def probe(study: str = "", scans: Any = ()) -> dict[str, str]:
        import socket
        import sys

        answer = {"host": socket.gethostname(), "python": "{}.{}".format(*sys.version_info)}
        try:
            from facesphere.cluster import preflight
        except ImportError as error:
            return answer | {"problem": str(error)}
        answer["version"] = preflight.build()
        problem = preflight.unreachable(study, scans) if study else ""
        return answer | {"problem": problem} if problem else answer

    return probe


@cache
def build() -> str:
    """The version and a hash of the source, since two checkouts can share a version number."""
    import hashlib
    from pathlib import Path

    import facesphere
    import facesphere_tasks

    source = hashlib.blake2b(digest_size=4)
    for package in (facesphere, facesphere_tasks):
        for file in sorted(Path(package.__path__[0]).rglob("*.py"), key=Path.as_posix):
            source.update(file.read_text(encoding="utf-8").encode())
    return f"{facesphere.__version__}+{source.hexdigest()}"


def unreachable(study: str, scans: Sequence[str]) -> str:
    """What this process cannot get at, if anything."""
    import os

    from facesphere.store.files import is_remote, open_file
    from facesphere.store.store import HEADER

    for what, address in [("the study", f"{study}/{HEADER}"), *(("a scan", s) for s in scans)]:
        try:
            open_file(address).close()
        except Exception as error:  # each object store's library has its own
            return f"cannot see {what}, {address} ({getattr(error, 'strerror', None) or error!r})"
    if not is_remote(study) and not os.access(study, os.W_OK):
        return f"cannot write to the study, {study}"
    return ""
