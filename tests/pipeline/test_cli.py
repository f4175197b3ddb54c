import json
import shutil
import subprocess
import sys

import pytest

import facesphere
from facesphere.cli import main
from facesphere.cli.commands import COMMANDS


@pytest.fixture
def cli(capsys, tmp_path, monkeypatch):
    """The exit status, and all that was printed."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        with pytest.raises(SystemExit) as ended:
            main([str(argument) for argument in arguments])
        code, printed = ended.value.code, "".join(capsys.readouterr())
        return (1, printed + code) if isinstance(code, str) else (code, printed)

    return run


@pytest.fixture
def cluster(client):
    return "--scheduler", client.scheduler.address


def test_help_and_import_load_nothing_heavy():
    script = (
        "import sys, facesphere.cli\n"
        "try: facesphere.cli.main(['run', '--help'])\n"
        "finally: assert not {'numpy', 'pydantic', 'rich', 'dask'} & set(sys.modules)"
    )
    assert b"--paper" in subprocess.check_output([sys.executable, "-c", script])


@pytest.mark.parametrize("command", COMMANDS)
def test_every_command_has_help_and_a_verb(cli, command):
    code, printed = cli(command, "--help")
    assert code == 0 and COMMANDS[command][0] in printed
    assert command == "settings" or callable(getattr(facesphere, command))


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ("extarct", 2, "Did you mean extract?"),
        ("run scans --otu study", 2, "Did you mean --out?"),
        ("run scans", 2, "required: --out"),
        ("verify a b --far 5", 2, "between 0 and 1"),
        ("run nowhere --out study", 1, "nowhere"),
        ("run empty --out study", 1, "empty"),
        ("run scans --out scans", 1, "is not a study, so it is left alone"),
        ("run scans --out study --workers 0", 1, "at least 1"),
        ("run scans --out study --workers 1 --scheduler x", 1, "not both"),
        ("run scans --out study --set degre=3", 1, "no setting degre"),
        ("run scans --out study --set degree", 1, "NAME=VALUE"),
        ("run scans --out study --settings none.toml", 1, "none.toml: No such file"),
        ("run scans --out study --methods shff", 1, "No method is called 'shff'"),
        ("run scans --out study --model nowhere", 1, "nowhere"),
        ("run scans --out study --unit furlong", 1, "give mm, cm, m"),
        ("run scans --out study --performance-report no/p.html", 1, "does not exist"),
        ("run scans --out nosuchprotocol://x", 1, "nosuchprotocol"),
        ("evaluate study", 1, "does not exist"),
        ("evaluate scans", 1, "is not a study"),
        ("forget scans person000", 1, "is not a study"),
        ("demo --out scans", 1, "left alone"),
    ],
)
def test_a_mistake_gets_a_message_and_leaves_nothing(
    cli, scan_folder, tmp_path, arguments, status, message
):
    (tmp_path / "empty").mkdir()
    before = sorted(tmp_path.rglob("*"))
    code, printed = cli(*arguments.split())
    assert code == status and message in printed.partition("Error: ")[2]
    assert sorted(tmp_path.rglob("*")) == before


def test_run_ends_in_the_results_and_the_report(cli, cluster, scan_folder, tmp_path):
    (tmp_path / "a.toml").write_text("seed = 1\nharmonics.degree = 9")
    options = ("--settings", "a.toml", "--set", "harmonics.degree=12", "--methods", "shf,lbp")
    code, printed = cli("run", "scans", "--out", "study", *options, *cluster)
    *_, shf, lbp, _, report = printed.splitlines()
    figures = json.loads((tmp_path / "study/results.json").read_text())["methods"]["shf"]
    expected = [f"{100 * figures[name]:.2f}%" for name in ("vr_at_far_0.001", "eer", "rank1")]
    assert code == 0 and shf.split() == ["shf", *expected] and lbp.startswith("lbp")
    assert report == f"Report: {tmp_path}/study/report.html"
    assert (tmp_path / "study/report.html").exists()
    saved = cli("settings", "study")[1]
    assert "seed = 1 " in saved and "degree = 12 " in saved

    assert cli("evaluate", "study", "--set", "scan.unit=m")[0] == 1
    shutil.rmtree(scan_folder)
    assert cli("evaluate", "study", "--defaults", "--methods", "shf", *cluster)[0] == 0
    assert facesphere.Study.open("study").array("shf").shape == (12, 676)


@pytest.mark.parametrize(
    ("unwanted", "message"),
    [("person00[123]/*", "two test people"), ("*/take0[12].ply", "No test person has two scans")],
)
def test_too_little_data_is_explained(cli, cluster, scan_folder, unwanted, message):
    for file in scan_folder.glob(unwanted):
        file.unlink()
    rows = [f"{f.relative_to(scan_folder)},{f.parent.name}" for f in scan_folder.glob("*/*")]
    (scan_folder / "list.csv").write_text("\n".join(["path,subject", *rows]))
    code, printed = cli("run", "scans/list.csv", "--out", "study", "--methods", "shf", *cluster)
    assert code == 0 and message in printed


def test_a_name_cannot_steer_the_terminal(cli, cluster, scan_folder):
    (scan_folder / "person000/[red]\x1b[2J.ply").write_text("")
    printed = cli("extract", "scans", "--out", "study", *cluster)[1]
    assert "[red]\\x1b[2J.ply" in printed and "\x1b" not in printed
