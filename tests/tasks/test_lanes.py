import numba
import numpy as np
import pytest

from facesphere_tasks.lanes import bits_and_mantissa, loaders, read_only, store, total


@pytest.mark.parametrize("width", [8, 16])
def test_lanes_compute_as_numpy_does(width):
    load, load_one, every = loaders(width)

    @numba.njit
    def compute(values, out):
        a, b = load(values, 1), load(values, width + 3)
        store(out, 0, (a - b) * load_one(values, 2) / (b + every(2)))
        bits, mantissa = bits_and_mantissa(a)
        store(out, width, bits)
        store(out, 2 * width, mantissa)
        return total(b)

    values = read_only(np.random.default_rng(0).lognormal(0, 5, 3 * width))
    a, b, out = values[1 : width + 1], values[width + 3 :][:width], np.zeros((4, width), "f4")
    assert compute(values, out) == pytest.approx(b.sum(dtype=float), rel=1e-14)
    expected = (a - b) * values[2] / (b + 2), a.view("i4"), 2 * np.frexp(a)[0], np.zeros(width)
    np.testing.assert_array_equal(out, np.array(expected, "f4"))
