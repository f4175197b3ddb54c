import numpy as np
import pytest
from scipy.linalg import subspace_angles
from scipy.stats import norm, t
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from facesphere_tasks.alignment import align_face
from facesphere_tasks.descriptors.harmonics import expand
from facesphere_tasks.descriptors.patterns import pattern_histograms
from facesphere_tasks.maps.grid import RangeImage, X, Y
from facesphere_tasks.maps.spherical import spherical_depth_map
from facesphere_tasks.matching.calibration import Calibration, far_in_gallery
from facesphere_tasks.matching.difference import agreement, depth_difference
from facesphere_tasks.matching.fused import fused_templates, train_fused
from facesphere_tasks.matching.metric import learn_metric
from facesphere_tasks.matching.relief import nuisance_patterns
from facesphere_tasks.matching.surface import surface_templates
from facesphere_tasks.simulation import simulate_scan

MOODS = ("neutral", "happy", "disgust", "surprise")
PEOPLE = np.repeat(np.arange(20), len(MOODS))


@pytest.fixture(scope="module")
def features():
    images = [
        align_face(simulate_scan(person, take, 5, mood)).image
        for person in range(20)
        for take, mood in enumerate(MOODS)
    ]
    return {
        "depth": np.array([image.depth for image in images], np.float16),
        "seen": np.array([image.seen for image in images]),
        "shf": np.array([expand(spherical_depth_map(image)) for image in images]),
        "lbp3d": np.array([pattern_histograms(image).ravel() for image in images]),
    }


def rows(features, chosen):
    return {name: values[chosen] for name, values in features.items()}


def verified(templates, people):
    """The share of genuine pairs that beat 99% of the impostors."""
    scores, same = templates @ templates.T, people[:, None] == people
    return np.mean(scores[np.triu(same, 1)] > np.quantile(scores[~same], 0.99))


def test_surface_tells_people_apart_through_expressions(features):
    templates = surface_templates(features["depth"], features["seen"])
    np.testing.assert_allclose(np.linalg.norm(templates, axis=1), 1, rtol=1e-5)
    assert verified(templates, PEOPLE) > 0.9


def test_fused_tells_apart_people_it_never_saw(features):
    known = PEOPLE < 10
    model = train_fused(rows(features, known), PEOPLE[known])
    templates = fused_templates(rows(features, ~known), model)
    assert verified(templates, PEOPLE[~known]) > 0.95
    np.testing.assert_allclose(
        fused_templates(rows(features, [-1]), model), templates[-1:], atol=1e-4
    )


def test_fused_survives_training_on_copies_of_two_scans(features):
    model = train_fused(rows(features, [0, 0, 4, 4]), np.array([0, 0, 1, 1]))
    templates = fused_templates(features, model)
    np.testing.assert_allclose(np.linalg.norm(templates, axis=1), 1, rtol=1e-4)


def test_the_metric_spans_scikit_learns_discriminants():
    rng, people = np.random.default_rng(0), np.repeat(np.arange(4), 300)
    samples = (rng.normal(size=(4, 9))[people] + rng.normal(size=(1200, 9))) @ rng.normal(
        size=(9, 9)
    )
    _, basis = learn_metric(samples, people, ridge=1e-9)
    expected = LinearDiscriminantAnalysis().fit(samples, people).scalings_
    assert subspace_angles(basis[:, -3:], expected).max() < 1e-3


def test_features_that_outnumber_the_rows_give_the_same_metric():
    rng, people = np.random.default_rng(0), np.repeat(np.arange(6), 4)
    samples = rng.normal(size=(6, 200))[people] + rng.normal(size=(24, 200))
    _, reduced = learn_metric(samples, people, 1.0)
    _, whole = learn_metric(samples, people, 1.0, places_mm=np.zeros((200, 2)))
    np.testing.assert_allclose(reduced @ reduced.T, whole @ whole.T, atol=1e-6)


def test_nuisance_patterns_whiten_what_is_strong():
    changes = np.random.default_rng(0).normal(0, [30, 10, *[0.1] * 20], (4000, 22))
    patterns = nuisance_patterns(changes.astype(np.float32), 2, floor=1.0)
    left = (changes - changes @ patterns.T @ patterns).std(0)
    np.testing.assert_allclose(left, [1, 1, *[0.1] * 20], rtol=0.05)


def test_differences_are_shown_where_they_are(features):
    first = RangeImage(features["depth"][0].astype(np.float32), features["seen"][0])
    lump = 4 * np.exp(-((X - 30) ** 2 + (Y + 30) ** 2) / 60)
    second = first._replace(depth=first.depth + lump + 0.01 * Y)
    assert np.nanmax(np.abs(depth_difference(first, second) - lump)) < 0.05
    row, column = np.unravel_index(np.nanargmin(agreement(first, second)), (64, 64))
    assert lump[2 * row, 2 * column] > 0.5


def test_calibration_recovers_a_normal_tail():
    def threshold(far):
        return np.tanh(0.05 + 0.12 * norm.isf(far))

    measured = {far: threshold(far) for far in (0.5, 0.1, 0.01)}
    calibration, few = Calibration(measured), Calibration(measured, people=10)
    assert few.threshold(1e-3) == pytest.approx(np.tanh(0.05 + 0.12 * t.isf(1e-3, 20)))
    assert few.far(few.threshold(1e-6)) == pytest.approx(1e-6)
    for far in (0.9, 0.03, 1e-3, 1e-8):
        assert calibration.threshold(far) == pytest.approx(threshold(far), abs=1e-6)
        assert calibration.far(threshold(far)) == pytest.approx(far, rel=1e-4)
    assert 0 < calibration.far(1.0) < 1e-14


def test_a_larger_gallery_errs_more():
    assert far_in_gallery(0.01, 100) == pytest.approx(1 - 0.99**100)
    assert far_in_gallery(1e-12, 1000) == pytest.approx(1e-9)
    assert far_in_gallery(1.0, 5) == pytest.approx(1)
