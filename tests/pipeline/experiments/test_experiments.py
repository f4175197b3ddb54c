"""Experiments, a user's methods and another program's, through the public interface."""

import csv
import shutil
import threading
from itertools import combinations
from pathlib import Path
from queue import SimpleQueue
from types import SimpleNamespace

import numpy as np
import plyfile
import pytest
from matplotlib.figure import Figure
from support import files_of

import facesphere
from facesphere import Descriptor, FacesphereError, Method
from facesphere.evaluation.imports import imported_embeddings, imported_scores
from facesphere.evaluation.scorer import _check_similarity
from facesphere.extraction import scans
from facesphere.study import ScanRecord, ScanTable

FIGURES = ("vr_at_far_0.001", "eer", "rank1")


def test_a_sweep_gives_what_evaluate_does_and_changes_nothing_else(study, monkeypatch):
    before, methods = files_of(study), ["shf", "shf_relieff"]
    monkeypatch.setattr(scans, "read", None)
    swept = facesphere.experiment(
        study,
        "degrees",
        methods=methods,
        sweep={"harmonics.degree": [6, 25]},
        repeats=2,
        labels={"shf": "SHF & $co$"},
        against="shf",
    )
    after = files_of(study)
    changed = {name for name in after if after[name] != before.get(name)}
    assert {name.rpartition("/")[0] for name in changed if "study.json" not in name} == {
        "experiments/degrees"
    }
    assert r"SHF \& \$co\$" in (study / "experiments/degrees/table.tex").read_text()

    settings = {"harmonics.degree": 6, "evaluation.split": "seeded"}
    results = facesphere.evaluate(study, methods=methods, settings=settings, repeats=2)
    frame = results.to_frame()
    for row in swept["rows"][:2]:
        repeats = results["methods"][row["method"]]["repeats"]
        assert row["repeats"] == repeats
        assert frame.loc[row["method"], "eer_sd"] == np.std(repeats["eer"], ddof=1) > 0
        assert swept.to_frame().loc[(6, row["method"]), "eer"] == np.mean(repeats["eer"])
    assert swept["rows"][0]["repeats"] != swept["rows"][2]["repeats"]
    assert facesphere.Study.open(study).experiments == {"degrees": swept}

    for curve, key, y in (("roc", "roc", "vr"), ("cmc", "cmc", "rate")):
        (line,) = results.plot(curve, {"shf": "Mine"}, Figure().subplots()).lines
        assert line.get_label() == "Mine"
        assert line.get_ydata().tolist() == results["methods"]["shf"][key][y]
    assert results.study.scans.to_frame().loc["person003/take01.ply", "subject"] == "person003"
    assert "<iframe" in results.study.face("person003/take01.ply")._repr_html_()

    facesphere.export(study, named=True, methods=["shf"])
    facesphere.forget(study, "person003")
    assert not (study / "experiments").exists()
    assert not (study / "named-scores").exists()


def test_two_studies_side_by_side(study):
    shutil.copytree(study, "other")
    facesphere.forget("other", "person003")
    both = facesphere.experiment(study, "both", methods=["shf"], beside=["other"]).to_frame()
    for name in ("study", "other"):
        alone = facesphere.evaluate(name, methods=["shf"]).to_frame()
        assert both.loc[(name, "shf"), list(FIGURES)].equals(alone.loc["shf", list(FIGURES)])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"name": "../up"}, "cannot be called"),
        ({"sweep": {"harmonics.degre": [5]}}, "Did you mean harmonics.degree"),
        ({"sweep": {"scan.unit": "mm,m"}}, "cannot be swept"),
        ({"against": "best"}, "No method is called 'best'"),
        ({"labels": {"sfh": "x"}}, "no 'sfh' to label"),
        ({"repeats": 2, "settings": {"evaluation.split": "none"}}, "fixes the split"),
        ({"fuse": {"both": ["shf", "nothing"]}}, "cannot be fused"),
        ({"import_scores": {"shf": "x.csv"}}, "Two methods"),
        ({"import_scores": {"theirs": "x.csv"}}, "x.csv: No such file"),
    ],
)
def test_a_wrong_request_changes_nothing(study, options, message):
    before = files_of(study)
    with pytest.raises(FacesphereError, match=message):
        facesphere.experiment(study, **{"name": "x", "methods": ["shf"]} | options)
    assert files_of(study) == before


