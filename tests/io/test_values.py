"""Every format gives the values that a viewer shows, and knows which pixels are missing."""

import cv2
import imagecodecs
import nibabel
import numpy as np
import pytest
import rasterio
import tifffile
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image, ImageOps
from pydicom import dcmread, encaps, uid
from pydicom.dataset import Dataset
from spectral.io import envi

from segclust.io import open_source, read_image

pytestmark = pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")


@pytest.mark.parametrize("dtype", ["u1", "i1", "<u2", ">u2", ">i2", "<i4", ">f4", "<f8"])
@pytest.mark.parametrize("name", ["a.tif", "a.npy", "a.nii", "a.NII.GZ"])
def test_no_bit_is_lost(tmp_path, noise, name, dtype):
    values, path = noise((9, 14), dtype), tmp_path / name
    if name == "a.tif":
        tifffile.imwrite(path, values)
    elif name == "a.npy":
        np.save(path, values)
    else:
        header = nibabel.Nifti1Header(endianness=">" if dtype[0] == ">" else "<")
        nibabel.Nifti1Image(values, np.eye(4), header, dtype=values.dtype).to_filename(path)
    read = read_image(path).values
    assert read.dtype == values.dtype.newbyteorder("=")
    assert_array_equal(read[..., 0], values)


@pytest.mark.parametrize("name", ["a.png", "a.ppm"])
@pytest.mark.parametrize("dtype", ["u1", "u2"])
def test_colour_keeps_its_depth_and_order(tmp_path, noise, name, dtype):
    values = noise((9, 14, 3), dtype)
    cv2.imwrite(tmp_path / name, values[..., ::-1])
    source = open_source(tmp_path / name)
    assert source.colour and source.dtype == dtype
    assert_array_equal(source.array(), values)


def test_twelve_bits_are_not_stretched(tmp_path, noise):
    values = noise((9, 14), "u2") >> 4
    (tmp_path / "a.pgm").write_bytes(b"P5 14 9 4095\n" + values.astype(">u2").tobytes())
    assert_array_equal(read_image(tmp_path / "a.pgm").values[..., 0], values)


def test_a_text_pgm_is_not_stretched(tmp_path):
    (tmp_path / "a.pgm").write_text("P2\n# a comment\n3 1\n100\n0 20 100\n")
    assert read_image(tmp_path / "a.pgm").values.ravel().tolist() == [0, 20, 100]


def test_nifti_slope_and_intercept(tmp_path, noise):
    image = nibabel.Nifti1Image(stored := noise((5, 6, 7), "i2"), np.eye(4))
    image.header.set_slope_inter(0.5, -100)
    image.to_filename(tmp_path / "a.nii")
    assert_array_equal(read_image(tmp_path / "a.nii").values[..., 0], stored * 0.5 - 100)


@pytest.mark.parametrize("name", ["a.nii", "a.nii.gz"])
def test_nifti_colour(tmp_path, noise, name):
    values = noise((5, 6, 7, 3))
    nibabel.Nifti1Image(values.view([("R", "u1"), ("G", "u1"), ("B", "u1")])[..., 0], None).to_filename(tmp_path / name)
    assert_array_equal(read_image(tmp_path / name).values, values)


def test_geotiff_scale_and_offset(tmp_path, noise):
    stored = noise((2, 9, 14), "i2")
    with rasterio.open(tmp_path / "a.tif", "w", width=14, height=9, count=2, dtype="int16") as file:
        file.write(stored)
        file.scales, file.offsets = (0.5, 2), (10, 0)
    assert_array_equal(read_image(tmp_path / "a.tif").values, np.moveaxis(stored, 0, -1) * (0.5, 2) + (10, 0))


def test_dicom_padding_is_found_before_rescaling(tmp_path, write_dicom):
    stored = np.array([[-2000, 0], [128, 1024]], "i2")
    block = read_image(
        write_dicom(tmp_path / "a.dcm", stored, RescaleSlope=2, RescaleIntercept=-1024, PixelPaddingValue=-2000)
    )
    assert block.valid.tolist() == [[False, True], [True, True]]
    assert block.values[block.valid, 0].tolist() == [-1024, -768, 1024]


