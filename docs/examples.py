"""Run the manual's worked examples, paste their output into its pages, and draw its pictures.

    python docs/examples.py

It needs facesphere installed, and `chromium` for the pictures of the two pages. Every face is
simulated. In a `console` block, lines that start with `$ ` are run and all others are replaced.
"""

import re
import shutil
import subprocess
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter
from PIL import Image

import facesphere
from facesphere_tasks.alignment import align_face
from facesphere_tasks.descriptors.patterns import pattern_codes
from facesphere_tasks.head.expressions import EXPRESSIONS
from facesphere_tasks.head.meshes import ellipsoid
from facesphere_tasks.head.people import average_population, draw_person
from facesphere_tasks.maps.grid import MASK
from facesphere_tasks.maps.shading import shade
from facesphere_tasks.maps.spherical import spherical_depth_map
from facesphere_tasks.simulation.sensors import Sensor
from facesphere_tasks.simulation.sittings import sit

DOCS = Path(__file__).parent
PAGES = ("first-study.md", "experiments.md", "recognition.md", "collection.md")
"""In the order in which their examples build on each other."""
CONSOLE = re.compile(r"^```console\n(.*?)^```", re.S | re.M)
PROGRESS = re.compile(r"^(Dashboard: .*|.*\.\.\.|  [\d,]+ of [\d,]+ scans)\n", re.M)


def run(command, folder):
    done = subprocess.run(command, shell=True, cwd=folder, stdout=subprocess.PIPE, check=True)
    output = PROGRESS.sub("", done.stdout.decode("utf-8-sig").replace("\r", ""))
    return re.sub(r" +$", "", output.replace(str(folder), "…"), flags=re.M)


def rerun(folder, block):
    lines = []
    for command in re.findall(r"^\$ (.*)", block[1], re.M):
        print("$", command, flush=True)
        lines += [f"$ {command}\n", run(command, folder)]
        if command.startswith("facesphere run"):
            screenshot(folder / "study/report.html", 696)
        if command.startswith("facesphere audit"):  # on a copy, which later examples do not see
            shutil.copytree(folder / "study", folder / "audited")
            run("facesphere evaluate audited --methods surface", folder)
            screenshot(folder / "audited/review.html", 750)
        if "--sweep" in command:
            shutil.copyfile(
                folder / "study/experiments/degrees/plot.svg", DOCS / "pictures/degrees.svg"
            )
    return f"```console\n{''.join(lines)}```"


def screenshot(page, height):
    file = page.with_suffix(".png")
    options = ["--headless", "--no-sandbox", "--hide-scrollbars", f"--window-size=1000,{height}"]
    browser = ["chromium", *options, f"--screenshot={file}", page.as_uri()]
    subprocess.run(browser, check=True, capture_output=True)
    keep(file)
    file.unlink()


def keep(file):
    """Into docs/pictures, at most 1,000 pixels wide and in 256 colours, to keep it small."""
    picture = Image.open(file).convert("RGB")
    picture.thumbnail((1000, 1000), Image.Resampling.LANCZOS)
    picture = picture.quantize(256, Image.Quantize.MAXCOVERAGE, kmeans=3)
    picture.save(DOCS / "pictures" / file.name, optimize=True)


def overview(study):
    """The README's picture."""
    figure = Figure((10, 3.5), layout="constrained")
    left, right = figure.subfigures(1, 2, width_ratios=(1.75, 1))
    for axes, row in zip(left.subplots(2, 4), (14, 49), strict=True):
        found = facesphere.inspect(study.scans[row].location)
        image, (x, y, z) = found.face.image, found.scan.points.T
        axes[0].scatter(x, y, 2, z, cmap="cividis", vmin=-70, vmax=0, linewidths=0)
        axes[0].set_aspect("equal")
        axes[1].imshow(shade(*image))
        axes[2].imshow(spherical_depth_map(image))
        codes = pattern_codes(image.depth / 0.35, 8, 2)[0]
        axes[3].imshow(np.where(MASK, codes, np.nan), cmap="bone")
    for ax in left.axes:
        ax.set_axis_off()
    for ax, title in zip(left.axes, ("Scan", "Aligned", "Spherical depth", "3DLBP"), strict=False):
        ax.set_title(title, fontsize=11)

    ax = right.subplots()
    for name in ("fused", "surface", "shf", "lbp3d"):
        roc, line = study.results["methods"][name]["roc"], "--" if name == "surface" else "-"
        ax.semilogx(roc["far"], roc["vr"], line, label=name, linewidth=2)
    ax.set(xlim=(1e-3, 1), ylim=(0.5, 1.01), xlabel="False accept rate", ylabel="Verification rate")
    ax.set_title("The demo's simulated faces", fontsize=11)
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    ax.spines[["top", "right"]].set_visible(False)
    ax.legend(frameon=False)
    return figure


def finding():
    """Hard scans of one person, and the range image of each."""
    camera = Sensor(distance=540, pixel=1.6, noise=1.2, blur=1.0, ripple=0.5, flying=0.25)
    cases = {
        "Plain": (Sensor(), "neutral", (0, 0, 0), None),
        "On its side": (Sensor(), "happy", (15, 10, 100), None),
        "In profile": (Sensor(), "neutral", (80, 0, 0), None),
        "Covered": (Sensor(), "neutral", (-10, 0, 0), ellipsoid((0, -55, -22), (55, 32, 24))),
        "Noisy": (camera, "neutral", (0, 10, 0), None),
    }
    rng = np.random.default_rng(0)
    head, figure = draw_person(rng, average_population()), Figure((10, 4), layout="constrained")
    for (above, below), title in zip(figure.subplots(2, len(cases)).T, cases, strict=True):
        sensor, expression, angles, cover = cases[title]
        points = sit(rng, head, sensor, EXPRESSIONS[expression], np.array(angles), cover).points
        face, (x, y, z) = align_face(points), points.T
        above.scatter(x, y, 2, z, cmap="cividis", vmin=z.max() - 90, linewidths=0)
        above.plot(*face.nose[:2], "r+", markersize=10)
        above.set(title=title, aspect="equal", xlim=(-140, 110), ylim=(-115, 135))
        below.imshow(shade(*face.image))
    for ax in figure.axes:
        ax.set_axis_off()
    return figure


def main():
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary).resolve()
        for page in (DOCS / name for name in PAGES):
            page.write_text(CONSOLE.sub(partial(rerun, folder), page.read_text("utf-8")), "utf-8")
        overview(facesphere.Study.open(folder / "facesphere-demo")).savefig(folder / "overview.png")
        finding().savefig(folder / "finding.png")
        for name in ("overview.png", "finding.png", "stages.png", "pair.png"):
            keep(folder / name)


if __name__ == "__main__":
    main()
