import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from sklearn.metrics.pairwise import additive_chi2_kernel

from facesphere_tasks.matching.distances import chi_square, euclidean

shapes = given(st.integers(1, 40), st.integers(1, 40), st.integers(1, 300), st.integers(0, 99))
quick = settings(max_examples=40, deadline=None, derandomize=True, database=None)


@quick
@shapes
def test_chi_square_matches_scikit_learn_with_empty_bins(rows, columns, bins, seed):
    rng = np.random.default_rng(seed)
    scale = 10.0 ** rng.integers(-6, 7)
    a, b = (rng.poisson(0.7, (count, bins)) * scale for count in (rows, columns))
    close = {"rtol": 1e-5, "atol": 1e-9 * scale}
    np.testing.assert_allclose(chi_square(a, b), -additive_chi2_kernel(a, b), **close)
    np.testing.assert_allclose(chi_square(a, a), -additive_chi2_kernel(a), **close)


def test_chi_square_of_counts_by_hand():
    a, b = np.array([[0, 1, 3]], np.uint8), np.array([[0, 3, 1], [0, 1, 3]], np.uint8)
    np.testing.assert_allclose(chi_square(a, b), [[2, 0]])


def test_chi_square_refuses_unequal_widths():
    with pytest.raises(ValueError, match="3 and 200 bins"):
        chi_square(np.ones((2, 3)), np.ones((2, 200)))


@quick
@shapes
def test_euclidean_matches_scipy_far_from_the_origin(rows, columns, width, seed):
    rng = np.random.default_rng(seed)
    a, b = (rng.normal(1000, 1, (count, width)).astype("f4") for count in (rows, columns))
    np.testing.assert_allclose(euclidean(a, b), cdist(a, b), rtol=1e-4, atol=2e-3)


def test_euclidean_of_a_set_with_itself_spans_panels():
    a = np.random.default_rng(0).normal(size=(1100, 20))
    np.testing.assert_allclose(euclidean(a, a), cdist(a, a), rtol=1e-4)


@pytest.mark.parametrize("distance", [euclidean, chi_square])
def test_a_row_of_nan_spoils_only_its_own_scores(distance):
    a = np.random.default_rng(0).random((5, 9))
    expected = distance(a, a.copy())
    b = a.copy()
    a[1] = expected[1] = np.nan
    np.testing.assert_allclose(distance(a, b), expected, atol=2e-3)
    assert distance(a[:0], b).shape == (0, 5)
