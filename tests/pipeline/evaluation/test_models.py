import json
import shutil
import uuid
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pytest
from support import evaluate, write_study

from facesphere.errors import FacesphereError
from facesphere.methods import selection, templates
from facesphere.methods.models import Models
from facesphere.methods.registry import built_in
from facesphere.settings import Settings
from facesphere.study import Folder, Snapshot
from facesphere_tasks.selection.estimators import MRMR, ReliefF
from facesphere_tasks.selection.subsets import best_size

TRAINED = ["shf_relieff", "shf_mrmr"]
SUBJECTS = np.repeat([f"s{number:02}" for number in range(24)], 4)
SPLIT = {"split": np.tile(np.repeat(["train", "test"], 4), 12)}
TESTED = SPLIT["split"] == "test"


def model_of(store, name):
    with np.load(store.url(f"model/{name}.npz")) as arrays:
        return {key: value.tolist() for key, value in arrays.items()}


def written(store, name):
    return {path.name: path.stat().st_ino for path in Path(store.url(name)).glob("*.np[yz]")}


def test_test_people_change_nothing_that_is_learned(make_store, features):
    rng, learned = np.random.default_rng(0), []
    arrays = features(SUBJECTS) | {"depth": rng.normal(size=(96, 128, 128)).astype("f2")}
    arrays |= {"seen": np.ones((96, 128, 128), bool), "lbp3d": rng.random((96, 40), "f4")}
    methods = [*TRAINED, "depth_pca", "fused"]
    for refused in ([], [4, 5]):
        store = make_store(SUBJECTS, arrays, SPLIT, refused=refused)
        evaluate(store, Settings(), methods=methods)
        learned.append([model_of(store, name) for name in methods])
        for rows in arrays.values():
            rows[TESTED] = np.abs(rng.normal(5, 9, rows[TESTED].shape))
        arrays["seen"][TESTED, :40] = False
    assert learned[0] == learned[1]


def test_graphs_over_many_blocks_select_as_the_estimators_do(make_store, features, monkeypatch):
    monkeypatch.setattr(selection.blocks, "BLOCK_SCANS", 10)
    arrays = features(SUBJECTS)
    store = make_store(SUBJECTS, arrays, SPLIT, chunk_rows=16)
    evaluate(store, Settings(selection={"mrmr_size": 5}), methods=TRAINED)
    training = arrays["shf"][~TESTED], SUBJECTS[~TESTED]
    order, span = ReliefF().fit(*training).order_, np.ptp(training[0], axis=0)
    size = best_size((training[0] / span)[:, order], training[1])
    expected = {"order": order.tolist(), "size": size, "span": span.tolist()}
    assert model_of(store, "shf_relieff") == expected
    assert model_of(store, "shf_mrmr") == {
        "order": MRMR().fit(*training).order_.tolist(),
        "size": 5,
        "span": span.tolist(),
    }


def test_work_is_reused_until_what_it_depends_on_changes(make_store, features):
    store = make_store(SUBJECTS, features(SUBJECTS), SPLIT)

    def files(settings):
        evaluate(store, settings, methods=["shf_mrmr"])
        return written(store, "model"), written(store, "templates/shf_mrmr")

    first = files(Settings())
    assert files(Settings(evaluation={"resamples": 3}, patterns={"radius": 1})) == first
    changed = files(Settings(selection={"mrmr_size": 7}))
    assert changed[0] != first[0]
    assert len(changed[1]) == 1
    assert changed[1].keys() != first[1].keys()


