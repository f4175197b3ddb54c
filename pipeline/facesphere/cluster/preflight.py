"""Checks that someone else's cluster can do our work, before it is given any.

Functions are sent by name only: one sent by value can crash a process of another Python.
"""

from __future__ import annotations

import asyncio
import hashlib
import os
import platform
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

import facesphere
import facesphere_tasks
from facesphere.errors import FacesphereError, cause_of
from facesphere.study.folder import Folder, is_remote, open_file
from facesphere.study.header import read_header

if TYPE_CHECKING:
    from distributed import Client


def check_scheduler(client: Client) -> None:
    """The scheduler unpacks graphs, so it needs the package too."""
    _check_python("The scheduler", client.run_on_scheduler(platform.python_version))
    try:
        theirs = client.run_on_scheduler(build)
    except (ImportError, AttributeError) as error:
        theirs = error
    _check_build("The scheduler", theirs)


def check_workers(client: Client, study: str, scans: Sequence[str]) -> set[str]:
    """Raise for the first unfit worker; otherwise return the addresses of those that answered."""

    def ask(*call: object) -> dict[str, str | Exception]:
        answers = client.run(*call, on_error="return")
        # A worker that has died meanwhile will get no work.
        return {w: answer for w, answer in answers.items() if not isinstance(answer, OSError)}

    pythons, builds = ask(platform.python_version), ask(build)
    for worker, python in pythons.items():
        _check_python(f"Worker {worker}", str(python))
    for worker, theirs in builds.items():
        _check_build(f"Worker {worker}", theirs)
    look = (asyncio.to_thread, unreachable, study, list(scans))  # it may wait for a store
    if any((problems := ask(*look)).values()):
        unreachable(study, scans)  # if the store is away for everyone, until it is back
        problems = ask(*look)
    for worker, problem in problems.items():
        if problem and isinstance(problem, str):
            raise FacesphereError(
                f"Worker {worker} {problem}. Scans and study must be at the same address on every "
                "host: on a shared filesystem, or in an object store that all have the keys to."
            )
    return pythons.keys() & builds.keys() & problems.keys()


def _check_python(who: str, theirs: str) -> None:
    ours = platform.python_version()
    if theirs.split(".")[:2] != ours.split(".")[:2]:
        raise FacesphereError(
            f"{who} runs Python {theirs} and this is Python {ours}. Use one environment everywhere."
        )


def _check_build(who: str, theirs: str | Exception) -> None:
    if isinstance(theirs, Exception):
        raise FacesphereError(
            f"{who} cannot import facesphere: {theirs}. "
            f"Install facesphere {facesphere.__version__} in its environment."
        )
    if theirs != build():
        raise FacesphereError(
            f"{who} has facesphere {theirs} and this is {build()}. "
            "Install the same version everywhere, and restart it."
        )


@cache
def build() -> str:
    """The version and a hash of the source, since two checkouts can share a version number."""
    source = hashlib.blake2b(digest_size=4)
    for package in (facesphere, facesphere_tasks):
        for file in sorted(Path(package.__path__[0]).rglob("*.py"), key=Path.as_posix):
            source.update(file.read_text(encoding="utf-8").encode())
    return f"{facesphere.__version__}+{source.hexdigest()}"


def unreachable(study: str, scans: Sequence[str]) -> str:
    """What this process cannot get at, if anything. Work with no study has a blank one."""
    for what, address in [("the study", study)] * bool(study) + [("a scan", s) for s in scans]:
        try:
            if address == study:
                read_header(Folder(study))
            else:
                open_file(address).close()
        except Exception as error:  # each object store's library has its own
            return f"cannot see {what}, {address} ({cause_of(error)})"
    if study and not is_remote(study) and not os.access(study, os.W_OK):
        return f"cannot write to the study, {study}"
    return ""
