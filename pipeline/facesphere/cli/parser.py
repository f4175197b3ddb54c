"""From the words of a command line to a command and its options, or to a helpful error."""

from __future__ import annotations

import argparse
import re
from collections.abc import Sequence
from typing import Any, NoReturn

import facesphere
from facesphere.cli.commands import COMMANDS


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"Error: {message}\nSee `{self.prog} --help`.\n")


def parse(arguments: Sequence[str]) -> tuple[str, dict[str, Any]]:
    """The command and its options."""
    parser = Parser(
        prog="facesphere",
        description="3D face recognition from a folder of scans to a report.",
        epilog="Start with `facesphere demo`. Each command has its own --help.",
    )
    parser.add_argument("--version", action="version", version=facesphere.__version__)
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", title="commands")
    for name, (summary, _) in COMMANDS.items():
        commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
    name, *rest = arguments or ["--help"]
    if name.startswith("-"):
        parser.parse_args([name])
    if name not in COMMANDS:
        parser.error(f"there is no command {name!r}.{_hint(name, list(COMMANDS))}")
    command = commands.choices[name]
    for add_group in COMMANDS[name][1]:
        add_group(command)
    known = ["--help", *re.findall(r"--[a-z][a-z-]*", command.format_usage())]
    # Checked first, or a misspelt --out would be reported as a missing one.
    for word in rest[: rest.index("--") if "--" in rest else None]:
        option = word.partition("=")[0]
        if option.startswith("--") and option not in known:
            command.error(f"there is no option {option}.{_hint(option, known)}")
    if name == "correct":
        return name, vars(command.parse_intermixed_args(_with_negatives(rest)))
    if name != "verify":
        return name, vars(command.parse_args(rest))
    options = vars(command.parse_intermixed_args(rest))
    if not options["b"]:
        if len(options["a"]) != 2:
            command.error("give two scans, or the files of two captures as A... --against B...")
        options["a"], options["b"] = options["a"]
    return name, options


def _with_negatives(words: Sequence[str]) -> list[str]:
    """argparse would take the value in `--pose -30,0,0` for an option."""
    joined: list[str] = []
    for word in words:
        is_value = joined and joined[-1] in ("--nose", "--pose")
        joined.append(f"{joined.pop()}={word}" if is_value else word)
    return joined


def _hint(word: str, choices: list[str]) -> str:
    import difflib

    close = difflib.get_close_matches(word, choices, 1)
    return f" Did you mean {close[0]}?" if close else ""
