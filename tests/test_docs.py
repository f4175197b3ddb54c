"""The manual's examples run, and its links lead somewhere."""

import io
import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest

import facesphere
from facesphere.cli import main
from facesphere.cli.parser import parse
from facesphere.demo_set import write_scans

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")), *sorted(ROOT.glob("deploy/**/*.md"))]


def blocks(page, language):
    fenced = re.findall(r"^```(\w*)\n(.*?)^```", (ROOT / page).read_text("utf-8"), re.S | re.M)
    return [text for kind, text in fenced if kind in language]


def commands(page):
    lines = "".join(blocks(page, ("", "sh"))).replace("\\\n", "").splitlines()
    return [shlex.split(line, comments=True) for line in lines if line.startswith("facesphere ")]


def run_examples(*pages):
    names = {"__name__": "example"}
    for page in pages:
        for example in blocks(f"docs/{page}", ("python",)):
            exec(example, names)
    return names


@pytest.fixture
def workplace(client, scan_folder, monkeypatch):
    """A folder that holds `scans`, with a cluster at hand."""
    monkeypatch.chdir(scan_folder.parent)
    with client.as_current():
        yield


def test_the_python_examples_run(workplace):
    names = run_examples("api.md", "study-format.md")
    assert names["accepted"].shape == names["shf"].shape == (12, 676)
    assert "profile" in names["results"]["methods"]
    assert "coarse" in run_examples("evaluation.md")["results"]["methods"]
    assert run_examples("recognition.md")["result"].match

    names = run_examples("architecture.md")
    assert "outline" in names["results"]["methods"]
    raw = io.BytesIO((2).to_bytes(4, "little") + np.arange(6, dtype="<f4").tobytes())
    assert names["read_raw"](names["Source"](raw)).points.tolist() == [[0, 1, 2], [3, 4, 5]]


def test_the_commands_of_recognition_run(workplace):
    manifest = write_scans("people", people=12, takes=2, seed=8)
    facesphere.run(manifest, "study", settings={"evaluation.methods": ["fused"]}, quiet=True)
    for name, take in {"a": 0, "b": 1, "probe1": 0, "probe2": 1}.items():
        shutil.copy(f"people/person001/take0{take}.ply", f"{name}.ply")
    shutil.copytree("scans/person000", "newcomers/newcomer")
    shutil.copytree("scans", "other")
    shutil.copytree("study/model", "saved")
    for _, *arguments in commands("docs/recognition.md"):
        with pytest.raises(SystemExit) as stop:
            main(arguments)
        assert stop.value.code == 0, arguments
    subjects = set(facesphere.Study.open("study").scans.subject)
    assert "newcomer" in subjects
    assert "person007" not in subjects


def test_every_command_shown_is_understood():
    shown = [words[1:] for page in PAGES for words in commands(page)]
    assert len(shown) > 15
    for arguments in shown:
        assert parse(arguments)[0] == arguments[0]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            titles = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", t).lower().replace(" ", "-") for t in titles]
