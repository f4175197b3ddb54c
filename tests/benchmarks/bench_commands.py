"""How long a user waits for each command and Python call, beside another installation.

    python tests/benchmarks/bench_commands.py                      # 100 simulated scans
    python tests/benchmarks/bench_commands.py --scans SOURCE --against /other/venv/bin/python
    python tests/benchmarks/bench_commands.py --only 'verify|identify'

Command: the command in a new process. Cold: the Python call in a new process, with its imports.
Warm: the same call again in that process. Kernels are compiled beforehand, but in the rows that say
"compiling". With --scans, a folder or a manifest, slow work runs as a command alone, and the first
rows and the formats are left out. A ratio above 1 means that this installation is the faster.
"""

import argparse
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from itertools import chain, count
from pathlib import Path

from bench_readers import CAMERA, mesh_files, range_files

from facesphere.datasets import catalogue
from facesphere.datasets.demo import write_scans

PEOPLE, TAKES = 20, 5
TIMER = """
import json, os, sys, time
cpu = lambda: time.process_time() + sum(os.times()[2:4])
clock = time.perf_counter if sys.argv[1] == "wall" else cpu
scope, seconds = {}, []
for names in json.loads(sys.argv[3]):
    scope.update(names)
    start = clock()
    exec("import facesphere as fs; " + sys.argv[2], scope)
    seconds.append(clock() - start)
print(json.dumps(seconds))
"""


@dataclass(frozen=True)
class Work:
    """Names in capitals are filled in by `Installation.names`."""

    title: str
    command: str
    call: str
    slow: bool = False
    before: str = ""
    """The command that makes the study ready for it."""
    compiling: bool = False


EXTRACT, EVALUATE = "extract SCANS --out STUDY", "evaluate STUDY"
STARTING = [
    Work("--help", "--help", ""),
    Work("import facesphere", "", "fs.__version__"),
    Work("settings", "settings", "fs.Settings()"),
    Work("verify, compiling", "verify A B", "", slow=True, compiling=True),
    Work("inspect, compiling", "inspect A", "", slow=True, compiling=True),
    Work("extract, compiling", "extract SCANS --out NEW", "", slow=True, compiling=True),
    Work("run, compiling", "run SCANS --out NEW", "", slow=True, compiling=True),
    Work("demo, compiling", "demo --out NEW", "", slow=True, compiling=True),
    Work("demo", "demo --out NEW", "fs.demo(NEW)", slow=True),
    Work("run", "run SCANS --out NEW", "fs.run(SCANS, NEW)", slow=True),
    Work("start, until its result", "", "fs.start(SCANS, NEW).result()", slow=True),
    Work("features", "", "fs.features(SCANS)['shf'].compute()", slow=True),
]
GRID = [
    Work("inspect", "inspect A", "fs.inspect(A)"),
    Work("inspect --plot", "inspect A --plot PICTURE", "fs.inspect(A, plot=PICTURE)"),
    Work("verify", "verify A B", "fs.verify(A, B)"),
    Work("verify --plot", "verify A B --plot PICTURE", "fs.verify(A, B, plot=PICTURE)"),
    Work("verify_all, 50 scans", "", "fs.verify_all(FIFTY)"),
    Work("extract", "extract SCANS --out NEW", "fs.extract(SCANS, NEW)", slow=True),
    *(
        Work(*row, before=EXTRACT)
        for row in [
            ("extract, unchanged", EXTRACT, "fs.extract(SCANS, STUDY)"),
            ("extract, one more", "extract ONE --out COPY", "fs.extract(ONE, COPY)", True),
            ("settings STUDY", "settings STUDY", "fs.Study.open(STUDY).settings"),
            ("Study, its scans", "", "repr(fs.Study.open(STUDY))"),
            ("Study, its figures", "", "fs.Study.open(STUDY).scans.found"),
            ("Study, an array", "", "fs.Study.open(STUDY).features['shf'].compute()"),
            ("identify, untrained", "identify STUDY A", "fs.identify(STUDY, A)"),
            ("evaluate", "evaluate COPY", "fs.evaluate(COPY)", True),
        ]
    ),
    Work("evaluate, compiling", "evaluate COPY", "", slow=True, before=EXTRACT, compiling=True),
    Work("identify, compiling", "identify STUDY A", "", slow=True, before=EXTRACT, compiling=True),
    *(
        Work(*row, before=EVALUATE)
        for row in [
            ("run, unchanged", "run SCANS --out STUDY", "fs.run(SCANS, STUDY)", True),
            ("Results", "", "str(fs.Study.open(STUDY).results)"),
            ("verify --study", "verify A B --study STUDY", "fs.verify(A, B, STUDY)"),
            ("identify", "identify STUDY A", "fs.identify(STUDY, A)"),
            ("Gallery, kept", "", "G = globals().get('G') or fs.Gallery(STUDY); G.identify(A)"),
            ("check", "check STUDY", "fs.check(STUDY)"),
            ("audit", "audit STUDY", "fs.audit(STUDY)", True),
            ("export", "export COPY", "fs.export(COPY)", True),
            ("correct", "correct COPY A --subject X", "fs.correct(COPY, A, subject='X')"),
            ("forget", "forget COPY PERSON", "fs.forget(COPY, PERSON)"),
            (
                "experiment",
                "experiment COPY x --methods shf,surface --repeats 3",
                "fs.experiment(COPY, 'x', methods=['shf', 'surface'], repeats=3)",
                True,
            ),
            ("evaluate --paper", "evaluate COPY --paper", "fs.evaluate(COPY, paper=True)", True),
        ]
    ),
    Work("group", "group SCANS --out NEW", "fs.group(SCANS, NEW)", slow=True),
    Work("align", "align SCANS --out NEW", "fs.align(SCANS, NEW)", slow=True),
]


