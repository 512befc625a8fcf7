"""Outputs lie exactly on their source, as independent readers see it."""

import nibabel
import numpy as np
import pytest
import rasterio
import tifffile
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from rasterio.transform import Affine

from segclust.core.errors import SegclustError
from segclust.core.tiles import grid
from segclust.io import Output, open_source, read_labels, save_image
from segclust.io.pixel_size import PixelSize
from segclust.io.suffixes import WRITERS
from segclust.io.time_step import TimeStep

NORTH_UP = Affine(30, 0, 440720, 0, -20, 3751320)


@pytest.fixture(params=["in memory", "on disk"])
def write(request, tmp_path):
    if request.param == "on disk":
        request.getfixturevalue("streaming")

    def by_window(source, frames, **options):
        channels = frames[0].size // source.frames[0].pixels
        with Output(source, tmp_path / "out" / "a.b_labels", frames[0].dtype, channels, **options) as output:
            for number, values in enumerate(frames):
                for window in reversed(grid(source.shape, (3, 20, 30)[-len(source.shape) :])):
                    output.write(number, window, values[window])
        assert all(path.is_file() for path in output.paths)
        assert not list(output.path.parent.glob(".*"))
        return output.path

    return by_window


@pytest.mark.parametrize("name", ["a.jpg", "a.bmp"])
def test_pictures_get_png_where_it_can_hold_the_values(tmp_path, noise, write, name):
    Image.fromarray(noise((35, 47))).save(tmp_path / name)
    source = open_source(tmp_path / name)
    for values in (noise((35, 47)), noise((35, 47), "u2"), noise((35, 47, 3))):
        with Image.open(write(source, [values], colour=True)) as picture:
            assert picture.format == "PNG" and picture.mode != "P"
            assert_array_equal(picture, values)
    for values in (noise((35, 47), "f4"), noise((35, 47, 3), "f4")):
        assert_array_equal(tifffile.imread(write(source, [values])), values)


@pytest.mark.parametrize(
    ("driver", "transform"), [("GTiff", NORTH_UP), ("GTiff", NORTH_UP @ Affine.rotation(20)), ("ENVI", NORTH_UP)]
)
def test_georeference_and_nodata(tmp_path, noise, write, driver, transform):
    path = tmp_path / {"GTiff": "a.tif", "ENVI": "a.img"}[driver]
    profile = {"width": 47, "height": 35, "count": 2, "dtype": "int16", "crs": "EPSG:32611", "transform": transform}
    with rasterio.open(path, "w", driver, **profile, **({"endianness": "big"} if driver == "GTiff" else {})) as file:
        file.write(noise((2, 35, 47), "i2"))
    source = open_source(path.with_suffix(".hdr") if driver == "ENVI" else path)
    assert source.unit == "m"
    assert_allclose(source.raster.affine.ravel(), transform[:6])
    for values, nodata in ((noise((35, 47, 1), "u2"), 0), (noise((35, 47, 4), "f4"), np.nan)):
        with rasterio.open(write(source, [values], nodata=nodata).with_suffix(path.suffix)) as file:
            assert file.crs.to_epsg() == 32611 and file.transform.almost_equals(transform)
            assert_array_equal(file.nodata, nodata)
            assert_array_equal(np.moveaxis(file.read(), 0, -1), values)


@pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")
def test_samples_keep_their_georeference(shared_data, noise, write):
    paths = [*shared_data.glob("formats/geotiff/*"), *shared_data.glob("formats/envi/*.hdr")]
    assert len(paths) == 9
    for path in paths:
        source = open_source(path)
        written = write(source, [np.ones(source.shape, "u1")], nodata=0)
        with rasterio.open(source.files[-1]) as old, rasterio.open(open_source(written).files[-1]) as new:
            assert (new.crs, new.transform, new.shape) == (old.crs, old.transform, old.shape), path.name


@pytest.mark.parametrize("name", ["a.nii", "a.nii.gz"])
@pytest.mark.parametrize("shape", [(7, 25, 33), (7, 25, 33, 2), (25, 33, 1), (7, 25, 33, 1)])
def test_nifti_keeps_both_affines_and_does_not_rescale(tmp_path, noise, write, name, shape):
    scan = nibabel.Nifti1Image(noise(shape, "f4"), None, dtype="i2")
    scan.set_qform(np.diag([-1, 2, 3, 1]), 1)
    scan.set_sform(np.array([[-1, 0.1, 0, 5], [0, 2, 0, 6], [0, 0, 3, 7], [0, 0, 0, 1]]), 4)
    scan.header.set_xyzt_units("micron", "sec")
    scan.to_filename(tmp_path / name)
    source = open_source(tmp_path / name)
    assert (source.spacing, source.unit) == ((1, 2, 3)[: len(source.shape)], "um")
    labels = [noise(source.shape, "u2") for _ in source.frames]
    written = nibabel.load(write(source, labels))
    assert written.get_data_dtype() == "u2"
    assert_array_equal(written.dataobj, np.stack(labels, -1).reshape(shape))
    for field in ("qform_code", "sform_code", "srow_x", "quatern_c", "pixdim", "xyzt_units"):
        assert_array_equal(written.header[field], scan.header[field])
    written = nibabel.load(write(source, memberships := [noise((*source.shape, 3), "f4") for _ in source.frames]))
    assert written.shape[:3] == shape[:3]
    assert_array_equal(np.squeeze(written.dataobj), np.stack(memberships, -2).squeeze())
    assert_allclose(written.affine, scan.affine)


