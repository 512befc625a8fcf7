import numpy as np

from segclust.segmentation.methods.auto.noise_models.prior import hidden_pixels, learn_prior
from segclust.segmentation.steps.lines import Lines
from segclust.segmentation.steps.markov import Markov, around, posterior

SIGMAS = np.array([[1.0, 1.0], [2.0, 2.0]])


def evidence_for(truth, rng):
    logs = -((rng.normal(truth, 0.6) - np.array([1, 2])[:, None, None]) ** 2) / (2 * 0.6**2)
    return np.exp(logs - logs.max(0)).astype(np.float32)


def learned(evidence):
    weights = learn_prior(evidence, hidden_pixels(np.ones(evidence.shape[1:], bool)), SIGMAS, 3)[0]
    return Markov(SIGMAS, weights, np.zeros(2), np.ones(2), Lines(4)).prior


def test_a_pixel_is_not_its_own_neighbour():
    dot = np.zeros((9, 9), np.float32)
    dot[4, 4] = 1
    blurred = around(dot, SIGMAS[0])
    assert abs(blurred[4, 4]) < 1e-7 < blurred[4, 5]


def test_broad_regions_teach_a_strong_prior(regions, rng):
    truth = regions(2)
    evidence = evidence_for(truth, rng)
    labels = posterior(learned(evidence)(evidence), evidence).argmax(0) + 1
    assert np.mean(labels != truth) < 0.15 * np.mean(evidence.argmax(0) + 1 != truth)


def test_unrelated_neighbours_teach_none(rng):
    evidence = evidence_for(rng.integers(1, 3, (128, 128)), rng)
    assert np.abs(learned(evidence)(evidence) - 0.5).mean() < 0.05
