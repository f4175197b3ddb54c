import csv
import io
import itertools
import json
import os
import shutil
import uuid
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import xarray
from support import files_of, write_study

from facesphere.errors import FacesphereError
from facesphere.study import Folder, ScanRecord, ScanTable, Snapshot, editing, index
from facesphere.study.sheet import sheet

ROWS = np.arange(1, 31, dtype=np.float32).reshape(10, 3)


@pytest.fixture
def store(make_store):
    arrays = {"a": ROWS, "seen": np.ones((10, 2, 2), bool)}
    return make_store(list("aabbccddee"), arrays, refused=[4], chunk_rows=4)


def keep(store, rows):
    return write_study(store.address, [store.scans[row] for row in rows], chunk_rows=4)


def test_features_open_in_xarray_with_a_row_a_scan(store):
    features = xarray.open_zarr(store.url("features.zarr"), consolidated=False)
    expected = ROWS.copy()
    expected[4] = np.nan
    np.testing.assert_array_equal(features["a"], expected)
    np.testing.assert_array_equal(store.array("a").lazy().compute(scheduler="sync"), expected)
    assert list(features["a"].subject.values) == list("aabbccddee")
    assert list(features.ok.values) == [row != 4 for row in range(10)]
    assert features["seen"].dims == ("scan", "row", "column")


@pytest.mark.parametrize("seed", range(4))
def test_any_selection_of_rows_is_stored_and_nothing_else(store, seed):
    random = np.random.default_rng(seed)
    rows = random.permutation([0, 1, 2, 3, 5, 6, 7, 8, 9])[: random.integers(1, 9)]
    store = keep(store, rows)
    np.testing.assert_array_equal(store.array("a")[:], ROWS[rows])
    assert len(store.folder.names("features.zarr/a")) == 1 + -(-len(rows) // 4)
    assert not store.folder.exists("work")


def test_a_chunk_that_becomes_blank_replaces_the_old_one(store):
    records = [replace(r, reason="no") if i < 4 else r for i, r in enumerate(store.scans)]
    store = write_study(store.address, records, chunk_rows=4)
    assert np.isnan(store.array("a")[:4]).all()
    assert not store.array("seen")[:4].any()


def test_chunks_before_a_change_are_not_written_again(store):
    first = Path(store.url("features.zarr/a/c.0.0"))
    before = first.stat()
    keep(store, range(9))
    assert (first.stat().st_ino, first.stat().st_mtime_ns) == (before.st_ino, before.st_mtime_ns)


def test_new_scans_rewrite_only_the_last_part_of_the_index(make_store, monkeypatch):
    monkeypatch.setattr(index, "INDEX_ROWS", 4)
    store = make_store(list("aabbccddee"), {"a": ROWS})
    before = files_of(store.url("index"))
    after = write_study(store.address, [*store.scans, ScanRecord("new", "f", reason="no face")])
    changed = [name for name, file in files_of(store.url("index")).items() if file != before[name]]
    assert changed == ["00002.json"] and list(after.scans)[:10] == list(store.scans)


def test_a_writer_that_stops_at_any_step_leaves_one_whole_revision(store, tmp_path, stop_at):
    old, new = np.where(np.arange(10)[:, None] == 4, np.nan, ROWS), ROWS[:4:-1]
    seen = []
    for step in itertools.count():
        copy = Snapshot(shutil.copytree(store.address, tmp_path / f"step{step}"))
        with stop_at(step) as stopped:
            keep(copy, [9, 8, 7, 6, 5])
        study = Snapshot.open(copy.address)
        seen.append(len(study.scans))
        expected = new if len(study.scans) == 5 else old
        np.testing.assert_array_equal(study.array("a")[:], expected)
        if study.folder.exists("features.zarr/zarr.json"):
            features = xarray.open_zarr(study.url("features.zarr"), consolidated=False)
            stale = len(features.scan) == 10 and study.folder.exists("work/commit.json")
            np.testing.assert_array_equal(features["a"], old if stale else expected)
        with editing(copy.address) as draft:
            assert not draft.check_health()
        listed = {*draft.files.checksums, "study.json", "spare/study.json", ".lock", ".checked"}
        assert set(draft.folder.files("")) == listed
        if not stopped:
            break
    assert seen == sorted(seen, reverse=True) and seen.count(5) > 5 < seen.count(10)


def test_a_reader_of_an_earlier_revision_is_told(store):
    keep(store, [9, 8, 7])
    with pytest.raises(FacesphereError, match="has changed since it was opened"):
        store.array("a")[:]


@pytest.mark.parametrize("remote", [False, True])
def test_a_second_writer_is_turned_away_until_the_first_is_done(tmp_path, remote):
    address = f"memory://{uuid.uuid4().hex}/s" if remote else tmp_path / "s"
    with editing(address, True), pytest.raises(FacesphereError, match="in use"), editing(address):
        pass
    with editing(address):
        pass


def test_a_remote_claim_that_is_not_renewed_lapses():
    folder = Folder(f"memory://{uuid.uuid4().hex}/s")
    with editing(folder.address, create=True):
        pass
    folder.write(".lock/other.json", b'{"host": "elsewhere", "pid": 1, "time": 0}')
    with editing(folder.address):
        assert "other.json" not in folder.names(".lock")


def test_a_failed_write_leaves_the_earlier_file(tmp_path):
    def half():
        yield b"half"
        raise OSError

    folder = Folder(tmp_path)
    folder.write("a", b"whole")
    with pytest.raises(OSError):
        folder.write("a", half())
    assert folder.names() == ["a"] and folder.read_bytes("a") == b"whole"


@pytest.mark.parametrize("name", ["thesis.tex", "study.json"])
def test_what_is_not_a_study_is_left_alone(tmp_path, name):
    (tmp_path / name).write_text("[]")
    for address in (tmp_path, tmp_path / name):
        with pytest.raises(FacesphereError, match="not a study"), editing(address, create=True):
            pass
    assert os.listdir(tmp_path) == [name] and (tmp_path / name).read_text() == "[]"


def test_a_later_format_is_refused(store):
    Path(store.url("study.json")).write_text(json.dumps({"facesphere_study": 3}))
    with pytest.raises(FacesphereError, match="format 3"):
        Snapshot.open(store.address)


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX permissions")
def test_a_study_is_private(store):
    assert os.stat(store.address).st_mode & 0o077 == 0


def test_the_table_stays_text_in_a_spreadsheet():
    records = [
        ScanRecord("a/é, b.ply", "=1+1", labels={"status": "@x"}, found={"nose_x": -1.5}),
        ScanRecord("-2+3.ply", "007", reason="empty"),
    ]
    text = sheet(ScanTable(records)).decode("utf-8-sig")
    first, second = csv.DictReader(io.StringIO(text))
    assert (first["path"], first["subject"], first["nose_x"]) == ("a/é, b.ply", "'=1+1", "-1.5")
    assert (first["status"], first["label_status"]) == ("ok", "'@x")
    assert (second["path"], second["subject"], second["nose_x"]) == ("'-2+3.ply", "007", "")
