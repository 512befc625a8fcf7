"""Pixels that were never measured get no class, and classes that are merely flat keep theirs."""

import numpy as np
import PIL.Image
import PIL.ImageDraw
import pytest
from scipy import ndimage

import segclust
from segclust.core.image import ArrayImage
from segclust.segmentation.corrections.fill import FillRules, find_fill


@pytest.fixture
def phases(regions, rng):
    truth = regions(2, (200, 200))
    return rng.normal(ndimage.gaussian_filter(50.0 + 45 * truth, 0.8), 9).astype(np.uint8), truth


def corners(image):
    outside = np.hypot(*np.mgrid[-100:100, -100:100]) > 95
    return np.where(outside, 0, image), outside


def frame(image):
    outside = np.pad(np.zeros((170, 170), bool), 15, constant_values=True)
    return np.where(outside, 255, image), outside


def data_bar(image):
    outside, image = np.indices(image.shape)[0] >= 170, image.copy()
    image[170:], image[178:190, 10:120:5] = 0, 255
    return image, outside


def two_bars(image):
    image, outside = data_bar(image)
    image[192:], image[194:198, 10:120:5] = 200, 0
    return image, outside


def scale_bar(image):
    outside = np.zeros(image.shape, bool)
    outside[180:188, 120:190] = True
    return np.where(outside, 255, image), outside


@pytest.mark.parametrize("spoil", [corners, frame, data_bar, two_bars, scale_bar])
@pytest.mark.parametrize("count", [2, "auto"])
def test_fill_is_left_out_and_reported(phases, spoil, count):
    image, outside = spoil(phases[0])
    result = segclust.segment(image, count)
    np.testing.assert_array_equal(result.labels == 0, outside)
    assert np.mean((result.labels == phases[1])[~outside]) > 0.96
    assert sum(entry["pixels"] for entry in result.report["fill"]) == outside.sum()
    np.testing.assert_array_equal(segclust.Model.from_dict(result.model.to_dict()).label(image), result.labels)


def test_fill_can_be_kept_or_counted_as_a_class(phases, regions, rng):
    image, outside = corners(phases[0])
    assert (segclust.segment(image, 2, nodata="none").labels[outside] == 1).mean() > 0.98
    truth = regions(3, (200, 200))
    image, outside = corners(rng.normal(60 * truth, 5))
    assert np.mean(segclust.segment(image, 4).labels == np.where(outside, 1, truth + 1)) > 0.98
    assert np.mean(segclust.segment(image, 3).labels == np.where(outside, 0, truth)) > 0.98


def test_a_class_that_is_clipped_is_not_fill(regions, rng):
    truth = regions(2, (200, 200))
    image = rng.normal(ndimage.gaussian_filter(140.0 * truth + 20, 1.2), 5).clip(0, 255).astype(np.uint8)
    assert np.mean(segclust.segment(image, 2).labels == truth) > 0.97


def test_a_blank_ground_is_not_fill(rng):
    discs = np.square(np.indices((200, 200)) % 50 - 25).sum(0) < 150
    np.testing.assert_array_equal(segclust.segment(discs * rng.normal(200, 10, discs.shape), 2).labels, discs + 1)


@pytest.mark.parametrize("taught", [False, True])
def test_a_model_leaves_out_a_data_bar_that_it_has_never_seen(phases, taught):
    image, truth = phases
    marks = truth * (np.arange(200) % 40 == 5)
    model = segclust.teach([image], [marks]) if taught else segclust.segment(image, 2).model
    barred, outside = data_bar(image)
    labels = model.label(barred)
    np.testing.assert_array_equal(labels == 0, outside)
    assert np.mean((labels == truth)[~outside]) > 0.95


def test_a_data_bar_that_is_marked_is_labelled(phases):
    image, outside = data_bar(phases[0])
    truth = np.where(outside, 3, phases[1])
    assert np.mean(segclust.segment(image, marks=truth * (np.arange(200) % 40 == 5)).labels == truth) > 0.95


def test_a_quiet_layer_is_no_data_bar(phases, rng):
    truth = np.where(np.indices((200, 200))[0] < 40, 3, phases[1])
    image = rng.normal(1000 * truth, np.where(truth == 3, 3, 80))
    assert np.mean(segclust.segment(image).labels == truth) > 0.99


def test_the_ground_of_separate_objects_is_no_padding(phases):
    ground = np.hypot(*(np.indices((200, 200)) % 100 - 50)) > 12
    labels = segclust.segment(np.where(ground, 255, phases[0]).astype(np.uint8), 2).labels
    assert np.mean(labels == 1 + ground) > 0.995


