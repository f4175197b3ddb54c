"""Time and memory of `evaluate` as the number of pairs grows, on worker processes.

    python tests/benchmarks/bench_pairs.py [--scans 8000] [--workers 2] [--methods shf,lbp3d]

The study holds random descriptors of the real widths, so no scan is read. `--scans 40000` makes
800 million pairs. A quarter as many scans again are trained on.
"""

import argparse
import resource
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

import numpy as np

from facesphere.cluster.local import LocalCluster
from facesphere.cluster.pool import Pool
from facesphere.settings import Settings
from facesphere.study import ScanRecord

sys.path.insert(0, str(Path(__file__).parents[1]))
from support import evaluate, write_study

WIDTHS = {"shf": 676, "gsgf": 448, "lbp": 295, "lbp3d": 1180}
TAKES, BATCH = 10, 1000


def random_study(folder, tested):
    rng = np.random.default_rng(0)
    records = [
        ScanRecord(
            path=f"{row}.ply",
            subject=str(row // TAKES),
            labels={
                "split": "test" if row < tested else "train",
                "session": str(row % 2),
                "expression": "smile" if row % 3 == 2 else "neutral",
            },
            key=str(row),
            fingerprint=str(row),
        )
        for row in range(tested * 5 // 4)
    ]

    def random_batch(start):
        batch = records[start : start + BATCH]
        arrays = {}
        for name, width in WIDTHS.items():
            identity = np.repeat(rng.random((BATCH // TAKES, width), "f4"), TAKES, 0)[: len(batch)]
            arrays[name] = identity + 2 * rng.random(identity.shape, "f4")
        return [record.key for record in batch], arrays

    return write_study(folder, records, map(random_batch, range(0, len(records), BATCH)))


def peak_megabytes():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scans", type=int, default=8000)
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--methods", default="shf,shf_relieff,shf_mrmr,gsgf,lbp,lbp3d,gsgf_lbp3d")
    arguments = parser.parse_args()
    methods = arguments.methods.split(",")
    with tempfile.TemporaryDirectory() as folder:
        study = random_study(folder, arguments.scans)
        with ExitStack() as stack:
            cluster = LocalCluster(stack, Pool())
            cluster.grow(arguments.workers)
            cluster.await_workers()
            client = cluster.client
            start = time.perf_counter()
            evaluate(study, Settings(), client, methods=methods)
            seconds = time.perf_counter() - start
            peak = max(client.run(peak_megabytes).values())
            busy = sum(client.run(time.process_time).values())
    pairs = arguments.scans * (arguments.scans - 1) // 2
    print(f"pairs                    {pairs:14,}")
    print(f"methods                  {len(methods):14}")
    print(f"seconds                  {seconds:14.1f}")
    print(f"CPU ns a pair a method   {busy / pairs / len(methods) * 1e9:14.1f}")
    print(f"peak of a worker, MB     {peak:14,}")
