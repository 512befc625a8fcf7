import doctest
import json
import re

import imageio.v3 as iio
import numpy as np
import pytest
import rasterio
import tifffile
from skimage.metrics import peak_signal_noise_ratio

import segclust
from tests.core.pictures import layout, noisy_bytes, painted

IMAGE = noisy_bytes(painted(layout(3, (40, 50)), colour=True), 0.05)
GREY = IMAGE[..., 1]


@pytest.mark.parametrize(
    ("image", "options", "message"),
    [
        (IMAGE, {}, "channel_axis=-1 or channel_axis=None"),
        (IMAGE, {"channel_axis": 3}, "no axis 3"),
        (GREY[0], {}, "is no image"),
        (GREY[:0], {}, "is no image"),
        ("scan.png", {}, "not real numbers"),
        (GREY * np.nan, {}, "every pixel is masked"),
        (GREY, {"mask": np.ones((4, 5))}, "4 x 5 but the image is 40 x 50"),
        (GREY, {"marks": np.ones_like(GREY)}, "show 1 class"),
        (GREY, {"marks": GREY, "algo": "fcm"}, "cannot use marks"),
        (GREY, {"algo": "ssgc"}, "Give `marks`"),
        (GREY, {"algo": "kfcms2"}, "Did you mean kfcm_s2"),
        (GREY, {"clusters": 0}, "whole number from 1"),
        (GREY, {"clusters": 2.5}, "whole number from 1"),
        (GREY, {"m": 1}, "above 1"),
        (GREY, {"m": np.nan}, "above 1"),
        (GREY, {"window": 4}, "odd number"),
        (GREY, {"aplha": 1}, "no parameter 'aplha'"),
        (GREY, {"algo": "fcm", "clusters": 3, "init": [1, 2]}, "a row for each class"),
        (GREY, {"features": "gray:-1"}, "weight of gray"),
        (GREY, {"spacing": (1, 0)}, "2 sizes above 0"),
    ],
)
def test_bad_input_names_the_cause(image, options, message):
    with pytest.raises(segclust.SegclustError, match=message):
        segclust.segment(image, **options)


def test_an_unused_parameter_gets_a_warning():
    with pytest.warns(segclust.SegclustWarning, match="fcm does not use alpha"):
        segclust.segment(GREY, 3, "FCM", alpha=2)


def test_layouts_of_the_same_picture_give_the_same_labels():
    expected = segclust.segment(IMAGE, 3, "kfcm-s2", channel_axis=-1).labels
    for image, axis in [(IMAGE.transpose(2, 0, 1), 0), (np.asfortranarray(IMAGE), 2), (IMAGE.astype(">u2"), -1)]:
        np.testing.assert_array_equal(segclust.segment(image, 3, "kfcm_s2", channel_axis=axis).labels, expected)
    assert segclust.segment(IMAGE, 3, "kfcm_s2", channel_axis=None).labels.shape == IMAGE.shape


def test_a_masked_array_is_masked():
    labels = segclust.segment(np.ma.masked_greater(GREY, 170), 2, "fcm").labels
    np.testing.assert_array_equal(labels == 0, GREY > 170)


def test_a_result_does_not_follow_later_changes_to_the_input():
    buffer = GREY.copy()
    result = segclust.segment(buffer, 3, "fcm")
    buffer[:] = 0
    np.testing.assert_array_equal(result.memberships.argmax(0) + 1, result.labels)


def test_the_report_holds_the_right_figures():
    result = segclust.segment(IMAGE, 3, "fcm", channel_axis=-1, spacing=(2, 3))
    report, shares = result.report, np.bincount(result.labels.ravel())[1:] / GREY.size
    psnr = peak_signal_noise_ratio(IMAGE.astype(float), result.centres[result.labels - 1], data_range=255)
    assert report["psnr_db"] == pytest.approx(psnr)
    assert report["entropy_bits"] == pytest.approx(-(shares * np.log2(shares)).sum())
    entropy = -(result.memberships * np.log2(result.memberships)).sum(0).mean()
    assert report["partition_entropy_bits"] == pytest.approx(entropy, rel=1e-4)
    assert [row["area"] for row in report["classes"]] == pytest.approx(shares * GREY.size * 6)


