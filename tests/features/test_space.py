"""What holds for every feature: windows, masks, units, weights and storage change nothing that they should not."""

import json
import pickle
from itertools import cycle

import cv2
import numpy as np
import pytest

from segclust.core.errors import SegclustError
from segclust.core.image import ArrayImage, Block, Image
from segclust.features import mixer
from segclust.features.space import fit_space
from segclust.features.table import NAMES
from segclust.parallel.workers import Workers
from segclust.segmentation.stored.schema import FEATURES

every_feature = pytest.mark.parametrize("name", NAMES)


def fitted(name, image, clusters=2):
    return fit_space({name: 1.0}, [image], clusters, Workers())


def features(name, values, valid=None, clusters=2):
    image = ArrayImage(values, valid, colour=values.shape[-1] == 3)
    return fitted(name, image, clusters).view(image).read_all()


@pytest.fixture(scope="module")
def picture(mosaic):
    """Two textures in colour, of a size that ends inside a cell."""
    y, x = np.mgrid[:301, :290]
    grey = mosaic(x + 30 * np.sin(y / 20) > 140, "grass", "gravel")
    return np.dstack([grey, grey, np.roll(grey, 2, axis=0)])


@pytest.fixture(scope="module")
def small(picture):
    return picture[:96, 80:200]


@every_feature
@pytest.mark.parametrize("masked", [False, True])
def test_features_do_not_depend_on_where_windows_are_cut(name, masked, picture):
    valid = np.ones(picture.shape[:2], bool)
    valid[100:135, 60:150] = valid[160::7, 150::3] = not masked
    image = ArrayImage(picture, valid, colour=True)
    view = fitted(name, image).view(image)
    whole = view.read_all().values
    assert whole.dtype == np.float32
    assert whole.shape == (*image.shape, view.channels)
    for window in np.s_[0:9, 0:150], np.s_[137:138, 123:161], np.s_[250:301, 131:290]:
        inside = valid[window]
        np.testing.assert_allclose(view.read(window).values[inside], whole[window][inside], atol=1e-3)


def test_a_shrunk_texture_does_not_depend_on_where_windows_are_cut(picture):
    image = ArrayImage(cv2.resize(picture[..., 0], None, fx=3, fy=3)[..., None])
    space = fitted("texture", image)
    assert space.groups[0].shrink > 1
    window = np.s_[441:460, 381:503]
    np.testing.assert_allclose(
        space.view(image).read(window).values, space.view(image).read_all().values[window], atol=1e-3
    )


@every_feature
def test_invalid_pixels_have_no_say(name, small):
    valid = np.random.default_rng(0).random(small.shape[:2]) > 0.1
    valid[30:60, :50] = False
    masked = features(name, small.astype(float), valid)
    spoiled = features(name, np.where(valid[..., None], small, np.nan))
    np.testing.assert_array_equal(spoiled.valid, valid)
    np.testing.assert_array_equal(spoiled.values[valid], masked.values[valid])


@pytest.mark.parametrize("name", [name for name in NAMES if name != "dab"])  # whose white is that of the bit depth
def test_units_do_not_matter(name, small):
    expected = features(name, small).values
    for copy in small.astype(np.uint16) * 16, small.astype(np.int16) - 128, small * 1e-9, small + 1e9:
        np.testing.assert_allclose(features(name, copy).values, expected, atol=0.02)


def test_a_group_has_variance_one_before_its_weight(picture):
    image = ArrayImage(picture, colour=True)
    weights = dict(zip(NAMES, cycle((1, 0.5, 0.25, 0.1))))
    space = fit_space(weights, [image], 2, Workers())
    variances = space.view(image).read_all().values.var(axis=(0, 1), dtype=float)
    starts = np.cumsum([0] + [group.count(3) for group in space.groups[:-1]])
    np.testing.assert_allclose(np.add.reduceat(variances, starts), np.square(list(weights.values())), rtol=0.1)


