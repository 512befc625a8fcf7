"""Properties that each of auto's four models must have."""

import json

import numpy as np
import pytest
from scipy import ndimage

import segclust
from segclust.core import tiles


@pytest.fixture(scope="module", params=["clean", "sharp", "graded", "smooth"])
def case(request, regions):
    rng, flat = np.random.default_rng(2), 60.0 * regions(shape=(96, 112), size=5)
    image = {
        "clean": rng.normal(flat, 2),
        "sharp": np.where(rng.random(flat.shape) < 0.1, 255, rng.normal(flat, 20)),
        "graded": rng.normal(ndimage.gaussian_filter(flat, 1.5), 8),
        "smooth": rng.normal(ndimage.gaussian_filter(flat, 1) + np.linspace(-25, 25, 112), 2),
    }[request.param]
    image = image.clip(0, 255).astype(np.uint8)
    return request.param, image, segclust.segment(image, 3)


def test_each_kind_of_image_gets_its_model(case):
    name, _, result = case
    assert result.report["parameters"]["model"] == name
    np.testing.assert_allclose(result.memberships.sum(0), 1, atol=1e-5)
    np.testing.assert_array_equal(result.memberships.argmax(0) + 1, result.labels)


def test_units_do_not_matter(case):
    _, image, result = case
    for copy in (image * np.uint16(16), image - np.int16(1000), image * np.float32(1e-12), image + 1e9):
        assert np.mean(segclust.segment(copy, 3).labels == result.labels) > 0.999


def test_the_halo_is_wide_enough_and_the_model_can_be_stored(case, monkeypatch):
    _, image, result = case
    model = segclust.Model.from_dict(json.loads(json.dumps(result.model.to_dict(), allow_nan=False)))
    monkeypatch.setitem(tiles.TILE_SIDES, 2, (24, 24))
    monkeypatch.setitem(tiles.SIDE_PER_HALO, 2, 1)
    np.testing.assert_array_equal(model.label(image), result.labels)


def test_masked_pixels_have_no_say(case):
    _, image, _ = case
    mask = np.hypot(*np.mgrid[-48:48, -56:56]) > 20
    first, second = (segclust.segment(np.where(mask, image, fill), 3, mask=mask).labels for fill in (0, 255))
    np.testing.assert_array_equal(first, second)
    assert np.array_equal(first > 0, mask)


@pytest.mark.parametrize("shape", [(1, 1), (1, 7), (700, 1), (2, 400), (1, 30, 30)])
def test_slivers(shape, rng):
    truth = (np.arange(np.prod(shape)).reshape(shape) >= np.prod(shape) / 2) + 1
    labels = segclust.segment(rng.normal(truth, 0.1), truth.max(), channel_axis=None).labels
    np.testing.assert_array_equal(labels, truth)


def test_a_constant_image_is_one_class():
    with pytest.warns(UserWarning, match="3 classes"):
        assert (segclust.segment(np.full((40, 40), 7), 3).labels == 1).all()
