import csv
import io
import json
import os
import pickle
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import xarray

from facesphere.errors import FacesphereError
from facesphere.store import Folder, ScanRecord, ScanTable, Store
from facesphere.store.blocks import Holdings
from facesphere.store.rewrite import rewrite

ROWS = np.arange(1, 31, dtype=np.float32).reshape(10, 3)


@pytest.fixture
def store(make_store):
    arrays = {"a": ROWS, "seen": np.ones((10, 2, 2), bool)}
    return make_store(list("aabbccddee"), arrays, refused=[4], chunk_rows=4)


def keep(store, rows):
    records = [store.scans[row] for row in rows]
    rewrite(store, records, store.arrays, Holdings(store), 4)


def test_features_open_in_xarray_with_a_row_a_scan(store):
    features = xarray.open_zarr(store.url("features.zarr"), consolidated=False)
    expected = ROWS.copy()
    expected[4] = np.nan
    np.testing.assert_array_equal(features["a"], expected)
    np.testing.assert_array_equal(store.lazy("a").compute(scheduler="sync"), expected)
    assert list(features["a"].subject.values) == list("aabbccddee")
    assert list(features.ok.values) == [row != 4 for row in range(10)]
    assert features["seen"].dims == ("scan", "row", "column")


@pytest.mark.parametrize("seed", range(4))
def test_any_selection_of_rows_is_stored_and_nothing_else(store, seed):
    random = np.random.default_rng(seed)
    rows = random.permutation([0, 1, 2, 3, 5, 6, 7, 8, 9])[: random.integers(1, 9)]
    keep(store, rows)
    np.testing.assert_array_equal(store.array("a")[:], ROWS[rows])
    assert len(store.names("features.zarr/a")) == 1 + -(-len(rows) // 4)
    assert not store.exists("work")


def test_a_chunk_that_becomes_blank_replaces_the_old_one(store):
    records = [replace(r, reason="no") if i < 4 else r for i, r in enumerate(store.scans)]
    rewrite(store, records, store.arrays, Holdings(store), 4)
    assert np.isnan(store.array("a")[:4]).all()
    assert not store.array("seen")[:4].any()


def test_chunks_before_a_change_are_not_written_again(store):
    first = Path(store.url("features.zarr/a/c.0.0"))
    before = first.stat()
    keep(store, range(9))
    assert (first.stat().st_ino, first.stat().st_mtime_ns) == (before.st_ino, before.st_mtime_ns)


@pytest.mark.parametrize("moves", [0, 3, 9])
def test_a_commit_cut_short_is_never_read_and_is_finished_later(store, monkeypatch, moves):
    move, allowed = Folder.move, iter(range(moves))

    def move_a_few(*arguments):
        next(allowed)
        move(*arguments)

    with monkeypatch.context() as patch, pytest.raises(StopIteration):
        patch.setattr(Folder, "move", move_a_few)
        keep(store, [9, 8, 7, 6, 5])
    with pytest.raises(FacesphereError, match="not finished"):
        Store.open(store.address)
    with store.lock():
        pass
    np.testing.assert_array_equal(Store.open(store.address).array("a")[:], ROWS[:4:-1])


@pytest.mark.parametrize("remote", [False, True])
def test_a_second_writer_is_turned_away_until_the_first_is_done(tmp_path, remote):
    store = Store.create(f"memory://{tmp_path.name}/s" if remote else tmp_path / "s")
    second = Store(store.address)
    with store.lock(), pytest.raises(FacesphereError, match="in use"), second.lock():
        pass
    with second.lock():
        pass


def test_a_remote_claim_that_is_not_renewed_lapses(tmp_path):
    store = Store.create(f"memory://{tmp_path.name}/s")
    store.write_json(".lock/other.json", {"host": "elsewhere", "pid": 1, "time": 0})
    with store.lock():
        assert "other.json" not in store.names(".lock")


def test_a_failed_write_leaves_the_earlier_file(tmp_path):
    folder = Folder(tmp_path)
    folder.write_text("a", "whole")
    with pytest.raises(OSError), folder.writing("a") as file:
        file.write(b"half")
        raise OSError
    assert folder.names() == ["a"] and folder.read_bytes("a") == b"whole"


@pytest.mark.parametrize("name", ["thesis.tex", "study.json"])
def test_what_is_not_a_study_is_left_alone(tmp_path, name):
    (tmp_path / name).write_text("[]")
    for address in (tmp_path, tmp_path / name):
        with pytest.raises(FacesphereError, match="not a study"):
            Store.create(address)
    assert os.listdir(tmp_path) == [name] and (tmp_path / name).read_text() == "[]"


def test_a_later_format_is_refused(store):
    Path(store.url("study.json")).write_text(json.dumps({"facesphere_study": 2}))
    with pytest.raises(FacesphereError, match="format 2"):
        Store.open(store.address)


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX permissions")
def test_a_study_is_private(store):
    assert os.stat(store.address).st_mode & 0o077 == 0


def test_a_store_travels_without_its_table(store):
    assert len(store.scans) == 10
    assert b"key3" not in pickle.dumps(store)


def test_the_table_stays_text_in_a_spreadsheet():
    records = [
        ScanRecord("a/é, b.ply", "=1+1", labels={"status": "@x"}, found={"nose_x": -1.5}),
        ScanRecord("-2+3.ply", "007", reason="empty"),
    ]
    text = ScanTable(records).to_csv().removeprefix("\ufeff")
    first, second = csv.DictReader(io.StringIO(text))
    assert (first["path"], first["subject"], first["nose_x"]) == ("a/é, b.ply", "'=1+1", "-1.5")
    assert (first["status"], first["label_status"]) == ("ok", "'@x")
    assert (second["path"], second["subject"], second["nose_x"]) == ("'-2+3.ply", "007", "")
