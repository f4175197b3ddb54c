"""A small set of simulated scans, so that trying facesphere needs no data."""

import csv
from pathlib import Path

from facesphere.datasets.ply_files import ply_file
from facesphere.threads import one_native_thread
from facesphere_tasks.head.expressions import EXPRESSIONS
from facesphere_tasks.simulation import simulate_scan


def write_scans(folder: str | Path, people: int = 50, takes: int = 6, seed: int = 0) -> Path:
    """Write PLY scans of the built-in head, a folder a person, and return their manifest's path.

    A person's first half of the takes is one session and the rest another. Every second take has
    an expression, and every second person is for training.
    """
    folder = Path(folder)
    moods = [name for name in EXPRESSIONS if name != "neutral"]
    rows = [("path", "subject", "split", "session", "expression")]
    for person in range(people):
        subject = f"person{person:03d}"
        (folder / subject).mkdir(parents=True, exist_ok=True)
        for take in range(takes):
            expression = moods[(person + take) % len(moods)] if take % 2 else "neutral"
            with one_native_thread():  # its matrices are too small to share out
                points = simulate_scan(person, take, seed, expression)
            path = f"{subject}/take{take:02d}.ply"
            (folder / path).write_bytes(ply_file(points))
            session = "first" if 2 * take < takes else "second"
            rows.append((path, subject, "test" if person % 2 else "train", session, expression))
    manifest = folder / "manifest.csv"
    with manifest.open("w", newline="") as file:
        csv.writer(file).writerows(rows)
    return manifest
