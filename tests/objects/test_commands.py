"""Objects through the command line."""

import csv
import json
import shlex
from pathlib import Path

import numpy as np
import pytest
import tifffile
from click.testing import CliRunner
from PIL import Image
from rasterio.features import rasterize

import segclust
from segclust.cli import cli
from segclust.plots.preview import DROPPED_COLOUR


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def invoke(line, status=0):
        result = CliRunner().invoke(cli, shlex.split(f"{line} -o out -j 1"), catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result

    return invoke


@pytest.fixture
def cells(balls, photographed):
    """Saves four nuclei, of which two have a marker in them and round them, and one has a spot."""
    nuclei = balls((70, 180), [(35, 25 + 43 * index, 12) for index in range(4)])
    marked = balls(nuclei.shape, [(35, 25, 19), (35, 68, 19)]) > 0
    spot = balls(nuclei.shape, [(33, 112, 1.5)])
    planes = {"DAPI": 200 * (nuclei > 0), "GFP 488": 80 * marked + 300 * spot}

    def save(path, names):
        Path(path).parent.mkdir(exist_ok=True)
        stack = np.uint16([photographed(20 + planes[name], noise=2, blur=0.7) for name in names])
        metadata = {"axes": "CYX", "Channel": {"Name": names}, "PhysicalSizeX": 0.5, "PhysicalSizeY": 0.5}
        tifffile.imwrite(path, stack, ome=True, metadata=metadata)
        return nuclei

    return save


def rows(path):
    return list(csv.DictReader(Path(path).read_text(encoding="utf-8-sig").splitlines()))


def test_a_column_means_one_channel_in_every_file(run, cells):
    cells("in/a.ome.tif", ["DAPI", "GFP 488"]), cells("in/b.ome.tif", ["GFP 488", "DAPI"])
    options = "--channel dapi --objects bright --ring 2um --spots 'gfp 488' --positive 'ring_mean_GFP_488>60'"
    assert "2 positive (50.0%)" in run(f"run in {options} --diameter 8-16um").stdout
    table = rows("out/objects.csv")
    assert [(row["positive"], row["spots"]) for row in table] == [("1", "0"), ("1", "0"), ("0", "1"), ("0", "0")] * 2
    assert [float(row["ring_mean_GFP_488"]) for row in table] == pytest.approx([100, 100, 20, 20] * 2, abs=1)
    for row in rows("out/summary.csv"):
        assert (row["positive_share"], row["spots"], row["dropped"]) == ("0.5", "1", "0")
        assert float(row["d50"]) == pytest.approx(12, abs=0.5)
    (spot,) = rows("out/b_spots.csv")
    assert [float(spot[name]) for name in ("object", "centroid_x", "centroid_y")] == pytest.approx(
        [3, 56, 16.5], abs=0.1
    )

    result = segclust.segment(segclust.read("in/b.ome.tif"), 2, channel="DAPI")
    found = result.objects(ring="2um", spots=1, positive="ring_mean_1>60")
    assert list(found.table) == list(rows("out/b_measurements.csv")[0])
    left_to_right = np.argsort(found.table["centroid_x"])
    assert found.table["positive"][left_to_right].tolist() == [True, True, False, False]


def test_a_misspelt_column_lists_the_real_ones_and_writes_nothing(run, cells):
    cells("a.ome.tif", ["DAPI", "GFP 488"])
    (line,) = run("run a.ome.tif --objects bright --positive 'mean_GPF>5'", status=1).stderr.splitlines()
    assert "mean_GPF" in line and "mean_GFP_488" in line
    assert "1 (DAPI), 2 (GFP 488)" in run("run a.ome.tif --objects bright --spots RFP", status=1).stderr
    assert not list(Path("out").glob("a_*"))


def test_objects_from_another_program(run, cells):
    given = np.uint16([0, 900, 7, 7, 31])[cells("a.ome.tif", ["DAPI", "GFP 488"])]
    given[33:36, 66:69] = 0
    Image.fromarray(given).save("masks.png")
    report = json.loads(run("run a.ome.tif --objects-from masks.png --spots 2 --save polygons --json").stdout)
    assert np.array_equal(tifffile.imread(report["outputs"]["objects"]), given)
    table = rows(report["outputs"]["measurements"])
    assert [(row["object"], row["spots"]) for row in table] == [("7", "1"), ("31", "0"), ("900", "0")]
    features = json.loads(Path(report["outputs"]["polygons"]).read_text())["features"]
    assert [each["geometry"]["type"] for each in features] == ["MultiPolygon", "Polygon", "Polygon"]
    drawn = rasterize([(each["geometry"], each["properties"]["object"]) for each in features], given.shape)
    assert np.array_equal(drawn, given)
    assert "Leave out --objects" in run("run a.ome.tif --objects-from masks.png --objects 2", status=2).stderr


def test_what_is_dropped_is_shown_and_said(run, balls):
    scene = balls((60, 150), [(30, 25, 12), (30, 60, 12), (30, 115, 22)])
    Image.fromarray(np.uint8(40 + 150 * (scene > 0))).save("a.png")
    output = run("run a.png --objects bright --diameter 15-30").stdout
    assert f"1 dropped ({np.mean(scene[scene > 0] == 3):.1%} of the foreground)" in output
    left, top, width, height = json.loads(Path("out/a_report.json").read_text())["preview_views"]["outlines"]
    view = np.array(Image.open("out/a_preview.png").convert("RGB"))[top : top + height, left : left + width]
    view = view[:: height // 60, :: width // 150]
    is_red = (view == DROPPED_COLOUR).all(axis=-1)
    assert is_red.any() and (scene[is_red] == 3).all()
    assert len({tuple(view[30, x]) for x in (5, 25, 60)}) == 3


def test_try_gives_each_suggestion_the_count_of_its_own_options(run, cells):
    cells("a.ome.tif", ["DAPI", "GFP 488"])
    lines = run("try a.ome.tif --channel DAPI --objects bright --json").stdout.splitlines()
    first, last = json.loads(lines[0]), json.loads(lines[-1])
    again = json.loads(run(f"run a.ome.tif {shlex.join(last['options'])} --json").stdout)
    assert first["objects"]["count"] == 4 and last["objects"] == again["objects"]
    assert "4 objects" in run("try a.ome.tif --channel DAPI --objects bright").stdout
