"""What auto clusters, on scenes whose classes are known."""

import json
import re

import cv2
import numpy as np
import pytest
from scipy import ndimage
from skimage import color, data
from skimage.filters import threshold_sauvola

import segclust
from segclust.core import tiles

SHAPE = (192, 192)
Y, X = np.mgrid[-1:1:192j, -1:1:192j]


def texture(rng, size):
    field = ndimage.gaussian_filter(rng.normal(size=SHAPE), size)
    return field / field.std()


def plants_in_shadows(rng):
    plants, light = texture(rng, 6) > 0.8, np.exp(0.35 * texture(rng, 9))
    image = np.where(plants[..., None], [70, 110, 50], [105, 85, 65]) * light[..., None]
    return rng.normal(image, 3).clip(0, 255).astype(np.uint8), plants, 2, "colour (without|whatever)"


def ink_on_stained_paper(rng):
    ink = np.abs(texture(rng, 6)) < 0.18
    return rng.normal(170 + 35 * X + 8 * texture(rng, 25) - 55 * ink, 3), ink, 2, "background"


def nuclei_in_tissue(rng):
    nuclei = texture(rng, 3) > 1
    amounts = np.dstack([0.01 + 0.06 * nuclei, 0.03 * (1.5 + texture(rng, 5)).clip(0), 0 * X])
    return rng.normal(255 * color.hed2rgb(amounts), 3).clip(0, 255).astype(np.uint8), nuclei, 2, "stain"


def radar_in_linear_units(rng):
    land, town = texture(rng, 10) > -0.5, texture(rng, 6) > 1.8
    power = np.where(land, np.where(town, 1, 0.1), 0.008) * rng.gamma(4, 0.25, SHAPE)
    return power, land, 2, "brightness"


def bands_in_other_units(rng):
    green, high = texture(rng, 8) > 0, texture(rng, 8) > 0
    image = np.dstack([rng.normal(0.2 + 0.6 * green, 0.04), rng.normal(300 + 600 * high, 40)])
    return image, 2 * green + high, 4, "own scale"


def noise_round_a_head(rng):
    truth = np.where(np.hypot(X, Y) < 0.75, 1 + np.digitize(texture(rng, 8), [-0.6, 0.4]), 0)
    image = np.where(truth, rng.normal(1300 * truth - 800, 130), rng.uniform(0, 4095, SHAPE))
    return image.clip(0, 4095).astype(np.uint16), truth, 4, "brightness"


SCENES = [
    plants_in_shadows,
    ink_on_stained_paper,
    nuclei_in_tissue,
    radar_in_linear_units,
    bands_in_other_units,
    noise_round_a_head,
]


@pytest.fixture(scope="module", params=SCENES)
def scene(request):
    image, truth, count, words = request.param(np.random.default_rng(3))
    axis = -1 if image.ndim == 3 else None
    return image, truth + 1, words, segclust.segment(image, count, channel_axis=axis), axis


def test_the_right_view_is_chosen_and_named(scene):
    _, truth, words, result, _ = scene
    assert re.search(words, result.report["reading"])
    assert segclust.score(result.labels, truth)["accuracy"] > 0.95


def test_the_choice_is_stored_and_labels_locally(scene, monkeypatch):
    image, _, _, result, axis = scene
    model = segclust.Model.from_dict(json.loads(json.dumps(result.model.to_dict(), allow_nan=False)))
    monkeypatch.setitem(tiles.TILE_SIDES, 2, (40, 40))
    monkeypatch.setitem(tiles.SIDE_PER_HALO, 2, 1)
    assert np.mean(model.label(image, channel_axis=axis) == result.labels) > 0.9999


def test_a_flip_changes_little(scene):
    image, _, _, result, axis = scene
    flipped = segclust.segment(image[:, ::-1], len(result.centres), channel_axis=axis).labels[:, ::-1]
    assert segclust.score(flipped, result.labels)["accuracy"] > 0.99


def test_a_centre_lies_amid_its_class(scene):
    image, _, _, result, _ = scene
    for label, centre in enumerate(result.centres, 1):
        low, high = np.quantile(np.atleast_3d(image)[result.labels == label], [0.1, 0.9], axis=0)
        assert (low <= centre).all()
        assert (centre <= high).all()


