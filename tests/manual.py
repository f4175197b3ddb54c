"""Running the examples of a manual: today's, or a release's."""

import io
import re
import shlex
import shutil

import numpy as np
import pytest

import facesphere
from facesphere.cli import main
from facesphere.datasets.demo import write_scans


def blocks(page, language):
    fenced = re.findall(r"^```(\w*)\n(.*?)^```", page.read_text("utf-8"), re.S | re.M)
    return [text for kind, text in fenced if kind in language]


def commands(page):
    """The words of each `facesphere` command in the blocks that show no output."""
    lines = "".join(blocks(page, ("", "sh"))).replace("\\\n", "").splitlines()
    return [shlex.split(line, comments=True) for line in lines if line.startswith("facesphere ")]


def run_examples(root, *pages):
    names = {"__name__": "example"}
    for page in pages:
        for example in blocks(root / "docs" / page, ("python",)):
            exec(example, names)
    return names


def run_manual(root):
    """The Python examples of release 0.1.0's docs, from a folder that holds `scans`."""
    names = run_examples(root, "api.md", "study-format.md")
    assert names["accepted"].shape == names["shf"].shape == (12, 676)
    assert "profile" in names["results"]["methods"]
    assert "coarse" in run_examples(root, "evaluation.md")["results"]["methods"]
    assert run_examples(root, "recognition.md")["result"].match

    names = run_examples(root, "architecture.md")
    assert "outline" in names["results"]["methods"]
    check_reader(names)


def check_reader(names):
    """The reader that architecture.md defines."""
    raw = io.BytesIO((2).to_bytes(4, "little") + np.arange(6, dtype="<f4").tobytes())
    assert names["read_raw"](names["Source"](raw)).points.tolist() == [[0, 1, 2], [3, 4, 5]]


def run_recognition_commands(root):
    """The commands in that release's page on `verify` and `identify`."""
    manifest = write_scans("people", people=12, takes=2, seed=8)
    facesphere.run(manifest, "study", settings={"evaluation.methods": ["fused"]}, quiet=True)
    for name, take in {"a": 0, "b": 1, "probe1": 0, "probe2": 1}.items():
        shutil.copy(f"people/person001/take0{take}.ply", f"{name}.ply")
    for view in ("left", "front", "right"):
        shutil.copy("a.ply", f"{view}.ply")
    shutil.copytree("scans/person000", "newcomers/newcomer")
    shutil.copytree("scans", "other")
    shutil.copytree("study/model", "saved")
    for _, *arguments in commands(root / "docs/recognition.md"):
        with pytest.raises(SystemExit) as stop:
            main(arguments)
        assert stop.value.code == 0, arguments
    subjects = set(facesphere.Study.open("study").scans.subject)
    assert "newcomer" in subjects
    assert "person007" not in subjects
