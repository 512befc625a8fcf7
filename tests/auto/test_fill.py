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


def two_bars(image):
    image, outside = data_bar(image)
    image[192:], image[194:198, 10:120:5] = 200, 0
    return image, outside


def scale_bar(image):
    outside = np.zeros(image.shape, bool)
    outside[180:188, 120:190] = True
    return np.where(outside, 255, image), outside


@pytest.mark.parametrize("spoil", [corners, frame, data_bar, two_bars, scale_bar])
@pytest.mark.parametrize("count", [2, "auto"])
def test_fill_is_left_out_and_reported(phases, spoil, count):
    image, outside = spoil(phases[0])
    result = segclust.segment(image, count)
    np.testing.assert_array_equal(result.labels == 0, outside)
    assert np.mean((result.labels == phases[1])[~outside]) > 0.96
    assert sum(entry["pixels"] for entry in result.report["fill"]) == outside.sum()
    np.testing.assert_array_equal(segclust.Model.from_dict(result.model.to_dict()).label(image), result.labels)


def test_fill_can_be_kept_or_counted_as_a_class(phases, regions, rng):
    image, outside = corners(phases[0])
    assert (segclust.segment(image, 2, nodata="none").labels[outside] == 1).mean() > 0.98
    truth = regions(3, (200, 200))
    image, outside = corners(rng.normal(60 * truth, 5))
    assert np.mean(segclust.segment(image, 4).labels == np.where(outside, 1, truth + 1)) > 0.98
    assert np.mean(segclust.segment(image, 3).labels == np.where(outside, 0, truth)) > 0.98


def test_a_class_that_is_clipped_is_not_fill(regions, rng):
    truth = regions(2, (200, 200))
    image = rng.normal(ndimage.gaussian_filter(140.0 * truth + 20, 1.2), 5).clip(0, 255).astype(np.uint8)
    assert np.mean(segclust.segment(image, 2).labels == truth) > 0.97


def test_a_blank_ground_is_not_fill(rng):
    discs = np.square(np.indices((200, 200)) % 50 - 25).sum(0) < 150
    np.testing.assert_array_equal(segclust.segment(discs * rng.normal(200, 10, discs.shape), 2).labels, discs + 1)


@pytest.mark.parametrize("taught", [False, True])
def test_a_model_leaves_out_a_data_bar_that_it_has_never_seen(phases, taught):
    image, truth = phases
    marks = truth * (np.arange(200) % 40 == 5)
    model = segclust.teach([image], [marks]) if taught else segclust.segment(image, 2).model
    barred, outside = data_bar(image)
    labels = model.label(barred)
    np.testing.assert_array_equal(labels == 0, outside)
    assert np.mean((labels == truth)[~outside]) > 0.95


def test_a_data_bar_that_is_marked_is_labelled(phases):
    image, outside = data_bar(phases[0])
    truth = np.where(outside, 3, phases[1])
    assert np.mean(segclust.segment(image, marks=truth * (np.arange(200) % 40 == 5)).labels == truth) > 0.95


def test_a_quiet_layer_is_no_data_bar(phases, rng):
    truth = np.where(np.indices((200, 200))[0] < 40, 3, phases[1])
    image = rng.normal(1000 * truth, np.where(truth == 3, 3, 80))
    assert np.mean(segclust.segment(image).labels == truth) > 0.99


def test_the_ground_of_separate_objects_is_no_padding(phases):
    ground = np.hypot(*(np.indices((200, 200)) % 100 - 50)) > 12
    labels = segclust.segment(np.where(ground, 255, phases[0]).astype(np.uint8), 2).labels
    assert np.mean(labels == 1 + ground) > 0.995
