"""The descriptors against scikit-image, PyWavelets and the standard library."""

import colorsys
from fractions import Fraction

import numpy as np
import pytest
import pywt
from skimage import data
from skimage.feature import graycomatrix, graycoprops

from segclust.features.texture import glcm, hsv, wavelet
from segclust.features.texture.cells import CELL, WINDOW


def window_of(*cell):
    return tuple(slice(max(index - WINDOW // 2, 0) * CELL, (index + WINDOW // 2 + 1) * CELL) for index in cell)


def haralick(levels, offset, valid=None):
    """Invalid pixels get a level of their own, whose row and column are then cut off."""
    marked = levels if valid is None else np.where(valid, levels, glcm.LEVELS)
    matrix = graycomatrix(marked, [1], [np.arctan2(*offset)], glcm.LEVELS + 1, symmetric=True)[:-1, :-1]
    contrast, energy, entropy, correlation = (
        graycoprops(matrix, name).item() for name in ("contrast", "ASM", "entropy", "correlation")
    )
    return contrast, energy, entropy / np.log(2), correlation


@pytest.fixture(params=["whole", "masked"])
def valid(request):
    return None if request.param == "whole" else np.random.default_rng(0).random((48, 64)) > 0.2


@pytest.fixture
def levels():
    grey = data.gravel()[:48, :64].copy()
    grey[:24, :24] = 250  # a flat window, whose correlation is 1 by convention
    return glcm.grey_levels(grey)


def test_grey_levels_are_sixteenths():
    np.testing.assert_array_equal(glcm.grey_levels(np.arange(256)), np.arange(256) // 16)


def test_picture_statistics_equal_graycoprops(levels, valid):
    expected = [haralick(levels, offset, valid) for offset in glcm.OFFSETS]
    np.testing.assert_allclose(glcm.picture_statistics(levels, valid), expected, rtol=1e-9)


@pytest.mark.parametrize("cell", [(0, 0), (3, 3), (4, 5), (7, 9), (11, 15), (0, 12)])
def test_window_statistics_equal_graycoprops(levels, valid, cell):
    for offset, found in zip(glcm.OFFSETS, glcm.window_statistics(levels, valid)[:, :, *cell], strict=True):
        # The pairs that start in a window are those that lie within it once it is widened by the offset.
        pairs = tuple(
            slice(max(s.start + min(step, 0), 0), s.stop + max(step, 0))
            for s, step in zip(window_of(*cell), offset, strict=True)
        )
        expected = haralick(levels[pairs], offset, None if valid is None else valid[pairs])
        np.testing.assert_allclose(found, expected, rtol=1e-5, atol=1e-5)


def exact_code(colour):
    hue, saturation, value = colorsys.rgb_to_hsv(*(Fraction(int(channel), 255) for channel in colour))
    hue_bin = sum(round(360 * hue, 9) > edge for edge in (20, 40, 75, 155, 190, 270, 295, 315)) % 8
    saturation_bin, value_bin = (sum(x > Fraction(tenths, 10) for tenths in (2, 7)) for x in (saturation, value))
    return 9 * hue_bin + 3 * saturation_bin + value_bin


def test_hsv_codes_equal_exact_arithmetic_at_any_bit_depth():
    on_edges = [(255, 85, 0), (255, 170, 0), (240, 0, 180), (250, 200, 200), (100, 30, 30), (51, 51, 51), (0, 0, 0)]
    colours = np.vstack([on_edges, np.random.default_rng(0).integers(0, 256, (2000, 3))])
    expected = [exact_code(colour) for colour in colours]
    np.testing.assert_array_equal(hsv.hsv_codes(colours), expected)
    np.testing.assert_array_equal(hsv.hsv_codes(colours * 257, white=65535), expected)
    np.testing.assert_array_equal(hsv.hsv_codes(colours / 255, white=1), expected)


def test_local_histograms_count_the_valid_pixels_of_each_window(valid):
    rgb = data.astronaut()[300:348, 100:164]
    codes, shares = hsv.hsv_codes(rgb), hsv.local_histograms(np.moveaxis(rgb / 255, -1, 0), valid)
    for cell in np.ndindex(shares.shape[1:]):
        inside = codes[window_of(*cell)][... if valid is None else valid[window_of(*cell)]].ravel()
        np.testing.assert_allclose(shares[:, *cell], np.bincount(inside, minlength=72) / inside.size, atol=1e-6)


def test_detail_bands_hold_the_coefficients_of_pywavelets():
    plane = data.grass()[:48, :64] / 255
    horizontal, vertical, diagonal = wavelet.detail_bands(plane)
    found = horizontal[1::2, ::2], vertical[::2, 1::2], diagonal[1::2, 1::2]
    for band, expected in zip(found, pywt.dwt2(plane, "bior4.4", "reflect")[1], strict=True):
        np.testing.assert_allclose(band, expected[2:-2, 2:-2] / 2, atol=1e-6)


def test_wavelet_energies_are_each_levels_root_mean_square():
    plane = data.grass()[:48, :64] / 255
    energies = wavelet.local_energies(plane.astype(np.float32), None).reshape(wavelet.LEVELS, 3, 12, 16)
    for level, found in enumerate(energies[..., 5, 8]):
        window = tuple(slice(s.start >> level, s.stop >> level) for s in window_of(5, 8))
        expected = [np.sqrt(np.mean(band[window] ** 2)) for band in wavelet.detail_bands(plane)]
        np.testing.assert_allclose(found, expected, rtol=1e-4)
        plane = pywt.dwt2(plane, "bior4.4", "reflect")[0][2:-2, 2:-2] / 2
