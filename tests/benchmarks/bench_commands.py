"""How long a user waits: each command from the shell, and a search of 100,000 templates.

python tests/benchmarks/bench_commands.py
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import plyfile

import facesphere
from facesphere.datasets.demo import write_scans
from facesphere.threads import one_native_thread
from facesphere_tasks.simulation import simulate_scan

TEMPLATES = 100_000


def wall(title, *arguments, rounds=3, target=""):
    seconds = []
    for _ in range(rounds):
        start = time.perf_counter()
        subprocess.run([sys.executable, *map(str, arguments)], check=True, capture_output=True)
        seconds.append(time.perf_counter() - start)
    print(f"{title:44}{min(seconds):9.2f} s{target:>9}")


def command(title, *arguments, **options):
    wall(title, "-m", "facesphere", *arguments, **options)


def dense_mesh(path):
    """Five million vertices and twice as many triangles."""
    points = simulate_scan(0, 0)
    points = points.repeat(5_000_000 // len(points) + 1, 0)[:5_000_000]
    points += np.random.default_rng(0).uniform(-0.4, 0.4, points.shape)
    faces = np.zeros(2 * len(points), [("vertex_indices", "i4", 3)])
    faces["vertex_indices"] = (np.arange(len(faces))[:, None] // 2 + np.arange(3)) % len(points)
    header = plyfile.PlyData(
        [
            plyfile.PlyElement.describe(points.view([(a, "f4") for a in "xyz"])[:, 0], "vertex"),
            plyfile.PlyElement.describe(faces, "face"),
        ]
    ).header
    rows = np.empty(len(faces), [("corners", "u1"), ("indices", "i4", 3)])
    rows["corners"], rows["indices"] = 3, faces["vertex_indices"]
    path.write_bytes(f"{header}\n".encode() + points.tobytes() + rows.tobytes())
    return path


def search(study, probe):
    """The study's templates are repeated to make up the number, as people of one scan each."""
    gallery = facesphere.Gallery(study)
    parts = np.array_split(np.arange(TEMPLATES), TEMPLATES // 256)
    templates = np.concatenate(gallery._held)
    gallery._held = [templates[rows % len(templates)] for rows in parts]
    gallery._parts = [("", rows) for rows in parts]
    gallery._study.scans = gallery._study.scans[np.resize(gallery._rows, TEMPLATES)]
    gallery.subjects = gallery._people = gallery._rows = np.arange(TEMPLATES)
    seconds = []
    with one_native_thread():
        for _ in range(5):
            start = time.perf_counter()
            gallery.identify(probe)
            seconds.append(time.perf_counter() - start)
    title = f"One probe file against {TEMPLATES:,}, {gallery.matcher.method.name}"
    print(f"{title:44}{min(seconds):9.3f} s{'0.05 s':>9}")


def main(folder):
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    os.environ["NUMBA_CACHE_DIR"] = str(folder / "cache")
    print(f"{'Command':44}{'Wall time':>11}{'Target':>9}")
    command("demo, compiling", "demo", "--out", folder / "cold", rounds=1, target="90 s")
    command("demo", "demo", "--out", folder / "warm", rounds=1, target="20 s")
    command("--help", "--help", target="0.3 s")
    wall("import facesphere", "-c", "import facesphere", target="0.3 s")
    for people, takes in (5, 2), (80, 5):
        scans, study = write_scans(folder / f"scans{people}", people, takes), folder / f"{people}"
        size = f"{people * takes} scans"
        command(f"extract, {size}", "extract", scans, "--out", study, rounds=1)
        command("  again", "extract", scans, "--out", study, rounds=1)
        command(f"evaluate, {size}", "evaluate", study, rounds=1)
    a, b = sorted(scans.parent.rglob("*.ply"))[:2]
    command("inspect", "inspect", a)
    command("inspect, a mesh of 5 million points", "inspect", dense_mesh(folder / "dense.ply"))
    command("verify", "verify", a, b, target="2 s")
    command("verify, with a study", "verify", a, b, "--study", study, target="2 s")
    command(f"identify, among {size}", "identify", study, a)
    search(study, a)
    command(f"forget, among {size}", "forget", study, "person000", rounds=1)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