@pytest.mark.parametrize("axes", ["YX", "ZYX", "TZCYX"])
def test_imagej_keeps_its_scale_and_three_slices_stay_slices(tmp_path, noise, write, axes):
    shape = [{"T": 2, "Z": 3, "C": 2, "Y": 35, "X": 47}[axis] for axis in axes]
    metadata = {"axes": axes, "unit": "um", "spacing": 2.5}
    tifffile.imwrite(tmp_path / "a.tif", noise(shape), imagej=True, resolution=(4, 2), metadata=metadata)
    source = open_source(tmp_path / "a.tif")
    labels = [noise(source.shape) for _ in source.frames]
    with tifffile.TiffFile(write(source, labels)) as tiff:
        assert tiff.series[0].axes == axes.replace("C", "")
        assert_array_equal(tiff.asarray(), np.squeeze(labels))
        assert (tiff.pages[0].resolution, tiff.imagej_metadata["unit"]) == ((4, 2), "um")
    for dtype, colour in (("f4", False), ("u1", True), ("u2", True), ("f8", False)):
        frames = [noise((*source.shape, 3), dtype) for _ in source.frames]
        written = open_source(write(source, frames, colour=colour))
        assert (written.spacing, written.unit) == (source.spacing, "um")
        assert_array_equal(written.array(), np.squeeze(frames))


def test_dicom_spacing_goes_into_the_resolution_tags(tmp_path, noise, write, write_dicom):
    source = open_source(write_dicom(tmp_path / "a.dcm", noise((35, 47)), PixelSpacing=[0.5, 0.25]))
    with tifffile.TiffFile(write(source, [noise((35, 47))])) as tiff:
        assert (tiff.pages[0].resolution, tiff.pages[0].resolutionunit.name) == ((40, 20), "CENTIMETER")


def test_tiles_and_orientation_are_kept(tmp_path, noise, write):
    tifffile.imwrite(tmp_path / "a.tif", noise((35, 47)), tile=(16, 16), extratags=[(274, "H", 1, 6, True)])
    with tifffile.TiffFile(write(open_source(tmp_path / "a.tif"), [noise((35, 47))])) as tiff:
        assert tiff.pages[0].is_tiled and tiff.pages[0].tags.valueof(274) == 6


def test_npy_keeps_its_order_of_axes(tmp_path, noise, write):
    np.save(tmp_path / "a.npy", noise((3, 35, 2, 47)))
    source = open_source(tmp_path / "a.npy", "CYTX")
    labels, memberships = noise((2, 35, 47)), noise((2, 35, 47, 4), "f4")
    assert_array_equal(np.load(write(source, labels)), labels.transpose(1, 0, 2))
    assert_array_equal(np.load(write(source, memberships)), memberships.transpose(3, 1, 0, 2))


def test_a_failure_leaves_the_earlier_result_and_nothing_else(tmp_path, noise, streaming):
    np.save(tmp_path / "a.npy", noise((4, 5)))
    (tmp_path / "b.npy").write_text("earlier")
    with pytest.raises(OverflowError), Output(open_source(tmp_path / "a.npy"), tmp_path / "b", "u1") as output:
        output.write(0, (slice(0, 4), slice(0, 5)), np.full((4, 5), 256))
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a.npy", "b.npy"]
    assert (tmp_path / "b.npy").read_text() == "earlier"


def test_an_unwritable_folder_is_named(tmp_path, noise):
    np.save(tmp_path / "a.npy", noise((4, 5)))
    output = Output(open_source(tmp_path / "a.npy"), tmp_path / "a.npy" / "b", "u1")
    with pytest.raises(SegclustError, match=r"b\.npy: cannot be written .* -o"), output:
        pass


@pytest.mark.parametrize("suffix", WRITERS)
def test_wide_labels_fit_every_format_or_become_tiff(tmp_path, noise, suffix):
    save_image(tmp_path / f"a{suffix}", noise((9, 14)))
    source, labels = open_source(tmp_path / f"a{suffix}"), noise((9, 14), "u4")
    labels = labels.T if ".nii" in suffix else labels
    with Output(source, tmp_path / "b", "u4", nodata=0) as output:
        output.write(0, tuple(map(slice, source.shape)), labels)
    assert_array_equal(read_labels(output.path), labels)


def test_saving_refuses_what_would_be_lost(tmp_path, noise):
    save_image(tmp_path / "a.tif", volume := noise((3, 9, 14)))
    for name, cause in (("a.tif", "overwrite the input"), ("b.png", "cannot hold"), ("b.jpg", "does not write")):
        with pytest.raises(SegclustError, match=cause):
            save_image(tmp_path / name, volume, open_source(tmp_path / "a.tif"))


def test_a_large_pixel_and_the_time_step_survive_in_a_tiff(tmp_path, noise):
    tifffile.imwrite(tmp_path / "a.tif", plane := noise((9, 14)))
    save_image(tmp_path / "b.tif", plane, open_source(tmp_path / "a.tif", pixel_size="2m"))
    assert open_source(tmp_path / "b.tif").scale == PixelSize({"X": 2, "Y": 2}, "m")
    metadata = {"axes": "TYX", "finterval": 2.5, "tunit": "min"}
    tifffile.imwrite(tmp_path / "a.tif", series := noise((5, 9, 14)), imagej=True, metadata=metadata)
    save_image(tmp_path / "b.tif", series, open_source(tmp_path / "a.tif"))
    assert open_source(tmp_path / "b.tif").time_step == TimeStep(2.5, "min")