def test_a_model_labels_other_images_of_its_kind_only():
    result = segclust.segment(IMAGE, 3, "fcm", channel_axis=-1)
    np.testing.assert_array_equal(result.model.label(IMAGE[::-1]), result.labels[::-1])
    with pytest.raises(segclust.SegclustError, match="for 3 channel"):
        result.model.label(GREY)


def test_the_limit_of_a_float_is_no_data():
    image = GREY.astype(np.float32)
    image[:5] = np.finfo(np.float32).min
    result = segclust.segment(image, 3, "fcm")
    assert not result.labels[:5].any()
    np.testing.assert_allclose(result.centres, segclust.segment(GREY[5:], 3, "fcm").centres, atol=0.1)


def test_masked_arrays_keep_their_masks_however_they_are_given():
    import dask.array

    hidden = np.broadcast_to(np.arange(50) < 16, GREY.shape)
    masked = np.ma.array(GREY, mask=hidden)
    for image, options in [
        (dask.array.from_array(masked, chunks=32), {}),
        ([masked, GREY], {"channel_axis": 0}),
        (GREY, {"mask": masked > 0}),
    ]:
        np.testing.assert_array_equal(segclust.segment(image, 3, **options).labels == 0, hidden)
    marks = np.ma.masked_equal(np.where(np.arange(50) % 7, 255, layout(3, (40, 50)) + 1), 255)
    assert set(np.unique(segclust.segment(GREY, marks=marks).labels)) == set(marks.compressed())


def test_the_peak_of_psnr_is_that_of_the_bits_in_use():
    assert segclust.segment(GREY.astype(np.uint16) * 16, 3).report["psnr_peak"] == 4095


@pytest.mark.parametrize("name", [name for name in segclust.__all__ if not name.endswith(("Error", "Warning", "Data"))])
def test_the_example_of_each_public_name_runs(name, sample_images, tmp_path, monkeypatch):
    (tmp_path / "sample_images").symlink_to(sample_images)
    monkeypatch.chdir(tmp_path)
    example = doctest.DocTestParser().get_doctest(
        getattr(segclust, name).__doc__, {"np": np, "segclust": segclust}, name, None, 0
    )
    failed, attempted = doctest.DocTestRunner().run(example)
    assert attempted > failed == 0


def test_the_examples_of_the_manual_run(sample_images, tmp_path, monkeypatch):
    (tmp_path / "sample_images").symlink_to(sample_images)
    monkeypatch.chdir(tmp_path)
    manual, names = (sample_images.parent / "docs" / "python.md").read_text(), {}
    exec("\n".join(re.findall(r"```python\n(.*?)```", manual, re.DOTALL)), names)
    assert names["scores"]["accuracy"] > 0.9


def test_labels_are_saved_where_their_volume_lies(tmp_path):
    import nibabel

    volume, affine = np.stack([GREY] * 6, -1), np.diag([0.5, 2, 3, 1]) + np.eye(4, k=3) * 40
    nibabel.save(nibabel.Nifti1Image(volume, affine), tmp_path / "scan.nii.gz")
    image = segclust.read(tmp_path / "scan.nii.gz")
    assert (image.spacing, image.channel_axis, image.mask) == ((0.5, 2, 3), None, None)
    result = segclust.segment(image, 3, "fcm")
    result.save(tmp_path / "labels.nii.gz")
    saved = nibabel.load(tmp_path / "labels.nii.gz")
    np.testing.assert_array_equal(saved.dataobj, segclust.segment(volume, 3, "fcm", spacing=(0.5, 2, 3)).labels)
    np.testing.assert_array_equal(saved.affine, affine)
    assert sum(row["volume"] for row in result.report["classes"]) == pytest.approx(3 * volume.size)
    with pytest.raises(segclust.SegclustError, match="overwrite the input"):
        result.save(tmp_path / "scan.nii.gz")


