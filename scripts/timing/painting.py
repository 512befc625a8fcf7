"""From a stroke in `segclust teach` to its result: the time until the server gives the new tile under the brush.

`run` prints the rows. As a script, this times one session in a process of its own: painting.py grey|colour.
"""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median
from urllib.parse import urlencode
from urllib.request import ProxyHandler, build_opener

IMAGES, STROKES, MOST_SECONDS = 3, 7, 1
PAUSE = 1  # seconds between a result and the next stroke, in which the server goes on to the other images
TILE = 512


def write_inputs(folder, colour):
    """Megapixel images that all have marks. Returns those of the first."""
    from PIL import Image
    from teaching import scene

    for name in ("in", "marks"):
        (folder / name).mkdir()
    for seed in reversed(range(IMAGES)):
        image, marks = scene(seed, colour)
        Image.fromarray(image.squeeze()).save(folder / f"in/{seed}.png")
        Image.fromarray(marks).save(folder / f"marks/{seed}.png")
    return marks


def stroke_seconds(root, marks):
    """Each stroke goes beside one that is there, and has its class."""
    import numpy as np

    def ask(path, body=None, **query):
        with build_opener(ProxyHandler({})).open(f"{root}/{path}?{urlencode(query)}", body) as response:
            return response.read()

    def wait(is_wanted, **focus):
        state = {"version": 0, "result": None}
        while not (state["result"] and is_wanted(state["result"])):
            state = json.loads(ask("state", since=state["version"], lead=1, **focus))

    places = np.random.default_rng(0).choice(np.argwhere(marks), STROKES).tolist()
    for y, x in places:
        wait(lambda result: result["isCurrent"] and not result["isDraft"] and result["progress"] == 1)
        time.sleep(PAUSE)
        ask("do/rest", b"{}")  # as the page does when the brush goes down
        time.sleep(PAUSE / 2)
        stroke = {"image": 0, "number": int(marks[y, x]), "width": 5, "points": [[x, y - 3], [x, y + 3]]}
        started = time.perf_counter()
        ask("do/brush", json.dumps(stroke).encode())
        wait(lambda result: result["isCurrent"] and result["progress"] > 0, x=x, y=y)
        ask("tile/classes/0", row=y // TILE, column=x // TILE)
        yield time.perf_counter() - started


def session(colour):
    with tempfile.TemporaryDirectory() as folder:
        marks = write_inputs(Path(folder), colour)
        line = [
            sys.executable,
            "-m",
            "segclust",
            "teach",
            "in",
            "--marks",
            "marks",
            "-j",
            "2",
            "--no-browser",
            "--json",
        ]
        with subprocess.Popen(line, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as server:
            try:
                root = json.loads(server.stdout.readline())["url"].replace("?token=", "")
                return median(stroke_seconds(root, marks))
            finally:
                server.terminate()


def run(bench):
    """Whether the targets are met."""
    from timing.measure import print_row

    met = []
    for kind in ("grey", "colour"):
        if bench.wants(name := f"teach page, stroke to result, 1 MP {kind}, 2 cores"):
            seconds = float(subprocess.check_output([sys.executable, __file__, kind]))
            met.append(seconds <= MOST_SECONDS)
            print_row(name, f"{seconds:.3g}", "", "", "", f"{MOST_SECONDS} s", "met" if met[-1] else "missed")
    return all(met)


if __name__ == "__main__":
    print(session(sys.argv[1] == "colour"))
