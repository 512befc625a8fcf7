import numpy as np
import pytest
from scipy import ndimage
from skimage.morphology import ball, disk, reconstruction

import segclust
from segclust.features.reconstruction import Ceiling
from segclust.superpixels.multiscale_gradient import eroded, gradient_superpixels

COLOURS = np.array([[30, 40, 90], [190, 70, 50], [190, 220, 160]])


def scene(shape=(64, 72), noise=30):
    *_, y, x = np.indices(shape)
    truth = np.where(np.hypot(y - 30, x - 36) < 15, 2, x > 30)
    return COLOURS[truth] + np.random.default_rng(0).normal(0, noise, (*shape, 3)), truth + 1


@pytest.mark.parametrize("radius", [1, 2, 5])
@pytest.mark.parametrize(("shape", "footprint"), [((17, 19), disk), ((4, 13, 11), ball)])
def test_erosion_is_scipys(shape, footprint, radius):
    values = np.random.default_rng(0).random(shape).astype(np.float32)
    expected = ndimage.minimum_filter(values, footprint=footprint(radius), mode="constant", cval=9)
    np.testing.assert_array_equal(eroded(values, radius), expected)


@pytest.mark.parametrize("heights", [1, 4, 10_000])
@pytest.mark.parametrize("shape", [(1, 1), (1, 40), (40, 1), (45, 52), (2, 1, 9), (9, 11, 13)])
def test_reconstruction_is_scikit_images(shape, heights):
    rng = np.random.default_rng(0)
    relief = rng.integers(heights, size=shape).astype(np.float32) - 2
    seed = np.where(rng.random(shape) < 0.05, relief - rng.integers(2, size=shape), -3).astype(np.float32)
    np.testing.assert_array_equal(Ceiling(relief).reconstruct(seed), reconstruction(seed, relief))


def test_a_larger_first_disc_leaves_fewer_superpixels():
    planes = np.moveaxis(scene()[0], -1, 0).astype(np.float32)
    small, large = (gradient_superpixels(planes, range(first, 50), 1e-4, 0.05).max() for first in (1, 4))
    assert small > 2 * large


@pytest.mark.parametrize("shape", [(64, 72), (5, 64, 72)])
def test_it_segments_a_noisy_colour_image(shape):
    picture, truth = scene(shape)
    result = segclust.segment(picture, 3, "sffcm", channel_axis=-1)
    assert np.mean(result.labels == truth) > 0.97
    np.testing.assert_allclose(result.centres, COLOURS, atol=8)
    assert np.array_equal(result.model.label(picture), result.labels)


def test_centres_are_the_fixed_point_of_fcm_on_superpixels_weighted_by_area():
    grey = scene()[0][..., 1]
    result = segclust.segment(grey, 2, "sffcm", tol=1e-8)
    memberships = result.memberships.reshape(2, -1).astype(float)
    np.testing.assert_allclose(memberships**2 @ grey.ravel() / (memberships**2).sum(1), result.centres[:, 0], rtol=1e-4)
    superpixel = np.unique(memberships, axis=1, return_inverse=True)[1].ravel()
    means = (np.bincount(superpixel, grey.ravel()) / np.bincount(superpixel))[superpixel]
    closeness = 1 / (means - result.centres) ** 2
    np.testing.assert_allclose(memberships, closeness / closeness.sum(0), atol=1e-3)


def test_masked_pixels_have_no_say():
    picture, truth = scene()
    mask = np.indices(truth.shape).sum(0) > 25
    one, other = (
        segclust.segment(np.where(mask[..., None], picture, fill), 3, "sffcm", mask, channel_axis=-1).labels
        for fill in (0, 999)
    )
    assert np.array_equal(one, other)
    assert np.mean(one == truth * mask) > 0.97


def test_a_wild_pixel_does_not_carry_off_its_superpixel():
    truth = np.indices((128, 160))[1] >= 80
    image = 80 + 80 * truth + np.random.default_rng(0).normal(0, 8, truth.shape)
    image[5, 5], image[90, 100] = 1e30, -1e30
    same = (segclust.segment(image, 2, algo="sffcm").labels == 2) == truth
    assert max(same.mean(), 1 - same.mean()) > 0.99
