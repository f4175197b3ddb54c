"""Windows refuses to replace or delete a file that Excel has open. Here that is imitated."""

import errno
import os
from pathlib import Path

import pytest
from support import files_of

import facesphere
from facesphere import FacesphereError

SETTINGS = {"evaluation.methods": ["shf"], "evaluation.split": "none"}
SHEET = Path("study/scans.csv")


@pytest.fixture
def held(workplace, monkeypatch):
    """An evaluated study, and the set of files that are open in another program."""
    facesphere.run("scans", "study", settings=SETTINGS, quiet=True)
    files = set()

    def refusing(function, position):
        def call(*arguments, **keywords):
            if Path(arguments[position]).absolute() in {file.resolve() for file in files}:
                raise PermissionError(errno.EACCES, "Access is denied", arguments[position])
            return function(*arguments, **keywords)

        return call

    monkeypatch.setattr(os, "replace", refusing(os.replace, 1))
    monkeypatch.setattr(os, "unlink", refusing(os.unlink, 0))
    return files


def test_a_change_is_published_and_open_files_follow_once_closed(held, caplog):
    held |= {SHEET, Path("study/report.html"), min(Path("study/exports/tables").glob("*.csv"))}
    before = {file: file.read_bytes() for file in held}
    for scan in ("person000/take00.ply", "person001/take00.ply"):
        os.remove(f"scans/{scan}")
        study = facesphere.run("scans", "study", quiet=True).study
        assert scan not in study.scans.path and scan.encode() not in study.read_bytes("scans.csv")
    assert {file: file.read_bytes() for file in held} == before
    assert "is out of date" in caplog.text and "has it open" in caplog.text

    held.clear()
    study = facesphere.check("study", quiet=True)
    for file in before:
        assert file.read_bytes() == study.read_bytes(file.relative_to("study").as_posix())
    assert len(SHEET.read_bytes().splitlines()) == 1 + 10 and not Path("study/work").exists()


@pytest.mark.parametrize("name", ["scans.csv", "review.html"])
def test_an_erasure_is_not_called_done_while_an_open_file_names_the_person(held, name):
    def naming():
        return [n for n, (data, _) in files_of("study", True).items() if b"person000" in data]

    held.add(Path("study", name))
    for _ in range(2):
        with pytest.raises(FacesphereError, match=f"{name} is out of date.*finish the erasure"):
            facesphere.forget("study", "person000", quiet=True)
        assert naming() == [name]
    held.clear()
    facesphere.forget("study", "person000", quiet=True)
    assert not naming() and not Path("study/work").exists()
