"""Objects that are taught by a few outlines."""

import json

import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image
from scipy import ndimage

import segclust
from segclust.cli import cli
from segclust.core.image import ArrayImage
from segclust.objects import outline_fit
from segclust.objects.outlines import OutlinedMarks, Zone, ZoneMarks, zones_of

CENTRES = np.array([(y, x + shift) for y in range(20, 140, 34) for x in range(20, 130, 54) for shift in (0, 19)])


def bubbles(seed):
    """Pairs of touching rings whose insides are as grey as the ground, so that no threshold finds them."""
    generator = np.random.default_rng(seed)
    centres = CENTRES + generator.integers(-3, 4, (len(CENTRES) // 2, 2)).repeat(2, axis=0)
    distances = np.hypot(*(np.indices((144, 168))[:, None] - centres.T[..., None, None]))
    objects = (1 + distances.argmin(axis=0)) * (distances.min(axis=0) < 10)
    image = 130 - 70 * np.exp(-((distances.min(axis=0) - 8.5) ** 2) / 2) + generator.normal(0, 5, objects.shape)
    return image.astype(np.uint8), objects, centres


def few(objects):
    return np.where(np.isin(objects, [1, 2, 9, 10, 17, 24]), objects, 0).astype(np.uint8)


def ground(objects):
    return ((np.arange(144) % 17 == 3)[:, None] & ~ndimage.binary_dilation(objects)).astype(np.uint8)


def overlaps(found, objects):
    """Each true object's best intersection over union."""
    return [
        max(np.sum(own & (found == k)) / np.sum(own | (found == k)) for k in np.unique(found[own]) if k)
        for own in objects == np.arange(1, objects.max() + 1)[:, None, None]
    ]


@pytest.fixture(scope="module")
def model():
    image, objects, _ = bubbles(0)
    return segclust.teach([image], [ground(objects)], outlines=[few(objects)])


def test_a_stored_model_finds_touching_rings_in_another_image(model):
    image, objects, _ = bubbles(1)
    found = segclust.Model.from_dict(json.loads(json.dumps(model.to_dict()))).segment(image).objects(2)
    assert found.count == len(CENTRES)
    assert min(overlaps(found.labels, objects)) > 0.7


def test_the_users_own_rules_win(model):
    result = model.segment(bubbles(1)[0])
    assert result.objects(2, min_size=1000).count == 0
    assert result.objects(2, split=False).count < len(CENTRES)


def test_objects_grow_from_their_cores_in_a_stored_model_that_is_checked(monkeypatch):
    monkeypatch.setattr(outline_fit, "WAYS", ("cores",))
    (image, objects, _), (other, wanted, _) = bubbles(0), bubbles(1)
    stored = json.loads(json.dumps(segclust.teach([image], [ground(objects)], outlines=[few(objects)]).to_dict()))
    assert min(overlaps(segclust.Model.from_dict(stored).segment(other).objects(2).labels, wanted)) > 0.7
    stored["fit"]["state"]["objects"]["cores"] = None
    with pytest.raises(segclust.SegclustError, match="damaged"):
        segclust.Model.from_dict(stored)


def test_polygons_and_one_colour_of_strokes_teach_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "in").mkdir()
    (image, objects, centres), other = bubbles(0), bubbles(1)[0]
    Image.fromarray(image).save("in/a.png")
    Image.fromarray(other).save("in/b.png")
    Image.fromarray(ground(objects)[..., None] * np.uint8([255, 0, 0])).save("in/a_marks.png")
    circle = 9.6 * np.array([(np.cos(angle), np.sin(angle)) for angle in np.linspace(0, 2 * np.pi, 40)])
    rings = [(centre[::-1] + 0.5 + circle).tolist() for centre in centres[[0, 1, 8, 9, 16, 23]]]
    shapes = [{"type": "Feature", "geometry": {"type": "Polygon", "coordinates": [ring]}} for ring in rings]
    (tmp_path / "in/a_outlines.geojson").write_text(json.dumps({"type": "FeatureCollection", "features": shapes}))
    for line, images in (
        ("in --marks in --outlines in --save-model m.json", 2),
        ("in/b.png --model m.json --objects 2 -o o", 1),
    ):
        done = CliRunner().invoke(cli, ["run", *line.split(), "--json", "-j", "1"])
        assert [json.loads(report)["objects"]["count"] for report in done.stdout.splitlines()] == [
            len(CENTRES)
        ] * images


def test_a_plain_mask_of_some_objects_needs_no_strokes():
    y, x = np.indices((96, 96))
    discs = np.hypot(y % 24 - 12, x % 24 - 12) < 7
    image = discs + np.random.default_rng(0).normal(0, 0.1, discs.shape)
    with pytest.warns(segclust.SegclustWarning, match="mark it as class 1"):
        result = segclust.segment(image, outlines=discs & (y < 24))
    assert np.mean(result.labels == 1 + discs) > 0.99
    assert result.objects(2).count == 16


@pytest.mark.parametrize(
    ("outlines", "options", "message"),
    [
        (np.zeros((8, 8), int), {}, "no object"),
        (np.eye(9, dtype=int), {}, "9 x 9 but the image is 8 x 8"),
        (np.eye(8, dtype=int), {"algo": "ssgc"}, "cannot learn from outlines"),
    ],
)
def test_outlines_that_cannot_teach_are_named(outlines, options, message):
    with pytest.raises(segclust.SegclustError, match=message):
        segclust.segment(np.eye(8), outlines=outlines, **options)


def test_zones_part_touching_objects_and_do_not_depend_on_the_window():
    objects = few(bubbles(0)[1])
    zones = zones_of(objects)
    assert ndimage.label(zones == Zone.CORE)[1] == 6 > ndimage.label(objects)[1]
    np.testing.assert_array_equal(np.isin(zones, [Zone.CORE, Zone.RIM]), objects > 0)
    np.testing.assert_array_equal(zones > 0, ndimage.distance_transform_edt(objects == 0) <= 2)
    marks = ZoneMarks(OutlinedMarks(ArrayImage(objects[..., None]), None), {zone: int(zone) for zone in Zone})
    np.testing.assert_array_equal(marks.read(np.s_[18:90, 25:100]).values[..., 0], zones[18:90, 25:100])
