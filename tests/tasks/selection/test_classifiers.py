import numpy as np
import pytest
from sklearn.decomposition import PCA
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics.pairwise import cosine_similarity
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from facesphere_tasks.selection import classifiers, components
from facesphere_tasks.selection.forest import grow_forest

rng = np.random.default_rng(0)
SIZES = [1, 2, 3, 25, 9, 10, 1, 4, 12]
PEOPLE = np.repeat(np.arange(len(SIZES)), SIZES)
FEATURES = rng.normal(size=(len(SIZES), 12))[PEOPLE] + rng.normal(size=(len(PEOPLE), 12))
FOLDS = classifiers.deal_folds(PEOPLE, seed=0)


def hits(model, features):
    total = 0
    for fold in range(10):
        asked = fold == FOLDS
        model.fit(features[~asked], PEOPLE[~asked])
        total += np.sum(model.predict(features[asked]) == PEOPLE[asked])
    return total


def test_folds_spread_each_person_and_never_ask_about_an_only_scan():
    for person, size in enumerate(SIZES):
        own = FOLDS[person == PEOPLE]
        if size == 1:
            assert own.tolist() == [-1]
        else:
            assert np.ptp(np.bincount(own, minlength=10)) <= 1
    assert np.ptp(np.bincount(FOLDS[FOLDS >= 0])) <= 1


def test_nearest_neighbour_curve_matches_scikit_learn():
    expected = [hits(KNeighborsClassifier(1), FEATURES[:, :size]) for size in (2, 5, 12)]
    assert classifiers.nearest_neighbour_hits(FEATURES, PEOPLE, FOLDS, [2, 5, 12]) == expected


def test_svm_matches_a_scikit_learn_pipeline():
    ours = sum(classifiers.svm_hits(FEATURES, PEOPLE, fold == FOLDS) for fold in range(10))
    assert ours == hits(make_pipeline(StandardScaler(), SVC(kernel="linear")), FEATURES)


def test_a_forest_finds_the_one_feature_that_tells_people_apart():
    features = FEATURES[:, :4].copy()
    features[:, 2] = PEOPLE
    assert classifiers.forest_importance(features, PEOPLE, [*range(20)]).argmax() == 2
    asked = (FOLDS == 0) & np.isin(PEOPLE, [3, 4, 5, 8])
    assert classifiers.forest_hits(features, PEOPLE, asked, 30, seed=0) == asked.sum() > 0


@pytest.mark.parametrize(("people", "each", "width"), [(2, 3, 1), (5, 4, 7), (40, 6, 30)])
def test_a_forest_is_the_one_that_scikit_learn_grows(people, each, width):
    rng = np.random.default_rng(people)
    whose = np.repeat(np.arange(people), each)
    features = rng.normal(size=(people, width))[whose] + rng.normal(size=(len(whose), width))
    asked = rng.normal(size=(30, width))
    theirs = RandomForestClassifier(6, random_state=3).fit(features, whose)
    ours = grow_forest(features, whose, asked, [tree.random_state for tree in theirs.estimators_])
    np.testing.assert_allclose(ours.votes / 6, theirs.predict_proba(asked), atol=1e-12)
    np.testing.assert_allclose(ours.importance / ours.importance.sum(), theirs.feature_importances_)


def test_a_forest_ends_in_a_mixed_leaf_where_no_feature_parts_two_people():
    features, whose = np.repeat([[0.0, 7], [0, 7], [1, 7]], 30, 0), np.repeat([0, 1, 2], 30)
    forest = grow_forest(features, whose, np.array([[0.0, 7], [1, 7]]), [*range(50)])
    np.testing.assert_allclose(forest.votes / 50, [[0.5, 0.5, 0], [0, 0, 1]], atol=0.04)
    assert forest.importance.tolist() == [50, 0]


def test_whitened_cosines_match_scikit_learn():
    depth = np.random.default_rng(1).normal(-30, 2, (40, 128, 128)).astype(np.float16)
    model = components.whitening(components.scatter(depth[:9]) + components.scatter(depth[9:30]), 8)
    ours = components.project(depth[30:], **model)
    cells = components.pooled_depth(depth).astype(float)
    theirs = PCA(8, whiten=True, svd_solver="full").fit(cells[:30]).transform(cells[30:])
    np.testing.assert_allclose(ours @ ours.T, cosine_similarity(theirs), atol=1e-3)
