"""The default cluster, as its owner and as someone without the key or the link."""

import os
import urllib.error
import urllib.request
from contextlib import ExitStack
from pathlib import Path

import dask
import psutil
import pytest
from distributed import Client, Security

from facesphere import FacesphereError
from facesphere.cluster import local, pool
from facesphere.cluster.cluster import Cluster, ClusterOptions
from facesphere.cluster.graphs import task
from facesphere.cluster.local import LocalCluster
from facesphere.progress import Monitor


@pytest.fixture(scope="module")
def cluster():
    before = dict(os.environ), dask.config.get("distributed.worker.http.routes")
    with ExitStack() as stack:
        cluster = LocalCluster(stack, pool.Pool())
        cluster.grow(1)
        cluster.await_workers()
        assert (dict(os.environ), dask.config.get("distributed.worker.http.routes")) == before
        yield cluster


def status_of(url):
    try:
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url) as answer:
            return answer.status
    except urllib.error.HTTPError as error:
        return error.code


def test_only_the_holder_of_this_runs_key_can_join(cluster):
    address = cluster.client.scheduler.address
    assert cluster.client.submit(os.getpid).result() != os.getpid()
    assert all(a.startswith("tls://127.0.0.1:") for a in (address, *cluster.client.nthreads()))
    for where, keys in ((address.replace("tls", "tcp"), None), (address, Security.temporary())):
        with pytest.raises(OSError):
            Client(where, security=keys, timeout=0.5, set_as_default=False)
    assert Path(cluster.client.security.tls_client_key).parent.stat().st_mode & 0o077 == 0


def test_the_dashboard_answers_only_under_its_link(cluster):
    link = cluster.serve_dashboard(Monitor())
    host, _, _ = link.rsplit("/", 2)
    assert status_of(link) == status_of(link.replace("progress", "status")) == 200
    for page in ("", "status", "sitemap.json", "info/main/workers.html", "json/identity.json"):
        assert status_of(f"{host}/{page}") == 403
    assert status_of(link.replace("progress", "info/main/logs.html")) == 404
    [worker] = cluster.client.scheduler_info()["workers"].values()
    assert status_of(f"http://127.0.0.1:{worker['services']['dashboard']}/metrics") == 404


def test_workers_that_are_started_as_on_windows_and_macos(monkeypatch):
    monkeypatch.setattr(pool, "START_METHOD", "spawn")
    with Cluster(ClusterOptions(workers=1), Monitor(quiet=True), "") as cluster:
        cluster.start(1)
        worker = cluster.compute("ask", task("ask", os.getpid))
        assert worker != os.getpid() and psutil.pid_exists(worker)
    assert not psutil.pid_exists(worker)


@pytest.mark.filterwarnings("error:Sending large graph")
def test_the_paths_of_many_scans_draw_no_warning(client):
    with Cluster(ClusterOptions(client=client), Monitor(quiet=True), "") as cluster:
        cluster.start(1)
        assert cluster.compute("extract", task("extract", len, "a" * 2**24)) == 2**24


def test_workers_that_cannot_start_are_not_waited_for(monkeypatch):
    monkeypatch.setitem(local.CONFIG, "distributed.worker.memory.target", "nonsense")
    with Cluster(ClusterOptions(workers=1), Monitor(quiet=True), "") as cluster:
        cluster.start(1)
        with pytest.raises(FacesphereError, match="cannot start"):
            cluster.compute("ask", task("ask", os.getpid))
