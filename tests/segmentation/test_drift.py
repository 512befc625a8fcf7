import pickle

import cv2
import numpy as np
import pytest

import segclust
from segclust.core.errors import SegclustWarning
from segclust.core.image import ArrayImage
from segclust.parallel.workers import Workers
from segclust.segmentation.corrections.drift import describe, normalized, reference
from segclust.segmentation.engine import Scene
from segclust.segmentation.excerpt import take_excerpt
from segclust.segmentation.fit import fit
from segclust.segmentation.settings import Settings

GREYS = np.array([[60.0], [120.0], [180.0]])
COLOURS = np.array([[50.0, 60, 40], [150, 90, 80], [140, 170, 190]])


def specimen(shares, levels=GREYS, noise=12, seed=0):
    """(128, 128, channels): blobs of each phase in those shares."""
    generator = np.random.default_rng(seed)
    field = cv2.GaussianBlur(generator.normal(size=(128, 128)), (0, 0), 6)
    phase = np.searchsorted(np.cumsum(shares), (field.argsort(axis=None).argsort() + 0.5) / field.size)
    clean = levels[phase.reshape(field.shape)]
    return clean + generator.normal(0, noise, clean.shape)


def described(levels=GREYS, noise=12):
    return describe(take_excerpt([ArrayImage(specimen([0.3, 0.4, 0.3], levels, noise, 9))], Workers(1)), levels + 2)


def error(view, original):
    return np.nanmean(np.abs(view.read_all().values - original))


@pytest.mark.parametrize("shares", [(0.7, 0.2, 0.1), (0, 0.3, 0.7), (0.6, 0, 0.4), (0.8, 0.2, 0)])
@pytest.mark.parametrize(("gain", "offset"), [(1, 0), (1.2, 10), (0.8, -10)])
@pytest.mark.parametrize("noise", [0, 12])
def test_drift_is_undone_whatever_the_phase_fractions(shares, gain, offset, noise):
    original = specimen(shares, noise=noise)
    assert error(normalized(ArrayImage(original * gain + offset), described(noise=noise)), original) < 1


@pytest.mark.parametrize("shares", [(0, 0.3, 0.7), (0.6, 0, 0.4), (0.8, 0.2, 0)])
def test_a_model_keeps_phase_fractions_within_a_point(shares):
    model = segclust.segment(specimen((0.3, 0.4, 0.3), seed=9)[..., 0], 3, "kfcm_s2").model
    labels = model.label(specimen(shares)[..., 0] * 1.2 + 12, normalize=True)
    np.testing.assert_allclose(np.bincount(labels.ravel(), minlength=4)[1:] / labels.size, shares, atol=0.01)


def test_a_single_phase_keeps_its_class():
    original = specimen((0, 1, 0))
    assert error(normalized(ArrayImage(original * 1.1 + 4), described()), original) < 2


def test_a_phase_without_noise_does_not_hide_the_noisy_ones():
    def porous(shares, seed):
        return np.where(specimen(shares, noise=0, seed=seed) > 60, specimen(shares, seed=seed), 0)

    centres = GREYS * [[0], [1], [1]]
    description = describe(take_excerpt([ArrayImage(porous((0.4, 0.3, 0.3), 9))], Workers(1)), centres)
    original = porous((0.6, 0.1, 0.3), 0)
    assert error(normalized(ArrayImage(original * 1.25), description), original) < 1


def test_a_sixteen_bit_copy_is_recognised():
    original = specimen((0.5, 0.2, 0.3))
    assert error(normalized(ArrayImage(original * 257), described()), original) < 1


def test_each_channel_has_its_own_drift():
    original = specimen((0.5, 0, 0.5), COLOURS)
    assert error(normalized(ArrayImage(original * [1.2, 1, 0.85] + [5, -8, 0]), described(COLOURS)), original) < 1


def test_missing_pixels_take_no_part_and_the_view_pickles():
    original = specimen((0.2, 0.3, 0.5))
    original[:40], original[::7, ::5] = np.nan, np.nan
    view = pickle.loads(pickle.dumps(normalized(ArrayImage(original * 0.9 + 20), described())))
    assert error(view, original) < 1
    assert not view.read_all().valid[:40].any()


def test_an_image_that_reads_two_ways_is_warned_of():
    with pytest.warns(SegclustWarning, match="two ways"):
        normalized(ArrayImage(specimen((0.5, 0.5, 0)) + 30), described())


@pytest.mark.parametrize("clusters", [3, None])
def test_a_series_is_brought_to_one_scale_though_its_first_image_lacks_a_phase(clusters):
    shares = [(0, 0.5, 0.5), (0.3, 0.3, 0.4), (0.6, 0.4, 0), (0.2, 0.6, 0.2), (0.5, 0, 0.5)]
    originals = [specimen(each, seed=seed) for seed, each in enumerate(shares)]
    drifts = zip(originals, [0.8, 0.9, 1, 1.1, 1.2], [-10, -5, 0, 5, 10], strict=True)
    images = [ArrayImage(original * gain + offset) for original, gain, offset in drifts]
    description = reference(images, clusters)
    for image, original in zip(images, originals, strict=True):
        assert error(normalized(image, description), original) < 1.5


def test_a_phase_that_grows_from_nearly_none_to_nearly_all_is_not_taken_for_a_change_of_exposure():
    shares = [0.01, 0.03, 0.1, 0.5, 0.9, 0.97, 0.99]
    images = [specimen((1 - share, share), GREYS[::2], seed=seed)[..., 0] for seed, share in enumerate(shares)]
    scenes = [Scene(ArrayImage(image[..., None])) for image in images]
    model = segclust.Model(**vars(fit(scenes, Settings(clusters=2), Workers(1))))
    np.testing.assert_allclose([np.mean(model.label(image) == 2) for image in images], shares, atol=0.005)