def in_each_format(folder: Path) -> list[Work]:
    """The files hold no face, so a search for one is part of each time."""
    rows, camera = [], ",".join(map(str, CAMERA))
    for name, data in chain(mesh_files(100_000), range_files()):
        (file := folder / name).write_bytes(data)
        command = f"inspect {file} --intrinsics {camera}"
        call = f"fs.inspect({str(file)!r}, settings={{'source.intrinsics': {camera!r}}})"
        rows.append(Work(f"inspect, {name.removeprefix('a.')}", command, call))
    return rows


class Installation:
    """A Python that has facesphere, with a folder and a study of its own."""

    def __init__(self, python: str, folder: Path, scans: Path, clock: str) -> None:
        self.python, self.folder, self.scans, self.clock = python, folder, scans, clock
        unwanted = ["PYTHONDONTWRITEBYTECODE", *["PYTHONPATH"] * (python != sys.executable)]
        self.environment = {k: v for k, v in os.environ.items() if k not in unwanted}
        entries = catalogue(scans).entries
        self.files, self.person = [entry.location for entry in entries], entries[0].subject
        self.done, self.numbers = set[str](), count()
        folder.mkdir()
        names = self.run("-c", "import facesphere; print(*dir(facesphere))").split()
        self.offered = {*names, "--help", "settings", "__version__"}

    def run(self, *arguments: str, **variables: str) -> str:
        environment = self.environment | variables
        done = subprocess.run(
            [self.python, *arguments], capture_output=True, text=True, env=environment, check=False
        )
        if done.returncode:
            raise RuntimeError(f"under {self.python}:\n{done.stderr[-600:]}")
        return done.stdout

    def names(self, text: str) -> dict[str, object]:
        """Those that a command or a call uses. NEW is free, and COPY a fresh copy of the study."""
        scratch, study = self.folder / f"scratch/{next(self.numbers)}", self.folder / "study"
        (scratch / "one/newcomer").mkdir(parents=True)
        shutil.copy(self.files[-1], scratch / "one/newcomer")
        if "COPY" in text:
            shutil.copytree(study, scratch / "copy")
            os.sync()
        paths = {"SCANS": self.scans, "STUDY": study, "A": self.files[0], "B": self.files[1]}
        paths |= {name: scratch / name.lower() for name in ("NEW", "COPY", "ONE")}
        paths |= {"PICTURE": scratch / "picture.png", "PERSON": self.person}
        return {name: str(path) for name, path in paths.items()} | {"FIFTY": self.files[:50]}

    def command(self, command: str, compiling: bool = False) -> float:
        now = time.perf_counter if self.clock == "wall" else lambda: sum(os.times()[2:4])
        names = self.names(command)
        words = [str(names.get(word, word)) for word in command.split()]
        empty = {"NUMBA_CACHE_DIR": f"{names['NEW']}-kernels"} if compiling else {}
        start = now()
        self.run("-m", "facesphere", *words, **empty)
        seconds = now() - start
        self.done.add(command)
        shutil.rmtree(self.folder / "scratch")
        return seconds

    def call(self, call: str) -> list[float]:
        """Cold, then warm."""
        names = json.dumps([self.names(call), self.names(call)])
        said = self.run("-c", TIMER, self.clock, call, names)
        shutil.rmtree(self.folder / "scratch")
        return json.loads(said.splitlines()[-1])

    def times(self, work: Work, with_call: bool) -> list[float | None]:
        """Of the command, the cold call and the warm one; None for what this installation lacks."""
        if {*work.command.split()[:1], *re.findall(r"fs\.(\w+)", work.call)} - self.offered:
            return [None] * 3
        for needed in (EXTRACT, EVALUATE)[: ("", EXTRACT, EVALUATE).index(work.before)]:
            if needed not in self.done:
                self.command(needed)
        calls = self.call(work.call) if work.call and with_call else [None] * 2
        return [self.command(work.command, work.compiling) if work.command else None, *calls]


