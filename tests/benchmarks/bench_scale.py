"""Many small simulated scans through the commands: each one's time, and every process's memory.

    python tests/benchmarks/bench_scale.py                               # 4,000 scans
    python tests/benchmarks/bench_scale.py --scans 200000 --keep big     # up to 30 GB of disk
    python tests/benchmarks/bench_scale.py --keep big --steps more,identify

The steps, in their order: write, extract, unchanged, source (ten more scans as a new source), more
(ten more in the big source, spread through it), identify, verify, audit, evaluate, trained
(identify again), check, forget. With --keep, a step that
was interrupted goes on from where it stopped.
"""

import argparse
import secrets
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from functools import cache, partial
from pathlib import Path

import numpy as np
import psutil
from scipy.ndimage import map_coordinates
from scipy.spatial.transform import Rotation

from facesphere.threads import one_native_thread
from facesphere_tasks.head.chart import AROUND, HEIGHT
from facesphere_tasks.head.people import average_population, draw_person

TAKES = 10
SPACING_MM = 2.9
"""About 3,200 points, or 20 kB, a scan."""
UNIT_MM = 0.01
UNIT = ("--unit", str(UNIT_MM))
STEPS = ["write", "extract", "unchanged", "source", "more", "identify", "verify"]
STEPS += ["audit", "evaluate", "trained", "check", "forget"]
PLY = (
    "ply\nformat binary_little_endian 1.0\nelement vertex {}\n"
    "property short x\nproperty short y\nproperty short z\nend_header\n"
)


@cache
def face_places() -> list[np.ndarray]:
    """Rows and columns of the head's chart, evenly spaced over the face."""
    height, around = np.mgrid[-84:86:SPACING_MM, -92:92:SPACING_MM].reshape(2, -1)
    inside = (height / 92) ** 2 + (around / 96) ** 2 < 1
    axes = (height[inside], HEIGHT), (around[inside], AROUND)
    return [np.interp(mm, axis, range(len(axis))) for mm, axis in axes]


def write_person(folder: Path, person: int, takes: list[int]) -> list[Path]:
    """The built-in head's skin, sampled and turned. A sensor would take longer than `extract`."""
    (home := folder / f"p{person:06}").mkdir(parents=True, exist_ok=True)
    files = [home / f"scan{take}.ply" for take in takes]
    if all(file.exists() and file.stat().st_size for file in files):
        return files
    with one_native_thread():
        head = draw_person(np.random.default_rng([0, person]), average_population())
        skin = np.stack([map_coordinates(axis, face_places(), order=1) for axis in head], 1)
        for take, file in zip(takes, files, strict=True):
            random = np.random.default_rng([1, person, take])
            waves, phases = random.normal(0, 0.04, (3, 3)).astype("f4"), random.random(3, "f4")
            points = skin + 0.4 * np.sin(skin @ waves + 7 * phases)  # the day's face
            turn = Rotation.from_euler("YXZ", random.normal(0, (8, 6, 4)), degrees=True)
            points = points @ turn.as_matrix().astype("f4")
            points[:, 2] += 0.15 * random.standard_normal(len(points), "f4")
            counts = np.rint(points / UNIT_MM).astype("<i2")
            file.write_bytes(PLY.format(len(points)).encode() + counts.tobytes())
    return files


def write_manifest(folder: Path) -> None:
    files = sorted(file.relative_to(folder).as_posix() for file in folder.glob("scans/*/*.ply"))
    rows = "".join(f"{file},{file.split('/')[1]}\n" for file in files)
    (folder / "list.csv").write_text(f"path,subject\n{rows}")


def peak_gb(process: psutil.Process) -> float:
    """Linux keeps each process's peak. Elsewhere it is sampled."""
    with suppress(OSError, IndexError):
        status = Path(f"/proc/{process.pid}/status").read_text()
        return int(status.split("VmHWM:")[1].split()[0]) * 1024 / 1e9
    return process.memory_info().rss / 1e9


