"""The terminal gives the figure that a job was run for, so that nobody must open a file to find it."""

import re
import shutil
from pathlib import Path

import numpy as np
import tifffile
from PIL import Image


def test_a_truth_gives_the_confusion_matrix(segclust, stripes):
    truth = stripes("a.png").astype(np.uint8)
    truth[:2, :12] = 2  # 24 pixels that are found as class 1
    Image.fromarray(truth).save("truth.png")
    printed = segclust("run a.png -a fcm -c 3 --truth truth.png -j 1").stdout
    assert re.search(r"class 1 +264 +0 +0 +0\.9167 +1\.0000\n +class 2 +24 +288 +0 ", printed)


def test_a_long_series_gives_ten_time_points_from_its_first_to_its_last(segclust):
    bright = np.arange(40) < np.arange(2, 30)[:, None, None]
    series = np.broadcast_to(np.where(bright, 200, 20), (28, 10, 40)).astype(np.uint8)
    tifffile.imwrite("a.tif", series, imagej=True, metadata={"axes": "TYX", "finterval": 2, "tunit": "s"})
    printed = segclust("run a.tif --threshold 100 -j 1").stdout
    rows = re.findall(r"^  (\d+) s +\S+% +(\S+)%$", printed, re.MULTILINE)
    assert rows == [(f"{2 * time}", f"{(time + 2) * 2.5:.1f}") for time in range(0, 28, 3)]


def test_a_series_gives_each_time_points_count(segclust, discs):
    tifffile.imwrite("a.tif", np.array([200 * (discs(count) > 0) for count in (1, 4)], np.uint8))
    printed = segclust("run a.tif --axes TYX --threshold 100 --objects bright -j 1").stdout
    assert re.findall(r"^  (\d) +\S+% +\S+% +(\d)$", printed, re.MULTILINE) == [("0", "1"), ("1", "4")]


def test_a_folders_lines_name_the_classes_and_give_a_scaled_diameter(segclust, discs):
    Path("in").mkdir()
    for name in "ab":
        Image.fromarray((200 * (discs(3) > 0)).astype(np.uint8)).save(f"in/{name}.png")
    printed = segclust("run in --threshold 100 --objects bright --pixel-size 2mm -j 1").stdout
    share, diameter = (discs(3) > 0).mean(), 4 * np.sqrt((discs(1) > 0).sum() / np.pi)
    assert f"{1 - share:.1%} up to 100, {share:.1%} over 100, 3 objects, d50 {diameter:.1f} mm" in printed


def test_class_numbers_are_called_not_comparable_only_where_that_matters(segclust, discs):
    Path("in").mkdir()
    for count in (2, 3):
        Image.fromarray((200 * (discs(count) > 0)).astype(np.uint8)).save(f"in/{count}.png")
    expected = {"-a fcm -c 2": True, "-a fcm -c 2 --objects 2": True, "-a fcm --objects bright": False}
    shutil.copytree("in", "masks")
    for options, is_warned in (expected | {"--threshold 100": False, "-c 2 --objects-from masks": False}).items():
        assert ("not comparable" in segclust(f"run in {options} -o out --force -j 1").output) == is_warned, options
        for name in ("summary.csv", "index.html"):
            is_excepted = "objects can be compared" in Path("out", name).read_text("utf-8")
            assert is_excepted == ("--objects" in options and not is_warned), options


def test_the_note_of_an_earlier_release_is_not_taken_for_the_users(segclust, stripes):
    stripes("in/a.png"), stripes("in/b.png")
    segclust("run in -c 3 -o out -j 1")
    summary = Path("out/summary.csv")
    text = summary.read_text()
    assert "Classes and their shares" in text
    summary.write_text(text.replace("Classes and their shares", "Class numbers"))
    segclust("run in -c 3 --shared --force -o out -j 1")
    assert "not comparable" not in summary.read_text()
