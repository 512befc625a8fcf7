import pickle

import numpy as np
import pytest

import segclust
from segclust.core.image import ArrayImage
from segclust.segmentation.corrections.illumination import estimate_field

Y, X = np.mgrid[-1:1:128j, -1:1:128j]
FIELDS = {"ramp": 1 + 0.35 * X + 0.15 * Y, "vignette": 1.2 - 0.35 * (X**2 + Y**2)}


def whole(image):
    return image.read_all().values[..., 0]


@pytest.mark.parametrize("name", FIELDS)
@pytest.mark.parametrize("clusters", [3, None])
def test_the_field_is_recovered(name, clusters, regions, rng):
    truth, field = regions(), FIELDS[name]
    image = ArrayImage(rng.normal(truth * field, 0.1)[..., None])
    found = pickle.loads(pickle.dumps(estimate_field(image, clusters)))
    level = np.exp(np.log(field).mean())
    assert np.abs(whole(found) * level / field - 1).mean() < 0.01
    assert np.abs(whole(found.removed_from(image)) / level - truth).mean() < 0.1
    np.testing.assert_allclose(found.read(np.s_[30:50, 70:75]).values[..., 0], whole(found)[30:50, 70:75], rtol=1e-6)


@pytest.mark.parametrize("algo", ["auto", "fcm"])
def test_it_serves_every_method(algo, regions, rng):
    truth = regions()
    image = rng.normal(truth * FIELDS["ramp"], 0.1)
    assert np.mean(segclust.segment(image, 3, algo).labels == truth) < 0.95
    assert np.mean(segclust.segment(image, 3, algo, bias=True).labels == truth) > 0.995


@pytest.mark.parametrize("black", [-2.5, 3, 1e9])
def test_black_need_not_be_zero(black, regions, rng):
    truth = regions()
    image = rng.normal(truth * FIELDS["ramp"], 0.1) + black
    assert np.mean(segclust.segment(image, 3, bias=True).labels == truth) > 0.995


def test_even_light_is_left_alone(regions, rng):
    for values in (rng.normal(regions(), 0.2), np.ones((50, 50)), np.eye(3)):
        assert (whole(estimate_field(ArrayImage(values[..., None]), 3)) == 1).all()


def test_masked_pixels_do_not_bend_the_field(regions, rng):
    inside, image = X**2 + Y**2 < 0.8, rng.normal(regions() * FIELDS["ramp"], 0.1)
    first, second = (
        whole(estimate_field(ArrayImage(np.where(inside, image, fill)[..., None], inside), 3)) for fill in (np.nan, 50)
    )
    np.testing.assert_array_equal(first, second)
    assert np.std(np.log(first / FIELDS["ramp"])[inside]) < 0.01


def test_a_volume(regions, rng):
    truth = regions(shape=(32, 40, 40), size=3)
    image = rng.normal(truth * np.linspace(0.65, 1.35, 32)[:, None, None], 0.1)
    assert np.mean(segclust.segment(image, 3, bias=True, channel_axis=None).labels == truth) > 0.99


def test_an_offset_changes_no_label(regions, rng):
    image = np.rint(rng.normal(50 * regions() * FIELDS["ramp"], 20))
    plain, shifted = (segclust.segment(image + offset, 3, "fcm", bias=True).labels for offset in (0, -1000))
    np.testing.assert_array_equal(plain, shifted)


def test_a_saturated_spot_does_not_bend_the_field(regions, rng):
    truth = regions()
    image = rng.normal(500 * truth * FIELDS["ramp"], 50)
    image[60:66, 60:70] = 65535
    field = whole(estimate_field(ArrayImage(image[..., None]), 3))
    assert np.abs(field * np.exp(np.log(FIELDS["ramp"]).mean()) / FIELDS["ramp"] - 1).mean() < 0.02
