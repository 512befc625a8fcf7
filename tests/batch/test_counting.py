import csv
import json
from pathlib import Path

import numpy as np
import tifffile
from PIL import Image


def rows_of(path):
    return list(csv.DictReader(Path(path).read_text("utf-8-sig").splitlines()))


def test_objects_of_one_channel_are_measured_in_all(run, discs, read):
    truth = discs(3)
    Image.fromarray(np.dstack([truth * 10, 0 * truth, 20 + 200 * (truth > 0)]).astype(np.uint8)).save("a.png")
    np.save("marker.npy", truth * 1000.0)
    (report,) = run("a.png --channel blue --objects bright --measure marker.npy --save polygons --pixel-size 2um")
    area = 4 * np.count_nonzero(truth == 1)
    assert (report["clusters"], report["objects"]["count"], report["objects"]["median_area"]) == (2, 3, area)
    assert np.array_equal(read(report["outputs"]["objects"]), truth)
    assert report["measured"] == ["a.png: red", "a.png: green", "a.png: blue", "marker.npy"]
    rows = rows_of(report["outputs"]["measurements"])
    assert [(row["mean_1"], row["mean_4"]) for row in rows] == [("10", "1000"), ("20", "2000"), ("30", "3000")]
    assert len(json.loads(Path(report["outputs"]["polygons"]).read_text())["features"]) == 3


def test_a_batch_gathers_its_objects(run, segclust, discs):
    Path("in").mkdir()
    Image.fromarray(discs(2) > 0).save("in/=é, 1.png")
    tifffile.imwrite("in/b.tif", np.dstack([(discs(3) > 0) * np.uint8(200)] * 3))
    run("in --objects bright")
    assert [row["objects"] for row in rows_of("out/summary.csv")] == ["2", "3"]
    found = [(row["input"], row["object"], row["mean"], row["mean_3"]) for row in rows_of("out/objects.csv")]
    assert [row[:2] for row in found[:2]] == [("in/=é, 1.png", "1"), ("in/=é, 1.png", "2")]
    assert found[2:] == [("in/b.tif", number, "", "200") for number in "123"]
    Path("out/b_measurements.csv").write_text("object;area")
    assert "b_measurements.csv is missing or edited" in segclust("summary out").stderr
    run("in -c 2 --force")
    assert not Path("out/objects.csv").exists()


def test_counting_adds_to_a_result_but_replaces_no_other_count(run, discs):
    Image.fromarray(discs(2) > 0).save("a.png")
    run("a.png -c 2 --save uncertainty,polygons")
    (report,) = run("a.png -c 2 --objects 2 --resume")
    assert report["outputs"].keys() == {"labels", "uncertainty", "objects", "measurements", "preview", "report"}
    assert run("a.png -c 2 --objects 2 --resume")[0]["status"] == "skipped"
    assert "min_size" in run("a.png -c 2 --objects 2 --min-size 999", status=1)[0]["error"]
    (none,) = run("a.png -c 2 --objects 2 --min-size 999 --force")
    assert (none["objects"]["count"], rows_of("out/a_measurements.csv")) == (0, [])
    assert "no class 3" in run("a.png -c 2 --objects 3 --force", status=1)[0]["error"]
