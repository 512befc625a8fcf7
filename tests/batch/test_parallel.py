import os
import shutil
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cv2
import numpy as np
import pytest
import rasterio
import threadpoolctl

import segclust
from segclust.core.errors import SegclustError
from segclust.io.files import whole_file
from segclust.io.streaming.chunks import ChunkedArray
from segclust.parallel.sharing import shared_zeros
from segclust.parallel.workers import Workers, own_threads_only


def test_the_callers_thread_limits_come_back_in_whatever_order_threads_finish(monkeypatch):
    def limits():
        return cv2.getNumThreads(), [pool["num_threads"] for pool in threadpoolctl.threadpool_info()]

    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    usual = cv2.getNumThreads()
    cv2.setNumThreads(3)
    first, second, before = own_threads_only(), own_threads_only(), limits()
    with ThreadPoolExecutor(1) as one, ThreadPoolExecutor(1) as other:
        one.submit(first.__enter__).result()
        other.submit(second.__enter__).result()
        one.submit(first.__exit__, None, None, None).result()
        assert cv2.getNumThreads() == 1
        other.submit(second.__exit__, None, None, None).result()
        assert limits() == before
    cv2.setNumThreads(usual)


def write_until_stopped(name):
    with whole_file(Path(name)) as draft:
        draft.touch()
        os.kill(os.getpid(), signal.SIGTERM)
        time.sleep(5)


@pytest.mark.skipif(sys.platform != "linux", reason="the children must be forked")
def test_a_terminated_worker_leaves_no_draft():
    with pytest.raises(SegclustError, match="was killed"):
        list(Workers(2, processes=True).map(write_until_stopped, "abcdef"))
    assert not list(Path().iterdir())


@pytest.mark.skipif(sys.platform != "linux", reason="the children must be forked")
def test_a_callers_program_is_forked_only_if_it_asks(monkeypatch):
    for name in ("FORKED_VALUES", "WORTH_FORKING", "RUN_SECONDS"):
        monkeypatch.setattr(f"segclust.parallel.workers.{name}", 0)
    forks, fork = [], os.fork
    monkeypatch.setattr(os, "fork", lambda: forks.append(1) or fork())
    image = np.kron(np.eye(2, dtype=np.uint8), np.ones((1000, 1000), np.uint8))
    assert np.array_equal(segclust.segment(image, 2, "fcm", jobs=2).labels, image + 1)
    assert not forks
    assert np.array_equal(segclust.segment(image, 2, "fcm", jobs=2, processes=True).labels, image + 1)
    assert forks


@pytest.mark.skipif(sys.platform != "linux", reason="it counts threads in /proc")
def test_no_library_keeps_threads_that_a_fork_would_lose():
    """Python's own threads are Zarr's, which it renews in a child."""
    picture = np.kron(np.eye(2, dtype=np.uint8), np.ones((300, 300), np.uint8))
    place = {"crs": "EPSG:32633", "transform": rasterio.Affine(1, 0, 0, 0, -1, 9), "width": 600, "height": 600}
    Path("in").mkdir()
    for name, driver in (("a.tif", "GTiff"), ("b.jp2", "JP2OpenJPEG")):
        with rasterio.open(f"in/{name}", "w", driver, count=1, dtype="uint8", compress="deflate", **place) as file:
            file.write(picture, 1)
    rectangle = 'xOff="{}" yOff="{}" xSize="600" ySize="600"'
    sources = "".join(
        f'<SimpleSource><SourceFilename relativeToVRT="1">{name}.tif</SourceFilename>'
        f"<SrcRect {rectangle.format(0, 0)}/><DstRect {rectangle.format(x, y)}/></SimpleSource>"
        for name, x, y in (("a", 0, 0), ("p", 600, 0), ("q", 0, 600), ("r", 600, 600))
    )
    for name in "pqr":
        shutil.copy("in/a.tif", f"in/{name}.tif")
    band = f'<VRTRasterBand dataType="Byte" band="1">{sources}</VRTRasterBand>'
    Path("in/mosaic.vrt").write_text(f'<VRTDataset rasterXSize="1200" rasterYSize="1200">{band}</VRTDataset>')
    script = (
        "import atexit, os, threading; from segclust.cli import main; "
        "atexit.register(lambda: print(len(os.listdir('/proc/self/task')) - threading.active_count())); main()"
    )
    eager = dict.fromkeys(("GDAL_NUM_THREADS", "VRT_NUM_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "4")
    line = "run in/a.tif in/b.jp2 in/mosaic.vrt -c 2 --shared -j 1 -q"
    done = subprocess.run([sys.executable, "-c", script, *line.split()], env=os.environ | eager, capture_output=True)
    assert (done.returncode, done.stdout.split()) == (0, [b"0"]), done.stderr


@pytest.mark.skipif(sys.platform != "linux", reason="the children must be forked")
@pytest.mark.parametrize("room", [None, 3 * 80])
def test_processes_share_the_chunks_that_they_decode(room):
    values, loads = np.arange(120).reshape(12, 10), shared_zeros((12,), int)

    def load(number):
        loads[number] += 1
        time.sleep(0.001)
        return values[number : number + 1]

    chunks = ChunkedArray(values.shape, (1, 10), values.dtype, load, room)
    columns = Workers(3, processes=True).map(lambda x: chunks[:, x : x + 1], range(10))
    assert np.array_equal(np.hstack(list(columns)), values)
    assert (loads.max() == 1) == (room is None)
