"""Depth, colour and time are never taken for each other, and the scale is the file's."""

import nibabel
import numpy as np
import pytest
import tifffile
from numpy.testing import assert_array_equal
from PIL import Image

from segclust.core.errors import SegclustError, UsageError
from segclust.io import open_source, open_stack, parse_axes, parse_pixel_size, read_labels


def description(source):
    return len(source.frames), source.shape, source.channels


@pytest.mark.parametrize(
    ("shape", "options", "expected"),
    [
        ((3, 9, 14), {"photometric": "minisblack"}, (1, (3, 9, 14), 1)),
        ((3, 9, 14), {"photometric": "rgb", "planarconfig": "separate"}, (1, (9, 14), 3)),
        ((5, 9, 14, 3), {"photometric": "rgb"}, (1, (5, 9, 14), 3)),
        ((3, 9, 14), {"imagej": True, "metadata": {"axes": "CYX"}}, (1, (9, 14), 3)),
        ((3, 9, 14), {"imagej": True, "metadata": {"axes": "TYX"}}, (3, (9, 14), 1)),
        ((2, 5, 3, 9, 14), {"imagej": True, "metadata": {"axes": "TZCYX"}}, (2, (5, 9, 14), 3)),
        ((2, 5, 6, 9, 14), {"ome": True, "metadata": {"axes": "CZTYX"}}, (6, (5, 9, 14), 2)),
        ((9, 14, 1), {}, (1, (9, 14), 1)),
    ],
)
def test_tiff_axes(tmp_path, noise, shape, options, expected):
    tifffile.imwrite(tmp_path / "a.tif", noise(shape), **options)
    assert description(open_source(tmp_path / "a.tif")) == expected


def test_axes_overrule_a_stack_stored_as_rgba(tmp_path, noise):
    tifffile.imwrite(tmp_path / "a.tif", values := noise((4, 9, 14)), photometric="rgb", planarconfig="separate")
    block = open_source(tmp_path / "a.tif", axes="ZYX").frames[0].read_all()
    assert block.valid is None
    assert_array_equal(block.values[..., 0], values)


@pytest.mark.parametrize(
    ("name", "shape", "likely"),
    [("a.npy", (9, 14, 3), "YXC"), ("a.tif", (40, 50, 6), "YXC"), ("a.tif", (2, 5, 9, 14), "TZYX")],
)
def test_ambiguous_axes_are_refused(tmp_path, noise, name, shape, likely):
    (np.save if name == "a.npy" else tifffile.imwrite)(tmp_path / name, noise(shape))
    with pytest.raises(SegclustError, match=f"--axes.*{likely}"):
        open_source(tmp_path / name)
    assert open_source(tmp_path / name, likely).array().size == np.prod(shape)


@pytest.mark.parametrize("order", "CF")
def test_given_axes_are_moved_once(tmp_path, noise, order):
    np.save(tmp_path / "a.npy", values := noise((2, 9, 5, 14)).copy(order))
    assert_array_equal(open_source(tmp_path / "a.npy", "cytx").array(), values.transpose(2, 1, 3, 0))
    with pytest.raises(SegclustError, match="names 3 axes, but the file is 2 x 9 x 5 x 14"):
        open_source(tmp_path / "a.npy", "ZYX")


def test_a_picture_is_not_made_a_volume_one_pixel_wide(tmp_path):
    Image.new("L", (5, 4)).save(tmp_path / "a.png")
    with pytest.raises(SegclustError, match="the file is 4 x 5"):
        open_source(tmp_path / "a.png", "ZYX")


def test_time_points_are_frames(tmp_path, noise, write_dicom):
    nibabel.Nifti1Image(values := noise((5, 6, 7, 2)), np.eye(4)).to_filename(tmp_path / "a.nii.gz")
    assert_array_equal(open_source(tmp_path / "a.nii.gz").array()[..., 0], np.moveaxis(values, -1, 0))
    cine = write_dicom(tmp_path / "a.dcm", noise((3, 9, 14)), FrameTime=40)
    assert description(open_source(cine)) == (3, (9, 14), 1)


def test_plain_dicom_frames_are_slices_in_file_order(tmp_path, noise, write_dicom):
    geometry = {"ImagePositionPatient": [0, 0, 0], "PixelSpacing": [1, 1], "SpacingBetweenSlices": 4}
    source = open_source(write_dicom(tmp_path / "a.dcm", values := noise((3, 9, 14)), **geometry))
    assert source.spacing == (4, 1, 1)
    assert_array_equal(source.array()[..., 0], values)