def test_storing_pickling_strips_and_threads_change_nothing(small, monkeypatch):
    image, weights = ArrayImage(small, colour=True), dict.fromkeys(NAMES, 1.0)
    space = fit_space(weights, [image] * 2, 2, Workers())
    assert FEATURES.write(fit_space(weights, [image] * 2, 2, Workers(2))) == FEATURES.write(space)
    expected = space.view(image).read_all().values
    stored = FEATURES.read(json.loads(json.dumps(FEATURES.write(space), allow_nan=False)), {"axes": 2, "in": 3}, "")
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(stored.view(image))).read_all().values, expected)
    monkeypatch.setattr(mixer, "VALUES_AT_ONCE", 5000)
    np.testing.assert_allclose(space.view(image).read_all().values, expected, atol=1e-3)


@every_feature
def test_a_blank_image_has_blank_features(name):
    assert np.ptp(features(name, np.full((50, 70, 3), 7.3)).values, axis=(0, 1)).max() == 0


class Endless(Image):
    """Ten gigapixels of noise, which counts what is read of it."""

    shape, channels, dtype, pixels_read = (100_000, 100_000), 1, np.dtype(np.uint8), 0

    def read(self, window):
        values = np.random.default_rng(window[0].start).integers(0, 256, [s.stop - s.start for s in window], np.uint8)
        self.pixels_read += values.size
        return Block(values[..., None])


def test_the_fit_reads_a_bounded_sample():
    image = Endless()
    fit_space({"wavelet": 1.0}, [image] * 1000, 2, Workers())
    assert image.pixels_read < 1e7


def test_a_small_valid_part_of_a_large_image_is_found(small):
    values = np.full((1500, 1500, 1), np.nan, np.float32)
    values[700:796, 900:1020] = small[..., :1]
    image = ArrayImage(values)
    assert fitted("wavelet", image).view(image).read(np.s_[700:796, 900:1020]).values.std() > 0.5


@pytest.mark.parametrize(("channels", "cause"), [(1, "is grey"), (3, "has 3 bands"), (8, "has 8 bands")])
def test_hsv_without_colour_lists_what_fits(channels, cause):
    with pytest.raises(
        SegclustError, match=f"{cause}.*: gray, color, (chroma, )?log, dark, bright, lines, glcm, wavelet, texture.$"
    ):
        fitted("hsv", ArrayImage(np.zeros((8, 8, channels))))


def test_a_wholly_masked_image_is_refused():
    with pytest.raises(SegclustError, match="every pixel is masked"):
        fitted("glcm", ArrayImage(np.full((8, 8, 1), np.nan)))


def test_images_with_other_channels_are_refused(small):
    colour, grey = ArrayImage(small), ArrayImage(small[..., :1])
    with pytest.raises(SegclustError, match=r"fitted to 3 channel.* has 1"):
        fit_space({"glcm": 1.0}, [colour, grey], 2, Workers()).view(grey)


@pytest.mark.parametrize("names", [["texture"], ["wavelet"], ["gray", "glcm", "wavelet"]])
def test_regions_are_counted_when_no_count_is_given(names, mosaic):
    halves = np.tile(np.arange(256) // 128, (192, 1))
    image = ArrayImage(mosaic(halves, "brick", "grass")[..., None])
    count = fit_space(dict.fromkeys(names, 1.0), [image], None, Workers()).count
    assert count["chosen"] == 2
    assert count["values"][2] > 4 > count["values"][3]


def test_pixels_tell_the_count_when_their_classes_are_finer_than_a_window():
    speckle = ArrayImage(np.random.default_rng(0).integers(0, 2, (96, 96, 1)))
    assert fit_space({"wavelet": 1.0}, [speckle], None, Workers()).count["chosen"] == 1
    assert fit_space({"gray": 1.0, "wavelet": 1.0}, [speckle], None, Workers()).count is None


def test_with_marks_texture_decides_no_classes(small):
    space = fit_space({"texture": 1.0}, [ArrayImage(small)], 2, Workers(), marked=True)
    assert space.count is None
    assert not space.groups[0].voting
