import uuid
from pathlib import Path

import numpy as np
import pytest

from facesphere.errors import FacesphereError
from facesphere.evaluation import evaluate, templates, update_templates
from facesphere.graphs import selection
from facesphere.settings import Settings
from facesphere.store import Store
from facesphere.store.blocks import Holdings
from facesphere.store.rewrite import rewrite
from facesphere_tasks.selection.estimators import MRMR, ReliefF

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
    monkeypatch.setattr(selection, "BLOCK_SCANS", 10)
    arrays = features(SUBJECTS)
    store = make_store(SUBJECTS, arrays, SPLIT, chunk_rows=16)
    evaluate(store, Settings(selection={"mrmr_size": 5}), methods=TRAINED)
    training = arrays["shf"][~TESTED], SUBJECTS[~TESTED]
    relieff = ReliefF().fit(*training)
    expected = {"order": relieff.order_.tolist(), "size": relieff.n_features_}
    assert model_of(store, "shf_relieff") == expected
    assert model_of(store, "shf_mrmr") == {
        "order": MRMR().fit(*training).order_.tolist(),
        "size": 5,
    }


def test_work_is_reused_until_what_it_depends_on_changes(make_store, features):
    store = make_store(SUBJECTS, features(SUBJECTS), SPLIT)

    def files(settings):
        evaluate(store, settings, methods=["shf_mrmr"])
        return written(store, "model"), written(store, "templates/shf_mrmr")

    first = files(Settings())
    assert files(Settings(evaluation={"resamples": 3}, patterns={"radius": 1})) == first
    store.remove("templates/shf_mrmr/index.json")
    assert files(Settings()) == first
    changed = files(Settings(selection={"mrmr_size": 7}))
    assert changed[0] != first[0]
    assert len(changed[1]) == 1
    assert changed[1].keys() != first[1].keys()


@pytest.mark.parametrize("on_cluster", [False, True])
def test_templates_follow_the_study_without_retraining(
    make_store, features, client, monkeypatch, on_cluster
):
    monkeypatch.setattr(templates, "PART_SCANS", 16)
    where, arrays = client if on_cluster else None, features(SUBJECTS)
    store = make_store(SUBJECTS, arrays, SPLIT, refused=[2])
    with pytest.raises(FacesphereError, match="no model of shf_mrmr"):
        update_templates(store, "shf_mrmr", where)
    evaluate(store, Settings(), methods=["shf_mrmr"])
    model, before = model_of(store, "shf_mrmr"), written(store, "templates/shf_mrmr")
    expected = arrays["shf"][:, model["order"][: model["size"]]]

    stored = update_templates(store, "shf_mrmr", where)
    assert stored.rows.tolist() == [0, 1, *range(3, 96)]
    np.testing.assert_array_equal(stored.read(stored.rows[::-1]), expected[stored.rows[::-1]])
    assert before.items() < written(store, "templates/shf_mrmr").items()

    rewrite(store, store.scans.records[8:], store.arrays, Holdings(store), 256)
    store = Store.open(store.address)
    stored = update_templates(store, "shf_mrmr", where)
    np.testing.assert_array_equal(stored.read(stored.rows), expected[8:])
    assert b'"key5"' not in store.read_bytes("templates/shf_mrmr/index.json")
    assert sorted(written(store, "templates/shf_mrmr")) == sorted(stored.parts)
    assert model_of(store, "shf_mrmr") == model


def test_another_studys_model_replaces_training(make_store, features):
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
    with source.writing("model/shf_mrmr.npz") as file:
        np.savez(file, order=np.array([{}]))
    with pytest.raises(FacesphereError, match=r"shf_mrmr\.npz is missing or damaged"):
        evaluate(store, settings, methods=TRAINED)
    record = source.read_json("model/shf_mrmr.json")
    source.write_json("model/shf_mrmr.json", record | {"inputs": {"shf": "degree 9"}})
    with pytest.raises(FacesphereError, match="other descriptor settings"):
        evaluate(store, settings, methods=TRAINED)
    assert store.exists("results.json")


def test_a_study_at_an_fsspec_address_gives_the_same_results(make_store, features):
    local = make_store(SUBJECTS, features(SUBJECTS), SPLIT)
    remote = Store(f"memory://{uuid.uuid4().hex}")
    for name in local.files(""):
        remote.write_bytes(name, local.read_bytes(name))
    expected = evaluate(local, Settings(), methods=TRAINED)
    for _ in range(2):
        assert evaluate(remote, Settings(), methods=TRAINED) == expected
    assert len(update_templates(remote, "shf_mrmr").rows) == len(SUBJECTS)
