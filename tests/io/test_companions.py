"""Masks, truths and marks mean the same however they were saved."""

import pickle
from itertools import permutations

import cv2
import nibabel
import numpy as np
import pytest
import rasterio
import tifffile
from numpy.testing import assert_array_equal
from PIL import Image
from rasterio.transform import Affine

from segclust.core.errors import SegclustError
from segclust.io import open_mask, open_reference, open_source, open_truths, read_labels, read_legend, read_marks
from segclust.io.marks import runs

LABELS = np.zeros((48, 64), "u1")
LABELS[8:24, 8:32], LABELS[32:40, 16:56] = 1, 2
INSIDE = LABELS > 0
RED, GREEN, BLACK, WHITE = (220, 0, 0), (0, 200, 60), (0, 0, 0), (255, 255, 255)


@pytest.fixture
def source(tmp_path, noise):
    Image.fromarray(noise((48, 64, 3))).save(tmp_path / "image.png")
    return open_source(tmp_path / "image.png")


def with_palette(indices, *colours):
    picture = Image.fromarray(indices.astype("u1"))
    picture.putpalette(np.ravel(colours).tolist())
    return picture


def painted(*colours):
    return np.array(colours, "u1")[LABELS]


def saved(path, content):
    if isinstance(content, Image.Image):
        content.save(path)
    else:
        writers = {".tif": tifffile.imwrite, ".npy": np.save}
        writers.get(path.suffix, lambda path, values: Image.fromarray(values).save(path))(path, content)
    return path


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("m.png", INSIDE.astype("u1")),
        ("m.png", INSIDE * np.uint8(255)),
        ("m.png", INSIDE),
        ("m.tif", INSIDE),
        ("m.png", LABELS * np.uint16(256)),
        ("m.png", painted(BLACK, RED, (0, 0, 1))),
        ("m.png", painted((*WHITE, 0), (*BLACK, 255), (*BLACK, 255))),
        ("m.png", with_palette(LABELS, GREEN, RED, BLACK)),
        ("m.gif", with_palette(~INSIDE, WHITE, BLACK)),
        ("m.jpg", INSIDE * np.uint8(255)),
        ("m.npy", np.where(INSIDE, -0.5, np.nan)),
    ],
)
def test_masks_agree_however_they_are_stored(tmp_path, source, name, content):
    (mask,) = pickle.loads(pickle.dumps(open_mask(saved(tmp_path / name, content), source)))
    assert_array_equal(mask.read_all().values[..., 0], INSIDE)


@pytest.mark.parametrize("read", [open_mask, open_reference, read_marks, open_truths])
def test_another_shape_is_refused_with_both_shapes(tmp_path, source, read):
    with pytest.raises(SegclustError, match=r"m\.png: .* is 64 x 48 but image\.png is 48 x 64"):
        read(saved(tmp_path / "m.png", LABELS.T), source)


def test_a_mask_of_several_pages_does_not_fit_a_picture(tmp_path, source):
    with pytest.raises(SegclustError, match="5 x 48 x 64 but"):
        open_mask(saved(tmp_path / "m.tif", np.stack([LABELS] * 5)), source)


@pytest.mark.parametrize(("shift", "fits"), [(1e-4, True), (2, False)])
def test_another_affine_is_refused(tmp_path, shift, fits):
    for name, offset in (("a", 0), ("m", shift)):
        affine = nibabel.affines.from_matvec(np.eye(3), [offset, 0, 0])
        nibabel.Nifti1Image(np.ones((4, 5, 6), "u1"), affine).to_filename(tmp_path / f"{name}.nii")
        place = {"transform": Affine(10, 0, 5e5 + 10 * offset, 0, -10, 4e6), "crs": "EPSG:32611"}
        with rasterio.open(tmp_path / f"{name}.tif", "w", width=5, height=4, count=1, dtype="uint8", **place) as file:
            file.write(np.ones((1, 4, 5), "u1"))
    for suffix in (".nii", ".tif"):
        arguments = tmp_path / f"m{suffix}", open_source(tmp_path / f"a{suffix}")
        if fits:
            assert open_mask(*arguments)[0].read_all().values.all()
        else:
            with pytest.raises(SegclustError, match=r"affine .* 2\.0 pixels"):
                open_mask(*arguments)


def test_companions_take_their_axes_from_the_image(tmp_path, noise):
    np.save(tmp_path / "a.npy", noise((3, 48, 64, 2)))
    masks = noise((3, 48, 64)) // 128
    tifffile.imwrite(tmp_path / "m.tif", masks, photometric="rgb", planarconfig="separate")
    for path in (tmp_path / "m.tif", saved(tmp_path / "m.npy", masks)):
        for axes in ("TYXC", "ZYXC"):
            frames = open_mask(path, open_source(tmp_path / "a.npy", axes))
            assert_array_equal(np.squeeze([frame.read_all().values for frame in frames]), masks)
    series = open_source(tmp_path / "a.npy", "TYXC")
    assert len(open_mask(saved(tmp_path / "one.png", LABELS), series)) == 3
    assert open_reference(tmp_path / "a.npy", series)[2].channels == 2


