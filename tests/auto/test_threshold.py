"""Values that the user gives, and the features that name what is wanted."""

import json

import cv2
import numpy as np
import pytest
from scipy import ndimage

import segclust

HAEMATOXYLIN, DAB = (np.array(v) / np.linalg.norm(v) for v in ([0.65, 0.70, 0.29], [0.27, 0.57, 0.78]))


@pytest.mark.parametrize("dtype", ["u1", "u2", "i2", "f4"])
@pytest.mark.parametrize("given", [100, "160,80", [80.5, 160]])
def test_labels_are_those_of_digitize(given, dtype, rng):
    image = rng.integers(0, 256, (60, 70)).astype(dtype)
    wanted = sorted(np.array(given.split(",") if isinstance(given, str) else [given], float).ravel())
    result = segclust.segment(image, threshold=given)
    np.testing.assert_array_equal(result.labels, np.digitize(image, wanted, right=True) + 1)
    model = segclust.Model.from_dict(json.loads(json.dumps(result.model.to_dict())))
    np.testing.assert_array_equal(model.label(image // 2), np.digitize(image // 2, wanted, right=True) + 1)


def test_an_empty_class_keeps_its_number(rng):
    result = segclust.segment(rng.normal(50, 2, (40, 40)), threshold=[10, 100])
    assert [(row["name"], row["share"]) for row in result.report["classes"]] == [
        ("up to 10", 0),
        ("10 to 100", 1),
        ("over 100", 0),
    ]


@pytest.mark.parametrize("peak", [255, 65535])
def test_dab_is_cut_at_its_optical_density(peak, rng):
    density, counterstain = np.tile(np.linspace(0, 0.8, 201), (40, 1)), rng.uniform(0, 0.6, (40, 201))
    image = np.rint(peak * 10 ** -(density[..., None] * DAB + counterstain[..., None] * HAEMATOXYLIN))
    result = segclust.segment(image.astype(np.min_scalar_type(peak)), features="dab", threshold=0.3, channel_axis=-1)
    assert result.model.names[1] == "DAB over 0.3"
    clear = np.abs(density - 0.3) > 0.015
    np.testing.assert_array_equal((result.labels == 1)[clear], (density > 0.3)[clear])


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"threshold": "a"}, "threshold cannot be a"),
        ({"threshold": [5, 5]}, "numbers that differ"),
        ({"threshold": 5, "clusters": 3}, "give 2 classes"),
        ({"threshold": 5, "algo": "fcm"}, "fits nothing"),
        ({"threshold": 5, "features": "log"}, "file's units"),
        ({"threshold": 5, "channel_axis": -1}, "has 8 channels"),
    ],
)
def test_what_cannot_be_cut_is_refused(options, cause, rng):
    with pytest.raises(segclust.SegclustError, match=cause):
        segclust.segment(rng.random((8, 8, 8)), **options)


@pytest.mark.parametrize("sign", [-1, 1])
def test_lines_are_found_across_regions_of_any_brightness(sign, regions, rng):
    drawn = np.zeros((200, 200), np.uint8)
    for ends in rng.integers(0, 200, (6, 2, 2)).tolist():
        cv2.line(drawn, *ends, 1, 2)
    image = rng.normal(ndimage.gaussian_filter(60.0 * regions(3, drawn.shape, 25), 6) + sign * 40.0 * drawn, 4)
    labels = segclust.segment(image, 2, features="lines").labels
    assert min(segclust.score(labels, drawn + 1)["dice"]) > 0.75
