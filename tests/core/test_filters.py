import numpy as np
import pytest
import pywt
from scipy import ndimage

from segclust.features import filters, pyramid

SHAPES = [(1, 1), (20, 31), (5, 9, 11)]


def lower_median(window):
    kept = np.sort(window[~np.isnan(window)])
    return kept[(len(kept) - 1) // 2] if len(kept) else 0


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("kind", ["u1", "i2", "i4", "f4", "f8"])
@pytest.mark.parametrize("size", [3, 5, 7])
def test_the_median_equals_scipy(shape, kind, size):
    generator = np.random.default_rng(0)
    plane, valid = (generator.random(shape) * 200).astype(kind), generator.random(shape) > 0.3
    np.testing.assert_array_equal(filters.median(plane, size), ndimage.median_filter(plane, size, mode="nearest"))
    expected = ndimage.generic_filter(np.where(valid, plane.astype(float), np.nan), lower_median, size, mode="nearest")
    np.testing.assert_array_equal(filters.median(plane, size, valid)[valid], expected[valid])


@pytest.mark.parametrize("shape", SHAPES)
def test_means_equal_scipy(shape):
    plane = np.random.default_rng(0).random(shape)
    np.testing.assert_allclose(filters.box(plane, 5), ndimage.uniform_filter(plane, 5, mode="nearest"), atol=1e-6)
    expected = ndimage.gaussian_filter(plane, 2, mode="nearest", truncate=3)
    np.testing.assert_allclose(filters.gaussian(plane, 2), expected, atol=1e-6)


@pytest.mark.parametrize("shape", [(32, 40), (33, 27), (12, 15, 18)])
def test_the_pyramid_equals_pywavelets(shape):
    plane = np.random.default_rng(0).random(shape)
    low = pywt.dwtn(plane, "bior4.4", mode="reflect")["a" * len(shape)][(slice(2, -2),) * len(shape)]
    np.testing.assert_allclose(pyramid.reduce(plane[None])[0][0], low / 2 ** (len(shape) / 2), atol=1e-6)


def test_expanding_interpolates_and_clamps():
    assert pyramid.expand(np.array([[[0.0, 2, 6]]]), (1, 6)).ravel().tolist() == [0, 1, 2, 4, 6, 6]
