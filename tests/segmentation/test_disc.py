import numpy as np
import pytest
from scipy import ndimage

import segclust
from segclust.core.errors import SegclustError, UsageError
from segclust.core.image import ArrayImage
from segclust.parallel.workers import Workers
from segclust.segmentation.corrections.disc import find_disc


def dish(seed, shape=(240, 300), share=0.42):
    """A picture of a dish with a bright wall and nine colonies, and each pixel's distance from its centre in radii."""
    generator = np.random.default_rng(seed)
    radius = share * min(shape)
    centre = np.array(shape) / 2 + generator.uniform(-0.06, 0.06, 2) * min(shape)
    y, x = (np.indices(shape) - centre[:, None, None]) / radius
    distance = np.hypot(y, x)
    colonies = (np.hypot((y + 0.2) % 0.4 - 0.2, (x + 0.2) % 0.4 - 0.2) < 0.07) & (np.maximum(abs(y), abs(x)) < 0.6)
    table = generator.choice([20, 170])
    image = np.select([distance > 1.07, distance > 1, colonies], [table, 230, 200], 100.0)
    return generator.normal(ndimage.gaussian_filter(image, 1), 5), distance


def assert_inside_the_rim(labels, distance):
    assert not labels[..., distance > 1].any()
    assert labels[..., distance < 0.93].all()


@pytest.mark.parametrize(
    ("seed", "shape", "share"), [(0, (240, 300), 0.42), (1, (300, 200), 0.3), (2, (200, 200), 0.5)]
)
def test_only_the_inside_of_the_rim_is_segmented(seed, shape, share):
    image, distance = dish(seed, shape, share)
    result = segclust.segment(image, 2, roi="disc")
    assert_inside_the_rim(result.labels, distance)
    assert result.objects("bright").count == 9
    assert result.report["left_out"] == pytest.approx(np.mean(result.labels == 0))
    disc = result.report["roi"]
    assert distance[round(disc["y"]), round(disc["x"])] < 0.02


def test_a_stored_model_finds_each_image_its_own_disc_unless_told_not_to():
    model = segclust.Model.from_dict(segclust.segment(dish(0)[0], 2, "fcm", roi="disc").model.to_dict())
    image, distance = dish(5, (260, 260), 0.35)
    assert_inside_the_rim(model.label(image), distance)
    assert model.label(image, roi="none").all()


def test_a_volume_gets_a_cylinder_and_a_series_a_disc_at_each_time(tmp_path):
    image, distance = dish(3)
    assert_inside_the_rim(
        segclust.segment(np.array([image] * 6), 2, "fcm", roi="disc", channel_axis=None).labels, distance
    )
    across = segclust.segment(np.dstack([image] * 6), 2, "fcm", roi="disc", channel_axis=None).labels
    assert_inside_the_rim(np.moveaxis(across, 2, 0), distance)
    np.save(tmp_path / "series.npy", [image, image[::-1]])
    frames = segclust.read(tmp_path / "series.npy", axes="TYX")
    labels = segclust.segment(frames, 2, "fcm", roi="disc").labels
    assert_inside_the_rim(np.array([labels[0], labels[1, ::-1]]), distance)


def test_oblong_pixels_and_many_tiles_keep_the_shape():
    image = np.kron(dish(4)[0], np.ones((3, 6)))
    disc = find_disc(ArrayImage(image[..., None], spacing=(2, 1)), Workers(1))
    np.testing.assert_allclose(disc.radii, np.array([3, 6]) * 0.42 * 240, rtol=0.05)


@pytest.mark.parametrize("kind", ["noise", "blobs", "constant", "square", "tiny"])
def test_a_picture_without_a_disc_is_refused(kind):
    noise = np.random.default_rng(0).normal(size=(200, 200))
    image = {
        "noise": noise,
        "blobs": 8.0 * (ndimage.gaussian_filter(noise, 8) > 0) + noise,
        "constant": np.ones((50, 50)),
        "square": np.pad(np.full((140, 140), 9.0), 30) + noise,
        "tiny": noise[:3, :5],
    }[kind]
    with pytest.raises(SegclustError, match="no round dish"):
        segclust.segment(image, 2, roi="disc")


def test_other_regions_are_masks():
    with pytest.raises(UsageError, match="mask"):
        segclust.segment(np.ones((9, 9)), roi="square")


def test_a_field_full_of_fine_grains_keeps_its_rim():
    grains = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=(400, 400)), 1) > 0
    inside = np.hypot(*np.ogrid[-200:200, -200:200]) < 196
    disc = find_disc(ArrayImage((inside * (90.0 + 60 * grains))[..., None]), Workers(1))
    np.testing.assert_allclose([*disc.centre, disc.radii[0]], [200, 200, 193], atol=2)
