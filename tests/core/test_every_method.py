"""What holds for every row of the method table that needs no marks."""

import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

import segclust
from segclust.core import tiles
from segclust.segmentation.methods.table import METHODS
from tests.core.pictures import layout, noisy_bytes, painted

pytestmark = [
    pytest.mark.filterwarnings("ignore::segclust.SegclustWarning"),
    pytest.mark.filterwarnings("error::RuntimeWarning"),
    pytest.mark.parametrize("algo", [name for name, method in METHODS.items() if not method.marks]),
]

TRUTH = layout(3, (72, 80))
IMAGE = noisy_bytes(painted(TRUTH), 0.05)
IMAGE.flags.writeable = False


def test_it_segments_an_easy_picture(algo):
    result = segclust.segment(IMAGE, 3, algo)
    if algo != "photo":  # whose classes are connected regions
        assert np.mean(result.labels == TRUTH + 1) > (0.6 if algo == "sffcm" else 0.95)
    np.testing.assert_allclose(result.memberships.sum(0), 1, atol=1e-4)
    assert np.mean(result.memberships.argmax(0) + 1 == result.labels) > 0.999
    assert [row["pixels"] for row in result.report["classes"]] == np.bincount(result.labels.ravel())[1:].tolist()


def test_units_do_not_change_the_labels(algo):
    eight = segclust.segment(IMAGE, 3, algo)
    for gain, offset, kind in [(16, 0, np.uint16), (3, -1000, np.int16), (1e-12, 0, np.float32), (1, 1e9, float)]:
        other = segclust.segment((IMAGE * float(gain) + offset).astype(kind), 3, algo)
        assert np.mean(other.labels == eight.labels) > 0.998
        np.testing.assert_allclose((other.centres - offset) / gain, eight.centres, atol=0.2)


def test_masked_pixels_have_no_influence(algo):
    mask = layout(2, IMAGE.shape, seed=5) == 0
    mask[::7, ::5] = False
    masked = segclust.segment(np.where(mask, IMAGE, 1e6), 3, algo, mask=mask)
    missing = segclust.segment(np.where(mask, IMAGE, np.nan), 3, algo)
    np.testing.assert_array_equal(masked.labels, missing.labels)
    np.testing.assert_array_equal(masked.centres, missing.centres)
    np.testing.assert_array_equal(masked.labels > 0, mask)
    np.testing.assert_allclose(masked.memberships.sum(0), mask, atol=1e-4)


def test_tiles_threads_and_storage_leave_no_trace(algo, monkeypatch):
    if not METHODS[algo].portable:
        pytest.skip("its fit belongs to one image")
    result = segclust.segment(IMAGE, 3, algo, levels=1, jobs=1)
    stored = segclust.Model.from_dict(json.loads(json.dumps(result.model.to_dict(), allow_nan=False)))
    monkeypatch.setitem(tiles.TILE_SIDES, 2, (32, 32))
    monkeypatch.setitem(tiles.SIDE_PER_HALO, 2, 0)
    np.testing.assert_array_equal(stored.label(IMAGE, jobs=3), result.labels)


@pytest.mark.parametrize("image", [np.full((9, 9), 7), np.array([[3.5]]), np.zeros((1, 30), bool)])
def test_a_constant_image_is_one_class(algo, image):
    with pytest.warns(segclust.SegclustWarning, match="3 classes were asked for"):
        result = segclust.segment(image, 3, algo)
    assert (result.labels == 1).all()
    np.testing.assert_allclose(result.centres, [[image.flat[0]]])
    assert (result.memberships == 1).all()


def test_two_values_are_two_classes_however_many_are_asked_for(algo):
    image = np.kron([[10, 200]], np.ones((32, 16), np.uint8))
    result = segclust.segment(image, 4, algo)
    assert result.model.clusters == 2
    assert np.mean(result.labels == 1 + (image > 100)) > 0.96


@settings(max_examples=6)
@given(image=arrays(np.uint8, array_shapes(min_dims=2, max_dims=2, max_side=7)), clusters=st.sampled_from([2, 5, None]))
def test_any_small_image_gets_labels_and_a_finite_report(algo, image, clusters):
    result = segclust.segment(image, clusters, algo)
    assert 1 <= result.labels.min() <= result.labels.max() <= len(result.centres)
    np.testing.assert_allclose(result.memberships.sum(0), 1, atol=1e-4)
    json.dumps(result.report, allow_nan=False)