def test_another_programs_scores_and_embeddings_are_evaluated_like_ours(study):
    opened = facesphere.Study.open(study)
    paths, rows = opened.scans.path, opened.array("shf")[:][:, 1:].astype(float)
    unit = rows / np.linalg.norm(rows, axis=1, keepdims=True)
    lines = [f"{paths[i]},{paths[j]},{unit[i] @ unit[j]}" for i, j in combinations(range(60), 2)]
    Path("scores.csv").write_text("\n".join(lines))
    np.savez("vectors.npz", path=paths, embedding=rows)
    noise = np.random.default_rng(0).normal(size=(60, 8))
    np.savez("noise.npz", path=paths, embedding=noise)
    options = {"import_scores": {"theirs": "scores.csv"}, "methods": ["shf"]}
    results = facesphere.evaluate(
        study,
        import_embeddings={"vectors": "vectors.npz", "noise": "noise.npz"},
        fuse={"both": ["noise", "theirs", "shf_relieff"]},
        **options,
    )
    test = np.isin(paths, results.study.scores["path"].compute())
    scores, frame = results.study.scores, results.to_frame()
    for name in ("theirs", "vectors"):
        np.testing.assert_allclose(
            np.triu(scores[name].compute(), 1), np.triu(unit[test] @ unit[test].T, 1), atol=3e-6
        )
    assert frame.eer["both"] < frame.eer["noise"] / 2

    before = files_of(study)
    Path("scores.csv").write_text("\n".join(lines[:-1]))
    with pytest.raises(FacesphereError, match=r"take01.ply and person019/take02.ply is missing"):
        facesphere.evaluate(study, **options)
    assert files_of(study) == before


@pytest.fixture
def read(tmp_path):
    table = ScanTable(ScanRecord(f"é/{name}.ply", name) for name in "abc")

    def call(text, reader=imported_scores):
        (tmp_path / "file.csv").write_bytes(text.encode())
        return reader("theirs", str(tmp_path / "file.csv"), table)

    return call


@pytest.mark.parametrize(
    "text",
    [
        "path_a,path_b,score\né/a.ply,é/b.ply,0.5\né/a.ply,é/c.ply,nan\né/c.ply,é/b.ply,-2",
        "\ufeffMy run\r\nScore;Path A;Path B\r\n0,5;é\\b.ply;é\\a.ply\r\n;;\r\n;é/a.ply;é/c.ply\r\n"
        "-2;é/b.ply;é/c.ply\r\n",
        "é/a.ply é/a.ply 9\né/a.ply é/b.ply .5\né/b.ply é/a.ply .5\n./é/c.ply é/a.ply NaN\n"
        "é/b.ply  é/c.ply -2e0\n\n",
    ],
)
def test_scores_as_programs_save_them(read, text):
    rows = np.arange(3)[:, None]
    scores = read(text).compare(rows, rows)[np.triu_indices(3, 1)]
    np.testing.assert_array_equal(scores, [0.5, np.nan, -2])


@pytest.mark.parametrize(
    ("text", "reader", "message"),
    [
        ("é/a.ply,é/b.ply,1\né/a.ply,é/x.ply,1", imported_scores, "line 2: .* no scan 'é/x.ply'"),
        ("x.ply,y.ply,1", imported_scores, "line 1: the study has no scan"),
        ("é/a.ply,é/b.ply,1\n\né/a.ply,é/b.ply,1", imported_scores, "lines 1 and 3: .* repeated"),
        ("é/a.ply,é/b.ply,1\né/b.ply,é/a.ply,2", imported_scores, "lines 1 and 2: .* two scores"),
        ("é/a.ply,é/b.ply,high", imported_scores, "line 1: 'high' is not a number"),
        ("path_a,path_b,score", imported_scores, "no pair"),
        ("path,x,y\né/a.ply,1,2\né/b.ply,1", imported_embeddings, "line 3: it has 1 numbers"),
        ("é/a.ply,1,2\né/a.ply,1,2", imported_embeddings, "line 2: .* repeated from line 1"),
    ],
)
def test_a_wrong_row_is_named(read, text, reader, message):
    with pytest.raises(FacesphereError, match=message):
        read(text, reader)


def test_distances_and_asymmetry_are_caught(study):
    def distance(a, b):
        return np.linalg.norm(a[:, None] - b, axis=2)

    with pytest.raises(FacesphereError, match="mine: compare looks like a distance"):
        facesphere.experiment(study, "x", methods=["shf", Method("mine", "", ("shf",), distance)])
    rows = np.random.default_rng(0).lognormal(size=(30, 3))
    _check_similarity("inner", rows @ rows.T)
    with pytest.raises(FacesphereError, match="not symmetric"):
        _check_similarity("mine", rows @ rows.T / rows[:, :1])
    table = facesphere.Study.open(study).scans
    pairs = combinations(table, 2)
    Path("d.csv").write_text(
        "\n".join(f"{a.path},{b.path},{int(a.subject != b.subject)}" for a, b in pairs)
    )
    with pytest.raises(FacesphereError, match="look like distances"):
        imported_scores("theirs", "d.csv", table)


