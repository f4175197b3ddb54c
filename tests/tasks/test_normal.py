import numpy as np
from scipy.stats import norm

from facesphere_tasks.normal import rate_at, sigmas_at


def test_tails_agree_with_scipy():
    sigmas = np.random.default_rng(0).uniform(-5, 9, (30, 20)).T
    np.testing.assert_allclose(rate_at(sigmas), norm.sf(sigmas), rtol=1e-13)
    np.testing.assert_allclose(sigmas_at(norm.sf(sigmas)), norm.isf(norm.sf(sigmas)), rtol=1e-13)


def test_the_ends_and_what_is_not_a_number():
    np.testing.assert_array_equal(sigmas_at([0, 1, np.nan, 0.5]), [np.inf, -np.inf, np.nan, 0])
    np.testing.assert_array_equal(rate_at([np.inf, -np.inf, np.nan, 0]), [0, 1, np.nan, 0.5])
    assert sigmas_at(0.1).shape == rate_at(1).shape == ()
    assert sigmas_at([]).shape == rate_at([]).shape == (0,)
