"""A study in an S3 server of our own, on loopback."""

import time
import uuid

import fsspec
import pytest
import xarray

import facesphere
from facesphere import FacesphereError
from facesphere.study import Folder, Snapshot, editing, lock, outages

s3fs = pytest.importorskip("s3fs", reason="needs s3fs, of the test extra")
server = pytest.importorskip("moto.server", reason="needs moto, of the test extra")
EndpointConnectionError = pytest.importorskip("botocore.exceptions").EndpointConnectionError


@pytest.fixture(scope="module")
def s3():
    moto = server.ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    moto.start()
    endpoint = "http://{}:{}".format(*moto.get_host_and_port())
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        patch.setenv("NO_PROXY", "127.0.0.1")
        patch.setenv("no_proxy", "127.0.0.1")
        patch.setitem(
            fsspec.config.conf, "s3", {"endpoint_url": endpoint, "key": "k", "secret": "s"}
        )
        yield fsspec.filesystem("s3", use_listings_cache=False)
    moto.stop()


@pytest.fixture
def bucket(s3):
    s3.mkdir(name := uuid.uuid4().hex)
    return f"s3://{name}"


def test_an_edited_manifest_is_read_again_and_features_open_in_xarray(
    s3, bucket, simulated_set, client
):
    s3.put(str(simulated_set / "person000"), f"{bucket}/scans/person000", recursive=True)
    for takes in (2, 3):
        rows = "".join(f"person000/take0{take}.ply,a\n" for take in range(takes))
        s3.pipe(f"{bucket}/scans/manifest.csv", f"path,subject\n{rows}".encode())
        study = facesphere.extract(f"{bucket}/scans", f"{bucket}/s", client=client, quiet=True)
        features = xarray.open_zarr(study.url("features.zarr"), consolidated=False)
        assert features["ok"].values.tolist() == [True] * takes
        assert (features["shf"].values == study.array("shf")[:]).all()


def test_forget_fails_until_every_delete_has_worked(s3, bucket, simulated_set, client, monkeypatch):
    study = facesphere.extract(simulated_set, f"{bucket}/s", client=client, quiet=True)
    s3.pipe(study.url("work/batches/other/0.npz"), b"person001")
    delete = s3fs.S3FileSystem._bulk_delete

    async def some_fail(self, paths, **keywords):
        """As s3fs reports a request in which some keys were denied."""
        return await delete(self, [p for p in paths if "/other/" not in p], **keywords)

    with monkeypatch.context() as patch:
        patch.setattr(s3fs.S3FileSystem, "_bulk_delete", some_fail)
        for _ in range(2):
            with pytest.raises(FacesphereError, match=r"0\.npz could not be deleted"):
                facesphere.forget(study, "person001", quiet=True)
    facesphere.forget(study, "person001", quiet=True)
    assert not any(b"person001" in data for data in s3.cat(s3.find(study.address)).values())


def test_a_folder_that_the_store_keeps_after_its_last_file_is_no_file(bucket, monkeypatch):
    info = s3fs.S3FileSystem._info

    async def lingering(self, path, *arguments, **keywords):
        """As SeaweedFS answers for some seconds."""
        if path.endswith("/work"):
            return {"name": path, "type": "directory", "size": 0}
        return await info(self, path, *arguments, **keywords)

    monkeypatch.setattr(s3fs.S3FileSystem, "_info", lingering)
    folder = Folder(f"{bucket}/s")
    folder.write("work/a", b"a")
    assert folder.files("work") == ["work/a"]
    folder.remove("work")
    assert folder.files("work") == []


def test_nor_is_it_an_interrupted_extraction(simulated_set, client, tmp_path, capsys):
    (scans := tmp_path / "scans.csv").write_text(
        f"path,subject\n{simulated_set}/person000/take00.ply,a"
    )
    facesphere.extract(scans, tmp_path / "s", client=client)
    (tmp_path / "s/work/batches/other").mkdir(parents=True)
    facesphere.extract(scans, tmp_path / "s", client=client)
    assert "interrupted" not in capsys.readouterr().out
    Folder(tmp_path / "s").write("work/batches/other/begun", b"")
    facesphere.extract(scans, tmp_path / "s", client=client)
    assert "interrupted" in capsys.readouterr().out


