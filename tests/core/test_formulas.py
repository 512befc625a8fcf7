import numpy as np
import pytest
from scipy import ndimage
from skimage import data
from skimage.morphology import reconstruction

import segclust
from segclust.segmentation.methods.table import METHODS
from tests.core import formulas
from tests.core.pictures import layout, noisy_bytes, painted

pytestmark = pytest.mark.filterwarnings("ignore::segclust.SegclustWarning")

LOCAL = [name for name, method in METHODS.items() if method.engine == "cmeans"]
SHAPES = {"grey": (17, 13, 1), "colour": (11, 14, 3), "bands": (9, 8, 7), "volume": (5, 6, 7, 1)}


def random_image(shape):
    image = np.random.default_rng(1).random(shape)
    image[(0,) * (len(shape) - 1)], image[(1,) * (len(shape) - 1)] = 0, 1  # so that its own range is the 0..1 scale
    return image


def run_both(name, image, m=2.0, window=3):
    start = np.array([[0.2], [0.55], [0.7]]) + np.linspace(0, 0.01, image.shape[-1])
    options = {"init": start, "max_iter": 4, "tol": 0, "m": m, "window": window}
    result = segclust.segment(image, 3, name, channel_axis=-1, levels=0, **options)
    values = image.reshape(-1, image.shape[-1])
    width = formulas.squares(values - values.mean(0)).std() if name == "kwflicm" else values.var(0).sum()
    centres, memberships = formulas.run(name, image, start, width, 4, m, window)
    order = np.argsort(result.model.labels)
    return result, centres[order], memberships[order]


@pytest.mark.parametrize("kind", SHAPES)
@pytest.mark.parametrize("name", LOCAL)
def test_a_variant_equals_its_formula(name, kind):
    result, centres, memberships = run_both(name, random_image(SHAPES[kind]))
    np.testing.assert_allclose(result.centres, centres, atol=2e-5)
    np.testing.assert_allclose(result.memberships.reshape(3, -1), memberships, atol=1e-3)
    chosen = np.take_along_axis(memberships, result.labels.reshape(1, -1) - 1, axis=0)[0]
    np.testing.assert_allclose(chosen, memberships.max(0), atol=1e-4)


@pytest.mark.parametrize("name", LOCAL)
def test_other_windows_and_fuzzifiers_equal_the_formula(name):
    result, centres, _ = run_both(name, random_image(SHAPES["grey"]), m=1.6, window=5)
    np.testing.assert_allclose(result.centres, centres, atol=2e-5)


@pytest.mark.parametrize("kind", SHAPES)
@pytest.mark.parametrize("name", ["flicm", "kwflicm"])
def test_flicm_equals_its_formula(name, kind):
    result, centres, _ = run_both(name, random_image(SHAPES[kind]))
    np.testing.assert_allclose(result.centres, centres, atol=1e-4)


def test_frfcm_equals_its_formula():
    image = noisy_bytes(painted(layout(3, (40, 40))), 0.1)
    opened = reconstruction(ndimage.grey_erosion(image, 3), image)
    closed = reconstruction(ndimage.grey_dilation(opened, 3), opened, method="erosion")
    start = np.array([[50.5], [120.5], [200.5]])
    centres, memberships = formulas.run("fcm", closed[..., None].astype(float), start, None, 5)
    filtered = [ndimage.median_filter(plane.reshape(40, 40), 3, mode="nearest") for plane in memberships]
    result = segclust.segment(image, 3, "frfcm", init=start, max_iter=5, tol=0)
    np.testing.assert_allclose(result.centres, centres, atol=1e-3)
    np.testing.assert_array_equal(result.labels, np.argmax(filtered, axis=0) + 1)


@pytest.mark.parametrize("name", ["hcm", "fcm", "kfcm", "fcm_s2", "kfcm_s2", "kgfcm"])
@pytest.mark.parametrize("kind", [np.uint8, np.int8, np.uint16, np.int16])
def test_a_histogram_fit_equals_the_fit_on_all_pixels(name, kind):
    image = noisy_bytes(painted(layout(3, (270, 270))), 0.08).astype(int) + np.iinfo(kind).min
    counted, each = (segclust.segment(image.astype(k), 3, name, levels=0, max_iter=6) for k in (kind, float))
    np.testing.assert_allclose(counted.centres, each.centres, atol=1e-2)
    assert np.mean(counted.labels == each.labels) > 0.9999


@pytest.mark.parametrize(("picture", "clusters"), [(data.coins, 3), (data.chelsea, 3), (data.coffee, 4)])
def test_fcm_finds_the_centres_that_scikit_fuzzy_finds(picture, clusters):
    skfuzzy = pytest.importorskip("skfuzzy")
    image = np.atleast_3d(picture())[::3, ::3]
    theirs = skfuzzy.cmeans(image.reshape(-1, image.shape[-1]).T.astype(float), clusters, 2, 1e-3, 300, seed=0)[0]
    ours = segclust.segment(image, clusters, "fcm", channel_axis=-1).centres
    assert np.abs(ours[:, None] - theirs).max(-1).min(0).max() < 0.5
