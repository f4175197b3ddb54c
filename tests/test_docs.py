"""The manual's examples run, and its links and names lead somewhere."""

import pkgutil
import re
import runpy
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest
from manual import blocks, check_reader, commands, run_examples

import facesphere
from facesphere.cli import main
from facesphere.cli.commands import SHORTCUTS
from facesphere.cli.parser import parse
from facesphere.settings.sections import flatten

ROOT = Path(__file__).parents[1]
DOCS = ROOT / "docs"
PAGES = [ROOT / "README.md", *sorted(DOCS.glob("*.md")), *sorted(ROOT.glob("deploy/**/*.md"))]
PAGES.append(ROOT / "notebooks/README.md")
FINDINGS = {
    "run scans": ["One folder a person:", "refused person002/take09.ply: cut short"],
    "inspect probe.ply": ["found, with likeness"],
    "experiment study best": ["paired test against surface"],
    "verify probe.ply scans/person001": ["Match, at"],
    "verify probe.ply scans/person003": ["No match, at"],
    "identify study probe.ply": ["probe.ply: person001", "take00.ply: nobody"],
    "audit study": ["person007/take09.ply: labelled person007, likely person004"],
    "check study": ["The study is whole"],
    "forget study": ["scans of 'person007'"],
}
"""What the text says of some worked examples, by how their commands start."""


def worked_examples(page):
    """Each command of the `console` blocks, with the output that is shown for it."""
    return re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", "".join(blocks(page, ("console",))), re.M)


def run_in_shell(command, capsys):
    if not command.startswith("facesphere "):
        return subprocess.run(command, shell=True, check=True, capture_output=True).stdout
    with pytest.raises(SystemExit) as stop:
        main(shlex.split(command)[1:])
    assert stop.value.code == 0, command
    return capsys.readouterr().out


def test_the_worked_examples_run(client, tmp_path, monkeypatch, capsys):
    """As they are printed, but on a smaller demo."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(facesphere.demo.__kwdefaults__, "people", 20)
    monkeypatch.setitem(facesphere.demo.__kwdefaults__, "takes", 3)
    monkeypatch.setitem(facesphere.demo.__kwdefaults__, "methods", ["surface"])
    pages = [DOCS / name for name in runpy.run_path(str(DOCS / "examples.py"))["PAGES"]]
    assert {page for page in DOCS.glob("*.md") if worked_examples(page)} == set(pages)
    checked = set()
    with client.as_current():
        for command, shown in (example for page in pages for example in worked_examples(page)):
            printed = run_in_shell(command, capsys)
            for start in (start for start in FINDINGS if command.startswith(f"facesphere {start}")):
                assert all(text in printed and text in shown for text in FINDINGS[start]), printed
                checked.add(start)
    assert checked == FINDINGS.keys()
    subjects = set(facesphere.Study.open("study").scans.subject)
    assert "person019" in subjects and "person007" not in subjects


def test_the_commands_for_several_files_run(workplace, capsys):
    facesphere.extract("scans", "study", quiet=True)
    for name, take in {"left": 0, "front": 0, "right": 2, "probe": 1}.items():
        shutil.copy(f"scans/person001/take0{take}.ply", f"{name}.ply")
    shown = [shlex.join(words) for words in commands(DOCS / "recognition.md")]
    merging = [run_in_shell(command, capsys) for command in shown if "left.ply" in command]
    assert len(merging) == 3 and all("merged 3 files" in printed for printed in merging)


def test_the_python_examples_run(workplace):
    names = run_examples(ROOT, "api.md", "study-format.md", "architecture.md")
    assert names["accepted"].shape == names["shf"].shape == (12, 676)
    assert names["result"].match
    assert {"shf", "surface"} <= set(names["frame"].index)
    assert names["curve"].equal_error_rate() < 0.1
    check_reader(names)


def test_every_command_shown_is_understood():
    shown = [words[1:] for page in PAGES for words in commands(page)]
    table = re.findall(r"\| `facesphere ((?:run|correct) [^`]*)`", "".join(map(text_of, PAGES)))
    assert len(shown) > 15 and len(table) > 5
    for arguments in [*shown, *map(shlex.split, table)]:
        arguments = arguments[: arguments.index(">")] if ">" in arguments else arguments
        assert parse(arguments)[0] == arguments[0]


def test_every_setting_is_listed_with_its_option():
    table = text_of(DOCS / "settings.md").partition("## All settings")[2].partition("\n## ")[0]
    rows = [line.split("|")[1:3] for line in table.splitlines() if line.startswith("| `")]
    listed = {
        name: bool(option.strip()) for names, option in rows for name in names.split("`")[1::2]
    }
    assert listed == {
        name: name in SHORTCUTS.values() for name, _ in flatten(facesphere.Settings())
    }


def test_the_functions_named_for_the_papers_exist():
    packages = "maps|alignment|descriptors|selection|matching"
    names = re.findall(rf"`((?:{packages})\.[\w.]+)`", text_of(DOCS / "papers.md"))
    assert len(names) > 10
    for name in names:
        assert pkgutil.resolve_name(f"facesphere_tasks.{name}")


def text_of(page):
    return page.read_text("utf-8")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text_of(page)):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            titles = re.findall(r"^#+ (.*)", text_of(target), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", t).lower().replace(" ", "-") for t in titles]
