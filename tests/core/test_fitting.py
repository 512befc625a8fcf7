import tracemalloc

import cv2
import numpy as np
import pytest
import pywt
from hypothesis import given, settings
from hypothesis import strategies as st
from skimage import data

import segclust
from segclust.core.image import ArrayImage
from segclust.core.tiles import extent, windows
from segclust.parallel.workers import Workers
from segclust.segmentation.excerpt import take_excerpt
from segclust.segmentation.parameters import STARTS
from tests.core.pictures import layout, noisy_bytes, painted

TWINS = {
    "fcm": ["fcm_s", "fcm_s1", "fcm_s2", "rfcm", "nrfcm", "enfcm"],
    "kfcm": ["kfcm_s", "kfcm_s1", "kfcm_s2", "kgfcm"],
}


@pytest.mark.filterwarnings("ignore::segclust.SegclustWarning")
@pytest.mark.parametrize(("twin", "algo"), [(twin, algo) for twin, algos in TWINS.items() for algo in algos])
@settings(max_examples=4)
@given(seed=st.integers(0, 999))
def test_without_neighbours_or_sharpening_a_variant_is_its_plain_twin(twin, algo, seed):
    image = np.random.default_rng(seed).random((12, 12))
    options = {"alpha": 0, "beta": 0, "levels": 0, "max_iter": 5, "tol": 0}
    np.testing.assert_allclose(*(segclust.segment(image, 3, a, **options).centres for a in (algo, twin)), atol=1e-5)


@pytest.mark.parametrize("algo", ["fcm", "kfcm_s2"])
def test_the_pyramid_agrees_with_the_flat_iteration(algo):
    photograph = cv2.resize(data.coffee(), (1224, 816), interpolation=cv2.INTER_CUBIC)
    pyramid, flat = (segclust.segment(photograph, 5, algo, channel_axis=-1, levels=depth) for depth in ("auto", 0))
    assert [level["level"] for level in pyramid.report["levels"]] == [2, 1, 0]
    assert np.mean(pyramid.labels == flat.labels) >= 0.995


def test_the_coarse_levels_do_the_first_part_of_the_work():
    """Stripes that only full size shows pull its centres apart, so each level has a fixed point of its own."""
    skfuzzy = pytest.importorskip("skfuzzy")
    image = painted(layout(2, (320, 320), smooth=12)) + 0.25 * (-1) ** np.arange(320)
    coarse = pywt.dwt2(image, "bior4.4", mode="reflect")[0][2:-2, 2:-2] / 2
    expected = np.sort(skfuzzy.cmeans(coarse.reshape(1, -1), 2, 2, 1e-3, 100, seed=0)[0], axis=0)
    above, full = segclust.segment(image, 2, "fcm", init=[0.4, 0.6]).report["levels"]
    np.testing.assert_allclose(above["start"], [[0.4], [0.6]])
    np.testing.assert_allclose(above["centres"], expected, atol=0.01)
    assert full["start"] == above["centres"]
    assert np.abs(full["centres"] - expected).min() > 0.02


def test_a_thin_class_waits_while_the_others_move_on():
    truth = layout(2, (600, 600), smooth=15)
    truth[::25] = 2
    image = noisy_bytes(np.array([0.2, 0.4, 0.9])[truth], 0.02)
    result = segclust.segment(image, 3, "hcm", init=[30, 120, 225])
    np.testing.assert_allclose(result.report["levels"][-1]["start"], [[51], [102], [225]], atol=12)
    assert result.report["levels"][-1]["start"][2] == pytest.approx([225])
    assert np.mean(result.labels == truth + 1) > 0.999


@pytest.mark.parametrize("algo", ["kfcm_s2", "kgfcm", "rfcm", "kwflicm", "mrkfcm"])
def test_each_of_many_clear_classes_gets_a_centre(algo):
    generator, rows = np.random.default_rng(0), np.arange(60) // 12
    spectra = generator.random((25, 8))
    image = spectra[rows[:, None] * 5 + rows] + generator.normal(0, 0.005, (60, 60, 8))
    centres = segclust.segment(image, 25, algo, channel_axis=-1).centres
    assert np.abs(spectra[:, None] - centres).max(-1).min(1).max() < 0.05


@pytest.mark.parametrize("algo", ["kfcm", "kfcm_s2"])
def test_the_default_width_grows_until_scattered_ink_keeps_its_centre(algo):
    generator, ink = np.random.default_rng(0), np.indices((96, 96))[0] < 5
    paper = 200 + generator.normal(0, 2, ink.shape) + np.linspace(-25, 25, 96)
    page = np.where(ink, np.linspace(60, 160, 96), paper)
    default, fixed = (segclust.segment(page, 2, algo, sigma=sigma) for sigma in (None, page.std()))
    assert fixed.centres.min() > 180  # a width that is given is kept
    assert np.mean((default.labels == 1) == ink) > 0.98
    assert np.array_equal(segclust.Model.from_dict(default.model.to_dict()).label(page), default.labels)


