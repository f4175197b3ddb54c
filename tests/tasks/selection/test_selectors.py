from itertools import combinations

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import mutual_info_score
from sklearn.utils.estimator_checks import check_estimator

from facesphere_tasks.selection import blocks, mrmr, relieff
from facesphere_tasks.selection.estimators import MRMR, ReliefF

quick = settings(max_examples=15, deadline=None, derandomize=True, database=None)
sizes = st.lists(st.integers(1, 9), min_size=2, max_size=8)


def labelled(sizes, width, seed=0, useful=None):
    rng = np.random.default_rng(seed)
    people = np.repeat(np.arange(len(sizes)), sizes)
    strength = rng.uniform(0, 2, width) if useful is None else 1.5 * (np.arange(width) < useful)
    identity = rng.normal(size=(len(sizes), width)) * strength
    return identity[people] + rng.normal(size=(len(people), width)), people


def equation_7(features, people, k):
    span, m = np.ptp(features, axis=0), len(people)
    prior = np.bincount(people) / m
    weights = np.zeros(features.shape[1])
    for i in range(m):
        differences = np.abs(features - features[i]) / np.where(span, span, 1)
        nearest = [j for j in np.argsort(differences.sum(1), kind="stable") if j != i]
        for person in range(len(prior)):
            found = [j for j in nearest if people[j] == person][:k]
            factor = -1 if person == people[i] else prior[person] / (1 - prior[people[i]])
            for j in found:
                weights += factor * differences[j] / (m * len(found))
    return weights


def three_states(features):
    z = (features - features.mean(0)) / features.std(0)
    return (z > 0.5).astype(int) - (z < -0.5) + 1


@quick
@given(sizes, st.integers(1, 70), st.integers(1, 5), st.integers(1, 20))
def test_relieff_is_equation_7_however_people_are_blocked(sizes, width, k, block):
    features, people = labelled(sizes, width)
    spans = blocks.whole_people(people, block)
    overall = blocks.pool_moments([blocks.moments(features[span]) for span in spans])
    parts = [relieff.scaled_block(features[span], people[span], overall) for span in spans]
    pairs = [*((part, None) for part in parts), *combinations(parts, 2)]
    weights = sum(relieff.partial_weights(a, b, k, len(people)) for a, b in pairs)
    np.testing.assert_allclose(weights, equation_7(features, people, k), atol=1e-6)


def test_relieff_with_repeated_scans_and_a_constant_feature():
    features, people = labelled([6, 6, 6], 5)
    features[1:4], features[:, 2] = features[0], 7
    weights = ReliefF(2, n_neighbors=2).fit(features, people).feature_importances_
    np.testing.assert_allclose(weights, equation_7(features, people, 2), atol=1e-6)


def test_mrmr_is_equation_11_however_people_are_blocked():
    features, people = labelled([5, 9, 1, 14, 7, 12, 20], 14)
    states = three_states(features)
    relevance = [mutual_info_score(column, people) for column in states.T]
    shared = np.array([[mutual_info_score(a, b) for a in states.T] for b in states.T])
    chosen = [np.argmax(relevance)]
    while len(chosen) < 14:
        merit = relevance - shared[chosen].mean(0)
        merit[chosen] = -np.inf
        chosen.append(merit.argmax())
    assert MRMR(14).fit(features, people).order_.tolist() == chosen

    spans = blocks.whole_people(people, 10)
    overall = blocks.pool_moments([blocks.moments(features[span]) for span in spans])
    counts = [
        mrmr.count_states(mrmr.discretise(features[span], overall, 0.5), people[span])
        for span in spans
    ]
    assert mrmr.mrmr_order(mrmr.pool_counts(counts), 99).tolist() == chosen


@pytest.mark.filterwarnings("ignore:n_neighbors")
def test_both_match_fast_select():
    peer = pytest.importorskip("fast_select")
    features, people = labelled(np.random.default_rng(1).integers(1, 20, 40), 60)
    shuffled = np.random.default_rng(2).permutation(len(people))
    features, people = features[shuffled], people[shuffled]
    theirs = peer.ReliefF(10, n_neighbors=5, backend="cpu").fit(features, people)
    ours = ReliefF(10, n_neighbors=5).fit(features, people)
    np.testing.assert_allclose(ours.feature_importances_, theirs.feature_importances_, atol=1e-5)
    order = peer.mRMR(40, backend="cpu").fit(three_states(features), people).top_features_
    assert MRMR(40).fit(features, people).order_.tolist() == order.tolist()


@pytest.mark.parametrize("selector", [ReliefF, MRMR])
def test_the_chosen_size_keeps_what_is_useful_and_little_else(selector):
    features, people = labelled([8] * 60, 200, useful=24)
    fitted = selector().fit(features, people.astype(str))
    assert fitted.get_support()[:24].sum() >= 20
    assert fitted.transform(features).shape[1] <= 40


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("selector", [ReliefF(), ReliefF(1), MRMR(), MRMR(1)], ids=repr)
def test_scikit_learns_estimator_checks(selector):
    outcomes = check_estimator(selector, on_fail=None)
    assert len(outcomes) > 30
    assert [o["check_name"] for o in outcomes if o["status"] == "failed"] == []


@quick
@given(sizes, st.integers(1, 30))
def test_blocks_cover_every_scan_and_split_nobody(sizes, size):
    people = np.repeat(np.arange(len(sizes)), sizes)
    parts = [people[span] for span in blocks.whole_people(people, size)]
    assert np.array_equal(np.concatenate(parts), people)
    assert sum(len(set(part)) for part in parts) == len(sizes)
    assert max(map(len, parts)) < size + max(sizes)
