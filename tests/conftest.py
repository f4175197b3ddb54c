"""Fixtures shared by every test."""

import itertools
import shutil

import numpy as np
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
    from facesphere.store import ScanRecord, Store
    from facesphere.store.blocks import Holdings, save_batch
    from facesphere.store.rewrite import rewrite

    numbers = itertools.count()

    def make(subjects, arrays, labels=None, refused=(), fingerprints=None, chunk_rows=256):
        store = Store.create(tmp_path / f"study{next(numbers)}")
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
        array_keys = {name: name for name in arrays}
        rows = {name: np.asarray(values) for name, values in arrays.items()}
        save_batch(
            store, Holdings(store).new_name(), [record.key for record in records], rows, array_keys
        )
        rewrite(store, records, array_keys, Holdings(store), chunk_rows)
        return Store.open(store.address)

    return make


@pytest.fixture(scope="session")
def simulated_set(tmp_path_factory):
    """A folder of three scans each of four people, and manifest.csv. Tests must not change it."""
    from facesphere.demo_set import write_scans

    return write_scans(tmp_path_factory.mktemp("simulated"), people=4, takes=3, seed=3).parent


@pytest.fixture
def scan_folder(simulated_set, tmp_path):
    """A copy to change, as a folder a person with no manifest."""
    ignore = shutil.ignore_patterns("manifest.csv")
    return shutil.copytree(simulated_set, tmp_path / "scans", ignore=ignore)


@pytest.fixture(scope="session")
def content():
    """What two studies of the same scans must agree in, as something to compare with ==."""
    from facesphere.store import Store

    def read(address):
        store = Store.open(address)
        arrays = {name: store.array(name)[:].tobytes() for name in store.arrays}
        return arrays | {"scans.csv": store.read_bytes("scans.csv"), "revision": store.revision}

    return read