def test_the_default_width_stays_where_the_kernel_passes_over_impulses():
    truth = layout(3)
    image = noisy_bytes(np.array([0.4, 0.43, 0.7])[truth], 0.005)
    image[np.random.default_rng(0).random(truth.shape) < 0.1] = 0
    np.testing.assert_allclose(segclust.segment(image, 3, "kfcm_s2").centres[:, 0], [102, 110, 178], atol=2)


@pytest.mark.parametrize("algo", ["hcm", "fcm", "kfcm_s2", "ksnrfcm"])
@pytest.mark.parametrize("colour", [False, True])
def test_a_small_distinct_class_is_found(algo, colour):
    truth = layout(2, (700, 700))
    truth[300:324, 410:434] = 2
    levels = np.array([[0.2, 0.3, 0.2], [0.4, 0.4, 0.4], [0.9, 0.8, 0.3]])
    image = noisy_bytes(levels[truth][..., : 3 if colour else 1], 0.03)
    labels = segclust.segment(image, 3, algo, channel_axis=-1).labels
    assert np.mean(labels[truth == 2] == 3) > 0.95
    assert np.mean(labels == truth + 1) > 0.98


def test_a_wide_window_takes_bounded_memory():
    volume = noisy_bytes(painted(layout(3, (24, 48, 48))), 0.05)
    tracemalloc.start()
    segclust.segment(volume, 3, "fgfcm", window=7, jobs=1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 120e6  # a value for each neighbour of each voxel is 76 MB, and it takes several


def test_a_single_odd_pixel_is_a_class_when_there_is_no_other():
    image = np.zeros((600, 600), np.uint8)
    image[123, 77] = 9
    np.testing.assert_array_equal(segclust.segment(image, 2, "fcm").labels, 1 + (image > 0))


@pytest.mark.parametrize("init", STARTS)
def test_every_start_is_repeatable_and_finds_clear_classes(init):
    truth = layout(3)
    first, again = (segclust.segment(noisy_bytes(painted(truth), 0.03), 3, "fcm", init=init) for _ in range(2))
    np.testing.assert_array_equal(first.centres, again.centres)
    assert np.mean(first.labels == truth + 1) > 0.99


@pytest.mark.parametrize("m", [1.0001, 50])
def test_extreme_fuzzifiers_stay_finite(m):
    truth = layout(3)
    result = segclust.segment(noisy_bytes(painted(truth), 0.03), 3, "fcm_s1", m=m, max_iter=999)
    assert np.isfinite(result.memberships).all()
    assert np.mean(result.labels == truth + 1) > 0.9


def test_more_than_255_classes_do_not_wrap():
    image = np.arange(300, dtype=np.uint16).reshape(15, 20) * 100
    np.testing.assert_array_equal(segclust.segment(image, 300, "hcm").labels, image // 100 + 1)


@pytest.mark.parametrize("shape", [(900, 700), (60, 90, 110)])
def test_a_mosaic_keeps_true_neighbours_and_the_whole_range(shape):
    index = np.arange(np.prod(shape), dtype=np.int32).reshape(*shape, 1)
    excerpt = take_excerpt([ArrayImage(index)], Workers(2), most_pixels=100_000)
    values, positions = excerpt.block.values.ravel(), excerpt.positions(10**6)
    assert values.size < 130_000
    assert len(np.unique(values[positions])) == len(positions)
    assert set(values[positions + 1] - values[positions]) == {0, 1}  # 0 at the image's own edge
    assert values[positions].mean() == pytest.approx(index.mean(), rel=0.03)


def test_a_mosaic_finds_a_small_mask_in_a_large_image():
    valid = np.zeros((1500, 1500), bool)
    valid[700:720, 900:930] = True
    excerpt = take_excerpt([ArrayImage(valid[..., None] * 5, valid)], Workers(1), most_pixels=50_000)
    assert excerpt.size == 600
    assert (excerpt.values(999) == 5).all()


@pytest.mark.parametrize("algo", ["auto", "kfcm_s2"])
@pytest.mark.parametrize("wild", [3e38, -9999.0])
def test_a_few_wild_values_do_not_squeeze_the_classes_together(algo, wild):
    truth = layout(3, (64, 64))
    image = noisy_bytes(painted(truth), 0.04).astype(np.float32)
    image[::13, ::11] = wild
    assert np.mean(segclust.segment(image, 3, algo).labels == truth + 1) > 0.97


def test_a_mosaic_of_many_images_does_not_look_at_one_place_in_each():
    rows = ArrayImage(np.indices((200, 200))[0, ..., None])
    excerpt = take_excerpt([rows] * 1000, Workers(1), most_pixels=100_000)
    assert excerpt.values(10**6).mean() == pytest.approx(99.5, abs=3)


def test_tiles_shrink_with_the_classes_and_still_cover_the_image():
    volume = ArrayImage(np.zeros((130, 300, 300, 1), np.uint8))
    few, many = (windows(volume, 10, classes) for classes in (3, 30))
    assert np.prod(extent(many[0])) <= np.prod(extent(few[0])) / 8
    assert sum(np.prod(extent(window)) for window in many) == volume.pixels