def measure(title: str, log: Path, *arguments: object) -> str:
    """Run a command, print its time and peak memory, and return what it said."""
    command = [sys.executable, "-m", "facesphere", *map(str, arguments)]
    peaks, ended, least_free = {}, threading.Event(), [shutil.disk_usage(log.parent).free] * 2

    def watch() -> None:
        while not ended.wait(0.2):
            least_free[1] = min(least_free[1], shutil.disk_usage(log.parent).free)
            with suppress(psutil.Error):
                for each in (process, *process.children(recursive=True)):
                    peaks[each.pid] = max(peaks.get(each.pid, 0), peak_gb(each))

    with log.open("w") as output:
        start = time.perf_counter()
        child = subprocess.Popen(command, stdout=output, stderr=subprocess.STDOUT)
        process, watcher = psutil.Process(child.pid), threading.Thread(target=watch, daemon=True)
        watcher.start()
        status, seconds = child.wait(), time.perf_counter() - start
    ended.set()
    watcher.join()
    own, disk = peaks.pop(child.pid, 0), (least_free[0] - least_free[1]) / 1e9
    others = " ".join(f"{peak:.2f}" for peak in sorted(peaks.values(), reverse=True))
    print(f"{title:28}{seconds:9.1f}{disk:9.1f}{own:12.2f}  {others}", flush=True)
    if status:
        print(f"  FAILED with status {status}: {' '.join(command)}\n{log.read_text()[-2000:]}")
    return log.read_text()


def run(step: str, folder: Path, options: argparse.Namespace) -> None:
    scans, study = folder / "scans", folder / "study"
    workers = ("--workers", options.workers) if options.workers else ()
    source = scans if options.source == "folder" else folder / "list.csv"
    command = partial(measure, step, folder / f"{step}.log")
    people, fresh = len(list(scans.glob("p*"))), 10**6 + secrets.randbelow(10**9)
    if step == "write":
        with ProcessPoolExecutor(options.workers) as pool:
            write = partial(write_person, scans, takes=list(range(1, TAKES + 1)))
            list(pool.map(write, range(options.scans // TAKES), chunksize=20))
        write_manifest(folder)
        few = write_person(folder / "few", 0, [1, 2])  # so that the kernels are compiled
        quietly = partial(subprocess.run, check=True, capture_output=True)
        for words in (["extract", folder / "few", "-o"], ["identify"]):
            probe = few[:1] if words == ["identify"] else []
            quietly([sys.executable, "-m", "facesphere", *words, folder / "warm", *probe, *UNIT])
    elif step in ("identify", "trained"):
        [probe] = write_person(folder / "probes", people // 2, [fresh])
        for _ in range(2):  # the first may have to wait for the disk
            said = command("identify", study, probe, *UNIT)
        print(f"  {said.splitlines()[0].rpartition(': ')[2]}, who is {probe.parent.name}")
    elif step == "verify":
        command("verify", *sorted(scans.glob("p000000/*"))[:2], "--study", study, *UNIT)
    elif step == "forget":
        command("forget", study, "p000001")
    elif step in ("audit", "check"):
        command(step, study, *workers)
    elif step == "evaluate":
        share = f"evaluation.train_share={options.train_share}"
        said = command("evaluate", study, "--methods", options.methods, "--set", share, *workers)
        print(*(f"  {line}" for line in said.splitlines()[-5:-2]), sep="\n")
    else:
        if step == "source":
            source = folder / f"source{fresh}"
            write_person(source, fresh, list(range(10)))
        if step == "more":
            for person in np.linspace(0, people - 1, 10).astype(int).tolist():
                write_person(scans, person, [fresh])
            write_manifest(folder)
        said = command("extract", source, "--out", study, *UNIT, *workers)
        print(*(f"  {line}" for line in said.splitlines() if line.startswith("The study holds")))


def main() -> None:
    formatter = argparse.RawDescriptionHelpFormatter
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=formatter)
    parser.add_argument("--scans", type=int, default=4000)
    parser.add_argument("--workers", type=int, help="by default, as the commands choose")
    parser.add_argument("--source", choices=["manifest", "folder"], default="manifest")
    parser.add_argument("--methods", default="surface,fused")
    parser.add_argument("--train-share", type=float, default=0.5)
    parser.add_argument("--steps", default=",".join(STEPS))
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="work here, and delete nothing")
    options = parser.parse_args()
    if unknown := set(options.steps.split(",")) - set(STEPS):
        parser.error(f"there is no step {min(unknown)!r}")
    with tempfile.TemporaryDirectory() as temporary:
        folder = (options.keep or Path(temporary)).resolve()
        print(f"{'Step':28}{'Seconds':>9}{'Disk GB':>9}{'Command GB':>12}  Other processes GB")
        for step in options.steps.split(","):
            run(step, folder, options)
        for name in ("scans", "study"):
            sizes = [file.stat().st_size for file in (folder / name).rglob("*") if file.is_file()]
            print(f"{name}: {len(sizes):,} files, {sum(sizes) / 1e9:.2f} GB")


if __name__ == "__main__":
    main()
