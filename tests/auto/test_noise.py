"""auto against what an expert would do by hand, on each kind of noise."""

import numpy as np
import pytest
from scipy import ndimage

import segclust

LEVELS = np.array([0.25, 0.5, 0.75])


def best_filter_error(image, truth):
    """The best of several filters, each followed by thresholds that know the true levels."""
    image = image.astype(float)
    filtered = [ndimage.gaussian_filter(image, sigma) for sigma in (0, 0.7, 1, 1.5, 2.2)]
    filtered += [ndimage.median_filter(image, size) for size in (3, 5)]
    return min(np.mean(np.digitize(plane, (LEVELS[1:] + LEVELS[:-1]) / 2) + 1 != truth) for plane in filtered)


def grainy(clean, rng):
    noise = ndimage.gaussian_filter(rng.normal(size=clean.shape), 0.7)
    return clean + 0.1 * noise / noise.std()


def hit(clean, rng, share, values):
    return np.where(rng.random(clean.shape) < share, values, rng.normal(clean, 0.03))


NOISES = {
    "gaussian": lambda clean, rng: rng.normal(clean, 0.12),
    "clipped": lambda clean, rng: rng.normal(clean, 0.22).clip(0, 1),
    "salt and pepper": lambda clean, rng: hit(clean, rng, 0.3, rng.integers(0, 2, clean.shape)),
    "random impulses": lambda clean, rng: hit(clean, rng, 0.25, rng.random(clean.shape)),
    "speckle": lambda clean, rng: clean * rng.normal(1, 0.25, clean.shape),
    "radar": lambda clean, rng: clean * rng.gamma(4, 0.25, clean.shape),
    "grainy": grainy,
}


@pytest.mark.parametrize("kind", NOISES)
def test_beats_the_best_filter_by_far(kind, regions, rng):
    truth = regions(shape=(160, 160))
    image = NOISES[kind](LEVELS[truth - 1], rng)
    result = segclust.segment(image, 3)
    assert np.mean(result.labels != truth) < 0.6 * best_filter_error(image, truth)
    np.testing.assert_allclose(result.centres[:, 0], LEVELS, atol=0.07)


@pytest.mark.parametrize(("count", "share"), [(2, 0.1), (3, 0.01), (3, 0.08), (4, 0.08), (2, 0.5), (3, 0.5)])
def test_salt_and_pepper_on_a_drawing(count, share, regions, rng):
    truth = regions(count, size=10)
    clean = np.linspace(51, 204, count).astype(np.uint8)[truth - 1]
    image = np.where(rng.random(truth.shape) < share, rng.choice(np.uint8([0, 255]), truth.shape), clean)
    assert np.mean(segclust.segment(image, count).labels != truth) < share / 20


def test_memberships_are_probabilities(regions, rng):
    truth = regions(shape=(256, 256))
    result = segclust.segment(rng.normal(LEVELS[truth - 1], 0.2), 3)
    claimed, right = result.memberships.max(0), result.labels == truth
    for low, high in ((0.5, 0.7), (0.7, 0.9), (0.9, 0.99), (0.99, 1.01)):
        group = (claimed >= low) & (claimed < high)
        assert right[group].mean() == pytest.approx(claimed[group].mean(), abs=0.06)


def test_impulses_in_single_colour_channels(regions, rng):
    truth = regions()
    clean = np.array([[0.2, 0.2, 0.6], [0.7, 0.3, 0.3], [0.5, 0.8, 0.5]])[truth - 1]
    image = hit(clean, rng, 0.2, rng.integers(0, 2, clean.shape))
    assert np.mean(segclust.segment(image, 3, channel_axis=-1).labels == truth) > 0.995


def test_noise_that_the_channels_share_is_cancelled(regions, rng):
    truth = regions()
    clean = np.array([[0.5, 0.45, 0.5], [0.5, 0.5, 0.5], [0.5, 0.55, 0.5]])[truth - 1]
    image = rng.normal(clean, 0.005) + rng.normal(0, 0.1, (*truth.shape, 1))
    assert np.mean(segclust.segment(image, 3, channel_axis=-1).labels == truth) > 0.99


def test_two_hundred_bands(regions, rng):
    truth = regions(4, (64, 64), 4)
    spectra = rng.normal(0, 0.1, (4, 200))
    spectra += np.arange(4)[:, None] * 0.03 - spectra.mean(1, keepdims=True)
    assert np.mean(segclust.segment(rng.normal(spectra[truth - 1], 0.5), 4, channel_axis=-1).labels == truth) > 0.98


def test_twenty_classes(regions, rng):
    truth = regions(20, (160, 160), 7)
    result = segclust.segment(rng.normal(truth, 0.2), 20)
    assert np.mean(result.labels == truth) > 0.99


def test_a_volume_borrows_from_the_next_slices(regions, rng):
    truth = regions(shape=(24, 48, 48), size=4)
    image = rng.normal(LEVELS[truth - 1], 0.2)
    assert np.mean(segclust.segment(image, 3, channel_axis=None).labels != truth) < 0.6 * best_filter_error(
        image, truth
    )


@pytest.mark.parametrize("spacing", [(20, 1, 1), None])
def test_slices_that_lie_far_apart_are_not_mixed(spacing, regions, rng):
    truth = np.stack([regions(shape=(64, 64), size=5, seed=seed) for seed in range(8)])
    labels = segclust.segment(rng.normal(LEVELS[truth - 1], 0.15), 3, channel_axis=None, spacing=spacing).labels
    assert np.mean(labels == truth) > 0.96


def test_a_class_without_noise_beside_very_noisy_ones(regions, rng):
    truth = regions(shape=(192, 192), size=20)
    image = ((truth - 1) / 3 * rng.uniform(0.25, 1.75, truth.shape)).clip(0, 1)
    assert np.mean(segclust.segment(image, 3).labels == truth) > 0.99
