"""Fixtures shared by every test."""

import itertools
import shutil
import threading
from contextlib import contextmanager, suppress

import pytest


@pytest.fixture(scope="session")
def client():
    """A cluster of threads in this process, for tests that kill nothing."""
    from distributed import Client

    with Client(
        n_workers=1,
        threads_per_worker=2,
        processes=False,
        host="127.0.0.1",
        protocol="tcp://",
        dashboard_address=None,
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        memory_limit=0,
        set_as_default=False,
    ) as client:
        yield client


@pytest.fixture
def make_store(tmp_path):
    """Builds a study from arrays, a row a scan, with no scan files."""
    from support import write_study

    from facesphere.study import ScanRecord

    numbers = itertools.count()

    def make(subjects, arrays, labels=None, refused=(), fingerprints=None, chunk_rows=256):
        records = [
            ScanRecord(
                path=f"{subject}/{row}.ply",
                subject=str(subject),
                labels={name: str(column[row]) for name, column in (labels or {}).items()},
                key=f"key{row}",
                reason="no face found" if row in refused else "",
                fingerprint=f"points{row}" if fingerprints is None else str(fingerprints[row]),
            )
            for row, subject in enumerate(subjects)
        ]
        batch = [record.key for record in records], arrays
        return write_study(tmp_path / f"study{next(numbers)}", records, [batch], chunk_rows)

    return make


@pytest.fixture
def large(monkeypatch):
    """Every study counts as large, and its index has several files."""
    monkeypatch.setattr("facesphere.study.layout.LARGE", 0)
    monkeypatch.setattr("facesphere.study.index.INDEX_ROWS", 4)


@pytest.fixture(scope="session")
def simulated_set(tmp_path_factory):
    """A folder of three scans each of four people, and manifest.csv. Tests must not change it."""
    from facesphere.datasets.demo import write_scans

    return write_scans(tmp_path_factory.mktemp("simulated"), people=4, takes=3, seed=3).parent


@pytest.fixture
def scan_folder(simulated_set, tmp_path):
    """A copy to change, as a folder a person with no manifest."""
    ignore = shutil.ignore_patterns("manifest.csv")
    return shutil.copytree(simulated_set, tmp_path / "scans", ignore=ignore)


@pytest.fixture(scope="session")
def content():
    """What two studies of the same scans must agree in, as something to compare with ==."""
    from facesphere.study import Snapshot

    def read(address):
        store = Snapshot.open(address)
        arrays = {name: store.array(name)[:].tobytes() for name in store.arrays}
        return arrays | {"scans.csv": store.read_bytes("scans.csv"), "revision": store.revision}

    return read


@pytest.fixture
def stop_at(monkeypatch):
    """A context in which this process dies, as far as files can tell, at a numbered change.

    It gives a list that is not empty if that change was reached.
    """
    from facesphere.study import Folder

    class Killed(BaseException):
        pass

    @contextmanager
    def context(step):
        steps, stopped = itertools.count(), []

        def counted(change):
            def call(*arguments, **keywords):
                is_worker = threading.current_thread().name.startswith("Dask")
                if not is_worker and (stopped or next(steps) == step):
                    stopped.append(step)
                    raise Killed
                return change(*arguments, **keywords)

            return call

        with monkeypatch.context() as patch, suppress(Killed):
            for name in ("write", "move", "remove"):
                patch.setattr(Folder, name, counted(getattr(Folder, name)))
            yield stopped

    return context


@pytest.fixture
def workplace(client, scan_folder, monkeypatch):
    """A folder that holds `scans`, with a cluster at hand."""
    monkeypatch.chdir(scan_folder.parent)
    with client.as_current():
        yield
