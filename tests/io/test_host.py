"""Reading and writing files leaves the settings of the program that calls us as they were."""

import subprocess
import sys
import warnings
from concurrent.futures import ThreadPoolExecutor

import mrcfile
import nibabel
import numpy as np
import pytest
from PIL import Image

from segclust.io import open_source

SCRIPT = """
import logging, sys, warnings
from pathlib import Path
import cv2, imagecodecs, mrcfile, nibabel, PIL.Image, pydicom, rasterio, tifffile

def settings():
    loggers = map(logging.getLogger, ("", "imagecodecs", "nibabel.global", "tifffile"))
    logs = [(each.level, list(each.handlers), list(each.filters)) for each in loggers]
    return list(warnings.filters), logs, PIL.Image.MAX_IMAGE_PIXELS, getattr(cv2.utils, "logging", cv2).getLogLevel()

warnings.simplefilter("error")
before = settings()
from segclust.io import open_source, save_image
for path in map(Path, sys.argv[1:]):
    source = open_source(path)
    save_image(path.with_name("labels" + source.suffix), source.array()[..., 0].astype("u1"), source)
assert settings() == before
"""


def flawed_mrc(path, values):
    mrcfile.new(path, values.astype("f4")).close()
    path.write_bytes(path.read_bytes()[:208] + bytes(8) + path.read_bytes()[216:])  # no mark and no machine stamp
    return path


def test_no_setting_changes_and_no_library_speaks(tmp_path, noise, write_dicom, write_map):
    values = noise((9, 14))
    for name in ("a.jpg", "a.pgm", "a.gif", "a.tif"):
        Image.fromarray(values).save(tmp_path / name)
    flawed_mrc(tmp_path / "a.mrc", values)
    image = nibabel.Nifti1Image(values, None)
    image.header["pixdim"][1] = -1
    nibabel.save(image, tmp_path / "a.nii")
    write_dicom(tmp_path / "a.dcm", values)
    with warnings.catch_warnings(action="ignore"):
        write_map(tmp_path / "nowhere.tif", values[None], crs=None, transform=None, nodata=0)
    done = subprocess.run([sys.executable, "-c", SCRIPT, *tmp_path.iterdir()], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")


def test_threads_leave_no_filter_behind(tmp_path, noise):
    path, before = flawed_mrc(tmp_path / "a.mrc", noise((9, 14))), list(warnings.filters)
    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(lambda _: open_source(path).array().shape, range(100))) == {(9, 14, 1)}
    assert warnings.filters == before


@pytest.mark.parametrize("ending", [".jpg", ".bmp", ".png", ".gif"])
def test_the_hosts_limit_for_pillow_is_not_ours(tmp_path, noise, monkeypatch, ending):
    picture = Image.fromarray(noise((9, 14)))
    (picture.convert("P") if ending == ".png" else picture).save(path := tmp_path / f"a{ending}")
    expected = np.asarray(Image.open(path).convert("L"))
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 10)
    np.testing.assert_array_equal(open_source(path).array()[..., 0], expected)
    assert Image.MAX_IMAGE_PIXELS == 10
