"""Each change to a source or a setting computes what it touches, and nothing else."""

import csv
import gc
import os
import shutil
import weakref

import fsspec
import numpy as np
import pytest
from threadpoolctl import threadpool_limits

import facesphere
from facesphere import Descriptor, FacesphereError
from facesphere.extraction import scans
from facesphere.methods.recipe import make_recipe
from facesphere.progress import Monitor
from facesphere_tasks import alignment, readers
from facesphere_tasks.descriptors.geometry import geometric_histograms
from facesphere_tasks.descriptors.harmonics import expand
from facesphere_tasks.descriptors.patterns import pattern_histograms
from facesphere_tasks.maps.grid import MASK, RangeImage
from facesphere_tasks.maps.spherical import spherical_depth_map

SMALL_CHUNKS = {"store.chunk_rows": 5}


@pytest.fixture
def extract(client, tmp_path, monkeypatch):
    """Extracts, and notes how many scans were read and aligned."""
    calls = []

    def counted(module, name):
        function = getattr(module, name)
        monkeypatch.setattr(module, name, lambda *a, **k: calls.append(name) or function(*a, **k))

    counted(readers, "read_scan")
    counted(alignment, "align_face")

    def run(source, out="study", settings=SMALL_CHUNKS, **keywords):
        calls.clear()
        monitor = Monitor(quiet=True)
        out = out if "://" in out else tmp_path / out
        study = facesphere.extract(
            source, out, client=client, settings=settings, monitor=monitor, **keywords
        )
        run.read, run.aligned = calls.count("read_scan"), calls.count("align_face")
        run.said = "\n".join(monitor.notes)
        return study

    return run


def manifest(folder, rows, header=("path", "subject")):
    with open(folder / "list.csv", "w", newline="") as file:
        csv.writer(file).writerows([header, *rows])
    return folder / "list.csv"


@pytest.mark.parametrize("batch_size", [1, 5, 100])
def test_any_batch_size_gives_what_a_plain_loop_does(extract, scan_folder, batch_size):
    (scan_folder / "person001/take01.ply").write_text("ply\nnonsense")
    study = extract(scan_folder, batch_size=batch_size)
    assert list(np.flatnonzero(~study.scans.ok)) == [4]
    stored = {name: study.array(name)[:] for name in study.arrays}
    assert np.isnan(stored["shf"][4]).all()
    for row in np.flatnonzero(study.scans.ok):
        with threadpool_limits(1):
            face = alignment.align_face(readers.read_scan(study.scans[row].location).points)
            sdm, patterns = spherical_depth_map(face.image), pattern_histograms(face.image)
            expected = {"sdm": sdm, "shf": expand(sdm), "lbp3d": patterns.ravel()}
            expected |= {
                "lbp": patterns[0].ravel(),
                "gsgf": geometric_histograms(face.image).ravel(),
            }
        np.testing.assert_array_equal(stored["depth"][row], face.image.depth)
        assert study.scans[row].found["nose_z"] == face.nose[2]
        for name, values in expected.items():
            np.testing.assert_array_equal(stored[name][row], values.astype(stored[name].dtype))


def test_an_unchanged_source_is_neither_read_nor_written(extract, scan_folder, tmp_path):
    def dates():
        return {file: file.stat().st_mtime_ns for file in (tmp_path / "study").rglob("[!.]*")}

    (scan_folder / "person001/take01.ply").write_text("")
    extract(scan_folder)
    before = dates()
    extract(scan_folder)
    assert extract.read == 0 and dates() == before
    extract(scan_folder, retry_refused=True)
    assert extract.read == 1


def test_added_changed_and_removed_scans(extract, scan_folder, tmp_path, content):
    aside = [shutil.move(scan_folder / f"person000/take0{n}.ply", tmp_path) for n in (0, 1)]
    extract(scan_folder)
    shutil.move(aside[0], scan_folder / "person000")
    shutil.move(aside[1], scan_folder / "person002/take00.ply")
    (scan_folder / "person001/take02.ply").unlink()
    study = extract(scan_folder)
    assert (extract.read, extract.aligned, len(study.scans)) == (2, 2, 10)
    assert content(study) == content(extract(scan_folder, "fresh"))


