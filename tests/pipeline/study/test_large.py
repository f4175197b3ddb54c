"""A large study is neither read nor rewritten whole, and must still give what a small one does."""

import csv
import os
import shutil
from pathlib import Path

import numpy as np
import pytest
import xarray
from support import files_of

import facesphere
from facesphere import FacesphereError
from facesphere.study import health

SETTINGS = {"store.chunk_rows": 4, "evaluation.methods": ["shf"], "evaluation.split": "none"}
CHUNK = Path("study/features.zarr/shf/c.0.0")

pytestmark = pytest.mark.usefixtures("workplace")


def extract(out="study"):
    return facesphere.extract("scans", out, settings=SETTINGS)


def decay(file, monkeypatch):
    """Flip a bit as a failing disk does, with the file's size and times as they were."""
    stat, before = os.stat, os.stat(file)
    file.write_bytes(bytes(byte ^ (at == 30) for at, byte in enumerate(file.read_bytes())))
    altered = stat(file)

    def unchanged(path, **keywords):
        now = stat(path, **keywords)
        return before if now.st_ino == altered.st_ino and now == altered else now

    monkeypatch.setattr(health.os, "stat", unchanged)


def sheet_of(study):
    with open(study.url("scans.csv"), encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def test_added_and_removed_scans_move_few_rows_and_change_no_figure(large):
    first = shutil.move("scans/person001/take00.ply", "aside.ply")
    extract()
    before = files_of("study/features.zarr/shf")
    shutil.move(first, "scans/person001/take00.ply")
    assert extract().scans.path[-1] == "person001/take00.ply"
    after = files_of("study/features.zarr/shf")
    assert {name for name in after if after[name] != before[name]} == {"c.2.0", "zarr.json"}

    os.remove("scans/person000/take01.ply")
    changed, fresh = extract(), extract("fresh")
    stored = xarray.open_zarr("study/features.zarr", consolidated=False)
    order = np.argsort(stored["capture_order"].values)
    assert list(stored["path"].values[order]) == list(fresh.scans.path) != list(changed.scans.path)
    np.testing.assert_array_equal(stored["shf"].values[order], fresh.array("shf")[:])
    assert [sheet_of(changed)[row] for row in order] == sheet_of(fresh)
    ours, theirs = (facesphere.evaluate(study) for study in (changed, fresh))
    np.testing.assert_array_equal(changed.scores["path"].compute(), fresh.scores["path"].compute())
    assert ours.to_frame().equals(theirs.to_frame())


def test_an_edit_that_puts_the_date_back_is_noticed(large, capsys):
    extract()
    whole, status = CHUNK.read_bytes(), CHUNK.stat()
    CHUNK.write_bytes(whole[::-1])
    os.utime(CHUNK, ns=(status.st_atime_ns, status.st_mtime_ns))
    extract()
    assert str(CHUNK) in capsys.readouterr().out and CHUNK.read_bytes() == whole


def test_decay_in_a_small_study_is_repaired_by_any_run(monkeypatch, capsys):
    extract()
    whole = CHUNK.read_bytes()
    decay(CHUNK, monkeypatch)
    extract()
    assert CHUNK.read_bytes() == whole and "were not read" not in capsys.readouterr().out


def test_decay_in_a_large_study_is_never_used_and_check_repairs_it(large, monkeypatch, capsys):
    extract()
    whole = CHUNK.read_bytes()
    decay(CHUNK, monkeypatch)
    study = extract()
    assert "`facesphere check` reads all" in capsys.readouterr().out
    with pytest.raises(FacesphereError, match=r"missing or damaged\. `facesphere check"):
        study.array("shf")[:]
    facesphere.check(study)
    assert str(CHUNK) in capsys.readouterr().out and CHUNK.read_bytes() == whole


def test_decay_does_not_stop_an_erasure(large, monkeypatch):
    study = extract()
    rows = dict(zip(study.scans.path, study.array("shf")[:], strict=True))
    decay(CHUNK, monkeypatch)
    study = facesphere.forget("study", "person000")
    assert not any(b"person000" in data for data, _ in files_of("study", True).values())
    assert len(study.scans) == 9
    np.testing.assert_array_equal(study.array("shf")[:], [rows[path] for path in study.scans.path])


def test_check_repairs_templates_and_names_what_it_cannot_repair():
    facesphere.run("scans", "study", settings=SETTINGS)
    [templates] = Path("study/templates/surface").iterdir()
    whole = templates.read_bytes()
    for file in (templates, Path("study/results.json")):
        file.write_bytes(b"cut")
    with pytest.raises(FacesphereError, match=r"results\.json\. The features are whole"):
        facesphere.check("study")
    assert templates.read_bytes() == whole
