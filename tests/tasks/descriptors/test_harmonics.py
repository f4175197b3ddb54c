import numpy as np
import pytest
from scipy.special import sph_harm_y

from facesphere_tasks.descriptors.harmonics import degrees_and_orders, expand, rebuild
from facesphere_tasks.maps.spherical import PHI, THETA, WINDOW


def bump(theta, phi):
    """Smooth, lopsided, and all but zero at the window's edge."""
    return np.exp(-((theta - 1.5) ** 2 + (phi - 0.08) ** 2) / 0.05) * (1 + phi - 2 * np.cos(theta))


def real_harmonic(degree, order, theta, phi):
    """Equation 4, from SciPy's complex harmonics."""
    value = sph_harm_y(degree, abs(order), theta, phi)
    return value.real if order == 0 else np.sqrt(2) * (value.real if order > 0 else value.imag)


def test_there_are_676_coefficients_in_order():
    degrees, orders = degrees_and_orders(25)
    assert [*zip(degrees, orders, strict=True)] == [
        (degree, order) for degree in range(26) for order in range(-degree, degree + 1)
    ]
    assert expand(np.ones((len(THETA), len(PHI)))).shape == (676,)


def test_coefficients_match_pyshtools():
    pyshtools = pytest.importorskip("pyshtools")
    theta, phi = np.arange(256) * np.pi / 256, np.arange(256) * 2 * np.pi / 256
    whole = bump(theta[:, None], (phi + np.pi) % (2 * np.pi) - np.pi)
    table = pyshtools.expand.SHExpandDH(whole, norm=4, csphase=-1, lmax_calc=25)
    degrees, orders = degrees_and_orders(25)
    expected = table[(orders < 0).astype(int), degrees, np.abs(orders)]
    np.testing.assert_allclose(expand(bump(THETA[:, None], PHI)), expected, atol=2e-6)


def test_coefficients_match_equation_6_with_uniform_samples():
    k = np.arange(40_000) + 0.5
    theta, phi = np.arccos(1 - 2 * k / len(k)), (k * np.pi * (1 + 5**0.5)) % (2 * np.pi) - np.pi
    inside = (np.abs(phi) < WINDOW / 2) & (np.abs(theta - np.pi / 2) < WINDOW / 2)
    theta, phi = theta[inside], phi[inside]
    expected = [
        4 * np.pi / len(k) * bump(theta, phi) @ real_harmonic(degree, order, theta, phi)
        for degree, order in zip(*degrees_and_orders(25), strict=True)
    ]
    np.testing.assert_allclose(expand(bump(THETA[:, None], PHI)), expected, atol=1e-5)


def test_a_constant_gives_the_area_of_the_window():
    area = WINDOW * 2 * np.sin(WINDOW / 2)
    first = expand(np.ones((len(THETA), len(PHI))))[0]
    assert first == pytest.approx(area / np.sqrt(4 * np.pi), rel=1e-4)


def test_each_bands_energy_survives_a_turn():
    degrees, _ = degrees_and_orders(25)
    energies = [np.bincount(degrees, expand(bump(THETA[:, None], PHI + a)) ** 2) for a in (0, 0.1)]
    np.testing.assert_allclose(*energies, rtol=1e-2, atol=1e-9)


def test_a_smooth_map_is_rebuilt():
    sdm = bump(THETA[:, None], PHI)
    np.testing.assert_allclose(rebuild(expand(sdm)), sdm, atol=2e-3)
