from itertools import product

import numpy as np
import pytest
from skimage import data

import segclust
from tests.core.pictures import layout, noisy_bytes, painted


def count(image, algo="hcm"):
    return segclust.segment(np.atleast_3d(image), algo=algo, channel_axis=-1).report["clusters"]


@pytest.mark.parametrize(("colour", "lead"), list(product([False, True], [0, 1.2])))
def test_the_count_is_right_on_nine_phantoms_in_ten(colour, lead):
    right = [
        count(noisy_bytes(painted(layout(classes, (256, 256), seed, 9, lead), colour, seed), sd, seed)) == classes
        for seed, (classes, sd) in enumerate(product(range(2, 7), [0.03, 0.08]))
    ]
    assert np.mean(right) >= 0.9


def test_mrkfcm_counts_the_colours_of_four_phantoms_in_five():
    right = [
        count(noisy_bytes(painted(layout(classes, (256, 256), seed, 9), True, seed), 0.03, seed), "mrkfcm") == classes
        for seed, classes in enumerate([2, 3, 4, 5, 6] * 2)
    ]
    assert np.mean(right) >= 0.8


def test_blank_and_pure_noise_are_one_class():
    generator = np.random.default_rng(0)
    images = [np.ones((50, 50)), generator.normal(size=(200, 200)), generator.random((99, 99, 3))]
    assert [count(image) for image in [*images, generator.poisson(1, (200, 200))]] == [1, 1, 1, 1]


def test_a_photograph_gets_a_useful_count_and_the_evidence_for_it():
    report = segclust.segment(data.astronaut(), algo="hcm", channel_axis=-1).report
    assert 4 <= report["clusters"] == report["count_choice"]["chosen"] <= 8
    assert report["clusters"] + 1 in report["count_choice"]["values"]


def test_a_class_of_a_thousandth_is_counted():
    clean = np.array([0.2, 0.4])[layout(2, (700, 700))]
    clean[300:323, 410:433] = 0.9
    assert count(noisy_bytes(clean, 0.04)) == 3
