"""Pixels that were never measured get no class, and classes that are merely flat keep theirs."""

import numpy as np
import pytest
from scipy import ndimage

import segclust


@pytest.fixture
def phases(regions, rng):
    truth = regions(2, (200, 200))
    return rng.normal(ndimage.gaussian_filter(50.0 + 45 * truth, 0.8), 9).astype(np.uint8), truth


def corners(image):
    outside = np.hypot(*np.mgrid[-100:100, -100:100]) > 95
    return np.where(outside, 0, image), outside


def frame(image):
    outside = np.pad(np.zeros((170, 170), bool), 15, constant_values=True)
    return np.where(outside, 255, image), outside


def data_bar(image):
    outside, image = np.indices(image.shape)[0] >= 170, image.copy()
    image[170:], image[178:190, 10:120:5] = 0, 255
    return image, outside


def scale_bar(image):
    outside = np.zeros(image.shape, bool)
    outside[180:188, 120:190] = True
    return np.where(outside, 255, image), outside


@pytest.mark.parametrize("spoil", [corners, frame, data_bar, scale_bar])
@pytest.mark.parametrize("count", [2, "auto"])
def test_fill_is_left_out_and_reported(phases, spoil, count):
    image, outside = spoil(phases[0])
    result = segclust.segment(image, count)
    np.testing.assert_array_equal(result.labels == 0, outside)
    assert np.mean((result.labels == phases[1])[~outside]) > 0.96
    assert sum(entry["pixels"] for entry in result.report["fill"]) == outside.sum()
    np.testing.assert_array_equal(segclust.Model.from_dict(result.model.to_dict()).label(image), result.labels)


def test_fill_can_be_kept_or_counted_as_a_class(phases):
    image, outside = corners(phases[0])
    for result in (segclust.segment(image, 2, nodata="none"), segclust.segment(image, 3)):
        assert (result.labels[outside] == 1).mean() > 0.98
        assert result.labels.all()


def test_a_class_that_is_clipped_is_not_fill(regions, rng):
    truth = regions(2, (200, 200))
    image = rng.normal(ndimage.gaussian_filter(140.0 * truth + 20, 1.2), 5).clip(0, 255).astype(np.uint8)
    assert np.mean(segclust.segment(image, 2).labels == truth) > 0.97


def test_a_blank_ground_is_not_fill(rng):
    discs = np.square(np.indices((200, 200)) % 50 - 25).sum(0) < 150
    np.testing.assert_array_equal(segclust.segment(discs * rng.normal(200, 10, discs.shape), 2).labels, discs + 1)