def test_stored_templates_are_found_and_others_made_in_memory(make_store, features, monkeypatch):
    monkeypatch.setattr(templates, "PART_ROWS", 16)
    arrays, method = features(SUBJECTS), built_in()["shf_mrmr"]
    store = make_store(SUBJECTS, arrays, refused=[2], labels=SPLIT)
    evaluate(store, Settings(), methods=["shf_mrmr"])
    model = Models(store).load(method, store.arrays).arrays
    chosen = model["order"][: model["size"]]
    expected = (arrays["shf"] / model["span"])[:, chosen][TESTED]

    embedding = templates.Embedding(store, method, np.flatnonzero(TESTED))
    assert sorted(embedding.parts(model)) == store.names("templates")
    Path(store.url(store.names("templates")[1])).write_bytes(b"damaged")
    np.testing.assert_array_equal(embedding.in_memory(model), expected)

    store = write_study(store.address, store.scans[8:])
    embedding = templates.Embedding(store, method, np.flatnonzero(TESTED[8:]))
    np.testing.assert_array_equal(embedding.in_memory(model), expected[4:])


def test_an_interrupted_evaluation_keeps_its_models_and_templates(
    make_store, features, monkeypatch
):
    store = make_store(SUBJECTS, features(SUBJECTS), SPLIT)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(templates, "keep", Mock(side_effect=KeyboardInterrupt))
        evaluate(store, Settings(), methods=["shf_mrmr"])
    monkeypatch.setattr(selection.Selection, "mrmr_order", Mock(side_effect=AssertionError))
    monkeypatch.setattr(templates._Embedder, "templates", Mock(side_effect=AssertionError))
    assert evaluate(store, Settings(), methods=["shf_mrmr"])["methods"]["shf_mrmr"]["eer"] < 0.5


def test_another_studys_model_replaces_training(make_store, features, tmp_path):
    source = make_store(SUBJECTS, features(SUBJECTS), SPLIT)
    evaluate(source, Settings(), methods=["shf_mrmr"])
    settings = Settings(evaluation={"model": source.url("model")})
    names = ["s00", "s00", "x", "x"]
    store = make_store(names, features(names), fingerprints="abcd")
    results = evaluate(store, settings, methods=TRAINED)
    assert model_of(store, "shf_mrmr") == model_of(source, "shf_mrmr")
    assert results["methods"]["shf_mrmr"]["training_people"] == 12
    assert list(results["skipped"]) == ["shf_relieff"]
    assert "named like someone" in " ".join(results["notes"])

    with pytest.raises(FacesphereError, match="trained on 4 of the scans"):
        evaluate(make_store(names, features(names)), settings, methods=TRAINED)
    with pytest.raises(FacesphereError, match="holds no model"):
        evaluate(store, Settings(evaluation={"model": source.url("modle")}))

    saved = shutil.copytree(source.url("model"), tmp_path / "saved")
    settings = Settings(evaluation={"model": str(saved)})
    np.savez(saved / "shf_mrmr.npz", order=np.array([{}]))
    with pytest.raises(FacesphereError, match=r"shf_mrmr\.npz is missing or damaged"):
        evaluate(store, settings, methods=TRAINED)
    record = source.read_json("model/shf_mrmr.json")
    (saved / "shf_mrmr.json").write_text(json.dumps(record | {"version": 0}))
    assert "another version" in evaluate(store, settings, methods=TRAINED)["skipped"]["shf_mrmr"]
    other = {"inputs": {"shf": "other"}, "settings": {"harmonics": {"degree": 9}}}
    (saved / "shf_mrmr.json").write_text(json.dumps(record | other))
    with pytest.raises(FacesphereError, match="other descriptor settings"):
        evaluate(store, settings, methods=TRAINED)


def test_a_study_at_an_fsspec_address_gives_the_same_results(make_store, features):
    local = make_store(SUBJECTS, features(SUBJECTS), SPLIT)
    folder = Folder(f"memory://{uuid.uuid4().hex}")
    for name in set(local.folder.files("")) - {".lock"}:
        folder.write(name, local.folder.read_bytes(name))
    expected = evaluate(local, Settings(), methods=TRAINED)
    for _ in range(2):
        assert evaluate(Snapshot(folder.address), Settings(), methods=TRAINED) == expected