def test_a_series_shares_one_fit_and_its_objects_are_numbered_on(tmp_path):
    series = np.zeros((3, 24, 40), np.uint8)
    for time, frame in enumerate(series):
        for count in range(time):
            frame[8:16, 4 + 16 * count : 12 + 16 * count] = 200
    tifffile.imwrite(tmp_path / "t.tif", series, imagej=True, metadata={"axes": "TYX"})
    result = segclust.segment(segclust.read(tmp_path / "t.tif"), 2, "fcm")
    np.testing.assert_array_equal(result.labels, 1 + (series > 0))
    np.testing.assert_array_equal(result.memberships.argmax(0) + 1, result.labels)
    objects = result.objects("bright", measure=np.full((24, 40), 7))
    assert (objects.table["time"].tolist(), objects.labels[:, 12, 8].tolist()) == ([1, 2, 2], [0, 1, 2])
    assert [column.tolist() for name, column in objects.table.items() if name.startswith("mean")] == [
        [200] * 3,
        [7] * 3,
    ]
    result.save(tmp_path / "labels.tif")
    assert segclust.read(tmp_path / "labels.tif").axes == "TYX"


def test_transparent_pixels_are_left_out(tmp_path):
    iio.imwrite(tmp_path / "a.png", np.dstack([IMAGE, np.where(GREY > 170, 0, 255).astype(np.uint8)]))
    image = segclust.read(tmp_path / "a.png")
    np.testing.assert_array_equal(image.mask, GREY <= 170)
    np.testing.assert_array_equal(segclust.segment(image, 2, "fcm").labels > 0, image.mask)


def test_a_saved_model_keeps_its_channel_and_nodata(tmp_path):
    image = IMAGE.astype(np.int16)
    image[:5, :, 1] = image[-5:, :, 0] = -9999
    result = segclust.segment(image, 3, "fcm", channel_axis=-1, channel=2, nodata=-9999)
    np.testing.assert_array_equal(result.labels, segclust.segment(np.ma.masked_less(image[..., 1], 0), 3, "fcm").labels)
    result.model.save(tmp_path / "m.json")
    for given in (image, image[..., 1]):
        np.testing.assert_array_equal(segclust.Model.load(tmp_path / "m.json").label(given), result.labels)


@pytest.mark.parametrize(("text", "message"), [(None, "cannot be read"), ("{", "not a segclust model")])
def test_a_file_that_is_no_model_is_named(tmp_path, text, message):
    if text:
        (tmp_path / "m.json").write_text(text)
    with pytest.raises(segclust.SegclustError, match=f"m.json: .*{message}"):
        segclust.Model.load(tmp_path / "m.json")


def test_scores_are_those_of_the_command(tmp_path):
    from click.testing import CliRunner

    from segclust.cli.score import command

    labels, truth = GREY // 80, layout(3, (40, 50)).astype(np.uint8)
    for name, values in (("l.png", labels), ("t.png", truth)):
        iio.imwrite(tmp_path / name, values)
    paths = [str(tmp_path / name) for name in ("l.png", "t.png")]
    printed = json.loads(CliRunner().invoke(command, [*paths, "--json", "--ignore", "2"]).stdout)
    del printed["input"], printed["truth"]
    assert segclust.score(labels, truth, ignore=2) == segclust.score(*paths, ignore=[2]) == printed
    assert segclust.score(labels, np.where(truth == 2, np.nan, truth)) == printed
    several = {"truths": 2, "confusion": None, "confusion_labels": None}
    assert segclust.score(labels, [truth, truth], ignore=2) == printed | several


def test_the_labels_of_a_map_read_back_as_numbers(tmp_path):
    place = {"crs": "EPSG:32633", "transform": rasterio.Affine(10, 0, 500000, 0, -10, 5000000)}
    with rasterio.open(tmp_path / "map.tif", "w", None, 8, 6, 1, dtype="uint8", **place) as file:
        file.write(np.kron([[10, 200]], np.ones((6, 4))), 1)
    segclust.segment(segclust.read(tmp_path / "map.tif"), 2).save(tmp_path / "labels.tif")
    np.testing.assert_array_equal(segclust.read(tmp_path / "labels.tif").values, np.kron([[1, 2]], np.ones((6, 4))))
