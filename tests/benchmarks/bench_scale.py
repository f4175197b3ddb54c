"""Extraction and evaluation of many small simulated scans, through the command line.

    python tests/benchmarks/bench_scale.py                 # 4,000 scans, and a tenth of them
    python tests/benchmarks/bench_scale.py --scans 40000   # 800 million pairs; 6 GB of disk

Every scan is tested, so the methods that need training are left out unless --split is given.
"""

import argparse
import csv
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil

from facesphere_tasks.simulation import simulate_scan

TAKES, HEADS, POINTS = 10, 40, 6000


def write_scans(folder: Path, count: int) -> list[tuple[str, str]]:
    """Simulating each would take longer than extracting it, so people are bent copies of a few."""
    random = np.random.default_rng(0)
    heads = [[simulate_scan(head, take, 0) for take in range(2)] for head in range(HEADS)]
    rows = []
    for person in range(count // TAKES):
        (folder / f"p{person}").mkdir()
        waves, phases = random.normal(0, 0.04, (3, 3)), random.uniform(0, 7, 3)
        for take in range(TAKES):
            points = heads[person % HEADS][take % 2]
            points = points[np.sort(random.choice(len(points), POINTS, replace=False))]
            points = points + 1.5 * np.sin(points @ waves + phases)
            rows.append((f"p{person}/{take}.npy", f"p{person}"))
            np.save(folder / rows[-1][0], points.astype(np.float32))
    return rows


def write_manifest(file: Path, rows: list[tuple[str, str]]) -> Path:
    with file.open("w", newline="") as text:
        csv.writer(text).writerows([("path", "subject"), *rows])
    return file


def measure(*arguments: object) -> tuple[float, float, float]:
    """Seconds, and the peak resident GB of the command and of its largest worker."""
    start, own, worker = time.perf_counter(), 0, 0
    command = [sys.executable, "-m", "facesphere", *map(str, arguments), "--quiet"]
    process = psutil.Popen(command, stdout=subprocess.DEVNULL)
    while process.poll() is None:
        with suppress(psutil.Error):
            own = max(own, process.memory_info().rss)
            worker = max([worker, *(child.memory_info().rss for child in process.children())])
        with suppress(psutil.TimeoutExpired):
            process.wait(0.2)
            break
    if process.wait():
        sys.exit(f"failed: {' '.join(command)}")
    return time.perf_counter() - start, own / 1e9, worker / 1e9


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scans", type=int, default=4000)
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--methods", default="", help="by default, all")
    parser.add_argument("--split", action="store_true", help="train on half the people")
    parser.add_argument("--folder", help="where the temporary files go")
    options = parser.parse_args()
    workers = ("--workers", options.workers)
    with tempfile.TemporaryDirectory(dir=options.folder) as temporary:
        folder = Path(temporary)
        rows = write_scans(folder, options.scans)
        measure("extract", write_manifest(folder / "few.csv", rows[:4]), "--out", folder / "warm")

        print(f"{'step':22}{'scans':>8}{'s':>8}{'ms a scan':>11}{'client GB':>11}{'worker GB':>11}")

        def step(name: str, scans: int, *arguments: object) -> None:
            seconds, own, worker = measure(*arguments, *workers)
            each = 1000 * seconds / scans
            print(f"{name:22}{scans:8,}{seconds:8.1f}{each:11.2f}{own:11.2f}{worker:11.2f}")

        for scans in (len(rows) // 10, len(rows)):
            study = folder / f"study{scans}"
            extract = ("extract", write_manifest(folder / "all.csv", rows[:scans]), "--out", study)
            step("extract", scans, *extract)
        step("extract, unchanged", scans, *extract)
        split = f"evaluation.split={'seeded' if options.split else 'none'}"
        step("evaluate", scans, "evaluate", study, "--set", split, "--methods", options.methods)

        import facesphere

        done = facesphere.Study.open(study)
        pairs = {m["genuine_pairs"] + m["impostor_pairs"] for m in done.results["methods"].values()}
        files = [file.stat().st_size for file in study.rglob("*") if file.is_file()]
        print(f"{done.scans.ok.sum():,} scans accepted; {max(pairs):,} pairs for each of")
        print(f"  {', '.join(done.results['methods'])}")
        print(f"The study: {len(files):,} files, {sum(files) / scans / 1000:.0f} kB a scan")


if __name__ == "__main__":
    main()
