"""Scenes that a blur and a threshold get right. None of them comes from the generator that the score was fitted on."""

import numpy as np
import pytest
from scipy import ndimage

import segclust

SEEDS = range(24)


def phases(seed):
    """Two to four unevenly spaced phases of any shares, through optics and a noisy, slightly shaded camera."""
    rng = np.random.default_rng([seed, 5])
    count, shape = 2 + seed % 3, tuple(rng.integers(120, 220, 2))
    fields = ndimage.gaussian_filter(rng.normal(size=(count, *shape)), (0, *[rng.uniform(4, 9)] * 2))
    truth = (fields / fields.std() + rng.uniform(0, 1, (count, 1, 1))).argmax(0)
    levels = np.cumsum(rng.uniform(1, 1.7, count))
    clean = ndimage.gaussian_filter(levels[truth], rng.uniform(0, 1)) + rng.uniform(0, 0.1) * np.linspace(
        -1, 1, shape[1]
    )
    image = rng.normal(clean, rng.uniform(0.03, 0.15))
    simple = np.abs(ndimage.gaussian_filter(image, 0.6)[..., None] - levels).argmin(-1)
    return image, truth + 1, np.mean(simple != truth)


@pytest.mark.parametrize("count_given", [True, False])
def test_phases_are_outlined_and_counted_without_doubt(count_given):
    right = 0
    for seed in SEEDS:
        image, truth, simple = phases(seed)
        result = segclust.segment(image, truth.max() if count_given else "auto")
        right += np.mean(result.labels != truth) < simple + 0.015 and result.report["doubt"] < 0.5
    assert right >= len(SEEDS) - 1


def glowing_field(rng, side):
    y, x = np.mgrid[-1 : 1 : side * 1j, -1 : 1 : side * 1j]
    return 200 * (1 + rng.uniform(0, 0.1) * (x * rng.normal() - x * x - y * y))


@pytest.mark.parametrize("seed", range(8))
def test_a_field_is_empty_until_one_object_lies_in_it(seed):
    rng = np.random.default_rng(seed)
    clean = glowing_field(rng, side := int(rng.integers(150, 500)))
    assert segclust.segment(rng.poisson(clean)).report["clusters"] == 1
    disc = np.hypot(*(np.indices(clean.shape) - rng.uniform(20, side - 20, (2, 1, 1)))) < rng.uniform(4, 9)
    labels = segclust.segment(rng.poisson(clean + 250 * ndimage.gaussian_filter(1.0 * disc, 0.7))).labels
    assert np.count_nonzero((labels > 1) != disc) < 0.3 * disc.sum()


def test_a_few_spots_are_found_in_an_image_that_is_seen_only_in_patches(rng, monkeypatch):
    monkeypatch.setattr("segclust.segmentation.excerpt.MOST_PIXELS", 400_000)
    image = rng.normal(30, 5, (1500, 1500))
    for y, x in rng.integers(20, 1480, (4, 2)):
        image[y : y + 7, x : x + 7] += 100
    assert ndimage.label(segclust.segment(image, 2).labels == 2)[1] == 4


def test_the_options_that_name_a_candidate_choose_it():
    image, truth, _ = phases(0)
    named = {"view": "median", "blur": 0.6, "cut": "higher"}
    result = segclust.segment(image, 2, **named)
    assert result.report["parameters"].items() >= named.items()
    assert 0.9 * np.mean(truth == 2) < np.mean(result.labels == 2) < np.mean(truth == 2)
    with pytest.raises(segclust.SegclustError, match=r"no view 'stain'\. Choose from: brightness"):
        segclust.segment(image, 2, view="stain")


def test_a_shift_of_nothing_changes_nothing(regions, rng):
    image = rng.normal(regions(), 0.4)
    np.testing.assert_array_equal(segclust.segment(image, 3, shift=0).labels, segclust.segment(image, 3).labels)
