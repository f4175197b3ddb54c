import numpy as np
import pytest
from scipy.linalg import eigh

from facesphere_tasks.matching.eigen import leading_eigenvectors


@pytest.mark.parametrize(("dtype", "error"), [("f4", 1e-3), ("f8", 1e-10)])
@pytest.mark.parametrize(("size", "count"), [(1, 1), (7, 7), (150, 12)])
def test_eigenvectors_are_those_of_scipy(dtype, error, size, count):
    rows = np.random.default_rng(size).normal(size=(2, 3 * size, size))
    a, b = rows.mT @ rows
    values, vectors = leading_eigenvectors(a.astype(dtype), b.astype(dtype), count)
    expected = [part[..., -count:] for part in eigh(a, b)]
    assert vectors.dtype == dtype
    np.testing.assert_allclose(values, expected[0], rtol=error)
    np.testing.assert_allclose(np.abs(vectors.T @ b @ expected[1]), np.eye(count), atol=error)


@pytest.mark.parametrize(
    ("b", "count", "error"),
    [
        (-np.eye(3), 1, np.linalg.LinAlgError),
        (np.eye(3) * np.nan, 1, ValueError),
        (np.eye(2), 1, ValueError),
        (np.eye(3), 4, ValueError),
    ],
)
def test_a_problem_with_no_answer_is_an_error(b, count, error):
    with pytest.raises(error):
        leading_eigenvectors(np.eye(3), b, count)
