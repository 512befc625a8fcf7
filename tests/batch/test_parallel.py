import os
import signal
import sys
import time
from pathlib import Path

import cv2
import pytest
import threadpoolctl

from segclust.core.errors import SegclustError
from segclust.io.files import whole_file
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
