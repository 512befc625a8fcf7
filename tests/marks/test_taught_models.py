"""Models that marks teach, on images that have none."""

import json

import numpy as np
import pytest
import tifffile
from PIL import Image
from scipy import ndimage

import segclust
from segclust.core import tiles
from segclust.features.filter_bank import Feature, FilterBank, chosen_features, octave_grids, reach


def blobs(seed, shape=(72, 72), shares=(0.5, 0.8)):
    field = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=shape), 4)
    return 1 + np.searchsorted(np.quantile(field, shares), field)


def phases(seed, **options):
    """Three phases with calibrated values, and strokes inside each."""
    truth = blobs(seed, **options)
    return np.array([0, 60, 180, 120])[truth] + np.random.default_rng(seed).normal(0, 8, truth.shape), truth


def strokes(truth):
    inside = ndimage.minimum_filter(truth, 3) == ndimage.maximum_filter(truth, 3)
    return truth * inside * (np.arange(truth.shape[-1]) % 9 == 4)


def right(labels, truth):
    return np.mean(labels == truth)


@pytest.fixture(scope="module")
def model():
    (first, a), (second, b) = phases(0), phases(1)
    marks = [strokes(a) * (a != 3) * 10, strokes(b) * (b != 1) * 10, None]
    return segclust.teach([first, second, second], marks, names={10: "pore"})


def test_classes_that_no_one_image_shows_are_found_in_another(model):
    image, truth = phases(2)
    result = model.segment(image)
    assert right(result.labels, 10 * truth) > 0.98
    np.testing.assert_allclose(model.centres[:, 0], [60, 180, 120], atol=4)
    assert [row["held_out_accuracy"] > 0.95 for row in result.report["classes"]] == [True] * 3


@pytest.mark.parametrize("shares", [(0.05, 0.1), (1, 1), (0, 0)])
def test_calibrated_values_keep_their_class_when_the_content_changes(model, shares):
    image, truth = phases(3, shares=shares)
    assert right(model.label(image), 10 * truth) > 0.98


def test_another_exposure_is_recognised(model):
    image, truth = phases(4)
    assert right(model.label(0.3 * image + 500), 10 * truth) > 0.97


def test_a_constant_frame_keeps_its_value_and_a_wild_pixel_stays_local(model):
    assert [model.label(np.full((9, 9), value))[0, 0] for value in (60, 180, 120)] == [10, 20, 30]
    image, truth = phases(4)
    image[5, 5] = 1e30
    assert right(model.label(image)[20:], 10 * truth[20:]) > 0.98


def test_a_stored_model_gives_the_same_labels_and_names(model):
    stored, image = segclust.Model.from_dict(json.loads(json.dumps(model.to_dict(), allow_nan=False))), phases(5)[0]
    np.testing.assert_array_equal(stored.segment(image).memberships, model.segment(image).memberships)
    assert stored.names == {10: "pore"}


@pytest.mark.parametrize(
    "edit",
    [
        lambda fit: fit["steps"].pop(0),
        lambda fit: fit["steps"][1]["features"][0].update(plane=7),
        lambda fit: fit["steps"][1]["features"][1].update(kind="energy3", octave=0),
        lambda fit: fit["steps"][1].update(networks=[]),
        lambda fit: fit["steps"][1]["grids"][0].pop(),
        lambda fit: fit["state"]["held_out"].pop(),
        lambda fit: fit["state"]["prototypes"].update(means=[0, 0]),
    ],
)
def test_an_edited_model_is_refused(model, edit):
    stored = model.to_dict()
    edit(stored["fit"])
    with pytest.raises(segclust.SegclustError, match="damaged"):
        segclust.Model.from_dict(stored)


def test_the_doubt_points_to_an_image_of_another_kind(model):
    usual, strange = (
        model.segment(image).report for image in (phases(6)[0], np.indices((72, 72)).sum(0) % 5 * 30 + 60)
    )
    assert (usual["doubt"] < 0.3, usual["doubts"]) == (True, [])
    assert strange["doubt"] > 0.5
    assert "draw strokes" in strange["doubts"][0]


def test_tiles_leave_no_trace(model, monkeypatch):
    image, mask = phases(7, shape=(40, 500))[0], blobs(8, (40, 500)) < 3
    whole = model.segment(image, mask=mask).memberships
    monkeypatch.setitem(tiles.TILE_SIDES, 2, (160, 160))
    monkeypatch.setitem(tiles.SIDE_PER_HALO, 2, 0)
    np.testing.assert_allclose(model.segment(np.where(mask, image, 1e4), mask=mask).memberships, whole, atol=1e-4)


def test_held_out_strokes_are_not_those_that_taught():
    """Strokes on one smooth field can be learned by heart, but say nothing of each other."""
    image, marks = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=(96, 96)), 3), np.zeros((96, 96), int)
    for index, (y, x) in enumerate(np.ndindex(6, 6)):
        marks[16 * y + 8, 16 * x + 5 : 16 * x + 11] = 1 + (index * 7 % 11 > 5)
    rows = segclust.segment(image, marks=marks, locality=0).report["classes"]
    assert np.mean([row["held_out_accuracy"] for row in rows]) < 0.7


def textures(seed):
    truth = blobs(seed, (96, 96), [0.5])
    return np.random.default_rng(seed).normal(100, np.array([0, 4, 20])[truth]), truth


