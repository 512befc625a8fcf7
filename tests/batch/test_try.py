import json
import shlex
from itertools import combinations
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from segclust import score


@pytest.mark.parametrize("options", ["-c 2 -j 1", "-j 3"])
def test_readings_differ_and_their_options_give_them_again(segclust, read, sample_images, options):
    Image.open(sample_images / "coffee.png").resize((180, 120)).save("cup.png")
    reports = [json.loads(line) for line in segclust(f"try cup.png {options} -o out --json").stdout.splitlines()]
    labels = [read(report["outputs"]["labels"]) for report in reports]
    assert 4 <= len(labels) <= 8
    assert all(score(*pair)["accuracy"] < 0.99 for pair in combinations(labels, 2))
    for report, wanted in zip(reports, labels, strict=True):
        again = segclust(f"run cup.png {shlex.join(report['options'])} -o again -j 1 --json --force")
        np.testing.assert_array_equal(read(json.loads(again.stdout)["outputs"]["labels"]), wanted)
        assert json.loads(again.stdout)["doubt"] == report["doubt"]
        assert Path(report["outputs"]["preview"]).name in Path("out/index.html").read_text(encoding="utf-8")
    assert read("out/cup_try.png").std() > 10


def test_a_page_of_the_users_own_is_kept(segclust, stripes):
    stripes("a.png")
    Path("index.html").write_text("mine")
    assert "index.html" in segclust("try a.png -o .", 1).stderr
    assert Path("index.html").read_text() == "mine"


def test_a_folder_is_refused(segclust, stripes):
    stripes("in/a.png"), stripes("in/b.png")
    assert "this is 2 images" in segclust("try in", 1).stderr


def test_each_printed_line_runs_beside_the_others(segclust, sample_images):
    Image.open(sample_images / "coffee.png").resize((90, 60)).save("cup.png")
    lines = [line.partition(" segclust ")[2] for line in segclust("try cup.png -c 2 -j 1").stdout.splitlines()[:3]]
    reports = [json.loads(segclust(f"{line} --json").stdout) for line in lines]
    assert len({report["outputs"]["labels"] for report in reports}) == 3
