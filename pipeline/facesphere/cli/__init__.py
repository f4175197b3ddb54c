"""The command line. It imports nothing heavy until a command has been parsed."""

from __future__ import annotations

import atexit
import gc
import io
import os
import signal
import sys
import warnings
from collections.abc import Sequence
from typing import Any, NoReturn

import facesphere
from facesphere.cli.commands import SHORTCUTS
from facesphere.cli.parser import parse
from facesphere.errors import RESUME, FacesphereError
from facesphere.words import printable

RESUMED = ("demo", "run", "extract", "evaluate")
"""The commands that keep their finished work when they are interrupted."""


def main(arguments: Sequence[str] | None = None) -> NoReturn:
    """Exit with 0 if the job finished, 1 if it could not, 2 for a wrong command, 130 on Ctrl-C."""
    if arguments is None:
        arguments = sys.argv[1:]
        # Importing Dask and Numba makes many objects and no garbage; nor need they be freed.
        gc.set_threshold(100_000)
        atexit.register(gc.freeze)
        # All work is held to one BLAS thread, and the others would spin as they start.
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    for stream in (sys.stdout, sys.stderr):
        # Windows would write a file or a pipe in a code page that lacks most names' letters.
        if isinstance(stream, io.TextIOWrapper):
            encoding = None if stream.isatty() else "utf-8"
            stream.reconfigure(encoding=encoding, errors="backslashreplace")
    command, options = parse(arguments)
    try:
        _perform(command, options)
        sys.stdout.flush()
    except FacesphereError as error:
        sys.exit(f"Error: {printable(str(error))}")
    except KeyboardInterrupt:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        warnings.simplefilter("ignore")  # of whatever was cut short
        print("\nInterrupted.", *[RESUME] * (command in RESUMED), file=sys.stderr)
        sys.exit(130)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(1)
    sys.exit(0)


def _perform(command: str, options: dict[str, Any]) -> None:
    if "set" in options:
        options["settings"] = _settings(options)
    if command == "settings":
        from facesphere.settings.layers import resolve, to_toml

        study = options["study"]
        saved = facesphere.Study.open(study).settings.model_dump() if study else None
        print(to_toml(resolve(options["settings"], saved)))
        return
    as_json = options.pop("json", False)
    if as_json and "quiet" in options:
        options["quiet"] = True
    result = getattr(facesphere, command)(**options)
    if as_json:
        import json

        print(json.dumps(result.as_dict(), indent=1))
    elif command not in ("extract", "correct", "check", "forget"):
        print(result)


def _settings(options: dict[str, Any]) -> Any:
    """The file, then --set, then the options that stand for one setting each."""
    from facesphere.settings.layers import overlay, parse_assignment, read_toml, resolve

    file = options.pop("settings")
    changes = read_toml(file) if file else {}
    typed = {setting: options.pop(name, None) for name, setting in SHORTCUTS.items()}
    shortcuts = [f"{setting}={value}" for setting, value in typed.items() if value is not None]
    for assignment in [*options.pop("set"), *shortcuts]:
        changes = overlay(changes, parse_assignment(assignment))
    return resolve(changes) if options.pop("defaults", False) else changes
