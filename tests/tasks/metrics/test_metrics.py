import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import binomtest
from sklearn.metrics import roc_curve
from tallies import tallied

from facesphere_tasks.metrics import impostors, protocols, tally
from facesphere_tasks.metrics.duplicates import earlier_twins
from facesphere_tasks.metrics.summary import summarise, worst_errors
from facesphere_tasks.metrics.verification import ladder_of, roc

quick = settings(max_examples=30, deadline=None, derandomize=True, database=None)


def score_matrix(people, seed=0, gap=2.5, step=None, refused=()):
    rng = np.random.default_rng(seed)
    scores = np.triu(rng.normal(size=(len(people),) * 2) + gap * (people[:, None] == people), 1)
    scores = (scores + scores.T).astype("f4")
    if step:
        scores = (scores / step).round() * step
    scores[list(refused)] = scores[:, list(refused)] = np.nan
    return scores


def figures(scores, people, tile=10_000, more=None, labels=None, resamples=0):
    return summarise(*tallied(scores, people, tile, more), labels or {}, resamples, seed=0)


def by_definition(scores, people, mask, far):
    counted, same = np.triu(mask, 1), people[:, None] == people
    impostor, genuine = scores[counted & ~same & ~np.isnan(scores)], scores[counted & same]
    threshold = min(t for t in np.unique(impostor) if np.sum(impostor > t) <= far * len(impostor))
    errors = [
        max(np.mean(impostor >= t), np.mean(~(genuine >= t)))
        for t in np.unique(np.r_[impostor, genuine[~np.isnan(genuine)], np.inf])
    ]
    return threshold, np.mean(genuine > threshold), min(errors)


@pytest.mark.parametrize("step", [1e-9, 0.25])
def test_roc_matches_scikit_learn(step):
    rng = np.random.default_rng(0)
    truth = np.arange(20_700) < 700
    scores = ((rng.normal(size=len(truth)) + 2 * truth) / step).round()
    far, vr, _ = roc_curve(truth, scores, drop_intermediate=False)
    curve = roc(scores[truth], scores[~truth])
    for rate in (0, 1e-4, 1e-3, 0.0123, 0.5):
        assert curve.verification_rate(rate) == pytest.approx(vr[far <= rate].max())
    assert curve.equal_error_rate() == pytest.approx(np.maximum(far, 1 - vr).min())


@quick
@given(*[st.lists(st.floats(width=32) | st.sampled_from([0.0, 1.0]), max_size=30)] * 2)
def test_any_scores_are_counted_against_any_genuine_ones(genuine, impostor):
    genuine, impostor = np.array([*genuine, 1], "f4"), np.array([*impostor, 1], "f4")
    held = np.arange(len(impostor)) % 3 != 1
    ladder = ladder_of(genuine)
    count, reaching = ladder.climb(impostor[None], held[None])
    assert count == (held & ~np.isnan(impostor)).sum()
    assert reaching.tolist() == [(impostor[held] >= score).sum() for score in ladder.genuine]


def test_past_the_most_that_is_kept_the_threshold_is_estimated_and_says_so(monkeypatch):
    people = np.repeat(np.arange(400), 5)
    scores, labels = score_matrix(people), {"half": np.where(people < 200, "a", "b")}
    exact = figures(scores, people, 700, labels=labels)
    for name, value in {"KEPT": 100, "MOST_KEPT": 700, "LARGE_SAMPLE": 400_000}.items():
        monkeypatch.setattr(tally, name, value)
    found = figures(scores, people, 700, labels=labels)
    assert (found["vr_at_far_0.001"], found["eer"]) == (exact["vr_at_far_0.001"], exact["eer"])
    assert not found["thresholds"][12]["exact"]
    impostor = scores[people[:, None] < people]
    assert np.mean(impostor > found["threshold"]) == pytest.approx(0.001, rel=0.1)
    assert found["fmr"] == pytest.approx(0.001, rel=0.01)
    for half, own in found["by"]["half"].items():
        assert own["far"] == pytest.approx(exact["by"]["half"][half]["far"], rel=0.15)


