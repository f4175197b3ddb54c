"""The ways of a very large study, taken by a small one under lowered limits."""

import dask
import numpy as np
import pytest
import zarr
from support import evaluate

from facesphere.evaluation import similarity
from facesphere.methods import matchers
from facesphere.methods.models import Models
from facesphere.settings import Settings
from facesphere_tasks.maps.filters import blur
from facesphere_tasks.metrics import tally

SUBJECTS = [f"p{number:03}" for _ in range(5) for number in range(260)]
SETTINGS = Settings(evaluation={"resamples": 5, "split": "none", "tile": 256})


def scores_of(store):
    return zarr.open_group(store.url("scores.zarr"), mode="r")["shf"][:].tobytes()


@pytest.fixture
def counted_tiles(monkeypatch):
    """The corner of each tile that is counted. Counting fails after `fatal` tiles."""

    class Corners(list):
        fatal = None

    corners, tally_tile = Corners(), tally.tally_tile

    def counting(scores, row, column, plan):
        if len(corners) == corners.fatal:
            raise MemoryError
        corners.append((row, column))
        return tally_tile(scores, row, column, plan)

    monkeypatch.setattr(tally, "tally_tile", counting)
    with dask.config.set(num_workers=1):  # so that no task outlives a failure
        yield corners


def test_an_interrupted_evaluation_goes_on_from_its_finished_tiles(
    make_store, features, counted_tiles
):
    undisturbed, store = (make_store(SUBJECTS, features(SUBJECTS), refused=[7]) for _ in range(2))
    expected = evaluate(undisturbed, SETTINGS, methods=["shf"])
    assert len(counted_tiles) == 21

    counted_tiles.clear()
    counted_tiles.fatal = 12
    with pytest.raises(MemoryError):
        evaluate(store, SETTINGS, methods=["shf"])
    assert not store.exists("results.json")
    counted_tiles.clear()
    counted_tiles.fatal = None
    assert evaluate(store, SETTINGS, methods=["shf"]) == expected
    assert len(counted_tiles) == 21 - 12
    assert scores_of(store) == scores_of(undisturbed)


def test_finished_tiles_of_another_split_are_not_used(make_store, features, counted_tiles):
    store = make_store(SUBJECTS, features(SUBJECTS), {"session": np.repeat(list("aabbb"), 260)})
    counted_tiles.fatal = 12
    with pytest.raises(MemoryError):
        evaluate(store, SETTINGS, methods=["shf"])
    counted_tiles.clear()
    counted_tiles.fatal = None
    others = Settings(evaluation={"resamples": 0, "train_share": 0.05, "tile": 256})
    evaluate(store, others, methods=["shf"])
    assert len(counted_tiles) == 15


def test_bands_and_a_floor_change_no_headline_figure(make_store, features, monkeypatch):
    store = make_store(SUBJECTS, features(SUBJECTS), refused=[7])
    expected = evaluate(store, SETTINGS, methods=["shf"])["methods"]["shf"]
    for name, value in {"MOST_BANDS": 2, "LARGE_COHORT": 1200, "FLOOR_SCANS": 1100}.items():
        monkeypatch.setattr(similarity, name, value)
    monkeypatch.setattr(similarity, "LARGE_BLOCK", 256)
    monkeypatch.setattr(tally, "KEPT", 1000)
    found = evaluate(store, SETTINGS, methods=["shf"])["methods"]["shf"]
    for name in ("vr_at_far_0.001", "threshold", "eer", "rank1", "roc", "cmc", "open_set"):
        assert found[name] == expected[name]
    exact = [sum(rung["exact"] for rung in own["thresholds"]) for own in (found, expected)]
    assert exact[0] < exact[1]


def test_fused_learns_from_the_scans_that_it_cannot_hold(make_store, monkeypatch):
    rng, people = np.random.default_rng(0), np.repeat(np.arange(24), 3)
    relief = rng.normal(size=(24, 128, 128))[people] + rng.normal(size=(72, 128, 128)) / 2
    depth = (10 * blur(relief.astype("f4"), 3)).astype("f2")
    arrays, labels = {"depth": depth, "seen": np.ones(depth.shape, bool)}, {"split": ["train"] * 72}

    def model():
        store = make_store([f"p{person:02}" for person in people], arrays, labels)
        evaluate(store, Settings(), methods=["fused"])
        return Models(store).load(matchers.FUSED, store.arrays).arrays

    whole = model()
    for name, value in {"HELD_SCANS": 30, "GROUP_SCANS": 9, "PASSING_TASKS": 2}.items():
        monkeypatch.setattr(matchers, name, value)
    passed = model()
    assert passed["weight"] == whole["weight"] > 0

    def mean_face(own):
        return own["normals_across_mean"] + own["usual_normals"][0].mean(0)

    assert not np.allclose(passed["usual_normals"], whole["usual_normals"], atol=1e-3)
    np.testing.assert_allclose(mean_face(passed), mean_face(whole), atol=1e-5)
