import os
import subprocess
import sys
from unittest.mock import Mock

import pytest
from support import files_of

import facesphere
from facesphere.cluster.compiling import uncompiled


def command(*words, **variables):
    program = [sys.executable, "-X", "importtime", "-m", "facesphere", *words]
    done = subprocess.run(
        program, env=os.environ | variables, capture_output=True, text=True, check=True
    )
    return done.stdout, {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}


def test_a_first_run_compiles_all_ahead_and_gives_the_same_bits(simulated_set, tmp_path):
    cache, run = tmp_path / "cache", ["run", simulated_set, "--no-dashboard", "--out"]
    assert "Compiling" in command(*run, tmp_path / "first", NUMBA_CACHE_DIR=str(cache))[0]
    rehearsed = max(mark.stat().st_mtime for mark in cache.glob("*/rehearsed_*/*"))
    kernels = {file.name: file.stat().st_mtime for file in cache.rglob("*.nbc")}
    assert len(kernels) > 40
    assert [name for name in kernels if kernels[name] > rehearsed or ".1." not in name] == []
    assert "Compiling" not in command(*run, tmp_path / "first", NUMBA_CACHE_DIR=str(cache))[0]

    command(*run, tmp_path / "usual")  # with kernels that the tests compiled, in their own order
    first, usual = files_of(tmp_path / "first"), files_of(tmp_path / "usual")
    assert [n for n in first if first[n][0] != usual[n][0] and "study.json" not in n] == []


def test_nothing_is_compiled_ahead_where_it_could_not_be_kept(tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    assert uncompiled("alignment") == ["alignment"]
    (tmp_path / "file").touch()
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "file"))
    assert uncompiled("alignment") == []


@pytest.mark.parametrize("lacking", ["python_process", "tempfile.TemporaryDirectory"])
def test_no_scan_is_blamed_if_compiling_gets_no_help(simulated_set, tmp_path, monkeypatch, lacking):
    monkeypatch.setattr("facesphere.cluster.compiling._mark", tmp_path.joinpath)
    monkeypatch.setattr(f"facesphere.cluster.compiling.{lacking}", Mock(side_effect=OSError))
    assert facesphere.verify(*sorted(simulated_set.glob("person000/*"))[:2]).match


def test_small_commands_load_only_what_they_use(scan_folder, tmp_path):
    extract = ["extract", scan_folder, "--out", tmp_path / "study"]
    assert "distributed" in command(*extract)[1]
    assert not command(*extract)[1] & {"numba", "dask", "zarr", "scipy"}
    verify = ["verify", *sorted(scan_folder.glob("person000/*"))[:2]]
    command(*verify)
    assert not command(*verify)[1] & {"dask", "zarr", "scipy.linalg", "scipy.special"}
    assert not command("forget", tmp_path / "study", "person001")[1] & {"numba", "dask", "pydantic"}
