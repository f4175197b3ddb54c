"""`facesphere extract` as a user runs it, against its kernels, other libraries and another release.

    python tests/benchmarks/bench_extract.py [SOURCE] [--against OTHER/bin/facesphere]

Every side gets every core. The command's time is the whole wait, from its start to a finished
study. The kernels and the chains of libraries (see bench_scan.py) are timed on a sample, once they
are loaded, and store nothing. The chains need PLY scans in millimetres that face +z, and open3d,
pyshtools and scikit-image. Without a source, 2,000 scans are simulated.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from functools import cache, partial
from importlib.util import find_spec
from multiprocessing import get_context
from pathlib import Path

from dask.system import CPU_COUNT

from facesphere.datasets import SourceSettings, catalogue
from facesphere.datasets.demo import write_scans
from facesphere.methods.recipe import make_recipe
from facesphere.processes import ALLOCATOR, ONE_THREAD
from facesphere.settings import Settings
from facesphere_tasks.alignment import align_face
from facesphere_tasks.errors import Refusal
from facesphere_tasks.matching import surface
from facesphere_tasks.readers import read_scan

KERNEL_SCANS, CHAIN_SCANS = 400, 12
"""For each core."""
CHAINS = {"libraries, each step on the whole scan": False, "libraries, cropping first": True}


@cache
def recipe():
    return make_recipe(Settings())


def kernels(locations):
    """All that `extract` computes: the range images, descriptors and templates."""
    for start in range(0, len(locations), surface.BATCH):
        images = []
        for scan in map(read_scan, locations[start : start + surface.BATCH]):
            with suppress(Refusal):
                images.append(align_face(scan.surface_points(), scan.unit_mm).image)
        if arrays := recipe().arrays(images):
            surface.surface_templates(arrays["depth"], arrays["seen"])


def chain(crop_first, locations):
    from bench_scan import peer_chain

    for location in locations:
        peer_chain(location, crop_first)


def cache_files(locations):
    for location in locations:
        Path(location).read_bytes()


def loop_seconds(work, locations):
    cache_files(locations)
    work(locations[:1])
    start = time.perf_counter()
    work(locations)
    return time.perf_counter() - start


def on_every_core(work, locations, sample):
    """The seconds that all the scans would take, shared out perfectly among the cores."""
    chosen = locations[:: max(1, len(locations) // (sample * CPU_COUNT))]
    shares = [chosen[core::CPU_COUNT] for core in range(min(CPU_COUNT, len(chosen)))]
    with ProcessPoolExecutor(CPU_COUNT, get_context("spawn")) as pool:
        seconds = sum(pool.map(partial(loop_seconds, work), shares))
    return seconds / len(chosen) * len(locations) / CPU_COUNT


def extract(command, environment, source, study):
    """Seconds on the clock; and of processor time, which other work disturbs less."""
    shutil.rmtree(study, ignore_errors=True)
    before, start = os.times(), time.perf_counter()
    words = [*command, "extract", source, "--out", study, "--quiet"]
    subprocess.run(words, check=True, env=environment)
    seconds, after = time.perf_counter() - start, os.times()
    return seconds, sum(after[2:4]) - sum(before[2:4])


def race_commands(options, source, locations, folder):
    """The best of each command's rounds, taken in turn, with kernels compiled and files cached."""
    usual = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
    commands = {"facesphere extract": ([sys.executable, "-m", "facesphere"], usual)}
    if options.against:
        its_own = {name: value for name, value in usual.items() if name != "PYTHONPATH"}
        commands["the other facesphere"] = [options.against], its_own
    (few := folder / "few").mkdir()
    shutil.copy(locations[0], few)
    times = {name: [] for name in commands}
    for command in commands.values():
        extract(*command, few, folder / "study")
    for _ in range(options.rounds):
        for name, command in commands.items():
            cache_files(locations)
            times[name].append(extract(*command, source, folder / "study"))
    return {name: min(rounds) for name, rounds in times.items()}


def main():
    formatter = argparse.RawDescriptionHelpFormatter
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=formatter)
    parser.add_argument("source", nargs="?")
    parser.add_argument("--against", metavar="COMMAND", help="another installation's facesphere")
    parser.add_argument("--rounds", type=int, default=1)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        source = options.source or write_scans(folder / "scans", 200, 10)
        locations = [entry.location for entry in catalogue(str(source), SourceSettings()).entries]
        commands = race_commands(options, source, locations, folder)
        ours = commands["facesphere extract"][0]

        def row(title, seconds, more=""):
            each = 1000 * seconds * CPU_COUNT / len(locations)
            print(f"{title:40}{seconds:9.1f}{each:17.1f}{seconds / ours:10.2f}x{more}", flush=True)

        print(f"{len(locations):,} scans on {CPU_COUNT} cores")
        print(f"{'':40}{'Seconds':>9}{'ms a scan a core':>17}{'To extract':>11}{'CPU s':>9}")
        for name, (seconds, processor) in commands.items():
            row(name, seconds, f"{processor:9.1f}")
        os.environ.update({name: str(value) for name, value in (ALLOCATOR | ONE_THREAD).items()})
        row("its kernels alone", alone := on_every_core(kernels, locations, KERNEL_SCANS))
        if locations[0].endswith(".ply") and find_spec("open3d"):
            for name, crop_first in CHAINS.items():
                row(name, on_every_core(partial(chain, crop_first), locations, CHAIN_SCANS))
        else:
            print("The chains of libraries are left out: they need PLY scans and open3d.")
        print(f"extract takes {ours / alone - 1:.0%} longer than its kernels.")


if __name__ == "__main__":
    main()