def left_out(image, volume=False):
    """The pixels that the default would not label, found without a fit."""
    image = ArrayImage(image[..., None] if volume or image.ndim == 2 else image)
    fill = find_fill(image, FillRules())
    return ~fill.removed_from(image).read_all().valid if fill else np.zeros(image.shape, bool)


def lettered(image, text, place, size=14):
    picture = PIL.Image.fromarray(image)
    PIL.ImageDraw.Draw(picture).text(place, text, fill=255, font_size=size)
    return np.array(picture)


@pytest.mark.parametrize("seed", range(40))
def test_a_clipped_class_is_never_fill_whatever_its_share(seed):
    rng = np.random.default_rng(seed)
    field = ndimage.gaussian_filter(rng.normal(size=(160, 160)), rng.uniform(3, 25), mode="wrap")
    clipped = field < np.quantile(field, rng.choice([0.01, 0.1, 0.5, 0.9, 0.99]))
    rest = 120 + 80 * (ndimage.gaussian_filter(rng.normal(size=field.shape), 6) > 0) * (seed % 2)
    image = ndimage.gaussian_filter(np.where(clipped, -30.0, rest), rng.choice([0, 0.7]))
    image = rng.normal(image, 4).clip(0, 255).astype(np.uint8)
    assert not left_out(255 - image if seed % 3 else image).any()


@pytest.mark.parametrize("kind", ["object", "layer", "halves", "drawing", "resin", "page"])
def test_what_only_resembles_fill_is_content(kind, phases, rng):
    y, x = np.indices((200, 200))
    noise, picture = rng.normal(200, 5, y.shape).astype(np.uint8), phases[0]
    page = np.where(y < 50, 0, picture)
    for line in range(4):
        page = lettered(page, "The quick brown fox jumps over the dog", (4, 12 * line), size=8)
    image = {
        "object": noise * (np.hypot(y - 100, x - 100) < 70),
        "layer": picture * (y > 30),
        "halves": noise * (x > 100),
        "drawing": (100 * phases[1] * (np.hypot(y - 100, x - 100) < 95)).astype(np.uint8),
        "resin": np.where(y < 40, noise * (np.hypot(y - 20, x % 20 - 10) < 6), picture),
        "page": page,
    }[kind]
    assert not left_out(image).any()


def test_pores_with_the_value_of_the_padding_are_labelled(phases):
    pores = np.hypot(*(np.indices((200, 200)) % 50 - 25)) < 6
    image, outside = corners(np.where(pores, 0, phases[0]))
    found = left_out(image)
    assert found[outside].all()
    assert not found[pores & ~ndimage.binary_dilation(outside, iterations=3)].any()


@pytest.mark.parametrize("order", [0, 1, 3])
def test_the_corners_of_a_rotated_picture_go_with_their_blends(phases, order):
    cover = ndimage.rotate(np.ones((200, 200)), 20, order=min(order, 1), mode="grid-constant")
    found = left_out(ndimage.rotate(phases[0], 20, order=order, mode="grid-constant"))
    assert found[cover < 0.7].mean() > 0.995
    assert not found[ndimage.binary_erosion(cover > 0.99, iterations=2)].any()


@pytest.mark.parametrize("axis", [0, 2])
def test_a_scanners_circle_is_found_along_either_end_axis_of_a_volume(phases, axis):
    outside = corners(phases[0])[1]
    volume = np.stack([np.where(outside, -3024, np.roll(phases[0].astype(int), n, 0)) for n in range(6)], axis)
    np.testing.assert_array_equal(left_out(volume, volume=True), volume == -3024)


def test_a_large_image_loses_exactly_its_padding(phases):
    outside = np.hypot(*np.ogrid[-600:600, -600:600]) > 590
    np.testing.assert_array_equal(left_out(np.where(outside, 0, np.tile(phases[0], (6, 6)))), outside)


def test_a_scale_bar_goes_with_its_label_but_saturated_beads_stay(phases):
    image = phases[0].copy()
    beads = np.hypot(*(np.indices(image.shape) % 40 - 20)) < 5
    beads[:, 100:] = False
    image[beads], image[170:174, 130:190] = 255, 255
    drawn = lettered(image, "50 um", (138, 177))
    found = left_out(drawn)
    assert found[(drawn > 200) & ~beads].all()
    assert not found[beads].any()
    assert found.mean() < 0.04


def test_a_model_does_not_remember_the_value_of_its_padding(phases):
    model = segclust.segment(corners(phases[0])[0], 2).model
    pores = np.hypot(*(np.indices((200, 200)) % 50 - 25)) < 6
    assert model.label(np.where(pores, 0, phases[0])).all()
    image, outside = frame(phases[0])
    np.testing.assert_array_equal(model.label(image) == 0, outside)
