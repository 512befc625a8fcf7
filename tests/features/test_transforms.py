"""Each feature finds classes that the plain values hide, under a published method as under the default."""

import numpy as np
import pytest
from scipy import ndimage
from skimage import color

import segclust

RNG = np.random.default_rng(0)
FINE, BROAD = (ndimage.gaussian_filter(RNG.normal(size=(160, 160)), size) for size in (2, 12))
SPOTS, LIGHT = FINE.std() < FINE, BROAD / BROAD.std()
SCENES = {
    "chroma": np.where(SPOTS[..., None], [0.3, 0.45, 0.2], [0.42, 0.35, 0.25]) * np.exp(0.25 * LIGHT)[..., None],
    "stain": color.hed2rgb(np.dstack([0.01 + 0.08 * SPOTS, 0.02 * (2 + LIGHT).clip(0), 0 * LIGHT])),
    "log": np.where(SPOTS, 0.01, np.exp(LIGHT)),
    "dark": 2 * LIGHT - 3 * SPOTS,
    "bright": 2 * LIGHT + 3 * SPOTS,
}


@pytest.mark.parametrize("algo", ["auto", "fcm", "fcm_s2"])
@pytest.mark.parametrize("feature", SCENES)
def test_a_feature_finds_its_classes(feature, algo):
    image = SCENES[feature]
    axis = -1 if image.ndim == 3 else None
    plain, seen = (segclust.segment(image, 2, algo, features=name, channel_axis=axis) for name in ("gray", feature))
    errors = [1 - segclust.score(result.labels, SPOTS + 1)["accuracy"] for result in (plain, seen)]
    assert errors[1] < 0.08
    assert algo == "auto" or errors[1] < errors[0]
    stored = segclust.Model.from_dict(seen.model.to_dict())
    np.testing.assert_array_equal(stored.label(image, channel_axis=axis), seen.labels)


@pytest.mark.parametrize("feature", ["chroma", "stain"])
def test_a_grey_image_has_no_colours(feature):
    with pytest.raises(segclust.SegclustError, match=f"{feature} needs colour, but this image is grey"):
        segclust.segment(LIGHT, 2, features=feature)
