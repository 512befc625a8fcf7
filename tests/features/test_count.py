import numpy as np
import pytest
from scipy.ndimage import gaussian_filter

import segclust


def count(image, features, **options):
    return segclust.segment(image, algo="hcm", features=features, **options).report["clusters"]


@pytest.mark.parametrize("features", ["glcm", "wavelet"])
def test_a_long_border_is_no_class(features):
    grain = gaussian_filter(np.random.default_rng(0).normal(size=(600, 600)), (0.3, 2))
    assert count(np.hstack([grain[:, :300], grain.T[:, 300:]]), features) == 2


@pytest.mark.parametrize("features", ["hsv,glcm,wavelet", "color,texture", "gray,glcm"])
def test_noise_is_one_class_in_any_mix(features):
    noise = np.random.default_rng(0).integers(0, 255, (200, 200, 3), np.uint8)
    assert count(noise, features, channel_axis=-1) == 1


def test_two_colour_mixtures_are_two_classes_in_a_mix():
    colours = np.array([[[200, 40, 40], [40, 200, 200]], [[40, 200, 40], [200, 40, 200]]], np.uint8)
    half = np.indices((256, 256))[1] // 128
    picture = colours[half, np.random.default_rng(0).integers(0, 2, half.shape)]
    assert count(picture, "hsv,glcm,wavelet", channel_axis=-1) == 2