def test_a_descriptor_takes_batches_of_points_and_follows_its_weights(workplace):
    def reach(clouds, settings):
        weights = np.load("weights.npy")
        return [weights * np.r_[c.points.max(0), c.normals[:, 2].mean()] for c in clouds]

    stored, own = [], [Descriptor("reach", reach, points=True, batch=True)]
    for weight in (1, 2):
        np.save("weights.npy", weight)
        stored.append(facesphere.extract("scans", "study", descriptors=own).array("reach")[:])
    np.testing.assert_allclose(stored[1], 2 * stored[0])
    assert (np.abs(stored[0] - [62, 72, 0, 0.7]) < [9, 9, 3, 0.2]).all()


def test_align_writes_faces_that_its_transforms_lead_to(workplace):
    Path("scans/person000/broken.ply").write_text("ply")
    with open(facesphere.align("scans", "out"), encoding="utf-8-sig") as file:
        broken, *rows = csv.DictReader(file)
    assert (broken["status"], broken["file"], len(rows)) == ("refused", "", 12)
    row, written = rows[0], Path("out", rows[0]["file"])
    assert written.stat().st_mode & 0o077 == 0
    transform = np.array([[float(row[f"m{i}{j}"]) for j in range(4)] for i in range(4)])
    nose, nasion = (
        transform @ [*(float(row[f"{name}_{axis}"]) for axis in "xyz"), 1]
        for name in ("nose", "nasion")
    )
    np.testing.assert_allclose(nose, [0, 0, 0, 1], atol=1e-5)
    assert abs(nasion[0]) < 1e-5 and 25 < nasion[1] < 60 and -35 < nasion[2] < -5
    points = np.array(plyfile.PlyData.read(written)["vertex"].data.tolist())
    moved = facesphere.inspect(f"scans/{row['path']}").scan.points @ transform[:3, :3].T
    moved += transform[:3, 3]
    assert max(np.abs(moved - point).max(1).min() for point in points[::200]) < 1e-3
    assert np.linalg.norm(points[points[:, 2].argmax()]) < 8

    facesphere.align("scans", "out", mesh=True, settings={"source.subset": "subject=person000"})
    assert plyfile.PlyData.read(written)["face"].count > 10_000
    facesphere.extract("scans/", "study", settings={"source.subset": "subject=person001"})
    before = files_of("scans")
    for out, cause in {"scans": "source", "study/exports/faces": "study", ".": "other"}.items():
        with pytest.raises(FacesphereError, match=cause):
            facesphere.align("scans", out)
    assert files_of("scans") == before


def test_training_on_another_source_in_one_command(workplace, crowd):
    shutil.copytree(
        crowd / "scans", "old", ignore=shutil.ignore_patterns("*.csv", "person00*", "person01[4-9]")
    )
    settings = {"evaluation.train": "old"}
    results = facesphere.run("scans", "study", methods=["shf_relieff"], settings=settings)
    assert results["methods"]["shf_relieff"]["training_people"] == 4
    assert results["split"]["test"]["scans"] == 12
    assert results["settings"]["evaluation"]["train"] == "one source"


def test_a_displayed_job_redraws_itself(monkeypatch):
    pytest.importorskip("IPython", reason="needs IPython, of the test extra")
    drawn, finish = SimpleQueue(), threading.Event()

    def run(source, out, monitor):
        with monitor.during("Extracting", 10):
            monitor.advance(4)
            finish.wait(30)
        raise FacesphereError("no more")

    handle = SimpleNamespace(update=lambda shown, raw: drawn.put(shown["text/html"]))
    monkeypatch.setattr("facesphere.api.verbs.run", run)
    monkeypatch.setattr("IPython.get_ipython", lambda: SimpleNamespace(kernel=True))
    monkeypatch.setattr("IPython.display.display", lambda *shown, **options: handle)
    facesphere.start("scans", "study")._ipython_display_()
    while "4 of 10 scans" not in drawn.get(timeout=30):
        pass
    finish.set()
    while "Stopped: no more" not in (last := drawn.get(timeout=30)):
        pass
    assert "<progress" not in last