def test_each_file_of_an_ome_set_is_read_alone(tmp_path, noise):
    planes = "".join(f'<TiffData FirstZ="{z}"><UUID FileName="{z}.tif">{z}</UUID></TiffData>' for z in (0, 1))
    sizes = 'SizeX="14" SizeY="9" SizeZ="2" SizeC="1" SizeT="1" PhysicalSizeX="2" PhysicalSizeY="2"'
    pixels = f'<Pixels DimensionOrder="XYZCT" Type="uint8" {sizes}>{planes}</Pixels>'
    for z, page in enumerate(values := noise((2, 9, 14))):
        text = f'<?xml version="1.0"?><OME UUID="{z}"><Image>{pixels}</Image></OME>'
        tifffile.imwrite(tmp_path / f"{z}.tif", page, description=text, metadata=None)
        source = open_source(tmp_path / f"{z}.tif")  # the first time, its sibling is missing
        assert source.spacing == (2, 2) and "one file of a set" in source.warnings[0]
    assert_array_equal(open_stack(tmp_path.iterdir()).array()[..., 0], values)


def test_only_the_first_series_is_read(tmp_path, noise):
    with tifffile.TiffWriter(tmp_path / "a.tif") as tiff:
        tiff.write(first := noise((9, 14)))
        tiff.write(noise((20, 11)))
    source = open_source(tmp_path / "a.tif")
    assert_array_equal(source.array()[..., 0], first)
    assert "only the first" in source.warnings[0]


@pytest.mark.parametrize("metadata", [{}, None])
def test_pages_appended_one_by_one_are_a_stack(tmp_path, noise, metadata):
    for page in (values := noise((5, 9, 14))):
        tifffile.imwrite(tmp_path / "a.tif", page, append=True, metadata=metadata)
    assert_array_equal(open_source(tmp_path / "a.tif", "ZYX").array()[..., 0], values)
    assert_array_equal(read_labels(tmp_path / "a.tif"), values)


def test_slices_are_in_natural_order(tmp_path):
    for number, name in enumerate(["s1.png", "S2.PNG", "s10.png"]):
        Image.new("LA", (5, 4), (number, 255 * (number != 1))).save(tmp_path / name)
    block = open_stack(sorted(tmp_path.iterdir())).frames[0].read_all()
    assert block.values[:, 0, 0, 0].tolist() == [0, 1, 2]
    assert block.valid[:, 0, 0].tolist() == [True, False, True]


def test_dicom_slices_are_ordered_along_their_normal(tmp_path, write_dicom):
    for name, place in enumerate((5, 0, 2.5)):
        position = {"ImageOrientationPatient": [0, 1, 0, 0, 0, 1], "ImagePositionPatient": [place, 0, 0]}
        values = np.full((4, 5), 100, "i2")
        write_dicom(tmp_path / f"{name}.dcm", values, **position, PixelSpacing=[0.5, 0.7], RescaleSlope=1 + place)
    source = open_stack(tmp_path.iterdir())
    assert source.array()[:, 0, 0, 0].tolist() == [100, 350, 600]
    assert (source.spacing, source.unit) == ((2.5, 0.5, 0.7), "mm")


@pytest.mark.parametrize(("second", "cause"), [({"SeriesInstanceUID": "1.9"}, "2 series"), ({}, "one position")])
def test_dicom_slices_of_two_volumes_are_refused(tmp_path, noise, write_dicom, second, cause):
    for name, elements in enumerate(({}, second)):
        write_dicom(tmp_path / f"{name}.dcm", noise((4, 5)), ImagePositionPatient=[0, 0, 0], **elements)
    with pytest.raises(SegclustError, match=cause):
        open_stack(tmp_path.iterdir())


def test_an_odd_slice_is_named(tmp_path):
    Image.new("L", (5, 4)).save(tmp_path / "1.png")
    Image.new("L", (6, 4)).save(tmp_path / "2.png")
    with pytest.raises(SegclustError, match=r"2\.png: this slice is 4 x 6 .* 1\.png is 4 x 5"):
        open_stack(tmp_path.iterdir())


FEI = "[User]\r\nUser=x\r\n[Scan]\r\nPixelWidth=1.2e-008\r\nPixelHeight=1.2e-008\r\n"
ZEISS = "0\r\nAP_IMAGE_PIXEL_SIZE\r\nImage Pixel Size = 2.5 µm\r\n".encode("latin-1")
OLD_ZEISS = b"0\r\nAP_PIXEL_SIZE\r\nPixel Size = 5 nm\r\n"
OME = {"PhysicalSizeX": 0.2, "PhysicalSizeY": 0.3, "PhysicalSizeZ": 500, "PhysicalSizeZUnit": "nm", "axes": "ZYX"}
IMAGEJ = {"axes": "ZYX", "unit": "\\u00B5m", "spacing": 3}


