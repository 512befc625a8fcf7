"""What smoothing and sampling usually lose."""

import cv2
import numpy as np
import pytest
from scipy import ndimage

import segclust


@pytest.fixture
def lines():
    drawn = np.zeros((160, 160), np.uint8)
    for start, end in (((5, 10), (150, 10)), ((15, 20), (15, 150)), ((25, 25), (140, 140)), ((30, 150), (110, 125))):
        cv2.line(drawn, start, end, 1)
    return cv2.circle(drawn, (110, 55), 30, 1) > 0


def test_thin_lines_of_their_own_class_survive(lines, regions, rng):
    truth = np.where(lines, 3, regions(2, lines.shape, 14))
    labels = segclust.segment(rng.normal(truth, 0.22), 3).labels
    assert np.mean(labels[lines] == 3) > 0.95
    assert np.mean(labels == truth) > 0.99


@pytest.mark.parametrize("seed", range(3))
def test_faint_lines_take_in_nothing_else(seed, lines, regions):
    truth = np.where(lines, 3, regions(2, lines.shape, 12, seed))
    found = segclust.segment(np.random.default_rng(seed).normal(truth, 0.27), 3).labels == 3
    assert np.sum(found & lines) > 0.9 * np.sum(found | lines)


def test_thin_lines_of_a_common_class_survive(lines, regions, rng):
    around = regions(3, lines.shape, 12)
    truth = np.where(lines, around % 3 + 1, around)
    labels = segclust.segment(rng.normal(truth, 0.22), 3).labels
    assert np.mean((labels == truth)[lines]) > 0.95


@pytest.mark.parametrize("level", [0.5, 1.1])
def test_a_class_of_a_thousandth_is_found(level, regions, rng):
    image = np.where(regions(2, (100, 100)).repeat(8, 0).repeat(8, 1) == 1, 0.2, 0.8)
    image[411:436, 253:278] = level
    result = segclust.segment(rng.normal(image, 0.05), 3)
    found = result.labels == np.abs(result.centres - level).argmin() + 1
    assert np.sum(found != (image == level)) < 0.05 * 25**2


@pytest.mark.parametrize("together", [False, True])
def test_saturated_pixels_take_no_class(together, regions, rng):
    truth = regions()
    image = rng.normal(500 * truth, 60).astype(np.uint16)
    image[np.s_[20:26, 20:28] if together else tuple(rng.integers(0, 128, (2, 48)))] = 65535
    result = segclust.segment(image, 3)
    np.testing.assert_allclose(result.centres[:, 0], [500, 1000, 1500], atol=10)
    assert np.mean(result.labels == truth) > 0.99


@pytest.mark.parametrize("noise", [0, 0.03])
def test_a_clean_image_is_left_as_it_is(noise, lines, regions, rng):
    truth = np.where(lines, 1, regions(3, lines.shape))
    truth[::17, ::13] = 2
    np.testing.assert_array_equal(segclust.segment(rng.normal(truth, noise), 3).labels, truth)


def test_dots_are_a_class_when_nothing_else_could_be(rng):
    dots = rng.random((96, 96)) < 0.01
    np.testing.assert_array_equal(segclust.segment(dots, 2).labels, dots + 1)


def test_a_blurred_border_gets_no_rim_of_a_third_class(regions, rng):
    truth = regions(shape=(160, 160), size=9)
    image = rng.normal(ndimage.gaussian_filter(truth.astype(float), 1), 0.06)
    assert np.mean(segclust.segment(image, 3).labels != truth) < 0.4 * np.mean(np.rint(image) != truth)


def test_dim_and_bright_objects_are_both_cut_near_half_height(rng):
    y, x = np.mgrid[:160, :160]
    discs = np.hypot(y % 40 - 20, x % 40 - 20) < 10
    heights = np.linspace(0.55, 1.5, 16).reshape(4, 4)[y // 40, x // 40]
    image = rng.normal(ndimage.gaussian_filter(discs * heights, 1.5), 0.01)
    best_threshold = min(np.sum((image > level) != discs) for level in np.linspace(0.2, 0.7, 26))
    assert np.sum((segclust.segment(image, 2).labels == 2) != discs) < 0.6 * best_threshold


def test_brain_slices(shared_data, rng):
    folder = shared_data / "brainweb/slices"
    image, truth = (cv2.imread(str(folder / kind / "subject03.png"), 0) for kind in ("images", "truth"))
    for noise, most in ((0, 0.026), (14, 0.07)):
        labels = segclust.segment(rng.normal(image, noise), 3, mask=truth > 0).labels
        assert np.mean((labels != truth)[truth > 0]) < most


@pytest.mark.parametrize("level", [0.5, 1.1])
@pytest.mark.parametrize("side", [1, 3])
def test_a_scattered_class_of_a_thousandth_is_found(level, side, rng):
    image = np.where(np.arange(600) < 300, 0.2, 0.8) * np.ones((600, 1))
    for row, column in rng.integers(0, 597, (360 // side**2, 2)):
        image[row : row + side, column : column + side] = level
    result = segclust.segment(rng.normal(image, 0.025), 3)
    found = result.labels == np.abs(result.centres - level).argmin() + 1
    assert np.sum(found != (image == level)) < 0.05 * 360


def test_a_grid_of_lines_is_not_taken_for_blur(rng):
    truth = np.where(np.arange(128) < 68, 1, 3) * np.ones((128, 1), int)
    truth[10::40] = truth[:, 15::40] = 2
    assert np.mean(segclust.segment(rng.normal(truth, 0.22), 3).labels[truth == 2] == 2) > 0.95


def test_a_hundred_saturated_pixels_together_take_no_class(regions, rng):
    truth = regions()
    image = rng.normal(500 * truth, 100).astype(np.uint16)
    image[20:30, 20:30] = 65535
    assert np.mean(segclust.segment(image, 3).labels == truth) > 0.98


def test_a_few_photons_a_pixel_are_enough(regions, rng):
    truth = regions(shape=(200, 200), size=9)
    assert np.mean(segclust.segment(rng.poisson(1.2 * truth - 0.4), 3).labels == truth) > 0.92