def test_an_edit_that_keeps_size_and_date_is_noticed(extract, scan_folder):
    file = scan_folder / "person000/take00.ply"
    before, status = extract(scan_folder).scans.fingerprint[0], file.stat()
    file.write_bytes(file.read_bytes()[:-4] + bytes(4))
    os.utime(file, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert extract(scan_folder).scans.fingerprint[0] != before


@pytest.mark.parametrize("how", [shutil.move, shutil.copytree])
def test_a_moved_or_copied_source_is_the_same_scans(extract, scan_folder, tmp_path, content, how):
    before = content(extract(scan_folder))
    how(scan_folder, tmp_path / "elsewhere")
    study = extract(tmp_path / "elsewhere")
    assert extract.aligned == 0 and content(study) == before
    assert list(study.sources) == [str(tmp_path / "elsewhere")]


def test_a_renamed_person_is_not_aligned_again(extract, scan_folder):
    extract(scan_folder)
    (scan_folder / "person000").rename(scan_folder / "zoe")
    study = extract(scan_folder)
    assert extract.aligned == 0
    assert sorted(set(study.scans.subject)) == ["person001", "person002", "person003", "zoe"]


def test_a_second_source_is_added_and_prune_drops_the_first(extract, scan_folder, tmp_path):
    second = tmp_path / "second"
    shutil.move(scan_folder / "person003", second / "person000")  # the same relative paths
    shutil.move(scan_folder / "person002", second / "newcomer")
    first = extract(scan_folder).array("shf")[:]
    study = extract(second)
    assert (extract.aligned, len(set(study.scans.path))) == (6, 12)
    np.testing.assert_array_equal(study.array("shf")[:6], first)
    revision = study.revision
    assert extract(scan_folder).revision == extract(second).revision == revision
    assert len(extract(second, prune=True).scans) == 6


def test_a_source_that_goes_missing_wipes_nothing(extract, scan_folder, tmp_path, content):
    extract(scan_folder)
    for person in ("person000", "person001", "person002"):
        shutil.rmtree(scan_folder / person)
    shutil.copytree(scan_folder / "person003", scan_folder / "copy")
    assert len(extract(scan_folder).scans) == 15 and "--prune" in extract.said
    before = content(tmp_path / "study")
    shutil.rmtree(scan_folder)
    for _ in ("absent", "empty"):
        with pytest.raises(FacesphereError):
            extract(scan_folder)
        scan_folder.mkdir(exist_ok=True)
    assert content(tmp_path / "study") == before


def test_listed_files_that_cannot_be_reached_keep_their_features(extract, scan_folder, content):
    source = manifest(scan_folder, [(f"person000/take0{n}.ply", "a") for n in range(4)])
    before = content(extract(source))
    assert b"the file does not exist" in before["scans.csv"]
    shutil.rmtree(scan_folder / "person000")
    assert content(extract(source)) == before and "cannot be reached" in extract.said


def test_changed_settings_need_no_scan(extract, scan_folder, content):
    lbp = extract(scan_folder).url("features.zarr/lbp/c.0.0")
    written = os.stat(lbp).st_mtime_ns
    changed = SMALL_CHUNKS | {"harmonics.degree": 10}
    study = extract(scan_folder, settings=changed)
    assert extract.read == 0 and study.array("shf").shape == (12, 121)
    assert os.stat(lbp).st_mtime_ns == written
    assert extract(scan_folder, settings=None).settings.harmonics.degree == 10
    assert content(study) == content(extract(scan_folder, "fresh", changed))


def test_a_new_alignment_redoes_every_source(extract, scan_folder, tmp_path, monkeypatch):
    second = tmp_path / "second"
    shutil.move(scan_folder / "person003", second / "a")
    shutil.move(scan_folder / "person002", second / "b")
    extract(scan_folder), extract(second)
    monkeypatch.setattr(scans, "VERSION", "next")
    extract(second)
    assert extract.aligned == 12


@pytest.mark.parametrize(("failures", "accepted"), [(2, 12), (3, 11)])
def test_a_passing_read_error_is_never_remembered(
    extract, scan_folder, monkeypatch, failures, accepted
):
    errors, open_file = [OSError(5, "Input/output error")] * failures, scans.open_file

    def flaky(path):
        if path.endswith("person002/take01.ply") and errors:
            raise errors.pop()
        return open_file(path)

    monkeypatch.setattr(scans, "open_file", flaky)
    assert extract(scan_folder).scans.ok.sum() == accepted
    assert extract(scan_folder).scans.ok.all() and extract.read == 12 - accepted


def test_unit_and_pose_can_be_given(extract, scan_folder):
    header = ("path", "subject", "unit", "face_yaw", "face_pitch", "face_roll")
    rows = [
        ("person000/take00.ply", "a", "", "", "", ""),
        ("person000/take01.ply", "a", "MM", 4, -3, 2),
    ]
    found = extract(manifest(scan_folder, rows, header), settings={"scan.unit": 1.02}).scans.found
    assert list(found["unit_mm"]) == [1.02, 1]
    assert [found[f"face_{angle}"][1] for angle in ("yaw", "pitch", "roll")] == [4, -3, 2]
    rows[0] = ("person000/take00.ply", "a", "furlong", "", "", "")
    with pytest.raises(FacesphereError, match=r"take00\.ply.*unit cannot be 'furlong'"):
        extract(manifest(scan_folder, rows, header))


def test_a_sources_own_settings_stay_with_it(extract, scan_folder, tmp_path):
    shutil.move(scan_folder / "person003", tmp_path / "second/a")
    shutil.move(scan_folder / "person002", tmp_path / "second/b")
    extract(scan_folder, settings={"scan.unit": 1.02})
    extract(tmp_path / "second", settings=None)
    study = extract(scan_folder, settings=None)
    assert extract.read == 0 and list(study.scans.found["unit_mm"]) == [1.02] * 6 + [1] * 6


def test_one_capture_in_two_formats_has_one_fingerprint(extract, scan_folder):
    points = readers.read_scan(str(scan_folder / "person000/take00.ply")).points
    np.save(scan_folder / "person003/take09.npy", points.astype(np.float64))
    fingerprints = extract(scan_folder).scans.fingerprint
    assert fingerprints[0] == fingerprints[-1] and len(set(fingerprints)) == 12


def test_a_users_descriptor_follows_its_code(extract, scan_folder):
    def profile(column):
        return [Descriptor("profile", lambda image, settings: image.depth[:, column])]

    extract(scan_folder)
    for column in (64, 50):
        study = extract(scan_folder, descriptors=profile(column))
        np.testing.assert_array_equal(study.array("profile")[:], study.array("depth")[:, :, column])
        assert extract.read == 0
    assert "profile" in extract(scan_folder).arrays
    (scan_folder / "person000/take00.ply").rename(scan_folder / "aside")
    assert "profile" in extract(scan_folder).arrays
    (scan_folder / "aside").rename(scan_folder / "person000/take00.ply")
    study = extract(scan_folder)
    assert "profile" not in os.listdir(study.url("features.zarr")) and "Dropped" in extract.said


@pytest.mark.parametrize(
    ("name", "function", "message"),
    [
        ("shf", lambda image, _: image.depth[0], "cannot be called"),
        ("flat", lambda image, _: image.depth, "1-D array"),
        ("ragged", lambda image, _: image.depth[image.seen], "one length"),
        ("broken", lambda image, _: 1 / 0, "'broken' failed: ZeroDivisionError"),
    ],
)
def test_a_faulty_descriptor_is_named(extract, simulated_set, name, function, message):
    with pytest.raises(FacesphereError, match=message):
        extract(simulated_set, descriptors=[Descriptor(name, function)], batch_size=1)


def test_scans_and_study_at_fsspec_addresses(extract, scan_folder, tmp_path, content):
    root = f"memory://{tmp_path.name}"
    fsspec.filesystem("memory").put(str(scan_folder), f"{root}/scans", recursive=True)
    remote = extract(f"{root}/scans", f"{root}/study")
    assert content(remote) == content(extract(scan_folder))
    extract(f"{root}/scans", f"{root}/study")
    assert extract.read == 0


def test_scans_in_a_zip_file(extract, scan_folder, tmp_path, content):
    for expected in (12, 11):
        archive = shutil.make_archive(tmp_path / "scans", "zip", scan_folder)
        zipped = extract(f"zip://::{archive}", "zipped")
        assert len(zipped.scans) == expected and content(zipped) == content(extract(scan_folder))
        next(scan_folder.glob("*/*.ply")).unlink()


def test_lazy_features_read_nothing_until_asked(extract, scan_folder, client, monkeypatch):
    (scan_folder / "person001/take01.ply").write_text("")
    with monkeypatch.context() as patch:
        patch.setattr(scans, "read", lambda *_: pytest.fail("a scan was read"))
        lazy = facesphere.features(scan_folder, batch_size=5)
    study = extract(scan_folder)
    assert list(lazy["path"]) == list(study.scans.path)
    np.testing.assert_array_equal(client.compute(lazy["ok"], sync=True), study.scans.ok)
    np.testing.assert_array_equal(client.compute(lazy["shf"], sync=True), study.array("shf")[:])


def test_described_images_are_freed_without_a_collection():
    """Workers seldom collect, so a cycle here would hold gigabytes in a large extraction."""
    image = RangeImage(np.zeros(MASK.shape, "f4"), MASK.copy())
    depth, recipe = weakref.ref(image.depth), make_recipe(facesphere.Settings())
    recipe.arrays([image._replace(depth=image.depth.copy())])  # compiling leaves garbage
    gc.disable()
    try:
        assert "shf" in recipe.arrays([image])
        del image
        assert depth() is None
    finally:
        gc.enable()