def vessels(seed):
    """Thin dark lines, far fainter than the shading."""
    field = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=(96, 96)), 8) > 0
    truth = 1 + (field != ndimage.minimum_filter(field, 5))
    return np.add(*np.indices(truth.shape)) - 12 * truth + np.random.default_rng(seed).normal(0, 2, truth.shape), truth


@pytest.mark.parametrize(("scene", "least"), [(textures, 0.85), (vessels, 0.95)])
def test_classes_that_differ_in_more_than_their_value(scene, least):
    (image, truth), (other, wanted) = scene(0), scene(1)
    labels = segclust.teach([image], [truth * (np.arange(96) % 9 == 4)]).label(other)
    assert min(segclust.score(labels, wanted, match=False)["dice"]) > least


@pytest.mark.parametrize("spacing", [None, (5, 1, 1)])
def test_marks_on_one_slice_teach_other_volumes(spacing):
    (volume, truth), (other, wanted) = (phases(seed, shape=(12, 48, 48)) for seed in (0, 1))
    marks = strokes(truth) * (np.arange(12) == 6)[:, None, None]
    assert right(segclust.teach([volume], [marks], spacing=spacing).label(other, spacing=spacing), wanted) > 0.97


def test_one_frame_of_marks_teaches_a_series_and_is_not_laid_over_it(tmp_path):
    images, truths = map(np.array, zip(*map(phases, range(3)), strict=True))
    tifffile.imwrite(tmp_path / "t.tif", images.astype(np.float32), imagej=True, metadata={"axes": "TYX"})
    assert right(segclust.segment(segclust.read(tmp_path / "t.tif"), marks=strokes(truths[0])).labels, truths) > 0.98


def test_a_marked_image_gets_the_classes_that_its_own_marks_lack(tmp_path):
    images, truths = map(np.array, zip(*map(phases, range(3)), strict=True))
    marks = np.array([strokes(truth) * np.isin(truth, own) for truth, own in zip(truths, [(1, 2), 3, ()], strict=True)])
    tifffile.imwrite(tmp_path / "t.tif", images.astype(np.float32), imagej=True, metadata={"axes": "TYX"})
    labels = segclust.segment(segclust.read(tmp_path / "t.tif"), marks=marks).labels
    assert min(map(right, labels, truths)) > 0.98


def test_a_colour_is_the_same_class_in_every_file(tmp_path):
    (first, a), (second, b) = phases(0), phases(1)
    paints = np.array([[0, 0, 0], [0, 0, 255], [255, 0, 0], [0, 255, 0]], np.uint8)
    for name, marks in (("a.png", strokes(a) * (a != 1)), ("b.png", strokes(b) * (b != 3))):
        Image.fromarray(paints[marks]).save(tmp_path / name)
    taught = segclust.teach([first, second], [tmp_path / "a.png", tmp_path / "b.png"])
    assert taught.colours == {1: (0, 0, 255), 2: (255, 0, 0), 3: (0, 255, 0)}
    assert right(taught.label(first), a) > 0.98


@pytest.mark.parametrize(
    ("images", "marks", "message"),
    [
        (np.ones((4, 4)), np.ones((4, 4)), "a list of images"),
        ([np.ones((4, 4))] * 2, [np.eye(4)], "2 images but 1 marks"),
        ([np.ones((4, 4))], [None], "0 class"),
        ([np.ones((4, 4))], [np.eye(5)], "5 x 5 but the image is 4 x 4"),
        ([np.ones((4, 4)), np.ones((5, 5, 5))], [np.eye(4), np.full((5, 5, 5), 2)], "2-D with 1 channel.* and 3-D"),
    ],
)
def test_bad_lessons_are_named(images, marks, message):
    with pytest.raises(segclust.SegclustError, match=message):
        segclust.teach(images, marks)


def test_the_finest_features_are_those_of_scipy():
    plane = np.random.default_rng(0).random((20, 30), np.float32)
    kinds = [Feature(0, kind, 0) for kind in ("blur", "white_top_hat", "ridge")]
    found = (
        FilterBank(plane[None], None, octave_grids(plane.shape, None), kinds).on(np.s_[4:16, 4:26]).reshape(3, 12, 22)
    )
    blur = ndimage.correlate(plane, np.outer(*[[1, 4, 6, 4, 1]] * 2) / 256, mode="nearest")
    yy, xx, xy = (
        ndimage.correlate(blur, taps) for taps in ([[1], [-2], [1]], [[1, -2, 1]], np.outer(*[[-0.5, 0, 0.5]] * 2))
    )
    ridge = np.linalg.eigvalsh(np.transpose([[yy, xy], [xy, xx]], (2, 3, 0, 1)))[..., 0]
    np.testing.assert_allclose(found, np.array([blur, ndimage.white_tophat(blur, 5), ridge])[:, 4:16, 4:26], atol=1e-5)


@pytest.mark.parametrize("shape", [(330, 40), (90, 12, 12)])
def test_features_look_no_farther_than_their_reach_and_agree_at_points(shape):
    planes, grids = np.random.default_rng(0).random((1, *shape), np.float32), octave_grids(shape, None)
    window, features = (slice(0, 16), *map(slice, [0] * 2, shape[1:])), chosen_features(1, len(grids))
    whole = FilterBank(planes, None, grids, features)
    near = FilterBank(planes[:, : 16 + reach(grids)[0]], None, grids, features)
    np.testing.assert_allclose(near.on(window), whole.on(window), atol=1e-6)
    np.testing.assert_allclose(whole.at(np.argwhere(np.ones((16, *shape[1:])))), whole.on(window), atol=1e-5)