def test_a_thinned_tail_keeps_its_weight_and_its_thresholds(monkeypatch):
    people = np.repeat(np.arange(400), 5)
    scores = score_matrix(people)
    for module in (tally, impostors):
        monkeypatch.setattr(module, "KEPT", 200)
    counted, _ = tallied(scores, people, 700)
    found = impostors.impostors_of(tally.Tally.from_arrays(counted.as_arrays()))
    descending = np.sort(scores[people[:, None] < people])[::-1]
    assert len(found.weights) < len(found.highest) / 2
    assert found.weights.sum() == pytest.approx(len(descending))
    assert found.threshold(0.001) == descending[len(descending) // 1000]
    above = found.weights[found.pairs.scores > descending[1500]].sum()
    assert above == pytest.approx(1500, rel=0.15)


@quick
@given(
    st.lists(st.integers(1, 6), min_size=2, max_size=8),
    st.integers(0, 999),
    st.sampled_from([None, 1.0]),
    st.integers(3, 30),
)
def test_tiles_give_the_defined_figures_with_ties_and_refusals(sizes, seed, step, tile):
    people = np.repeat(np.arange(len(sizes) + 2), [*sizes, 4, 4])
    rng = np.random.default_rng(seed)
    scores = score_matrix(people, seed, step=step, refused=rng.integers(sum(sizes), size=2))
    session = np.r_[rng.integers(-1, 2, sum(sizes)), [0, 1] * 4]
    ours = figures(scores, people, tile, {"across": protocols.Sessions(session, same=False)})

    threshold, vr, eer = by_definition(scores, people, np.ones(scores.shape, bool), 0.001)
    assert (ours["threshold"], ours["vr_at_far_0.001"]) == (threshold, vr)
    assert ours["eer"] == pytest.approx(eer)
    across = (session[:, None] != session) & (session[:, None] >= 0) & (session >= 0)
    curve = ours["protocols"]["across"]["roc"]
    for far, vr in list(zip(curve["far"], curve["vr"], strict=True))[-2::-5]:
        assert vr == by_definition(scores, people, across, far)[1]

    gallery = np.unique(people, return_index=True)[1]
    ranks, found, strangers = [], [], []
    for probe in np.setdiff1d(range(len(people)), gallery):
        own = scores[probe, gallery[people[probe]]]
        others = np.delete(scores[probe, gallery], people[probe])
        ranks.append(np.inf if np.isnan(own) else 1 + np.sum(others >= own))
        found.append(own if ranks[-1] == 1 else -np.inf)
        if not np.isnan(others).all():
            strangers.append(np.nanmax(others))
    assert ours["rank1"] == np.mean(np.equal(ranks, 1))
    assert ours["cmc"]["rate"] == [np.mean(np.less_equal(ranks, r)) for r in ours["cmc"]["rank"]]
    alarm = np.sort(strangers)[::-1][len(strangers) // 10]
    assert ours["open_set"]["dir_at_fpir_0.1"] == np.mean(np.greater(found, alarm))


@pytest.mark.parametrize("step", [None, 0.05])
def test_thresholds_beyond_what_is_kept_are_exact_where_they_say_so(step):
    people = np.repeat(np.arange(200), 5)
    scores = score_matrix(people, step=step, refused=[3, 500])
    labels = {"half": np.where(people < 100, "a", "b")}
    ours = figures(scores, people, 300, labels=labels, resamples=5)
    assert ours == figures(scores, people, 1000, labels=labels, resamples=5)
    impostor = scores[(people[:, None] < people) & ~np.isnan(scores)]
    descending = np.sort(impostor)[::-1]
    assert ours["thresholds"][0]["far"] == 1
    assert 1 <= ours["thresholds"][-1]["far"] * len(impostor) < 10**0.25
    for rung in ours["thresholds"]:
        accepted = np.sum(impostor > rung["threshold"])
        assert rung["exact"] == (rung["far"] < 0.06)
        assert rung["supported"] == (rung["far"] > 2.1e-5)
        if rung["exact"]:
            assert rung["threshold"] == descending[int(rung["far"] * len(impostor))]
            assert rung["false_accepts"] == accepted
        else:
            assert accepted / len(impostor) == pytest.approx(rung["far"], rel=0.1)
    edges, shares = ours["distributions"]["edges"], ours["distributions"]["impostor"]
    expected = np.histogram(impostor, edges)[0] / len(impostor)
    np.testing.assert_allclose(shares, expected, atol=0.005)


def test_equal_scores_accept_nothing_and_a_tie_is_a_miss():
    people = np.repeat(np.arange(100), 3)
    ours = figures(np.zeros((300, 300), "f4"), people, 128, resamples=3)
    assert (ours["vr_at_far_0.001"], ours["eer"], ours["rank1"]) == (0, 1, 0)


def test_a_mask_and_a_gallery_of_neutral_scans_count_their_own_pairs():
    people = np.array([0, 0, 0, 1, 1, 2, 2])
    neutral = np.array([0, 1, 0, 1, 0, 0, 0], bool)
    more = {
        "mask": protocols.Listed(protocols.pair_keys(np.array([1, 2, 6]), np.array([0, 3, 4]))),
        "neutral": protocols.enrol_first(people, neutral, ~neutral),
    }
    scores = score_matrix(people, gap=20)
    scores[0, 3] = scores[3, 0] = 99
    ours = figures(scores, people, 2, more)["protocols"]
    assert (ours["mask"]["genuine_pairs"], ours["mask"]["impostor_pairs"]) == (1, 2)
    assert ours["mask"]["vr_at_far_0.001"] == 1
    assert (ours["neutral"]["gallery"], ours["neutral"]["probes"]) == (2, 3)
    assert ours["neutral"]["rank1"] == pytest.approx(2 / 3)
    worst = worst_errors(*tallied(scores, people, 2), count=1)["impostor"]
    assert (worst.i[0], worst.j[0], worst.scores[0]) == (0, 3, 99)


def test_figures_by_label_single_out_the_hard_group_and_hide_rare_values():
    people = np.repeat(np.arange(60), 4)
    pose = np.tile(["front", "front", "front", "side"], 60)
    scores = score_matrix(people, gap=9)
    side = pose == "side"
    scores[(people[:, None] == people) & (side[:, None] | side)] = -9
    pose[:2] = "Ada"
    ours = figures(scores, people, 100, labels={"pose": pose})
    by = ours["by"]["pose"]
    assert list(by) == ["front", "side"]
    assert [(by[v]["rank1"], by[v]["vr"]) for v in by] == [(1, 1), (0, 0)]
    others = people[side, None] != people
    assert by["side"]["far"] == np.mean(scores[side][others] > ours["threshold"])


def test_a_pose_is_compared_with_frontal_scans_of_the_same_expression():
    people = np.repeat(np.arange(40), 4)
    labels = {
        "pose": np.tile(["frontal", "frontal", "frontal", "45"], 40),
        "expression": np.tile(["neutral", "Neutral", "smile", ""], 40),
    }
    scores, smile = score_matrix(people, gap=20), labels["expression"] == "smile"
    scores[(people[:, None] == people) & (smile[:, None] | smile)] = -9
    ours = figures(scores, people, 100, labels=labels)
    frontal = ours["by"]["pose"]["frontal"]
    assert (frontal["vr"], frontal["alike"]["vr"], frontal["alike"]["probes"]) == (0.5, 1, 40)
    wilson = binomtest(40, 40).proportion_ci(method="wilson")
    assert frontal["alike"]["intervals"]["vr"] == pytest.approx(wilson, abs=1e-4)
    assert ours["by_omitted"]["expression"] == {"blank": 40, "rare": 0, "held": ["pose"]}


def test_one_bad_scan_is_in_one_of_the_worst_errors():
    people = np.repeat(np.arange(10), 6)
    scores = score_matrix(people, gap=9)
    scores[0, 1:] = scores[1:, 0] = np.where(people[1:] == 0, -50, 50)
    for pairs in worst_errors(*tallied(scores, people, 100), count=5).values():
        assert pairs.i[0] == 0 and len({*pairs.i, *pairs.j}) == 10


def test_intervals_are_as_wide_as_the_spread_between_samples_of_people():
    people = np.repeat(np.arange(60), 6)
    estimates, widths = [], []
    for seed in range(30):
        ease = np.random.default_rng(1000 + seed).normal(3, 1.2, 60)[people]
        ours = figures(score_matrix(people, seed, gap=ease), people, resamples=100 * (seed < 4))
        estimates.append([ours[key] for key in ("vr_at_far_0.001", "eer", "rank1")])
        if ours["intervals"]:
            widths.append([high - low for low, high in ours["intervals"].values()])
    np.testing.assert_allclose(np.mean(widths, 0), 3.92 * np.std(estimates, 0), rtol=0.35)


def test_twins_are_found_across_windows():
    rng = np.random.default_rng(0)
    signature = rng.normal(0, 0.3, (1500, 200)) + rng.normal(-20, 1, (1500, 1))
    signature[1400] = signature[900] = signature[7] + rng.normal(0, 0.01, 200)
    twins = earlier_twins(signature.astype(np.float16))
    assert {row: twins[row] for row in np.flatnonzero(twins != range(1500))} == {900: 7, 1400: 7}
