"""Each method's accuracy on simulated people, as a Markdown table. It needs no data.

Each seed draws a population from the project's own head. Its people are scanned by a studio scanner
and, apart from that, by a depth camera. `facesphere.run` trains on half of them and tests the rest.

None of these people was trained on, but the shipped matcher was trained on others of the same head,
seen by the same sensor models. So the table flatters `surface` and `fused`.
"""

import argparse
import csv
import sys
import tempfile
from pathlib import Path

import numpy as np

import facesphere
from facesphere.threads import one_native_thread
from facesphere_tasks.head.expressions import EXPRESSIONS, grimace
from facesphere_tasks.head.people import draw_person, draw_population
from facesphere_tasks.simulation.covers import draw_cover
from facesphere_tasks.simulation.sensors import Sensor
from facesphere_tasks.simulation.sittings import sit

STREAM = 2013
"""The first word of every random seed here. That of the matcher's training people is 0."""
SENSORS = {
    "Scanner": Sensor(),
    "Depth camera": Sensor(
        distance=540,
        pixel=1.3,
        noise=0.22,
        blur=1.8,
        ripple=0.46,
        step=0.6,
        distortion=0.75,
        steepest=3.75,
        flying=0.25,
    ),
}
"""The camera is the median of the structured-light and stereo cameras that `draw_camera` draws."""
FIGURES = {"vr_at_far_0.001": "VR at 0.1% FAR", "rank1": "rank 1"}
EXPRESSIVE, TURNED, COVERED = 0.6, 0.25, 0.15
"""The shares of a person's later scans with an expression, a yaw of up to 60°, and a cover."""


def scan(rng, head, sensor, is_first):
    """(N, 3) points in mm. A first scan, which is enrolled, is neutral, frontal and uncovered."""
    actions, angles, cover = {}, rng.normal(0, (5, 5, 3)), None
    if not is_first:
        if rng.random() < EXPRESSIVE:
            named = EXPRESSIONS[rng.choice([name for name in EXPRESSIONS if name != "neutral"])]
            actions = named if rng.random() < 0.5 else grimace(rng)
        if rng.random() < TURNED:
            angles[0] = rng.uniform(-60, 60)
        if rng.random() < COVERED:
            cover = draw_cover(rng)
    return sit(rng, head, sensor, actions, angles, cover).points


def write_set(folder, seed, sensor, people, takes):
    """Scans and their manifest. With one seed, every sensor sees the same people."""
    population = draw_population(np.random.default_rng([STREAM, seed]))
    rows = [("path", "subject", "split")]
    for person in range(people):
        head = draw_person(np.random.default_rng([STREAM, seed, person + 1]), population)
        for take in range(takes):
            rng = np.random.default_rng([STREAM, seed, person + 1, take + 1])
            path = f"{person}_{take}.npy"
            np.save(folder / path, scan(rng, head, sensor._replace(serial=seed), take == 0))
            rows.append((path, f"person{person}", "test" if person % 2 else "train"))
    with open(folder / "manifest.csv", "w", newline="") as file:
        csv.writer(file).writerows(rows)
    return folder / "manifest.csv"


def measure(seed, sensor, people, takes):
    with tempfile.TemporaryDirectory() as folder:
        with one_native_thread():
            manifest = write_set(Path(folder), seed, sensor, people, takes)
        return dict(facesphere.run(manifest, Path(folder, "study"), dashboard=False, quiet=True))


def table(results):
    """From each sensor's results, one a seed. The best method on the first sensor comes first."""

    def values(sensor, method, figure):
        return 100 * np.array([own["methods"][method][figure] for own in results[sensor]])

    columns = [(sensor, figure) for sensor in results for figure in FIGURES]
    sensor, figure = columns[0]
    methods = sorted(results[sensor][0]["methods"], key=lambda m: -values(sensor, m, figure).mean())
    rows = [["Method", *(f"{sensor}: {FIGURES[figure]}" for sensor, figure in columns)]]
    rows.append(["---"] * len(rows[0]))
    for method in methods:
        cells = (values(sensor, method, figure) for sensor, figure in columns)
        rows.append(
            [f"`{method}`", *(f"{v.mean():.1f} ({min(v):.1f}–{max(v):.1f})" for v in cells)]
        )
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, nargs="+", default=[1, 2, 3])
    parser.add_argument("--people", type=int, default=80)
    parser.add_argument("--takes", type=int, default=5, help="scans of each person")
    options = parser.parse_args()
    results = {name: [] for name in SENSORS}
    for name, sensor in SENSORS.items():
        for seed in options.seeds:
            print(f"{name}, seed {seed}...", file=sys.stderr, flush=True)
            results[name].append(measure(seed, sensor, options.people, options.takes))

    every = [own for runs in results.values() for own in runs]
    refused, scans = (sum(own["data"][key] for own in every) for key in ("refused", "scans"))
    print(table(results))
    print(
        f"\nSimulated scans: {options.takes} each of {options.people} people, half of them tested. "
        f"In percent, as the mean and range over seeds {', '.join(map(str, options.seeds))}. "
        f"Refused, and counted as errors: {refused:,} of {scans:,} scans."
    )


if __name__ == "__main__":
    main()