@pytest.mark.parametrize(
    ("name", "content", "values"),
    [
        ("t.png", with_palette(LABELS, RED, GREEN, RED), (0, 1, 2)),
        ("t.png", painted(BLACK, (7, 7, 7), RED), (0, 7, 0xDC0000)),
        ("t.tif", np.array([-5, 0, 70000])[LABELS], (-5, 0, 70000)),
        ("t.npy", np.array([np.nan, 0.9999, 300])[LABELS], (0, 1, 300)),
    ],
)
def test_truths_keep_their_values(tmp_path, name, content, values):
    assert_array_equal(read_labels(saved(tmp_path / name, content)), np.array(values)[LABELS])


def test_blue_and_grey_are_different_classes(tmp_path):
    assert len(np.unique(read_labels(saved(tmp_path / "t.png", painted(BLACK, (0, 0, 255), WHITE))))) == 3


def test_each_page_is_one_persons_truth(tmp_path, source):
    pages = np.stack([LABELS + number for number in range(5)])
    truths = open_truths(saved(tmp_path / "t.tif", pages), source)
    assert_array_equal([frames[0].read_all().values[..., 0] for frames in truths], pages)


def test_blurred_truths_are_refused(tmp_path):
    with pytest.raises(SegclustError, match=r"JPEG .* \d+ different values.* PNG"):
        read_labels(saved(tmp_path / "t.jpg", np.roll(LABELS * 100, (3, 3), (0, 1))))
    with pytest.raises(SegclustError, match="nearest-neighbour"):
        read_labels(saved(tmp_path / "t.tif", LABELS / 2))


@pytest.mark.parametrize(
    ("content", "values"),
    [
        (np.array([0, 300, 7], "u2")[LABELS], (300, 7)),
        (with_palette(LABELS, BLACK, GREEN, RED), (1, 2)),
        (with_palette(2 - LABELS, GREEN, RED, WHITE), (1, 2)),
        (painted(BLACK, (9, 9, 9), (4, 4, 4)), (9, 4)),
        (painted(BLACK, (1, 1, 1), (2, 2, 2)), (1, 2)),
        (painted(BLACK, GREEN, RED), (2, 1)),
        (painted(BLACK, (128, 0, 0), (255, 0, 0)), (1, 2)),
        (painted(WHITE, BLACK, RED), (1, 2)),
        (painted((*RED, 0), (*BLACK, 90), (*WHITE, 90)), (1, 2)),
    ],
)
def test_marks_however_they_are_stored(tmp_path, source, content, values):
    (marks,) = read_marks(saved(tmp_path / "m.png", content), source).frames
    assert_array_equal(marks, np.array((0, *values))[LABELS])


@pytest.mark.parametrize("paper", [(*BLACK, 255), (*WHITE, 255), (*BLACK, 0)])
@pytest.mark.parametrize("width", [1, 2, 5])
def test_soft_edges_add_no_class(tmp_path, source, paper, width):
    layer = np.full((48, 64, 4), paper, "u1")
    cv2.line(layer, (3, 3), (60, 18), (*RED, 255), width, cv2.LINE_AA)
    cv2.line(layer, (3, 44), (60, 30), (*GREEN, 255), width, cv2.LINE_AA)
    (marks,) = read_marks(saved(tmp_path / "m.png", layer), source).frames
    upper, lower = np.unique(marks[:24]), np.unique(marks[24:])
    assert len(upper) == len(lower) == 2 and {*upper, *lower} == {0, 1, 2}
    assert min(np.count_nonzero(marks[:24]), np.count_nonzero(marks[24:])) > 30


@pytest.mark.parametrize("paper", [(*BLACK, 255), (*WHITE, 255), (*BLACK, 0)])
def test_soft_strokes_that_cross_add_no_class(tmp_path, source, paper):
    layer = np.full((192, 256, 4), paper, "u1")
    for colour, start, end in (
        (RED, (9, 9), (240, 90)),
        (GREEN, (99, 5), (140, 180)),
        ((0, 0, 255), (9, 170), (240, 140)),
    ):
        cv2.line(layer, start, end, (*colour, 255), 14)
    picture = Image.fromarray(layer).resize((64, 48), Image.Resampling.LANCZOS)
    assert np.unique(read_marks(saved(tmp_path / "m.png", picture), source).frames).tolist() == [0, 1, 2, 3]


def test_many_classes_keep_their_indices(tmp_path, source, noise):
    indices = np.zeros((48, 64), "u1")
    indices[::8, ::8] = np.arange(1, 49).reshape(6, 8)
    path = saved(tmp_path / "m.png", with_palette(indices, BLACK, *noise((48, 3))))
    assert_array_equal(read_marks(path, source).frames[0], indices)


def test_soft_grey_strokes_keep_their_values(tmp_path, source):
    layer = np.zeros((48, 64), "u1")
    cv2.line(layer, (3, 3), (60, 18), 255, 5, cv2.LINE_AA)
    cv2.line(layer, (3, 44), (60, 30), 100, 5, cv2.LINE_AA)
    (marks,) = read_marks(saved(tmp_path / "m.png", layer), source).frames
    assert (np.unique(marks[:24]).tolist(), np.unique(marks[24:]).tolist()) == ([0, 255], [0, 100])