def test_a_stream_too_long_to_hold_is_uploaded_whole(bucket, monkeypatch):
    monkeypatch.setattr("facesphere.study.folder.HELD_BYTES", 3)
    Folder(bucket).write("scores", iter([b"ab", b"cd", b"ef", b"gh", b"ij"]))
    assert Folder(bucket).read_bytes("scores") == b"abcdefghij"


@pytest.fixture
def outage(monkeypatch):
    """While this list is not empty, the first writer's claim cannot be renewed."""
    monkeypatch.setattr(lock, "LEASE_SECONDS", 1.0)
    write, claims, down = Folder.write, [], []

    def failing(folder, name, *arguments, **keywords):
        if name.startswith(".lock"):
            claims.append(name)
            if down and name == claims[0]:
                raise EndpointConnectionError(endpoint_url=folder.address)
        write(folder, name, *arguments, **keywords)

    monkeypatch.setattr(Folder, "write", failing)
    return down


def test_a_lease_outlasts_a_short_outage(bucket, outage):
    with editing(f"{bucket}/s", create=True):
        outage.append(True)
        time.sleep(0.4)
        outage.clear()
        time.sleep(1.2)
        with pytest.raises(FacesphereError, match="in use"), editing(f"{bucket}/s"):
            pass


def test_a_writer_whose_lease_was_taken_publishes_nothing(bucket, outage):
    address = f"{bucket}/s"
    with pytest.raises(FacesphereError, match="has changed"), editing(address, True) as first:
        first.put("results.json", "first")
        outage.append(True)
        time.sleep(1.3)
        with editing(address) as second:
            second.put("results.json", "second")
        outage.clear()
    assert Snapshot(address).read_bytes("results.json") == b"second"


@pytest.fixture
def failing(s3, monkeypatch):
    """A function that makes the store's next requests for some name fail."""
    monkeypatch.setattr(outages, "PAUSE_SECONDS", 0.01)
    call, errors, names = s3fs.S3FileSystem._call_s3, [], []

    async def answer(self, method, *arguments, **keywords):
        if errors and method == names[0] and names[1] in keywords.get("Key", ""):
            raise errors.pop()
        return await call(self, method, *arguments, **keywords)

    def fail(method, name, error, times):
        names[:], errors[:] = (method, name), [error] * times
        return errors

    monkeypatch.setattr(s3fs.S3FileSystem, "_call_s3", answer)
    return fail


@pytest.mark.parametrize(("method", "name"), [("get_object", "take01"), ("put_object", "batches")])
def test_no_scan_is_blamed_for_an_outage(s3, bucket, simulated_set, client, failing, method, name):
    s3.put(str(simulated_set / "person000"), f"{bucket}/scans/person000", recursive=True)
    s3.pipe(f"{bucket}/scans/manifest.csv", b"path,subject\nperson000/take01.ply,a\n")
    left = failing(method, name, EndpointConnectionError(endpoint_url=bucket), 12)
    source = f"{bucket}/scans/manifest.csv"
    study = facesphere.extract(source, f"{bucket}/s", client=client, quiet=True)
    assert study.scans.ok.tolist() == [True] and not left


def test_an_outage_that_lasts_stops_the_run(bucket, failing, monkeypatch):
    monkeypatch.setattr(outages, "OUTAGE_SECONDS", 0.1)
    with (
        pytest.raises(FacesphereError, match="not answered"),
        editing(f"{bucket}/s", True) as draft,
    ):
        failing("put_object", "staged", EndpointConnectionError(endpoint_url=bucket), 10_000)
        draft.put("results.json", "new")


def test_a_store_that_has_never_answered_is_not_waited_for(failing):
    left = failing("head_object", "", EndpointConnectionError(endpoint_url="mistyped"), 100)
    with pytest.raises(FacesphereError, match="cannot be used"):
        facesphere.evaluate("s3://mistyped/s")
    assert len(left) == 99
