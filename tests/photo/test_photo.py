import imageio.v3 as iio
import numpy as np
import pytest
import tifffile
from skimage.metrics import variation_of_information

import segclust
from segclust.core.errors import SegclustError, SegclustWarning

COLOURS = np.array([[30, 40, 90], [190, 70, 50], [190, 220, 160]])  # dark to bright


def scene(side=120, noise=8):
    y, x = np.indices((side, side + 13)) / side
    truth = (np.hypot(y - 0.5, x - 0.4) < 0.25) + 2 * ((x > 0.73) & (y > 0.13) & (y < 0.77))
    picture = COLOURS[truth] + np.random.default_rng(0).normal(0, noise, (*truth.shape, 3))
    return picture.clip(0, 255).astype(np.uint8), truth + 1


def photo(picture, **options):
    return segclust.segment(picture, algo="photo", channel_axis=-1 if picture.ndim == 3 else None, **options)


@pytest.mark.parametrize("channels", [[0, 1, 2], [0, 1], [0, 1, 2] * 4])
def test_it_finds_the_regions_their_count_and_their_colours(channels):
    picture, truth = scene()
    result = photo(picture[..., channels])
    assert np.mean(result.labels == truth) > 0.995
    np.testing.assert_allclose(result.centres, COLOURS[:, channels], atol=1.5)
    assert np.array_equal(result.memberships.argmax(0) + 1, result.labels)


def test_a_striped_object_is_one_region():
    y, x = np.indices((160, 160))
    body = np.hypot(y - 80, x - 80) < 50
    picture = np.where(body, 40 + 180 * (x // 3 % 2), 120) + np.random.default_rng(0).normal(0, 3, body.shape)
    labels = photo(picture).labels
    assert labels.max() == 2
    assert np.mean((labels == labels[80, 80]) == body) > 0.97


def test_it_takes_features():
    picture, truth = scene()
    assert np.mean(photo(picture, features="color,wavelet:0.2", clusters=3).labels == truth) > 0.97


@pytest.mark.parametrize("count", [1, 2, 7, 300])
def test_a_given_count_is_met(count):
    assert np.array_equal(np.unique(photo(scene()[0], clusters=count).labels), np.arange(1, count + 1))


def test_a_given_count_is_met_without_edges():
    assert photo(np.indices((40, 40))[0], clusters=3).labels.max() == 3


def test_detail_sets_how_many_regions_there_are():
    counts = [photo(scene()[0], detail=detail).labels.max() for detail in (0.1, 1, 10)]
    assert counts[0] < counts[1] < counts[2]


def test_units_do_not_matter():
    picture = scene()[0]
    labels = photo(picture).labels
    for copy in (picture.astype(np.uint16) * 16, picture.astype(np.int16) - 128, picture * 1e-9, picture + 1e9):
        assert np.mean(photo(copy).labels == labels) > 0.999


def test_masked_pixels_have_no_say_and_do_not_cut_regions():
    picture, truth = scene()
    mask = np.random.default_rng(0).random(truth.shape) < 0.6
    mask[55:60] = mask[:, :9] = False
    labels = photo(picture, mask=mask).labels
    assert np.mean(labels == truth * mask) > 0.99
    assert np.array_equal(photo(np.where(mask[..., None], picture, 255).astype(np.uint8), mask=mask).labels, labels)


def test_borders_of_a_large_picture_are_placed_to_the_pixel_on_any_number_of_threads():
    picture, truth = scene(1100)
    mask = np.ones(truth.shape, bool)
    mask[:31] = False
    labels = photo(picture, mask=mask, jobs=1).labels
    assert np.count_nonzero(labels != truth * mask) < 50  # of some 4,000 pixels of border
    assert np.array_equal(photo(picture, mask=mask, jobs=3).labels, labels)


def test_tiny_and_empty_pictures():
    assert photo(np.ones((1, 1))).labels.tolist() == [[1]]
    assert photo(np.repeat([[1, 9]], 5, axis=1), clusters=2).labels.tolist() == [[1] * 5 + [2] * 5]
    assert photo(np.random.default_rng(0).random((150, 150, 3))).labels.max() == 1
    with pytest.warns(SegclustWarning, match="3 classes were asked for"):
        assert photo(np.full((20, 20, 3), 7), clusters=3).labels.max() == 1


def test_a_volume_is_refused():
    with pytest.raises(SegclustError, match="this is a volume"):
        segclust.segment(np.zeros((5, 6, 7)), algo="photo")


def test_it_agrees_with_people(shared_data):
    errors = []
    for path in sorted((shared_data / "bsds500/images").iterdir())[1::4]:
        labels = photo(iio.imread(path)).labels
        truths = tifffile.imread(shared_data / f"bsds500/truth/{path.stem}.tif", key=slice(None))
        errors.append(variation_of_information(truths[0], labels).sum())
    assert len(errors) == 10
    assert np.mean(errors) < 1.9