def race(work: Work, installations: list[Installation], large: bool, rounds: int) -> str:
    """The best of some rounds, in which the installations take turns."""
    found = [[[], [], []] for _ in installations]
    refusal = ""
    for turns_left in reversed(range(rounds)):
        for installation, columns in zip(installations, found, strict=True):
            try:
                times = installation.times(work, not (large and (work.slow or turns_left)))
            except RuntimeError as error:
                if installation is installations[0]:
                    raise
                refusal = f"\n  The other failed: {str(error).splitlines()[-1][:150]}"
                continue
            for column, seconds in zip(columns, times, strict=True):
                column += [] if seconds is None else [seconds]
    cells = []
    for sides in zip(*found, strict=True):
        cells += [f"{min(side):.3f}" if side else "-" for side in sides]
        if len(sides) == 2:
            ours, theirs = (min(side, default=0) for side in sides)
            cells.append(f"{theirs / ours:.2f}x" if min(ours, theirs) > 0.001 else "")
    return "".join(f"{cell:>9}" for cell in cells) + refusal


def main(folder: Path) -> None:
    formatter = argparse.RawDescriptionHelpFormatter
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=formatter)
    parser.add_argument("--scans", type=Path, metavar="SOURCE")
    parser.add_argument("--against", metavar="PYTHON", help="of another installation")
    parser.add_argument("--only", default="", metavar="REGEX", help="the rows to run, by title")
    parser.add_argument("--skip", default="^$", metavar="REGEX")
    parser.add_argument("--rounds", type=int, default=3, help="the best counts")
    parser.add_argument("--clock", choices=["wall", "cpu"], default="wall")
    options = parser.parse_args()
    scans = options.scans or write_scans(folder / "scans", PEOPLE, TAKES).parent
    pythons = [sys.executable, *filter(None, [options.against])]
    installations = [
        Installation(python, folder / f"side{side}", scans.resolve(), options.clock)
        for side, python in enumerate(pythons)
    ]
    for installation in installations:  # compiles the kernels, unless that has been done
        installation.command("demo --out NEW --people 20 --takes 2 --paper")
    grid = GRID if options.scans else [*STARTING, *GRID, *in_each_format(folder)]
    others = ["Other", "Ratio"] * bool(options.against)
    heads = chain.from_iterable([head, *others] for head in ("Command", "Cold", "Warm"))
    print(f"{f'Seconds, {len(installations[0].files):,} scans':26}", *map("{:>8}".format, heads))
    failed = False
    for work in grid:
        if re.search(options.only, work.title) and not re.search(options.skip, work.title):
            try:
                line = race(work, installations, bool(options.scans), options.rounds)
            except RuntimeError as error:
                line, failed = f"FAILED: {error}", True
            print(f"{work.title:26}{line}", flush=True)
    sys.exit(failed)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
