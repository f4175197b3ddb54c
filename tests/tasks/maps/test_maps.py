import numpy as np
import pytest
from scipy.interpolate import RegularGridInterpolator
from scipy.ndimage import gaussian_filter

from facesphere_tasks.maps import spherical
from facesphere_tasks.maps.filters import blur, gaussian_matrix, hole_filler, linear_matrix
from facesphere_tasks.maps.grid import MASK, RangeImage, X, Y
from facesphere_tasks.maps.range_image import range_image

INNER = np.hypot(X / 50, Y / 60) < 1


def dome(x, y):
    return -(x**2) / 150 - y**2 / 250


def skin(x, y):
    """Unlike its guide, the dome, by a millimetre or so."""
    return dome(x, y) + np.cos(x / 9) * np.sin(y / 11)


def mean_depth(x, y):
    """A dome with a nose."""
    along = np.where(y > 0, y / 22, y / 9)
    return -(x**2) / 120 - (y - 30) ** 2 / 500 + 26 * np.exp(-((x / 13) ** 2) - along**2) - 24.2


def sampled(count, seed=0):
    x, y = np.random.default_rng(seed).uniform(-85, 85, (2, count))
    return np.stack([x, y, skin(x, y)], 1).astype(np.float32)


def grid(points):
    image, quality = range_image(np.ascontiguousarray(points), dome(X, Y))
    return np.abs(image.depth - skin(X, Y)), image.seen, quality


def test_blur_matches_scipy():
    image = np.random.default_rng(0).normal(size=(64, 64))
    expected = gaussian_filter(image, 2.0, truncate=3.0)
    np.testing.assert_allclose(blur(image, 2.0)[8:-8, 8:-8], expected[8:-8, 8:-8], atol=1e-5)


def test_holes_are_filled_smoothly_and_nothing_else_changes():
    known = (np.hypot(X - 10, Y) > 9).astype(np.float32)
    filled = hole_filler(known)(X * known)
    assert np.array_equal(filled[known > 0], X[known > 0])
    assert np.abs(filled - X).max() < 3


def test_hole_filling_is_push_pull_by_matrices():
    def push_pull(values, known):
        if (size := len(known)) <= 4:
            return values * known
        down = gaussian_matrix(size, 1.0, 2)
        up = linear_matrix(np.arange(size) / 2 - 0.25, np.arange(size // 2))
        support = down @ known @ down.T
        coarse = down @ (values * known) @ down.T / np.maximum(support, 1e-6)
        coarse = push_pull(coarse, np.minimum(3 * support, 1))
        return values * known + (1 - known) * (up @ coarse @ up.T)

    values = np.random.default_rng(0).normal(size=X.shape).astype(np.float32)
    known = ((values > 1) & (X < 20)).astype(np.float32)
    np.testing.assert_allclose(hole_filler(known)(values), push_pull(values, known), atol=1e-5)


@pytest.mark.parametrize(("count", "error_mm"), [(80_000, 0.03), (15_000, 0.06), (1_500, 0.25)])
def test_scattered_points_are_gridded(count, error_mm):
    error, seen, quality = grid(sampled(count))
    assert error[INNER].mean() < error_mm
    assert seen[INNER].mean() > 0.9
    assert quality["spacing_mm"] == pytest.approx(170 / np.sqrt(count), rel=0.15)


def test_a_noisy_scan_is_smoothed_and_not_lifted():
    points = sampled(40_000)
    points[:, 2] += np.random.default_rng(1).normal(0, 2, len(points))
    error, seen, quality = grid(points)
    assert error[INNER].mean() < 0.35
    assert seen[INNER].mean() > 0.95
    assert quality["noise_mm"] > 1


def test_spikes_leave_no_trace():
    points = sampled(60_000)
    points[::50, 2] += np.random.default_rng(1).choice([-20, -6, 6, 20], len(points[::50]))
    assert grid(points)[0][INNER].max() < 0.2


def test_a_layer_under_the_skin_is_ignored():
    points = np.concatenate([sampled(20_000), sampled(20_000, 1) - np.float32([0, 0, 7])])
    assert np.quantile(grid(points)[0][INNER], 0.98) < 0.3


def test_a_hand_is_removed_and_mended_from_the_other_side():
    points = sampled(60_000)
    points[np.hypot(points[:, 0] - 30, points[:, 1] - 30) < 15, 2] += 14
    error, seen, quality = grid(points)
    under = np.hypot(X - 30, Y - 30) < 15
    assert not seen[under].any()
    assert error[under].max() < 0.2
    assert quality["occluded"] == pytest.approx(under.sum() / MASK.sum(), rel=0.3)


def test_the_rays_end_on_the_face():
    depth = mean_depth(X, Y).astype(np.float32)
    centre, _, r = spherical.fit_sphere(depth)
    theta, phi = spherical.THETA[:, None], spherical.PHI
    x, y = r * np.sin(theta) * np.sin(phi), centre[1] + r * np.cos(theta)
    z = centre[2] + r * np.sin(theta) * np.cos(phi)
    surface = RegularGridInterpolator((Y[:, 0], X[0]), depth, bounds_error=False)
    assert np.nanquantile(np.abs(z - surface((y, x))), 0.99) < 0.05


def test_the_map_is_the_tapered_residual_of_a_least_squares_sphere():
    depth = (mean_depth(X, Y) + 0.05 * X).astype(np.float32)
    _, radius, r = spherical.fit_sphere(depth)
    theta, phi = np.meshgrid(spherical.THETA, spherical.PHI, indexing="ij")
    hann = (np.cos(2 * phi) * np.cos(2 * theta)) ** 2
    terms = np.stack([phi**0, np.sin(theta) * np.sin(phi), np.cos(theta)], -1)
    root = np.sqrt(hann * np.sin(theta))
    best = np.linalg.lstsq((terms * root[..., None]).reshape(-1, 3), (r * root).ravel())[0]
    sdm = spherical.spherical_depth_map(RangeImage(depth, MASK))
    np.testing.assert_allclose(sdm, hann * (r - terms @ best) / radius, atol=1e-5)


def test_the_nose_spans_the_reference_angle():
    depth = mean_depth(X, Y).astype(np.float32)
    centre = spherical.fit_sphere(depth).centre
    tip, nasion = -centre, np.array([0, *spherical.find_nasion(depth)]) - centre
    cosine = tip @ nasion / np.linalg.norm(tip) / np.linalg.norm(nasion)
    assert np.arccos(cosine) == pytest.approx(spherical.NOSE_ANGLE)


@pytest.mark.parametrize("size", [0.9, 1.1])
def test_the_spherical_depth_map_ignores_size(size):
    usual, other = (
        spherical.spherical_depth_map(RangeImage(np.float32(s * mean_depth(X / s, Y / s)), MASK))
        for s in (1, size)
    )
    assert np.abs(usual - other).mean() < 0.06 * usual.std()
