import asyncio
import http.client
import json
import shlex
import threading
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path
from urllib.parse import urlencode, urlsplit

import numpy as np
import pytest
from PIL import Image

from segclust.annotation.server import Server
from segclust.cli import teach
from tests.batch.conftest import in_empty_folder, segclust  # noqa: F401


@pytest.fixture
def images():
    """Two noisy pictures with a bright disc at (24, 24) and one at (72, 40), and a file that is damaged."""
    Path("in").mkdir()
    y, x = np.indices((64, 96))
    truth = (np.hypot(x - 24, y - 24) < 14) | (np.hypot(x - 72, y - 40) < 14)
    for seed, name in enumerate("ab"):
        values = 60 + 120 * truth + np.random.default_rng(seed).normal(0, 15, truth.shape)
        Image.fromarray(values.clip(0, 255).astype(np.uint8)).save(f"in/{name}.png")
    Path("in/c.png").write_bytes(Path("in/a.png").read_bytes()[:200])
    return truth


class Client:
    """Asks the server that the test has started, as the page does."""

    def __init__(self, server):
        self.session, self.url, self.token, self.sockets = server.session, server.url, server.token, server.sockets
        self.port = urlsplit(server.url).port

    def fetch(self, path, body=None, headers=None):
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=60)
        try:
            connection.request("GET" if body is None else "POST", path, body, headers or {})
            response = connection.getresponse()
            return response.status, response.read()
        finally:
            connection.close()

    def get(self, path, **query):
        status, data = self.fetch(f"/{self.token}/{path}?{urlencode(query)}")
        assert status == 200, data
        return data

    def do(self, action, status=200, **fields):
        found, data = self.fetch(f"/{self.token}/do/{action}", json.dumps(fields))
        assert found == status, data
        return json.loads(data) if status == 200 else data.decode()

    def paint(self, number, *points, image=0, width=3, **place):
        return self.do("brush", image=image, number=number, points=points, width=width, **place)

    def until(self, is_wanted, **focus):
        """The first state that is wanted."""
        state, deadline = {"version": 0, "samples": {}}, time.monotonic() + 100
        while time.monotonic() < deadline:
            news = json.loads(self.get("state", since=state["version"], lead=1, **focus))
            state = state | news | {"samples": state["samples"] | news["samples"]}
            if is_wanted(state):
                return state
        pytest.fail(f"it got no further than {state}")

    def settled(self, **focus):
        def is_settled(state):
            result = state["result"]
            return (
                result
                and result["isCurrent"]
                and not result["isDraft"]
                and result["progress"] == 1
                and (result["isCounted"] or result["error"])
            )

        return self.until(is_settled, **focus)

    def labels(self, image=0, frame=0):
        assert not self.settled(image=image, frame=frame)["result"]["error"]
        return self.session.updater.results[image, frame].labels.copy()


@contextmanager
def serving(line):
    given = teach.command.make_context("teach", shlex.split(line)).params
    with teach.open_session(**given) as session:
        loop = asyncio.new_event_loop()
        thread = threading.Thread(target=loop.run_forever)
        thread.start()

        async def start():
            return Server(session, 0)

        server = asyncio.run_coroutine_threadsafe(start(), loop).result()
        try:
            yield Client(server)
        finally:
            asyncio.run_coroutine_threadsafe(server.close(), loop).result()
            asyncio.run_coroutine_threadsafe(loop.shutdown_default_executor(), loop).result()
            loop.call_soon_threadsafe(loop.stop)
            thread.join()
            loop.close()


@pytest.fixture
def serve():
    """Start `segclust teach` in this process. That stops the one that was started before."""
    with ExitStack() as stack:

        def start(line):
            stack.close()
            return stack.enter_context(serving(f"{line} -j 1"))

        start.stop = stack.close
        yield start
