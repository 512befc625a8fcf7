"""A bad file gets one line that names it, and nothing is printed beside it."""

import struct
import subprocess
import sys
import zlib

import nibabel
import numpy as np
import pytest
import tifffile
from PIL import Image
from spectral.io import envi

from segclust.core.errors import SegclustError
from segclust.io import open_source
from segclust.io.suffixes import READERS


def assert_refused(path, cause, read=True):
    with pytest.raises(SegclustError, match=cause) as refusal:
        source = open_source(path)
        if read:
            source.array()
    assert str(refusal.value).startswith(f"{path}: ") and "\n" not in str(refusal.value)


@pytest.mark.parametrize("suffix", READERS)
def test_missing_empty_and_foreign_files(tmp_path, capfd, suffix):
    path = tmp_path / f"a{suffix}"
    assert_refused(path, "no such file")
    path.touch()
    assert_refused(path, "empty")
    path.write_text("Dear diary,\n" * 50)
    assert_refused(path, "not the format")
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("share", [0.1, 0.5, 0.9])
@pytest.mark.parametrize("suffix", [".png", ".jpg", ".bmp", ".gif", ".webp", ".pgm", ".npy", ".nii", ".nii.gz", ".dcm"])
def test_truncated_files(tmp_path, noise, capfd, write_dicom, suffix, share):
    path, values = tmp_path / f"a{suffix}", noise((60, 70))
    if ".nii" in suffix:
        nibabel.Nifti1Image(values, np.eye(4)).to_filename(path)
    else:
        writers = {".npy": np.save, ".dcm": write_dicom}
        writers.get(suffix, lambda path, values: Image.fromarray(values).save(path))(path, values)
    path.write_bytes(path.read_bytes()[: int(path.stat().st_size * share)])
    assert_refused(path, "damaged|cut short")
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("share", [0.1, 0.6, 0.8, 0.9])
@pytest.mark.parametrize("compression", [None, "zlib"])
@pytest.mark.parametrize("options", [{}, {"metadata": None}, {"imagej": True}, {"ome": True}, {"tile": (32, 32)}])
def test_a_truncated_stack_never_loses_slices_in_silence(tmp_path, noise, options, compression, share):
    tifffile.imwrite(path := tmp_path / "a.tif", noise((5, 60, 70)), compression=compression, **options)
    path.write_bytes(path.read_bytes()[: int(path.stat().st_size * share)])
    assert_refused(path, "damaged")


def test_envi_data_that_is_ambiguous_short_or_missing(tmp_path, noise):
    envi.save_image(str(tmp_path / "a.hdr"), noise((9, 14, 2)))
    (tmp_path / "a.dat").touch()
    assert_refused(tmp_path / "a.hdr", r"a\.img and a\.dat could each be its data")
    (tmp_path / "a.dat").unlink()
    (tmp_path / "a.img").write_bytes(bytes(100))
    assert_refused(tmp_path / "a.hdr", "cut short")
    (tmp_path / "a.img").unlink()
    assert_refused(tmp_path / "a.hdr", "data file is missing")


@pytest.mark.parametrize(("side", "cause"), [(2_000_000, "limit"), (30_000, "cut short")])
def test_an_absurd_png_header_is_refused_at_once(tmp_path, side, cause):
    Image.new("L", (4, 4)).save(path := tmp_path / "a.png")
    data = path.read_bytes()
    header = b"IHDR" + struct.pack(">II", side, side) + data[24:29]
    path.write_bytes(data[:12] + header + struct.pack(">I", zlib.crc32(header)) + data[33:])
    assert_refused(path, cause, read=False)


@pytest.mark.parametrize("side", [60_000, 2_000_000_000])
@pytest.mark.parametrize("options", [{}, {"compression": "zlib"}, {"compression": "zstd"}, {"tile": (16, 16)}])
def test_an_absurd_tiff_header_is_refused_at_once(tmp_path, noise, options, side):
    tifffile.imwrite(path := tmp_path / "a.tif", noise((16, 16)), metadata=None, **options)
    with tifffile.TiffFile(path, mode="r+") as tiff:
        for tag in {"ImageWidth", "ImageLength", "RowsPerStrip"} & {tag.name for tag in tiff.pages[0].tags}:
            tiff.pages[0].tags[tag].overwrite(side)
    assert_refused(path, "damaged|limit", read=False)


def test_other_absurd_headers_are_refused_at_once(tmp_path, noise, write_dicom):
    Image.new("L", (8, 8)).save(jpeg := tmp_path / "a.jpg")
    jpeg.write_bytes(jpeg.read_bytes().replace(b"\x08\x00\x08\x00\x08", b"\x08\xff\x00\xff\x00"))
    (tmp_path / "b.jpg").write_bytes(jpeg.read_bytes().replace(b"\x08\xff\x00\xff\x00", b"\x08\x70\x00\x70\x00"))
    (tmp_path / "a.pgm").write_bytes(b"P5 900000 900000 255\n0000")
    header = nibabel.Nifti1Header()
    header.set_data_shape((30000, 30000, 30000))
    (tmp_path / "a.nii.gz").write_bytes(zlib.compress(header.binaryblock + bytes(100), wbits=31))
    with (tmp_path / "a.npy").open("wb") as file:
        np.lib.format.write_array_header_1_0(file, {"descr": "u1", "fortran_order": False, "shape": (10**6, 10**6)})
    write_dicom(tmp_path / "a.dcm", noise((4, 4)), NumberOfFrames=2_000_000_000)
    assert len(list(tmp_path.iterdir())) == 6
    for path in tmp_path.iterdir():
        assert_refused(path, "limit|damaged", read=False)


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        (np.zeros((4, 5), complex), "not real numbers"),
        (np.array([["a", "b"]] * 2), "not real numbers"),
        (np.array([[None, 1]] * 2), "objects"),
        (np.zeros(5), "at least two axes"),
        (np.zeros((0, 5)), "no pixels"),
    ],
)
def test_arrays_that_are_no_image(tmp_path, values, cause):
    np.save(tmp_path / "a.npy", values)
    assert_refused(tmp_path / "a.npy", cause)


def test_too_many_channels(tmp_path):
    np.save(tmp_path / "a.npy", np.zeros((2, 2, 5000), "u1"))
    with pytest.raises(SegclustError, match="5000 channels, and the limit is 4096"):
        open_source(tmp_path / "a.npy", "YXC")


def test_a_png_imports_no_other_formats_library(tmp_path):
    Image.new("L", (4, 4)).save(tmp_path / "a.png")
    code = "import sys, segclust.io as io; io.read_image(sys.argv[1]); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code, tmp_path / "a.png"], text=True).split()
    assert not {"PIL", "imageio", "tifffile", "nibabel", "pydicom", "rasterio", "scipy"} & set(modules)