def test_enhanced_dicom_frames_have_their_own_position_and_slope(tmp_path, write_dicom):
    def item(**elements):
        dataset = Dataset()
        dataset.update(elements)
        return dataset

    groups = [
        item(
            PlanePositionSequence=[item(ImagePositionPatient=[0, 0, depth])],
            PixelValueTransformationSequence=[item(RescaleSlope=slope, RescaleIntercept=0)],
        )
        for depth, slope in ((6, 3), (0, 1), (3, 2))
    ]
    shared = [item(PixelMeasuresSequence=[item(PixelSpacing=[0.5, 0.25])])]
    elements = {"PerFrameFunctionalGroupsSequence": groups, "SharedFunctionalGroupsSequence": shared}
    source = open_source(write_dicom(tmp_path / "a.dcm", np.full((3, 4, 5), 10, "u2"), **elements))
    assert source.array()[:, 0, 0, 0].tolist() == [10, 20, 30]
    assert source.spacing == (3, 0.5, 0.25)


def test_white_is_zero_is_inverted(tmp_path, noise, write_dicom):
    values = noise((9, 14), "u2")
    tifffile.imwrite(tmp_path / "a.tif", values, photometric="miniswhite")
    for path in (tmp_path / "a.tif", write_dicom(tmp_path / "a.dcm", values, "MONOCHROME1")):
        assert_array_equal(read_image(path).values[..., 0], 65535 - values)


@pytest.mark.parametrize("name", ["a.png", "a.gif", "a.bmp", "a.tif"])
def test_palettes_give_colours(tmp_path, noise, name):
    indices, palette = noise((9, 14)), noise((256, 3))
    picture = Image.fromarray(indices)
    picture.putpalette(palette.tobytes())
    picture.save(tmp_path / name)
    source = open_source(tmp_path / name)
    assert source.colour
    assert_array_equal(source.array(), palette[indices])


@pytest.mark.parametrize("name", ["a.tif", "a.jpg"])
def test_cmyk_becomes_rgb(tmp_path, noise, name):
    Image.frombytes("CMYK", (14, 9), noise((9, 14, 4)).tobytes()).save(tmp_path / name)
    with Image.open(tmp_path / name) as picture:
        assert_allclose(read_image(tmp_path / name).values, np.asarray(picture.convert("RGB"), int), atol=1)


@pytest.mark.parametrize(("name", "samples"), [("a.png", 2), ("a.png", 4), ("a.tif", 2), ("a.tif", 4), ("a.webp", 4)])
def test_alpha_is_a_mask_and_no_channel(tmp_path, noise, name, samples):
    values = noise((9, 14, samples))
    values[:3, :, -1] = 0
    Image.fromarray(values).save(tmp_path / name, lossless=True)
    block = read_image(tmp_path / name)
    assert_array_equal(block.valid, values[..., -1] > 0)
    assert_array_equal(block.values[block.valid], values[block.valid, :-1])


def test_premultiplied_alpha_does_not_darken(tmp_path):
    values = np.array([[[200, 100, 50, 255], [40, 20, 10, 51]]], "u1")
    tifffile.imwrite(tmp_path / "a.tif", values, photometric="rgb", extrasamples=["assocalpha"])
    assert read_image(tmp_path / "a.tif").values.tolist() == [[[200, 100, 50]] * 2]


def test_a_fourth_band_is_not_alpha(tmp_path, noise):
    tifffile.imwrite(tmp_path / "a.tif", values := noise((9, 14, 4)), photometric="rgb", extrasamples=["unspecified"])
    assert_array_equal(read_image(tmp_path / "a.tif").values, values)


