"""Fixtures shared by every test."""

import itertools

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
            store, Holdings(store).folder, [record.key for record in records], rows, array_keys
        )
        rewrite(store, records, array_keys, Holdings(store), chunk_rows)
        return Store.open(store.address)

    return make
