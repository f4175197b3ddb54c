"""Several files as one capture."""

import json

import numpy as np
import pytest

import facesphere
from facesphere.cli import main
from facesphere_tasks.simulation import simulate_scan

MERGED = {"source.merge_by": "Capture"}


@pytest.fixture
def bursts(tmp_path, client, monkeypatch):
    """Two people's captures of three noisy frames each, and one lone scan of each."""
    monkeypatch.chdir(tmp_path)
    rng, rows = np.random.default_rng(0), ["path,subject,capture"]
    for person in range(2):
        points = simulate_scan(person, 0, 4)
        for frame in range(3):
            noisy = points + rng.normal(0, (0, 0, 1.2), points.shape) + rng.normal(0, 3, 3)
            np.save(f"{person}_{frame}.npy", noisy)
            rows.append(f"{person}_{frame}.npy,p{person},a")
        np.save(f"{person}_lone.npy", simulate_scan(person, 1, 4))
        rows.append(f"{person}_lone.npy,p{person},")
    (tmp_path / "list.csv").write_text("\n".join(rows))
    with client.as_current():
        yield tmp_path


def frames(person):
    return [f"{person}_{frame}.npy" for frame in range(3)]


def extract(settings=MERGED):
    return facesphere.extract("list.csv", "study", settings=settings, quiet=True)


def printed(capsys, *arguments):
    with pytest.raises(SystemExit) as stop:
        main([*arguments, "--json"])
    assert stop.value.code == 0
    return json.loads(capsys.readouterr().out)


def test_a_capture_is_one_row_that_follows_all_its_files(bursts):
    study = extract()
    assert study.scans.path.tolist() == ["0_0.npy", "0_lone.npy", "1_0.npy", "1_lone.npy"]
    assert study.scans[0].notes == "merged 3 files"
    before, merged = study.array("depth")[:], facesphere.inspect(frames(0)).face
    np.testing.assert_array_equal(before[0], merged.image.depth)
    assert np.linalg.norm(merged.nose - facesphere.inspect("0_0.npy").face.nose) < 2

    np.save("0_2.npy", np.random.default_rng(0).normal(0, 60, (2000, 3)))
    (bursts / "1_0.npy").write_bytes(b"broken")
    study = extract(settings=None)
    assert study.scans.ok.all()
    assert "dropped 0_2.npy: no face" in study.scans[0].notes
    assert "dropped 1_0.npy" in study.scans[2].notes
    changed = (study.array("depth")[:] != before).any((1, 2))
    assert changed.tolist() == [True, False, True, False]


def test_a_missing_frame_does_not_replace_the_stored_face(bursts):
    before = extract().array("depth")[:]
    (bursts / "0_1.npy").unlink()
    np.testing.assert_array_equal(extract().array("depth")[:], before)
    fresh = facesphere.extract("list.csv", "fresh", settings=MERGED, quiet=True)
    assert fresh.scans.ok.all()
    assert "dropped 0_1.npy" in fresh.scans[0].notes


def test_a_dropped_file_is_told_from_others_of_its_name(bursts):
    files = [bursts / f"view{view}" / "scan.npy" for view in range(2)]
    for file, content in zip(files, [(bursts / "0_0.npy").read_bytes(), b"broken"], strict=True):
        file.parent.mkdir()
        file.write_bytes(content)
    [note] = facesphere.inspect(files).notes
    assert note.replace("\\", "/").startswith("dropped view1/scan.npy: ")


def test_an_unknown_column_is_named(bursts):
    with pytest.raises(facesphere.FacesphereError, match=r"no column 'burst'.*capture"):
        extract({"source.merge_by": "burst"})


def test_verify_identify_and_inspect_take_a_capture(bursts, capsys):
    merged = printed(capsys, "verify", *frames(0), "--against", "0_lone.npy")
    assert merged["match"]
    assert merged["score"] > printed(capsys, "verify", "0_0.npy", "0_lone.npy")["score"]
    every = facesphere.verify_all([frames(0), frames(1)], ["0_lone.npy"])
    assert every.score[0, 0] == pytest.approx(merged["score"], abs=1e-3)
    assert every.match.tolist() == [[True], [False]]

    mixed = facesphere.verify([*frames(0), "1_0.npy"], "0_lone.npy")
    assert mixed.match
    assert "dropped 1_0.npy" in str(mixed)
    assert printed(capsys, "inspect", *frames(1))["notes"] == ["merged 3 files"]

    extract()
    (answer,) = printed(capsys, "identify", "study", *frames(1), "--merge")["probes"]
    assert (answer["probe"], answer["subject"]) == ("1_0.npy", "p1")
    with pytest.raises(SystemExit, match="2"):
        main(["verify", *frames(0)])