@pytest.mark.parametrize("mode", ["L", "P"])
@pytest.mark.parametrize("name", ["a.png", "a.gif"])
def test_a_transparent_value(tmp_path, name, mode):
    values = np.arange(20, dtype="u1").reshape(4, 5)
    Image.fromarray(values).convert(mode).save(tmp_path / name, transparency=7)
    block = read_image(tmp_path / name)
    assert_array_equal(block.valid, values != 7)
    assert_array_equal(block.values[block.valid, 0], values[block.valid])


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize(("name", "mode"), [("a.jpg", "L"), ("a.jpg", "RGB"), ("a.png", "RGB"), ("a.webp", "RGB")])
def test_exif_rotation(tmp_path, noise, name, mode, orientation):
    exif = Image.Exif()
    exif[274] = orientation
    Image.fromarray(noise((9, 14, 3))).convert(mode).save(tmp_path / name, exif=exif)
    with Image.open(tmp_path / name) as picture:
        assert_array_equal(open_source(tmp_path / name).array().squeeze(), ImageOps.exif_transpose(picture))


@pytest.mark.parametrize(
    ("dtype", "nodata"), [("float32", np.nan), ("float32", -3.4e38), ("int16", -9999), ("uint8", 0), ("uint16", None)]
)
def test_nodata_agrees_with_gdal(tmp_path, noise, dtype, nodata):
    values = noise((1, 9, 14), dtype)
    values[0, 2:4], values[0, 5] = nodata or 0, 0
    with rasterio.open(tmp_path / "a.tif", "w", width=14, height=9, count=1, dtype=dtype, nodata=nodata) as file:
        file.write(values)
    valid = read_image(tmp_path / "a.tif").valid
    with rasterio.open(tmp_path / "a.tif") as file:
        assert_array_equal(True if valid is None else valid, file.dataset_mask() > 0)


@pytest.mark.parametrize(("nodata", "valid"), [(0, [False, True, True]), (-9999, [False, False, True])])
def test_nodata_in_one_band_counts_unless_it_is_an_ordinary_value(tmp_path, nodata, valid):
    values = np.array([[[nodata, nodata], [nodata, 5], [5, 5]]], "i2")
    tags = [(42113, "s", 0, str(nodata), True)]
    tifffile.imwrite(tmp_path / "a.tif", values, photometric="minisblack", planarconfig="contig", extratags=tags)
    assert read_image(tmp_path / "a.tif").valid.tolist() == [valid]


def test_gdals_internal_mask(tmp_path, noise):
    inside = noise((32, 48)) > 50
    with rasterio.open(tmp_path / "a.tif", "w", width=48, height=32, count=3, dtype="uint8", compress="jpeg") as file:
        file.write(noise((3, 32, 48)))
        file.write_mask(inside)
        file.build_overviews([2])
    assert_array_equal(read_image(tmp_path / "a.tif").valid, inside)
    assert not open_source(tmp_path / "a.tif").warnings


def test_nan_and_infinity_are_invalid(tmp_path):
    np.save(tmp_path / "a.npy", np.array([[1, np.nan], [-np.inf, 2]], "f2"))
    assert read_image(tmp_path / "a.npy").valid.tolist() == [[True, False], [False, True]]


@pytest.mark.parametrize("interleave", ["bsq", "bil", "bip"])
def test_envi_drops_bad_bands_and_ignored_pixels(tmp_path, noise, interleave):
    values = noise((9, 14, 4), "i2") // 8
    values[0], values[..., 1] = -9999, -9999
    metadata = {"bbl": [1, 0, 1, 1], "data ignore value": -9999}
    envi.save_image(str(tmp_path / "a.hdr"), values, interleave=interleave, byteorder=1, metadata=metadata)
    block = read_image(tmp_path / "a.hdr")
    assert_array_equal(block.values, values[..., [0, 2, 3]])
    assert not block.valid[0].any() and block.valid[1:].all()


def test_every_png_of_the_suite_equals_libpng(shared_data):
    paths = list((shared_data / "formats/pngsuite").glob("*.png"))
    assert len(paths) == 161
    for path in paths:
        block, expected = read_image(path), np.atleast_3d(imagecodecs.png_decode(path.read_bytes()))
        opaque = np.ones(block.shape, bool)
        if expected.shape[2] in (2, 4):
            expected, opaque = expected[..., :-1], expected[..., -1] > 0
        assert_array_equal(np.broadcast_to(block.values, expected.shape), expected, err_msg=path.name)
        assert_array_equal(True if block.valid is None else block.valid, opaque, err_msg=path.name)