def test_a_thread_of_lint_takes_no_class(rng):
    truth = (texture(rng, 6) > 0) + 1
    image = rng.normal(1000 * truth + 150 * texture(rng, 4), 50)
    image[90:92, 20:120] = 60000
    assert np.mean(segclust.segment(image, 2).labels == truth) > 0.97


def test_the_threshold_and_the_blur_can_be_set(rng):
    image = rng.normal(texture(rng, 4), 0.3)
    shares = [np.mean(segclust.segment(image, 2, shift=shift).labels == 2) for shift in (-0.4, 0, 0.4)]
    assert shares[0] > shares[1] + 0.08 > shares[2] + 0.16
    pieces = [ndimage.label(segclust.segment(image, 2, blur=blur).labels == 2)[1] for blur in (0.5, 8)]
    assert pieces[0] > 3 * pieces[1]


def test_doubt_is_high_only_where_classes_run_into_each_other(rng):
    field = texture(rng, 6)
    plain, vague = (segclust.segment(rng.normal(clean, 0.1), 2).report for clean in (field > 0, field))
    assert (plain["doubt"] < 0.1, plain["doubts"]) == (True, [])
    assert vague["doubt"] > 0.5
    assert vague["doubts"]


@pytest.mark.parametrize("side", [96, 900])
@pytest.mark.parametrize("kind", ["normal", "photons", "speckle"])
def test_an_empty_field_is_one_class(kind, side, rng):
    light = 1 - 0.15 * np.square(np.mgrid[-1 : 1 : side * 1j, -1 : 1 : side * 1j]).sum(0)
    image = {"normal": rng.normal(100 * light, 5), "photons": rng.poisson(light), "speckle": rng.gamma(4, light)}[kind]
    with pytest.warns(UserWarning, match="only 1 could be told apart"):
        assert (segclust.segment(image, 2).labels == 1).all()


def test_a_crowd_of_small_objects_is_not_an_empty_field(rng):
    truth = (np.square(np.indices(SHAPE) % 10 - 5).sum(0) <= 9) + 1
    assert np.mean(segclust.segment(rng.normal(truth, 0.7), 2).labels == truth) > 0.9


def test_print_is_found_on_a_page_that_is_half_in_shadow():
    page = data.page()
    ink = page < threshold_sauvola(page, 25)
    assert np.mean((segclust.segment(page, 2).labels == 1) == ink) > 0.93


def test_a_few_counts_above_a_cameras_offset_are_not_an_empty_field(rng):
    truth = texture(rng, 8) > 1
    image = np.rint(rng.normal(3000 + 2 * truth, 0.8)).astype(np.uint16)
    assert np.mean(segclust.segment(image, 2).labels == 1 + truth) > 0.98


def test_clean_print_keeps_its_weight():
    page = np.full((200, 400), 255, np.uint8)
    for row in range(20, 200, 18):
        cv2.putText(page, "Sphinx of black quartz, judge my vow", (5, row), 0, 0.5, 0, 1, cv2.LINE_AA)
    assert np.sum(segclust.segment(page, 2).labels == 1) == pytest.approx(np.sum(page < 128), rel=0.25)


@pytest.mark.parametrize(("shape", "count"), [((512, 512), 3), ((24, 96, 96), 12)])
def test_sparse_bright_spots_keep_their_size(shape, count, rng):
    empty = np.ones(shape, bool)
    empty[*rng.integers(5, np.subtract(shape, 5), (count, len(shape))).T] = False
    spots = ndimage.distance_transform_edt(empty) <= 3
    image = rng.poisson(20 + 400 * ndimage.gaussian_filter(1.0 * spots, 0.6)).astype(np.uint16)
    assert np.sum(segclust.segment(image, 2).labels == 2) == pytest.approx(spots.sum(), rel=0.3)


def test_a_wide_blur_inside_a_mask():
    mask = np.zeros(data.coins().shape, bool)
    mask[70:190, 100:230] = True
    labels = segclust.segment(data.coins(), 2, mask=mask, blur=5).labels
    np.testing.assert_array_equal(labels > 0, mask)
