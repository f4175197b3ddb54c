"""What users of Windows, macOS and shared machines meet, as far as Linux can show it."""

import io
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import psutil
import pytest

from facesphere.progress import Monitor
from facesphere.settings import resolve
from facesphere.study import Folder, editing, systems
from facesphere.study.folder import absolute


def in_cp1252(*arguments):
    environment = os.environ | {"PYTHONIOENCODING": "cp1252"}
    command = [sys.executable, "-m", "facesphere", *map(str, arguments)]
    return subprocess.run(command, env=environment, capture_output=True)


@pytest.mark.parametrize("saved_as", ["utf-8", "utf-8-sig", "utf-16"])
def test_settings_that_were_printed_to_a_file_are_read_back(tmp_path, saved_as):
    printed = in_cp1252("settings", "--set", "source.subset=site=Łódź").stdout.decode()
    (file := tmp_path / "settings.toml").write_text(printed, saved_as, newline="\r\n")
    assert resolve(file) == resolve({"source.subset": "site=Łódź"})


def test_a_path_that_the_output_cannot_spell(tmp_path, monkeypatch):
    assert "Łódź does not exist" in in_cp1252("forget", tmp_path / "Łódź", "a").stderr.decode()
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(written := io.BytesIO(), "cp1252"))
    Monitor().say("Łódź")
    assert written.getvalue().decode("cp1252").strip() == r"\u0141ód\u017a"


@pytest.mark.skipif(os.name != "posix" or os.geteuid(), reason="needs root, to be another user")
def test_a_study_in_a_writable_folder_that_someone_else_owns(tmp_path_factory):
    with tempfile.TemporaryDirectory() as out:
        os.chmod(out, 0o777)
        with editing(tmp_path_factory.mktemp("warm"), create=True):  # loads all that it needs
            pass
        os.seteuid(65534)
        try:
            with editing(out, create=True) as draft:
                for name in ("scans.csv", "report.html", "exports/plot.pdf", "model/a.npz"):
                    draft.put(name, "text")
        finally:
            os.seteuid(0)
        made = [path for path in Path(out).rglob("*") if path.name != ".lock"]
        assert Path(out, "exports/plot.pdf") in made
        assert [path for path in made if path.stat().st_mode & 0o077] == []


def test_a_file_that_windows_holds_open_for_a_moment_is_replaced(tmp_path, monkeypatch):
    replace, refusals = os.replace, [PermissionError(13, "Access is denied")] * 2

    def refusing(old, new):
        if refusals:
            raise refusals.pop()
        replace(old, new)

    monkeypatch.setattr(systems, "IS_WINDOWS", True)
    monkeypatch.setattr(os, "replace", refusing)
    Folder(tmp_path).write("study.json", b"new")
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [b"new"]


@pytest.mark.skipif(os.name != "posix", reason="the stand-in for icacls is a shell script")
@pytest.mark.parametrize("status", [0, 5])
def test_windows_is_asked_to_close_a_folder(tmp_path, monkeypatch, caplog, status):
    (icacls := tmp_path / "System32/icacls.exe").parent.mkdir()
    icacls.write_text(f'#!/bin/sh\necho "$@" >"$SYSTEMROOT/asked"; exit {status}')
    icacls.chmod(0o700)
    monkeypatch.setenv("SYSTEMROOT", str(tmp_path))
    monkeypatch.setattr(systems, "IS_WINDOWS", True)
    Folder(study := tmp_path / "study").create()
    rights = f"{psutil.Process().username()}:(OI)(CI)F"
    assert (tmp_path / "asked").read_text() == f"{study} /grant:r {rights} /inheritance:r\n"
    assert ("could not be closed" in caplog.text) == bool(status)


def test_a_file_url_with_a_drive_letter():
    assert absolute("file:///C:/scans") == absolute("C:/scans")
    assert absolute("file:///scans") == absolute("/scans")
