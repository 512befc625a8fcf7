import os
import signal
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cv2
import numpy as np
import pytest
import threadpoolctl

from segclust.core.errors import SegclustError
from segclust.core.image import ArrayImage
from segclust.io.files import whole_file
from segclust.io.streaming.chunks import ChunkedArray
from segclust.parallel.sharing import shared_zeros
from segclust.parallel.workers import Workers, own_threads_only


def test_the_callers_thread_limits_come_back_in_whatever_order_threads_finish(monkeypatch):
    def limits():
        return cv2.getNumThreads(), max(pool["num_threads"] for pool in threadpoolctl.threadpool_info())

    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    usual = cv2.getNumThreads()
    cv2.setNumThreads(3)
    with threadpoolctl.threadpool_limits(2):
        first, second, before = own_threads_only(), own_threads_only(), limits()
        first.__enter__()
        second.__enter__()
        first.__exit__(None, None, None)
        assert cv2.getNumThreads() == 1
        second.__exit__(None, None, None)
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


def test_a_callers_program_is_not_forked_while_it_has_other_threads(monkeypatch):
    large = ArrayImage(np.broadcast_to(np.uint8(0), (5000, 5000, 1)))
    monkeypatch.delitem(sys.modules, "torch", raising=False)
    with ThreadPoolExecutor(1) as pool:
        assert not pool.submit(Workers(2).over, large).result().forks
        assert not Workers(2).over(large).forks
    monkeypatch.setattr(sys, "_current_frames", lambda: {0: None})  # other tests may have left threads
    assert Workers(2).over(large).forks == (sys.platform == "linux")
    assert not Workers(2).over(ArrayImage(np.zeros((512, 512, 3)))).forks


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