@pytest.mark.parametrize(
    ("folder", "count"), {"dicom": 2, "envi": 5, "geotiff": 4, "jpeg": 5, "misc": 11, "nifti": 2, "tiff": 28}.items()
)
def test_every_sample_is_what_its_header_says(shared_data, folder, count):
    files = (shared_data / "formats" / folder).iterdir()
    paths = [path for path in files if not path.name.startswith("LICENSE") and path.suffix not in (".dat", ".img")]
    assert len(paths) == count
    for path in paths:
        frame = open_source(path).frames[-1]
        values = frame.read_all().values
        assert (values.shape, values.dtype) == ((*frame.shape, frame.channels), frame.dtype), path.name


@pytest.mark.parametrize(
    ("first", "second", "tolerance"),
    [
        ("tiff/hopper4.tif", "tiff/hopper4I.tif", 0),
        ("tiff/16bit.cropped.tif", "tiff/16bit.MM.cropped.tif", 0),
        ("tiff/shapes_uncompressed.tif", "tiff/shapes_lzw_tiled_planar.tif", 0),
        ("envi/envi_rgbsmall_bil.hdr", "envi/envi_rgbsmall_bsq.hdr", 0),
        ("misc/hopper.png", "misc/hopper.ppm", 2),
        ("jpeg/pil_sample_cmyk.jpg", "tiff/tiff_strip_cmyk_jpeg.tif", 3),
        ("exif/Landscape_1.jpg", "exif/Landscape_7.jpg", 5),
    ],
)
def test_twin_samples_agree(shared_data, first, second, tolerance):
    one, other = (read_image(shared_data / "formats" / name).values for name in (first, second))
    assert np.abs(one.astype("i4") - other).mean() <= tolerance


@pytest.mark.parametrize("syntax", [uid.JPEGLosslessSV1, uid.JPEGLSLossless])
@pytest.mark.parametrize(("shape", "dtype"), [((9, 14), "i2"), ((9, 14), "u2"), ((9, 14, 3), "u1")])
def test_losslessly_compressed_dicom(tmp_path, noise, write_dicom, syntax, shape, dtype):
    values = noise(shape, dtype)
    dataset = dcmread(write_dicom(tmp_path / "a.dcm", values, "RGB" if len(shape) == 3 else "MONOCHROME2"))
    bits = values.view(f"u{values.itemsize}")
    if syntax == uid.JPEGLSLossless:
        data = imagecodecs.jpegls_encode(bits)
    else:
        data = imagecodecs.jpeg8_encode(bits, lossless=True, bitspersample=8 * bits.itemsize)
    dataset.PixelData, dataset.file_meta.TransferSyntaxUID = encaps.encapsulate([bytes(data)]), syntax
    dataset.save_as(tmp_path / "a.dcm")
    assert_array_equal(open_source(tmp_path / "a.dcm").array().squeeze(), values)


@pytest.mark.parametrize("name", ["a.png", "a.jfif"])
def test_a_jpeg_as_a_browser_names_it(tmp_path, noise, name):
    Image.fromarray(noise((9, 14, 3))).save(tmp_path / name, "JPEG")
    assert_array_equal(open_source(tmp_path / name).array(), Image.open(tmp_path / name))


def test_an_aperio_slide(tmp_path, noise, streaming):
    options = {"metadata": None, "description": "Aperio Image Library v12\n64x96|AppMag = 20"}
    with tifffile.TiffWriter(tmp_path / "a.svs") as slide:
        slide.write(values := noise((96, 64, 3)), tile=(32, 32), compression="jpeg", **options)
        slide.write(values[::8, ::8], **options)
    assert_array_equal(open_source(tmp_path / "a.svs").array(), tifffile.imread(tmp_path / "a.svs"))
