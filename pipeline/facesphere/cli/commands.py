"""The commands and their options. Each option is a keyword of the verb in Python, or a setting."""

from __future__ import annotations

import argparse
from collections.abc import Callable, Sequence
from functools import partial

SHORTCUTS = {
    "seed": "seed",
    "pattern": "source.pattern",
    "subset": "source.subset",
    "merge_by": "source.merge_by",
    "encoding": "source.encoding",
    "unit": "scan.unit",
    "intrinsics": "source.intrinsics",
    "method_names": "evaluation.methods",
    "trained": "evaluation.model",
    **{name: f"evaluation.{name}" for name in ("train", "test", "overlap", "protocol")},
}
"""Options that stand for one setting."""


def _listing(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("source", metavar="SOURCE", help="a folder of scans, or a manifest CSV; local or a URL")
    add("--pattern", help="where a path names its person, as in {subject}_{expression}")
    add("--subset", help="use only a dataset's named subset, or LABEL=VALUE[,VALUE]")
    add("--merge-by", metavar="COLUMN", help="merge a person's files with one value in COLUMN")
    add("--encoding", help="the manifest's text encoding, if it is not UTF-8")


def _source(parser: argparse.ArgumentParser) -> None:
    _listing(parser)
    add = parser.add_argument
    add("--out", "-o", metavar="STUDY", required=True, help="a study, or a new folder for one")
    add("--prune", action="store_true", help="drop stored scans that this source does not have")
    add("--retry-refused", action="store_true", help="read refused scans again")
    add(
        "--readmit",
        metavar="SUBJECT",
        action="append",
        default=[],
        help="let a forgotten person back in",
    )


def _scan(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--unit", help="mm, cm, m, in, a number of mm, or free for any scale (default: detected)")
    add("--intrinsics", metavar="FX,FY,CX,CY", help="the depth camera, or its JSON or YAML file")


def _study(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("study", metavar="STUDY", help="a folder that `run` or `extract` has made")


def _evaluation(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--paper", action="store_true", help="add the slow tables and figures of both papers")
    _trials(parser)


def _trials(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "--methods",
        dest="method_names",
        metavar="A,B",
        help="run only these methods, in later runs too; `default` undoes it",
    )
    add(
        "--model",
        dest="trained",
        metavar="FOLDER",
        help="use another study's trained model instead of training",
    )
    add(
        "--seed",
        metavar="N",
        help="the seed of the split and of every other random choice (default: 0)",
    )
    add = parser.add_argument_group("protocol and methods (docs/experiments.md)").add_argument
    add("--protocol", metavar="NAME", help="follow a dataset's own protocol: frgc or bosphorus")
    add("--train", metavar="SCANS", help="train on these: LABEL=VALUE[,VALUE], or a source")
    add("--test", metavar="SCANS", help="test on these (default: all others)")
    add(
        "--overlap",
        metavar="SIDE",
        help="where people on both sides go: test, train, or allow (both); default: stop",
    )
    add("--repeats", metavar="N", type=int, help="repeat on N splits, for a mean and a spread")
    add = partial(add, type=pair, action="append", default=[])
    add(
        "--import-scores",
        metavar="NAME=FILE",
        help="add a method from a CSV of path_a,path_b,score",
    )
    add(
        "--import-embeddings",
        metavar="NAME=FILE",
        help="add a method from a CSV or .npz of a vector per scan",
    )
    add("--fuse", metavar="NAME=A,B", help="add a weighted sum of these methods' scores")


def pair(text: str) -> tuple[str, str]:
    name, _, value = text.partition("=")
    if not (name.strip() and value.strip()):
        raise argparse.ArgumentTypeError(f"give a name, = and a value, not {text!r}")
    return name.strip(), value.strip()


def _experiment(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("name", metavar="NAME", help="the results go to STUDY/experiments/NAME")
    parser.add_argument("--against", metavar="METHOD", help="test each method against this one")
    add = partial(parser.add_argument, action="append", default=[])
    add("--sweep", metavar="SETTING=A,B", type=pair, help="run for each value; repeatable")
    add("--beside", metavar="STUDY", help="run on this study too; repeatable")
    add(
        "--label",
        dest="labels",
        metavar="NAME=TEXT",
        type=pair,
        help="show NAME as TEXT; repeatable",
    )


def _align(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--out", "-o", metavar="DIR", required=True, help="a new folder, outside any study")
    add("--mesh", action="store_true", help="write a mesh with holes filled, not the scan's points")


def _settings(parser: argparse.ArgumentParser) -> Callable[..., object]:
    add = parser.add_argument_group("settings (`facesphere settings` lists them)").add_argument
    add("--settings", metavar="FILE", help="read settings from this TOML file")
    add(
        "--set",
        metavar="NAME=VALUE",
        action="append",
        default=[],
        help="change one setting; repeatable",
    )
    return add


def _work(parser: argparse.ArgumentParser) -> None:
    add = _settings(parser)
    add("--defaults", action="store_true", help="do not start from the study's saved settings")
    _cluster(parser)


def _cluster(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("cluster").add_argument
    add("--workers", metavar="N", type=int, help="local processes (default: up to one per core)")
    add("--scheduler", metavar="ADDRESS", help="join this Dask scheduler instead")
    add("--no-dashboard", dest="dashboard", action="store_false", help="start no dashboard")
    add("--performance-report", metavar="FILE", help="save Dask's performance report, as HTML")
    parser.add_argument("--quiet", "-q", action="store_true", help="print no notes or progress")


def _demo(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "--out",
        "-o",
        metavar="STUDY",
        default="facesphere-demo",
        help="a folder for the scans and the study (default: %(default)s)",
    )
    add(
        "--people",
        metavar="N",
        type=int,
        default=argparse.SUPPRESS,
        help="how many people to simulate",
    )
    add("--takes", metavar="N", type=int, default=argparse.SUPPRESS, help="scans of each person")


def _json(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print JSON")


def _inspect(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("scan", metavar="SCAN", nargs="+", help="a scan, or several files to merge")
    parser.add_argument(
        "--study", metavar="STUDY", help="look SCAN up in this study, and read it as the study does"
    )
    parser.add_argument("--plot", metavar="FILE", help="draw each stage, as PNG, SVG or PDF")


def _verify(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("a", metavar="SCAN", nargs="+", help="two scans; or, with --against, one capture's files")
    add("--against", dest="b", metavar="SCAN", nargs="+", help="the files of the other capture")
    add("--study", metavar="STUDY", help="use what this study has learned")
    add("--model", metavar="FOLDER", help="use a saved model")
    add("--plot", metavar="FILE", help="draw where the two faces differ, as PNG, SVG or PDF")


def _identify(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("probes", metavar="PROBE", nargs="+", help="scans to look up")
    parser.add_argument("--merge", action="store_true", help="merge the probes into one scan")
    parser.add_argument(
        "--top", metavar="N", type=int, default=5, help="how many candidates to list (default: 5)"
    )


def _far(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--far",
        metavar="RATE",
        type=rate,
        default=0.001,
        help="false accept rate: 0.001 (the default), or 0.1%%",
    )


def rate(text: str) -> float:
    value = float(text.removesuffix("%")) / (100 if text.endswith("%") else 1)
    if not 0 < value < 1:
        raise argparse.ArgumentTypeError("give a rate between 0 and 1, such as 0.001 or 0.1%")
    return value


def _export(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--scores", action="store_true", help="write every pair's score, for bob.measure; large")
    add("--named", action="store_true", help="write the scores with paths, which name people")
    add(
        "--methods",
        metavar="A,B",
        type=names,
        default=(),
        help="write the scores of these methods only",
    )


def names(text: str) -> list[str]:
    return text.replace(",", " ").split()


def _group(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("source", metavar="SOURCE", help="a folder of scans, in any layout; local or a URL")
    add(
        "--out",
        "-o",
        metavar="FILE",
        required=True,
        help="the manifest CSV to write; it must be new",
    )
    add(
        "--error-rate",
        metavar="RATE",
        type=rate,
        default=0.01,
        help="the share of pairs put together that may be two people (default: 1%%)",
    )


def _correct(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("scans", metavar="SCAN", nargs="*", help="a scan's file, or its path as the study shows it")
    add("--all-of", metavar="SUBJECT", help="correct every scan of this person")
    add("--subject", help="the person whose scan it really is")
    add("--nose", metavar="X,Y,Z", help="the nose tip, in the file's frame and unit; or auto")
    add("--pose", metavar="YAW,PITCH,ROLL", help="the head's pose, in degrees; or auto")
    add("--unit", help="the file's unit: mm, cm, m, in, a number of mm, free or auto")
    add("--leave-out", action="store_true", help="take the scan out, and keep it out")
    add("--undo", action="store_true", help="drop the scan's corrections")


def _subject(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("subject", metavar="SUBJECT", help="the person, as scans.csv names them")


def _any_study(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("study", metavar="STUDY", nargs="?", help="show this study's settings")


ONE_OFF = [_json, _scan, _settings]
COMMANDS: dict[str, tuple[str, Sequence[Callable[[argparse.ArgumentParser], object]]]] = {
    "demo": ("simulate a small set of scans, and run on it", [_demo, _evaluation, _work]),
    "run": ("extract, evaluate and report", [_source, _scan, _evaluation, _work]),
    "extract": ("read new or changed scans, and store their features", [_source, _scan, _work]),
    "evaluate": (
        "train, test and write the report, from stored features",
        [_study, _evaluation, _work],
    ),
    "experiment": (
        "compare methods over splits and settings, in a table and a plot",
        [_study, _experiment, _trials, _work],
    ),
    "align": ("write each face as an aligned PLY, in mm", [_listing, _align, _scan, _work]),
    "inspect": ("show what each stage makes of one scan", [_inspect, *ONE_OFF]),
    "verify": ("say whether two scans show the same person", [_verify, _far, *ONE_OFF]),
    "identify": (
        "find which of a study's people a scan shows, if any",
        [_study, _identify, _far, *ONE_OFF],
    ),
    "audit": ("find wrong labels, people under two names, and repeats", [_study, _json, _cluster]),
    "group": ("sort unlabelled scans into people", [_group, *ONE_OFF, _cluster]),
    "correct": (
        "change a scan's subject or alignment, or leave it out",
        [_study, _correct, _cluster],
    ),
    "export": ("write the plots as PDF and, on request, the scores as text", [_study, _export]),
    "check": ("read every byte of a study, and repair damage", [_study, _cluster]),
    "forget": ("erase a person from a study", [_study, _subject]),
    "settings": ("print every setting, as TOML", [_any_study, _settings]),
}
