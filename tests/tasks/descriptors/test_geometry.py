import numpy as np
import pytest

from facesphere_tasks.descriptors import geometry
from facesphere_tasks.maps.grid import MASK, PIXEL_MM, RangeImage, X, Y

x, y = X.astype(float), Y.astype(float)
NEAR = np.hypot(x, y) < 40


def features(depth, where=NEAR):
    values = geometry.geometric_features(depth, PIXEL_MM, where)
    return dict(zip(geometry.FEATURES, values, strict=True))


@pytest.mark.parametrize(
    ("depth", "shape_index", "curvedness"),
    [
        (np.sqrt(130**2 - x**2 - y**2), 1, 1 / 130),
        (-np.sqrt(130**2 - x**2 - y**2), 0, 1 / 130),
        (np.sqrt(120**2 - (0.6 * x + 0.8 * y) ** 2), 0.75, 1 / 120 / np.sqrt(2)),
        (-np.sqrt(100**2 - x**2), 0.25, 1 / 100 / np.sqrt(2)),
    ],
    ids=["dome", "cup", "ridge", "rut"],
)
def test_curvature_of_analytic_surfaces(depth, shape_index, curvedness):
    found = features(depth)
    np.testing.assert_allclose(found["shape_index"], shape_index, atol=2e-3)
    np.testing.assert_allclose(found["curvedness"], curvedness, rtol=2e-3)


def test_a_minimal_surface_is_a_saddle_everywhere():
    scherk = 80 * np.log(np.cos(x / 80) / np.cos(y / 80))
    np.testing.assert_allclose(features(scherk)["shape_index"], 0.5, atol=1e-3)


def test_gradients_and_normal_angles_of_a_plane():
    found = features(-0.5 * x - 0.25 * y)
    nx, ny, nz = 0.5, 0.25, 1
    np.testing.assert_allclose(found["gradient_x"], -0.5)
    np.testing.assert_allclose(found["gradient_y"], -0.25)
    np.testing.assert_allclose(found["normal_phi"], np.arctan(nz / ny))
    np.testing.assert_allclose(found["normal_theta"], np.arctan(np.hypot(ny, nz) / nx))


def test_angles_agree_with_numpy_at_every_slope():
    depth = np.random.default_rng(0).normal(0, 1, x.shape) * np.exp(x / 15)
    found, (zy, zx) = features(depth, x < np.inf), np.gradient(depth, -PIXEL_MM, PIXEL_MM)
    np.testing.assert_allclose(found["normal_phi"], np.arctan2(1, -zy).ravel(), atol=1e-7)
    theta = np.arctan2(np.hypot(1, zy), -zx)
    np.testing.assert_allclose(found["normal_theta"], theta.ravel(), atol=1e-7)


def test_histograms_match_numpy():
    depth = (-(x**2) / 50 - y**2 / 90 + np.sin(x / 5) * np.cos(y / 7)).astype(np.float32)
    histograms = geometry.geometric_histograms(RangeImage(depth, MASK))
    values = features(geometry.blur(depth, geometry.SMOOTHING_PIXELS), MASK)
    for histogram, (name, span) in zip(histograms, geometry.RANGES.items(), strict=True):
        counts = np.histogram(values[name].clip(*span), geometry.BINS, span)[0]
        np.testing.assert_allclose(histogram, counts / MASK.sum(), atol=1e-3)