def test_single_pixels_are_marks(tmp_path, source):
    layer = np.zeros((48, 64, 3), "u1")
    layer[5, 5], layer[5, 6] = RED, GREEN
    marks = read_marks(saved(tmp_path / "m.png", layer), source)
    assert marks.colours == {1: RED, 2: GREEN}
    assert marks.frames[0][5, 4:8].tolist() == [0, 1, 2, 0]


def test_useless_marks_are_refused(tmp_path, source):
    for path, cause in (
        (saved(tmp_path / "one.png", INSIDE), "only one class"),
        (saved(tmp_path / "none.png", painted(BLACK, BLACK, BLACK)), "marks nothing"),
        (saved(tmp_path / "m.jpg", LABELS), "JPEG"),
        (source.path, "like a photograph"),
    ):
        with pytest.raises(SegclustError, match=cause):
            read_marks(path, source)


@pytest.mark.parametrize("paper", [(*BLACK, 255), (*WHITE, 255), (*BLACK, 0)])
def test_a_wide_soft_brush_and_its_faint_dabs_are_one_class(tmp_path, paper):
    layer = Image.new("RGBA", (240, 120), paper)
    for colour, row in ((RED, 30), (GREEN, 90)):
        cover = cv2.line(np.zeros((120, 240), "u1"), (15, row), (90, row + 5), 255, 16)
        cover = cv2.GaussianBlur(cv2.circle(cover, (135, row), 6, 255, -1), (0, 0), 5)
        layer.alpha_composite(Image.fromarray(np.dstack([np.full((120, 240, 3), colour, "u1"), cover])))
    path = saved(tmp_path / "m.png", layer)
    (marks,) = read_marks(path, open_source(path)).frames
    assert (np.unique(marks[:60]).tolist(), np.unique(marks[60:]).tolist()) == ([0, 1], [0, 2])
    assert marks[30, 135] and marks[90, 135]


def test_a_colour_is_one_class_in_all_files(tmp_path, source):
    thin = cv2.line(np.zeros((48, 64, 3), "u1"), (3, 3), (60, 18), GREEN, 1, cv2.LINE_AA)
    files = {
        "both.png": (painted(WHITE, GREEN, RED), {1, 2}),
        "palette.png": (with_palette(LABELS, BLACK, WHITE, GREEN), {2, 3}),
        "grey.png": (INSIDE * np.uint8(255), {3}),
        "thin.png": (thin, {2}),
        "blank.png": (painted(BLACK, BLACK, BLACK), set()),
    }
    legend = read_legend((saved(tmp_path / name, content), source) for name, (content, _) in files.items())
    assert legend.colours == {1: RED, 2: GREEN, 3: WHITE}
    for name, (_, values) in files.items():
        assert set(np.unique(read_marks(tmp_path / name, source, legend=legend).frames)) - {0} == values, name
    with pytest.raises(SegclustError, match=r"numbers\.png: .* colours and these numbers"):
        read_legend([(tmp_path / "both.png", source), (saved(tmp_path / "numbers.png", LABELS), source)])


def test_palettes_that_disagree_are_matched_by_colour(tmp_path, source):
    paths = [
        saved(tmp_path / f"{k}.png", with_palette(LABELS, BLACK, *pair))
        for k, pair in enumerate(permutations((RED, GREEN)))
    ]
    legend = read_legend((path, source) for path in paths)
    assert [read_marks(path, source, legend=legend).frames[0][10, 10] for path in paths] == [1, 2]


def test_marks_are_held_as_runs_and_read_by_window(tmp_path, noise, monkeypatch):
    monkeypatch.setattr(runs, "BAND", 500)
    values = (noise((2, 3, 12, 16)) // 86).repeat(4, -1).repeat(4, -2)
    tifffile.imwrite(path := tmp_path / "m.tif", values, imagej=True, metadata={"axes": "TZYX"})
    window = (slice(1, 3), slice(5, 41), slice(7, 64))
    for image, frame in zip(read_marks(path, open_source(path)).images, values, strict=True):
        assert_array_equal(image.read(window).values[..., 0], frame[window])
        assert len(image.starts) < frame.size / 4


def test_a_truths_nodata_is_unknown(tmp_path, source, write_map):
    truth = open_truths(write_map(tmp_path / "t.tif", LABELS[None], nodata=2), source)[0][0].read_all()
    assert_array_equal(truth.valid, LABELS != 2)


def test_one_plane_masks_every_slice(tmp_path, noise):
    volume = open_source(saved(tmp_path / "a.tif", noise((5, 48, 64))))
    (mask,) = open_mask(saved(tmp_path / "m.png", INSIDE), volume)
    assert_array_equal(mask.read((slice(1, 3), slice(0, 48), slice(9, 20))).values[..., 0], [INSIDE[:, 9:20]] * 2)
    with pytest.raises(SegclustError, match="48 x 64 but"):
        open_truths(tmp_path / "m.png", volume)
