import numpy as np
import pytest
from scipy.special import softmax

from segclust.core.image import ArrayImage
from segclust.core.scale import Scale
from segclust.core.tiles import read_tile
from segclust.features.steps import Blur, Clip, Linear, Log, run_steps
from segclust.segmentation.methods.auto.noise_models.likelihood_fit import first_noise
from segclust.segmentation.steps.likelihood import BINS, binned
from segclust.segmentation.steps.lines import Lines
from segclust.segmentation.steps.markov import Markov
from segclust.segmentation.steps.step_labeller import StepLabeller


def mixed(planes, rng):
    first = [Linear(rng.normal(size=(2, len(planes))), np.ones(2)), Blur(np.ones(2))]
    return [*first, Linear.of(rng.normal(size=(3, 2)))]


def logarithms(planes, rng):
    return [Log(np.zeros(len(planes)), 0.1), *mixed(planes, rng)]


def noise_model(planes, rng):
    points = planes.reshape(len(planes), -1)
    centres, ranges = np.tile([[0.3], [0.7]], len(planes)), np.tile([-1.0, 2.0], (len(planes), 1))
    noise = first_noise(points, np.uint8(points[0] > 0.5), centres, ranges)
    return [noise, Markov(np.ones((2, 2)), np.full((2, 2, 3), 0.2), np.full(2, 1e-5), np.ones(2), Lines(4))]


@pytest.mark.parametrize("steps_for", [mixed, logarithms, noise_model])
@pytest.mark.parametrize("bounds", [(-12.0, 13.0), (0.2, 0.8)])
@pytest.mark.parametrize("channels", [1, 3])
def test_bytes_give_what_the_steps_give_one_by_one(steps_for, bounds, channels, rng):
    image = ArrayImage(rng.integers(256, size=(20, 30, channels), dtype=np.uint8))
    tile, scale = read_tile(image, (slice(0, 20), slice(0, 30)), 0), Scale(10.0 + np.arange(channels), 200.0, 1.0)
    planes = scale.planes(tile.block)
    steps = (Clip(np.tile(bounds, (channels, 1))), *steps_for(planes, rng))
    classes, memberships = StepLabeller(scale, steps)(tile, slice(None))
    scores = run_steps(steps, planes, None)
    np.testing.assert_array_equal(classes, scores.argmax(0))
    np.testing.assert_allclose(memberships, softmax(scores, 0).reshape(len(scores), -1), atol=1e-4)


def test_skewed_values_are_binned_by_their_cube_root(rng):
    values = np.float32([[-0.5, 0, 1, 7, *rng.random(200)]])
    wanted = np.clip(np.cbrt(values.astype(float)) * (BINS - 2) + 1, 0, BINS - 1).astype(int)
    np.testing.assert_array_equal(binned(values, np.array([[0.0, 1.0]]), [True]), wanted)
