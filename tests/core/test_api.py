import numpy as np
import pytest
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
        (GREY, {"algo": "ssgc"}, "Give --marks"),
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