@pytest.mark.parametrize(
    ("shape", "options", "spacing", "unit"),
    [
        ((9, 14), {"resolution": (72, 72), "resolutionunit": "inch"}, None, None),
        ((9, 14), {"resolution": (300, 300), "resolutionunit": "inch"}, None, None),
        ((9, 14), {"resolution": (37.8, 37.8), "resolutionunit": "centimeter"}, None, None),
        ((9, 14), {"resolution": (78.74, 78.74), "resolutionunit": "centimeter"}, None, None),
        ((5, 9, 14), {"imagej": True, "resolution": (100, 100), "metadata": IMAGEJ | {"unit": "inch"}}, None, None),
        ((9, 512), {"extratags": [(34118, "B", len(OLD_ZEISS), OLD_ZEISS, True)]}, (10, 10), "nm"),
        ((9, 14), {"description": "Aperio Image Library v12|MPP = 0.4990", "metadata": None}, (0.499, 0.499), "um"),
        ((9, 14), {"resolution": (0.01, 0.01), "resolutionunit": "centimeter"}, None, None),
        ((9, 14), {"resolution": ((2**32 - 1, 1),) * 2, "resolutionunit": "centimeter"}, None, None),
        ((9, 14), {"imagej": True, "resolution": (0.5, 0.5), "metadata": {"unit": "m"}}, (2, 2), "m"),
        # As Micro-Manager writes it
        (
            (5, 9, 14),
            {"imagej": True, "resolution": (4e4, 2e4), "resolutionunit": 3, "metadata": IMAGEJ},
            (3, 0.5, 0.25),
            "um",
        ),
        ((9, 14), {"resolution": (20000, 10000), "resolutionunit": "centimeter"}, (1, 0.5), "um"),
        ((9, 14), {"extratags": [(34682, "s", 0, FEI, True)], "resolution": (96, 96)}, (12, 12), "nm"),
        ((9, 14), {"extratags": [(34118, "B", len(ZEISS), ZEISS, True)]}, (2.5, 2.5), "um"),
        ((5, 9, 14), {"imagej": True, "resolution": (4, 2), "metadata": IMAGEJ}, (3, 0.5, 0.25), "um"),
        ((5, 9, 14), {"ome": True, "metadata": OME}, (0.5, 0.3, 0.2), "um"),
    ],
)
def test_tiff_scale(tmp_path, noise, shape, options, spacing, unit):
    tifffile.imwrite(tmp_path / "a.tif", noise(shape), **options)
    source = open_source(tmp_path / "a.tif")
    assert (source.spacing, source.unit) == (spacing, unit)


@pytest.mark.parametrize(
    ("text", "spacing", "unit"),
    [("12nm", (3000, 12, 12), "nm"), ("0,5 µm", (3, 0.5, 0.5), "um"), ("1x2x4e-1 Microns", (0.4, 2, 1), "um")],
)
def test_given_pixel_size_overrules_the_file(tmp_path, noise, text, spacing, unit):
    tifffile.imwrite(tmp_path / "a.tif", noise((5, 9, 14)), imagej=True, metadata=IMAGEJ)
    source = open_source(tmp_path / "a.tif", pixel_size=text)
    assert (source.spacing, source.unit) == (spacing, unit)


@pytest.mark.parametrize("text", ["12", "0nm", "-1um", "nan nm", "1e999m", "3 apples", ""])
def test_a_bad_pixel_size_shows_a_good_one(text):
    with pytest.raises(UsageError, match="12nm"):
        parse_pixel_size(text)


@pytest.mark.parametrize("text", ["", "ZC", "YXX", "ABC"])
def test_bad_axes_show_good_ones(text):
    with pytest.raises(UsageError, match="ZYX"):
        parse_axes(text)


def test_a_depth_that_nobody_stated_gives_no_size(tmp_path, noise):
    metadata = {"axes": "ZYX", "unit": "um"}
    tifffile.imwrite(tmp_path / "a.tif", noise((5, 9, 14)), imagej=True, resolution=(2, 2), metadata=metadata)
    source = open_source(tmp_path / "a.tif")
    assert (source.spacing, source.unit) == (None, None) and "0.5x0.5x1um" in source.warnings[0]
