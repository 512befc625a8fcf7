"""Gain and offset are undone on the evidence of class levels, and never because the classes' shares have changed."""

import pickle

import cv2
import numpy as np
import pytest

import segclust
from segclust.core.errors import SegclustWarning
from segclust.core.image import ArrayImage
from segclust.segmentation.corrections.drift import DriftCorrected, find_drift, fit_calibration

GREYS = np.array([[60.0], [120.0], [180.0]])
COLOURS = np.array([[50.0, 60, 40], [150, 90, 80], [140, 170, 190]])


def smooth(generator, size, side=128):
    field = cv2.GaussianBlur(generator.normal(size=(side, side)), (0, 0), size)
    return (field - field.mean()) / field.std()


def specimen(shares, levels=GREYS, noise=12, seed=0, grain=0):
    """(128, 128, channels): blobs of each phase in those shares."""
    generator = np.random.default_rng(seed)
    field = smooth(generator, 6)
    phase = np.searchsorted(np.cumsum(shares), (field.argsort(axis=None).argsort() + 0.5) / field.size)
    clean = np.asarray(levels, float).reshape(len(shares), -1)[phase.reshape(field.shape)]
    return clean + generator.normal(0, noise, clean.shape) + grain * smooth(generator, 3)[..., None]


def nuclei(count, exposure=1.0, height=600, side=256):
    generator = np.random.default_rng(count)
    image = np.zeros((side, side))
    for place in generator.choice((side // 32) ** 2, count, replace=False):
        centre = [16 + 32 * int(index) for index in divmod(place, side // 32)]
        cv2.circle(image, centre, 9, height * generator.uniform(0.8, 1.2), cv2.FILLED)
    return generator.poisson(exposure * (100 + cv2.GaussianBlur(image, (0, 0), 1)))[..., None]


def calibrated(levels=GREYS, **options):
    return fit_calibration([ArrayImage(specimen([0.3, 0.4, 0.3], levels, seed=9, **options))], 3)


def error(changed, original, calibration, normalize=True):
    """Of the corrected image, in grey levels. The phases lie 60 apart."""
    drift = find_drift(ArrayImage(changed), calibration, normalize).drift
    view = pickle.loads(pickle.dumps(DriftCorrected(ArrayImage(changed), drift)))
    return np.nanmean(np.abs(view.read_all().values - original))


def series(folder, frames, **options):
    np.save(folder / "series.npy", np.array(frames)[..., 0])
    return segclust.segment(segclust.read(folder / "series.npy", axes="TYX"), **options)


@pytest.mark.parametrize("shares", [(0.7, 0.2, 0.1), (0, 0.3, 0.7), (0.6, 0, 0.4), (0.8, 0.2, 0)])
@pytest.mark.parametrize(("gain", "offset"), [(1, 0), (1.2, 10), (0.8, -10), (257, 0)])
@pytest.mark.parametrize("noise", [0, 12])
def test_drift_is_undone_whatever_the_phase_fractions(shares, gain, offset, noise):
    original = specimen(shares, noise=noise)
    assert error(original * gain + offset, original, calibrated(noise=noise)) < 3


@pytest.mark.parametrize("shares", [(0, 0.3, 0.7), (0.6, 0, 0.4), (0.8, 0.2, 0), (0, 1, 0)])
def test_a_model_keeps_phase_fractions_within_a_point(shares, recwarn):
    model = segclust.segment(specimen((0.3, 0.4, 0.3), seed=9)[..., 0], 3, "kfcm_s2").model
    gain, offset = (1.2, 12) if max(shares) < 1 else (1.03, 0)
    labels = model.label(specimen(shares)[..., 0] * gain + offset, normalize=True)
    np.testing.assert_allclose(np.bincount(labels.ravel(), minlength=4)[1:] / labels.size, shares, atol=0.01)


@pytest.mark.parametrize("seed", range(20))
def test_no_change_of_composition_is_taken_for_a_drift(seed):
    generator = np.random.default_rng(seed)
    options = {"noise": generator.uniform(1, 10), "grain": generator.uniform(0, 5)}
    shares = generator.dirichlet([0.3] * 3)
    assert find_drift(ArrayImage(specimen(shares, seed=seed, **options)), calibrated(**options)) == (None, None)


@pytest.mark.parametrize("offset", [0, 25])
def test_the_grain_of_one_class_is_not_stretched_even_when_asked(offset):
    options = {"noise": 2, "grain": 4}
    match = find_drift(ArrayImage(specimen((0, 1, 0), **options) + offset), calibrated(**options), normalize=True)
    assert match.drift is None
    assert "left as they are" in match.warning


@pytest.mark.parametrize("count", [3, 40])
@pytest.mark.parametrize("exposure", [0.25, 2, 16])
def test_a_few_nuclei_show_their_exposure_as_well_as_many(count, exposure):
    drift = find_drift(ArrayImage(nuclei(count, exposure)), fit_calibration([ArrayImage(nuclei(30))], 2)).drift
    assert drift.gain[0] == pytest.approx(exposure, rel=0.2)
    assert (100 * exposure - drift.offset[0]) / drift.gain[0] == pytest.approx(100, abs=15)


@pytest.mark.parametrize("height", [0, 60, 200, 4000])
def test_dim_or_bright_objects_on_the_same_ground_are_left_as_they_are(height):
    calibration = fit_calibration([ArrayImage(nuclei(30))], 2)
    assert find_drift(ArrayImage(nuclei(20, height=height)), calibration) == (None, None)


def test_a_new_phase_beside_a_known_one_is_no_drift():
    calibration = fit_calibration([ArrayImage(specimen((0.5, 0.5, 0)))], 2)
    assert find_drift(ArrayImage(specimen((0, 0.5, 0.5))), calibration) == (None, None)


def test_images_without_a_common_phase_are_not_matched_if_the_count_allows_for_them():
    images = [ArrayImage(specimen(shares, [40, 100, 160, 220])) for shares in ((0.5, 0.5, 0, 0), (0, 0, 0.5, 0.5))]
    assert [find_drift(image, fit_calibration(images, 4)).drift for image in images] == [None, None]
    assert all(find_drift(image, fit_calibration(images, 2)).drift for image in images)


def test_each_channel_has_its_own_drift():
    original = specimen((0.5, 0, 0.5), COLOURS)
    assert error(original * [1.2, 1, 0.85] + [5, -8, 0], original, calibrated(COLOURS)) < 3


def test_missing_pixels_take_no_part():
    original = specimen((0.2, 0.3, 0.5))
    original[:40], original[::7, ::5] = np.nan, np.nan
    assert error(original * 0.9 + 20, original, calibrated()) < 3


def test_a_volume_is_matched_by_its_slices():
    original = np.array([specimen((0.3, 0.3, 0.4), seed=seed) for seed in range(4)])
    assert error(original * 3 + 100, original, fit_calibration([ArrayImage(original)], 3), None) < 1


def test_an_image_that_fits_in_two_ways_is_warned_of():
    model = segclust.segment(specimen((0.3, 0.4, 0.3), seed=9)[..., 0], 3, "fcm").model
    with pytest.warns(SegclustWarning, match="two ways"):
        model.label(specimen((0.5, 0.5, 0))[..., 0] + 30, normalize=True)


@pytest.mark.parametrize("clusters", [3, None])
def test_a_series_is_brought_to_one_scale_though_its_first_image_lacks_a_phase(clusters):
    shares = [(0, 0.5, 0.5), (0.3, 0.3, 0.4), (0.6, 0.4, 0), (0.2, 0.6, 0.2), (0.5, 0, 0.5)]
    originals = [specimen(each, seed=seed) for seed, each in enumerate(shares)]
    drifts = zip(originals, [0.8, 0.9, 1, 1.1, 1.2], [-10, -5, 0, 5, 10], strict=True)
    changed = [original * gain + offset for original, gain, offset in drifts]
    calibration = fit_calibration(list(map(ArrayImage, changed)), clusters, normalize=True)
    assert max(error(image, original, calibration) for image, original in zip(changed, originals, strict=True)) < 3


def test_a_phase_that_grows_from_nearly_none_to_nearly_all_is_not_taken_for_a_change_of_exposure(tmp_path):
    shares = [0.01, 0.03, 0.1, 0.5, 0.9, 0.97, 0.99]
    frames = [specimen((1 - share, share), GREYS[::2], seed=seed) for seed, share in enumerate(shares)]
    result = series(tmp_path, frames, clusters=2)
    np.testing.assert_allclose(np.mean(result.labels == 2, axis=(1, 2)), shares, atol=0.005)
    assert "drift" not in result.report


def test_the_default_follows_exposures_and_reports_them_unless_it_is_told_not_to(tmp_path):
    shares, levels = [0.2, 0.5, 0.7, 0.9], [(20, 50), (180, 225), (170, 230), (30, 60)]
    frames = [specimen((1 - share, share), own, noise=4) for share, own in zip(shares, levels, strict=True)]
    result = series(tmp_path, frames, clusters=2)
    np.testing.assert_allclose(np.mean(result.labels == 2, axis=(1, 2)), shares, atol=0.01)
    gains = np.array([drift["gain"][0] for drift in result.report["drift"]])
    np.testing.assert_allclose(gains / gains[0], [1, 1.5, 2, 1], rtol=0.06)
    stored = segclust.Model.from_dict(result.model.to_dict())
    np.testing.assert_array_equal(stored.label(frames[1][..., 0]), result.labels[1])
    for options in ({"normalize": False}, {"algo": "fcm"}, {"threshold": 100}):
        assert "drift" not in series(tmp_path, frames, clusters=2, **options).report


@pytest.mark.parametrize(("unit", "zero"), [(1e-12, 0), (1e9, 0), (1, 1e12)])
def test_the_files_units_do_not_matter(unit, zero):
    original = specimen((0.3, 0.4, 0.3))
    calibration = fit_calibration([ArrayImage(original * unit + zero)], 3)
    drift = find_drift(ArrayImage(1.3 * original * unit + zero), calibration, normalize=True).drift
    assert drift.gain[0] == pytest.approx(1.3, rel=0.01)


def test_fewer_bits_are_recognised_though_the_objects_fall_where_the_ground_was():
    drift = find_drift(ArrayImage(nuclei(40) // 6), fit_calibration([ArrayImage(nuclei(30))], 2)).drift
    assert drift.gain[0] == pytest.approx(1 / 6, rel=0.1)
