"""A small set of simulated scans, so that trying facesphere needs no data."""

import csv
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import chain
from pathlib import Path

from facesphere.datasets.ply_files import ply_file
from facesphere.threads import one_native_thread
from facesphere_tasks.head.expressions import EXPRESSIONS
from facesphere_tasks.simulation import simulate_scan

COLUMNS = ("path", "subject", "split", "session", "expression")
THREADS = 2
"""Part of the work holds the GIL, for which more threads would only queue."""


def write_scans(folder: str | Path, people: int = 50, takes: int = 6, seed: int = 0) -> Path:
    """Write PLY scans of the built-in head, a folder a person, and return their manifest's path.

    A person's first half of the takes is one session and the rest another. Every second take has
    an expression, and every second person is for training.
    """
    folder = Path(folder)
    # The matrices are too small for BLAS to share out, so threads take a person each.
    with one_native_thread(), ThreadPoolExecutor(THREADS) as pool:
        rows = [*pool.map(partial(_write_person, folder, takes, seed), range(people))]
    manifest = folder / "manifest.csv"
    with manifest.open("w", newline="") as file:
        csv.writer(file).writerows([COLUMNS, *chain.from_iterable(rows)])
    return manifest


def _write_person(folder: Path, takes: int, seed: int, person: int) -> list[tuple[str, ...]]:
    """Returns the rows of the manifest."""
    subject, rows = f"person{person:03d}", list[tuple[str, ...]]()
    moods = [name for name in EXPRESSIONS if name != "neutral"]
    (folder / subject).mkdir(parents=True, exist_ok=True)
    for take in range(takes):
        expression = moods[(person + take) % len(moods)] if take % 2 else "neutral"
        path = f"{subject}/take{take:02d}.ply"
        (folder / path).write_bytes(ply_file(simulate_scan(person, take, seed, expression)))
        session = "first" if 2 * take < takes else "second"
        rows.append((path, subject, "test" if person % 2 else "train", session, expression))
    return rows
