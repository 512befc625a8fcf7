"""Large files are read by window, each strip decoded once, in bounded memory."""

import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import nibabel
import numpy as np
import pytest
import rasterio
import tifffile
from numpy.testing import assert_array_equal
from PIL import Image
from spectral.io import envi

from segclust.core.tiles import grid, grown
from segclust.io import open_source, open_stack, read_image
from segclust.io.streaming.tiff_segments import Segments


def assert_windows_equal(source, expected):
    assert source.streams
    frame = source.frames[-1]
    windows = [grown(window, 2, frame.shape) for window in grid(frame.shape, (3, 30, 40)[-len(frame.shape) :])]
    with ThreadPoolExecutor(3) as threads:
        for window, block in zip(windows, threads.map(frame.read, windows), strict=True):
            assert_array_equal(block.values, expected.reshape(*frame.shape, -1)[window])


@pytest.mark.parametrize(
    "storage",
    [
        {},
        {"byteorder": ">", "tile": (32, 16)},
        {"compression": "zlib", "predictor": True, "tile": (16, 32)},
        {"compression": "lzw", "rowsperstrip": 1},
        {"compression": "zstd", "rowsperstrip": 9, "byteorder": ">"},
        {"compression": "zlib", "rowsperstrip": 1000},
    ],
)
@pytest.mark.parametrize("axes", ["YX", "YXS", "SYX", "ZYX", "TZCYX"])
def test_tiff_windows(tmp_path, noise, streaming, axes, storage):
    values = noise([{"T": 2, "Z": 5, "C": 2, "S": 3, "Y": 70, "X": 53}[axis] for axis in axes], "u2")
    photometric, planes = "rgb" if "S" in axes else "minisblack", {"SYX": "separate"}.get(axes)
    options = {"photometric": photometric, "planarconfig": planes, "metadata": {"axes": axes}}
    tifffile.imwrite(tmp_path / "a.tif", values, **options, **storage)
    expected = np.moveaxis(values[-1], 1, -1) if "T" in axes else np.moveaxis(values, 0, -1) if planes else values
    assert_windows_equal(open_source(tmp_path / "a.tif"), expected)


def test_pages_that_lie_apart(tmp_path, noise, streaming):
    pages = [Image.fromarray(page) for page in noise((5, 70, 53))]
    pages[0].save(tmp_path / "a.tif", save_all=True, append_images=pages[1:])
    assert_windows_equal(open_source(tmp_path / "a.tif"), np.stack(pages))


def test_sample_tiffs_stream_as_they_decode(shared_data, request):
    paths = list((shared_data / "formats").glob("*tiff/*"))
    assert len(paths) == 32
    whole = [open_source(path).array() for path in paths]
    request.getfixturevalue("streaming")
    for path, expected in zip(paths, whole, strict=True):
        assert open_source(path).streams
        assert_array_equal(open_source(path).array(), expected, err_msg=path.name)


@pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")
@pytest.mark.parametrize("streamed", [False, True])
def test_tiles_left_out_of_a_sparse_file_are_nodata(tmp_path, request, streamed):
    if streamed:
        request.getfixturevalue("streaming")
    options = {"tiled": True, "blockxsize": 16, "blockysize": 16, "sparse_ok": True, "nodata": -3.4e38}
    with rasterio.open(tmp_path / "a.tif", "w", width=48, height=32, count=1, dtype="float32", **options) as file:
        file.write(np.ones((1, 16, 16), "f4"), window=((16, 32), (0, 16)))
    assert read_image(tmp_path / "a.tif").valid.sum() == 256


def test_raw_formats_and_stacks(tmp_path, noise, streaming):
    values = noise((7, 70, 53), ">i2")
    np.save(tmp_path / "a.npy", values)
    assert_windows_equal(open_source(tmp_path / "a.npy", "ZYX"), values)
    nibabel.Nifti1Image(values, np.eye(4)).to_filename(tmp_path / "a.nii")
    assert_windows_equal(open_source(tmp_path / "a.nii"), values)
    envi.save_image(str(tmp_path / "a.hdr"), cube := values.T.astype("i2"), interleave="bil")
    assert_windows_equal(open_source(tmp_path / "a.hdr"), cube)
    for number, page in enumerate(values):
        tifffile.imwrite(tmp_path / f"{number}.tif", page)
    assert_windows_equal(open_stack(tmp_path.glob("*.tif")), values)


def test_a_page_is_decoded_once_over_all_passes(tmp_path, noise, streaming, monkeypatch):
    tifffile.imwrite(tmp_path / "a.tif", values := noise((7, 70, 53)), compression="zlib")
    loaded, load = [], Segments._load
    monkeypatch.setattr(Segments, "_load", lambda self, file, number: loaded.append(number) or load(self, file, number))
    source = open_source(tmp_path / "a.tif")
    for _ in range(2):
        assert_windows_equal(source, values)
    assert sorted(loaded) == list(range(7))


def test_a_frame_pickles_as_its_path_and_follows_the_file(tmp_path, noise):
    for rows in (300, 301):
        np.save(tmp_path / "a.npy", values := noise((rows, 300)))
        frame = open_source(tmp_path / "a.npy").frames[0]
        frame.read_all()
        sent = pickle.dumps(frame)
        assert len(sent) < 1000
        assert_array_equal(pickle.loads(sent).read_all().values[..., 0], values)


COPY_BY_WINDOW = """
import re, sys
from pathlib import Path
from segclust.io import Output, open_source
from segclust.core.tiles import windows

def peak_mb():
    return int(re.search(r"VmHWM:\\s*(\\d+)", Path("/proc/self/status").read_text())[1]) / 1024

source, before = open_source(sys.argv[1], "ZYX"), peak_mb()
with Output(source, Path(sys.argv[2]), source.dtype) as output:
    for window in windows(source.frames[0]):
        output.write(0, window, source.frames[0].read(window).values)
print(peak_mb() - before, (source.memory + output.memory) / 2**20)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak from /proc")
def test_resident_memory_stays_within_what_is_stated(tmp_path):
    np.lib.format.open_memmap(tmp_path / "a.npy", "w+", "u2", (64, 1024, 1280))  # 160 MB
    command = [sys.executable, "-c", COPY_BY_WINDOW, tmp_path / "a.npy", tmp_path / "b"]
    used, stated = map(float, subprocess.check_output(command).split())
    assert used < stated < 160
    (tmp_path / "b.npy").unlink()
