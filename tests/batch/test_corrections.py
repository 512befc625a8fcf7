"""Whatever is left out or rescaled is said in the terminal, the summary and the preview."""

import csv
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

INSIDE = np.hypot(*np.mgrid[-60:60, -60:60]) < 56
SPOTS = np.hypot(*(np.indices((120, 120)) % 24 - 12)) < 6


def save(name, values, inside=True):
    noisy = np.random.default_rng(0).normal(values, 2)
    Path(name).parent.mkdir(exist_ok=True)
    Image.fromarray((noisy * inside).round().astype(np.uint8)).save(name)


def summary():
    return {Path(row["input"]).stem: row for row in csv.DictReader(Path("out/summary.csv").read_text().splitlines())}


def test_a_folder_says_what_was_left_out_and_which_exposure_was_undone(segclust):
    for name in "abcd":
        save(f"in/{name}.png", 40 + 40 * SPOTS, INSIDE if name == "a" else True)
    save("in/e.png", 120 + 120 * SPOTS)
    lines = segclust("run in -c 2 --shared -o out -j 1").stdout.splitlines()
    assert f"{1 - INSIDE.mean():.1%} left out" in lines[0]
    assert ["undid a gain of" in line for line in lines[:5]] == [False] * 4 + [True]
    rows = summary()
    assert [float(rows[name]["left_out"]) for name in "ab"] == pytest.approx([1 - INSIDE.mean(), 0])
    assert (rows["b"]["gain"], float(rows["e"]["gain"])) == ("", pytest.approx(3, rel=0.03))
    assert float(rows["e"]["share_2"]) == pytest.approx(SPOTS.mean(), abs=0.01)
    segclust("run in -c 2 --shared -o out -j 1 --no-normalize --force")
    assert "gain" not in summary()["e"]


def test_the_preview_hatches_only_what_is_left_out(run):
    save("a.png", 40 + 40 * SPOTS, INSIDE)
    (report,) = run("a.png -c 2")
    x, y, width, height = report["preview_views"]["labels"]
    view = np.asarray(Image.open(report["outputs"]["preview"]).convert("RGB"))[y : y + height, x : x + width]
    corner, middle = view[:20, :20], view[height // 2 - 8 : height // 2 + 8, width // 2 - 8 : width // 2 + 8]
    assert [len(np.unique(part.reshape(-1, 3), axis=0)) for part in (corner, middle)] == [2, 1]


def test_an_image_without_a_disc_fails_alone(segclust):
    save("in/a.png", np.where(INSIDE, 100 + 60 * SPOTS, 30))
    save("in/b.png", 100 + 60 * SPOTS)
    (line,) = segclust("run in -c 2 --roi disc --save-model m.json -o out -j 1", status=1).stderr.splitlines()
    assert "b.png" in line and "no round dish" in line
    assert [row["status"] for row in summary().values()] == ["ok", "failed"]
    segclust("run in/b.png --model m.json --roi none -o other")
