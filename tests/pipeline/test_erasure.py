import shutil
from pathlib import Path

import numpy as np
import pytest
import zarr

import facesphere
from facesphere import FacesphereError
from facesphere.study import Folder
from facesphere.study.layout import DEMO_SCANS, EXTRACTED


def every_byte(study):
    """Each file's name and content, and Zarr's arrays decompressed."""
    for file in Path(study.address).rglob("*"):
        yield str(file).encode()
        if file.is_file():
            yield file.read_bytes()
    for _, array in zarr.open_group(study.url("features.zarr"), mode="r").arrays():
        yield array[:].tobytes() if array.ndim > 1 else str(array[:].tolist()).encode()


def test_nothing_of_a_forgotten_person_stays_or_returns(client, tmp_path):
    settings = {"store.chunk_rows": 8, "evaluation.methods": ["shf", "shf_relieff"]}
    keywords = {"client": client, "quiet": True, "settings": settings, "people": 18, "takes": 2}
    study = facesphere.demo(tmp_path / "s", **keywords).study
    assert study.exists("model/shf_relieff.json")
    theirs = study.scans.subject == "person016"
    traces = [b"person016", *(text.encode() for text in study.scans.fingerprint[theirs])]
    traces += [row.tobytes() for name in ("depth", "shf") for row in study.array(name)[:][theirs]]
    others = study.array("shf")[:][~theirs]
    for stray in ("work/batches/other/0.npz", "work/staged/0", "features.zarr/depth/c.9.0.0"):
        Folder(study).write(stray, study.array("depth")[:][theirs].tobytes())
    Path(study.url("exports/notes.txt")).write_text("mine")

    def found():
        files = list(every_byte(study))
        return [any(trace in data for data in files) for trace in traces]

    assert all(found())
    study = facesphere.forget(study, "person016", quiet=True)
    assert not any(found())
    left = {*EXTRACTED, DEMO_SCANS, ".lock", ".checked", "study.json", "exports"}
    left -= {"corrections.json", "order.json"}
    assert set(Folder(study).names()) == left
    assert Folder(study).files("exports") == ["exports/notes.txt"]
    np.testing.assert_array_equal(study.array("shf")[:], others)
    assert len(facesphere.demo(study, **keywords).study.scans) == 34
    assert not any(found())


def test_a_source_brings_nobody_back_unless_told_to(client, scan_folder, tmp_path, capsys, content):
    def extract(**keywords):
        return facesphere.extract(scan_folder, tmp_path / "s", client=client, **keywords)

    before = content(extract())
    facesphere.forget(tmp_path / "s", "person001")
    assert "person001" not in extract().scans.subject
    assert "Left out 3 scans of 1 person" in capsys.readouterr().out
    assert len(list(scan_folder.glob("person001/*"))) == 3
    assert content(extract(readmit=["person001"])) == before


def test_everybody_can_be_forgotten(make_store):
    study = make_store(["ann", "bob"], {"a": np.ones((2, 3), "f4")})
    with pytest.raises(FacesphereError, match=r"nobody called 'anne'. The nearest: ann"):
        facesphere.forget(study.address, "anne")
    for subject in ("ann", "bob", "bob"):
        study = facesphere.forget(study.address, subject)
    assert len(study.scans) == 0
    assert not [
        name for name in Folder(study).files("features.zarr") if not name.endswith("zarr.json")
    ]


@pytest.fixture
def trained(client, tmp_path):
    """A demo study in which person000 was trained on, and the keywords that made it."""
    keywords = {"client": client, "quiet": True, "methods": ["shf_relieff"]}
    return facesphere.demo(tmp_path / "s", people=8, takes=2, **keywords).study, keywords


def names_anyone(study, subject):
    return any(subject.encode() in data for data in every_byte(study))


def test_someone_whose_scans_were_removed_can_still_be_forgotten(trained):
    study, keywords = trained
    manifest = Path(study.url(f"{DEMO_SCANS}/manifest.csv"))
    lines = manifest.read_text().splitlines()
    manifest.write_text("\n".join(line for line in lines if "person001" not in line))
    shutil.rmtree(manifest.with_name("person001"))
    facesphere.extract(manifest, study, client=keywords["client"], quiet=True)
    assert names_anyone(study, "person001")
    assert not names_anyone(facesphere.forget(study, "person001", quiet=True), "person001")


def test_a_moved_demo_and_a_saved_subset_keep_no_name(trained, tmp_path):
    study, keywords = trained
    subset = {"source.subset": "subject=person000,person002,person003"}
    manifest = study.url(f"{DEMO_SCANS}/manifest.csv")
    facesphere.extract(manifest, study, settings=subset, client=keywords["client"], quiet=True)
    moved = facesphere.forget(shutil.move(study, tmp_path / "moved"), "person002", quiet=True)
    assert not names_anyone(moved, "person002")
    assert moved.sources[manifest]["source"]["subset"] == "subject=person000,person003"


def test_a_model_trained_on_a_forgotten_person_is_not_taken_back(trained, tmp_path):
    study, keywords = trained
    saved = shutil.copytree(study.url("model"), tmp_path / "saved")
    facesphere.evaluate(study, settings={"evaluation.model": str(saved)}, **keywords)
    facesphere.forget(study, "person000", quiet=True)
    with pytest.raises(FacesphereError, match="told to forget"):
        facesphere.evaluate(study, **keywords)
    assert not names_anyone(study, "person000")
