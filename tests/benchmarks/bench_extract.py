"""What `extract` costs beyond reading, aligning and describing; and how it scales with workers.

    python tests/benchmarks/bench_extract.py [SOURCE]

Without a source, 2,000 scans are simulated.
"""

import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

from facesphere.cluster.pool import ALLOCATOR
from facesphere.datasets import SourceSettings, catalogue
from facesphere.datasets.demo import write_scans

SAMPLE = 300


def kernel_seconds(locations: list[str]) -> float:
    """For one scan, in a plain loop with nothing stored."""
    from facesphere.methods.recipe import make_recipe
    from facesphere.settings import Settings
    from facesphere.threads import one_native_thread
    from facesphere_tasks.alignment import align_face
    from facesphere_tasks.errors import Refusal
    from facesphere_tasks.readers import read_scan

    settings, seconds = Settings(), []
    with one_native_thread():
        for location in locations[:20] + locations:
            start = time.perf_counter()
            try:
                scan = read_scan(location)
                image = align_face(scan.surface_points(), scan.unit_mm).image
                make_recipe(settings).arrays([image])
            except Refusal:
                pass
            seconds.append(time.perf_counter() - start)
    return sum(seconds[-len(locations) :]) / len(locations)


def timed(*arguments: object) -> float:
    start = time.perf_counter()
    subprocess.run([sys.executable, *map(str, arguments)], check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - start


def child_seconds() -> float:
    """Processor time, which other work on the machine disturbs less than it does the clock."""
    times = os.times()
    return times.children_user + times.children_system


def main() -> None:
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        source = sys.argv[1] if sys.argv[1:] else write_scans(folder / "scans", 200, 10)
        locations = [entry.location for entry in catalogue(str(source), SourceSettings()).entries]
        for location in locations:
            Path(location).read_bytes()  # so that every step finds them in the page cache
        os.environ.update({name: str(value) for name, value in ALLOCATOR.items()})
        with ProcessPoolExecutor(1, get_context("spawn")) as pool:
            sample = locations[:: max(1, len(locations) // SAMPLE)]
            kernels = pool.submit(kernel_seconds, sample).result()

        def extract(workers: int) -> float:
            out = folder / f"study{workers}"
            return timed("-m", "facesphere", "extract", source, "--out", out, "--workers", workers)

        one, before = extract(1), child_seconds()
        two, processor = extract(2), child_seconds() - before
        again = extract(2)
    total = kernels * len(locations)
    print(f"{len(locations):,} scans; the kernels alone take {1000 * kernels:.1f} ms a scan")
    print(f"extract, one worker   {one:7.2f} s   {1 - total / one:.0%} outside the kernels")
    print(f"extract, two workers  {two:7.2f} s   {1 - total / 2 / two:.0%} outside the kernels")
    print(f"  its processor time  {processor:7.2f} s   {1 - total / processor:.0%} outside them")
    print(f"two against one       {one / two:7.2f} x")
    print(f"extract, unchanged    {again:7.2f} s")
    print(f"facesphere --help     {timed('-m', 'facesphere', '--help'):7.2f} s")
    print(f"import facesphere     {timed('-c', 'import facesphere'):7.2f} s")


if __name__ == "__main__":
    main()
