"""Features through `segment`, on pictures whose regions have the same mean."""

from itertools import combinations

import cv2
import numpy as np
import pytest
from scipy.optimize import linear_sum_assignment
from sklearn.metrics.cluster import contingency_matrix

import segclust
from segclust.features.table import NAMES

HALVES = np.tile(np.arange(256) // 128, (192, 1))


def error(labels, truth):
    table = contingency_matrix(truth.ravel(), labels.ravel())
    return 1 - table[linear_sum_assignment(-table)].sum() / truth.size


def disc_on_halves(side):
    y, x = np.mgrid[:side, :side] / side
    return np.where(np.hypot(y - 0.5, x - 0.5) < 0.27, 2, x + 0.05 * np.sin(12 * y) > 0.5)


@pytest.mark.parametrize("name", ["glcm", "wavelet", "texture"])
@pytest.mark.parametrize("pair", list(combinations(["brick", "grass", "gravel"], 2)))
def test_two_real_textures_of_equal_mean_and_variance_are_separated(name, pair, mosaic):
    assert error(segclust.segment(mosaic(HALVES, *pair), 2, "fcm", features=name).labels, HALVES) < 0.1


def colour_mixtures(truth):
    """Red with cyan, green with magenta, and blue with yellow: each mixture's mean is the same grey."""
    palette = np.array(
        [[(200, 56, 56), (56, 200, 200)], [(56, 200, 56), (200, 56, 200)], [(56, 56, 200), (200, 200, 56)]]
    )
    generator = np.random.default_rng(0)
    colours = palette[truth, generator.integers(2, size=truth.shape)]
    return np.clip(colours + generator.normal(0, 8, colours.shape), 0, 255).astype(np.uint8)


def test_hsv_separates_colour_mixtures_of_equal_mean():
    result = segclust.segment(colour_mixtures(HALVES), 2, features="hsv", channel_axis=-1)
    assert error(result.labels, HALVES) < 0.02
    np.testing.assert_allclose(result.centres, 128, atol=3)  # in the file's own units


def test_coarse_to_fine_is_as_accurate_as_the_full_size_fit(mosaic):
    truth = disc_on_halves(256)
    picture = mosaic(truth, "brick", "grass", "gravel")[..., None] * 0.8 + colour_mixtures(truth) * 0.2
    flat, pyramid = (
        error(
            segclust.segment(picture, 3, "kfcm", features="hsv,glcm,wavelet", levels=n, channel_axis=-1).labels, truth
        )
        for n in (0, 2)
    )
    assert flat < 0.08
    assert abs(pyramid - flat) < 0.01


@pytest.mark.parametrize(("algo", "clusters"), [("auto", 3), ("auto", "auto"), ("kfcm_s2", 3)])
def test_texture_places_curved_borders(algo, clusters, mosaic):
    truth = disc_on_halves(384)
    result = segclust.segment(mosaic(truth, "brick", "grass", "gravel"), clusters, algo, features="texture")
    assert len(result.centres) == 3
    assert error(result.labels, truth) < 0.03


def test_texture_adapts_to_a_magnified_picture(mosaic):
    truth = disc_on_halves(256)
    large = cv2.resize(mosaic(truth, "brick", "grass", "gravel"), None, fx=3, fy=3, interpolation=cv2.INTER_CUBIC)
    assert error(segclust.segment(large, 3, "hcm", features="texture").labels[1::3, 1::3], truth) < 0.05


def test_one_texture_is_one_class_unless_more_are_asked_for(mosaic):
    grass = mosaic(np.zeros((160, 160), int), "grass")
    assert len(segclust.segment(grass, features="texture").centres) == 1
    assert len(np.unique(segclust.segment(grass, 6, "fcm", features="texture").labels)) == 6


def test_texture_sees_a_mask_as_no_border(mosaic):
    mask = np.hypot(*np.mgrid[-96:96, -128:128]) < 90
    mask[::5, ::7] = mask[90:100] = False
    labels = segclust.segment(mosaic(HALVES, "grass", "gravel"), 2, mask=mask, features="texture").labels
    assert not labels[~mask].any()
    assert error(labels[mask], HALVES[mask]) < 0.04


@pytest.mark.parametrize("name", ["glcm", "wavelet", "texture"])
@pytest.mark.parametrize("axis", [0, 2])
def test_volumes_are_separated_along_and_across_slices(name, axis):
    noise = np.random.default_rng(0).normal(size=(6, 48, 64))
    truth = np.indices(noise.shape)[axis] >= noise.shape[axis] // 2
    volume = np.where(truth, noise + np.roll(noise, 1, 1), noise + np.roll(noise, 1, 2))
    assert error(segclust.segment(volume, 2, "fcm", features=name).labels, truth) < 0.05


def test_texture_uses_all_bands_of_a_cube(mosaic):
    """Two regions share a texture and a mean brightness, and differ only in their spectrum."""
    truth, slope = disc_on_halves(192), np.linspace(-20, 20, 12)
    cube = mosaic(truth, "grass", "grass", "brick")[..., None] + np.where(truth[..., None] == 1, slope, 0)
    assert error(segclust.segment(cube, 3, features="texture", channel_axis=-1).labels, truth) < 0.05


@pytest.mark.filterwarnings("ignore::segclust.SegclustWarning")
@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("shape", [(1, 1), (1, 40), (3, 2), (9, 13)])
def test_an_image_smaller_than_a_window_gets_labels(name, shape):
    picture = np.random.default_rng(0).integers(0, 256, (*shape, 3), np.uint8)
    labels = segclust.segment(picture, 2, "fcm", features=name, channel_axis=-1).labels
    assert labels.shape == shape
    assert set(np.unique(labels)) <= {1, 2}


def test_texture_on_outex_mosaics(shared_data):
    folder = shared_data / "texture_outex"
    truth = cv2.imread(str(folder / "truth.png"), cv2.IMREAD_GRAYSCALE)
    pictures = [cv2.imread(str(path), cv2.IMREAD_GRAYSCALE) for path in sorted(folder.glob("images/*.png"))[1::5]]
    assert len(pictures) == 4
    assert np.mean([error(segclust.segment(p, 5, features="texture").labels, truth) for p in pictures]) < 0.03


def test_hsv_gives_no_class_to_a_spot_of_a_rare_colour():
    picture = colour_mixtures(HALVES)
    picture[:24, :24] = 255, 160, 0
    assert error(segclust.segment(picture, 2, "hcm", features="hsv", channel_axis=-1).labels, HALVES) < 0.03
