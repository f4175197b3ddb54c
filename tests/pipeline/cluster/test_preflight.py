import socket
import subprocess
import sys

import pytest
from distributed import Client, LocalCluster

import facesphere
from facesphere import FacesphereError
from facesphere.cluster import cluster

WORKER = """
import asyncio, platform, sys
from distributed import Worker

async def main():
    async with Worker(sys.argv[1], host="127.0.0.1", dashboard_address="127.0.0.1:0") as worker:
        exec(sys.argv[2])
        await worker.finished()

asyncio.run(main())
"""
UNMOUNTED = """
import facesphere.cluster.preflight as preflight
preflight.open_file = lambda path: open(path.replace("take", "unmounted"), "rb")
"""


@pytest.mark.parametrize(
    ("setup", "message"),
    [
        ("sys.modules['facesphere'] = None", "cannot import facesphere"),
        ("import facesphere; facesphere.__version__ = '9.9'", r"has facesphere 9\.9"),
        ("platform.python_version = lambda: '3.99.0'", r"runs Python 3\.99"),
        (UNMOUNTED, r"cannot see a scan, .*take00\.ply"),
    ],
    ids=["package", "version", "python", "files"],
)
def test_no_work_starts_on_an_unfit_worker(simulated_set, tmp_path, setup, message):
    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(n_workers=0, scheduler_kwargs={"dashboard": False}, **loopback) as scheduler,
        Client(scheduler, set_as_default=False) as client,
        subprocess.Popen([sys.executable, "-c", WORKER, scheduler.scheduler_address, setup]) as p,
    ):
        try:
            with pytest.raises(FacesphereError, match=f"Worker tcp://127.0.0.1:.* {message}"):
                facesphere.extract(simulated_set, tmp_path / "s", client=client, quiet=True)
        finally:
            p.kill()
    assert not (tmp_path / "s/work").exists()


def test_a_scheduler_that_does_not_answer(simulated_set, tmp_path, monkeypatch):
    monkeypatch.setattr(cluster, "CONNECT_SECONDS", 0.3)
    with socket.socket() as deaf, pytest.raises(FacesphereError, match="Cannot join the scheduler"):
        deaf.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{deaf.getsockname()[1]}"
        facesphere.extract(simulated_set, tmp_path / "s", scheduler=address, quiet=True)


@pytest.mark.parametrize(
    ("address", "exposed"),
    [
        ("tcp://head.example:8786", True),
        ("tls://head.example:8786", False),
        ("tcp://127.0.0.1:8786", False),
        ("tcp://[::1]:8786", False),
    ],
)
def test_plain_traffic_beyond_loopback_draws_a_warning(address, exposed):
    assert cluster.is_exposed(address) == exposed
