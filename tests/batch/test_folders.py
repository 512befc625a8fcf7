import csv
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pydicom
import pytest
import tifffile

from segclust.batch.inputs import find_inputs


def touch(*names):
    for name in names:
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).touch()


def names(*arguments, **options):
    return [item.name for item in find_inputs(arguments, **options)]


def summary(folder="out"):
    with Path(folder, "summary.csv").open(encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


def test_a_search_finds_only_the_users_images():
    touch("in/b10.PNG", "in/b2.v1.Tif", "in/sub [1]/画 像.nii.gz", "in/.hidden.png", "in/._b10.PNG", "in/Thumbs.db")
    touch("in/.git/a.png", "in/__MACOSX/a.png", "in/segclust_out/a.png", "in/results/a.png", "in/notes.txt")
    touch("in/old/a_labels.png", "in/old/a_report.json", "in/mine_labels.png")
    Path("in/sub [1]/loop").symlink_to("..")
    assert names("in", pass_over=[Path("in/results")]) == ["b2.v1", "b10", "mine_labels", "sub [1]/画 像"]
    assert names("in/sub [1]/*.gz") == ["画 像"]
    assert names("in/*/a.png", pass_over=[Path("in/results")]) == [""]
    assert names("in/results/a.png", "in/./results/a.png", pass_over=[Path("in/results")]) == ["a"]


@pytest.mark.parametrize(
    ("files", "arguments", "expected"),
    [
        ("in/a.png in/a.jpg in/b.png", "in", "a_jpg a_png b"),
        ("in/a.png in/a.jpg in/a_png.tif", "in", "a_jpg a_png a_png_2"),
        ("x/scan.png y/scan.png", "x/scan.png y/scan.png", "x/scan y/scan"),
        ("x/scan.png y/scan.png", "*/scan.png", "x/scan y/scan"),
        ("x/in/d/a.png y/in/d/a.png y/in/b.png", "x/in y/in", "x/in/d/a b y/in/d/a"),
    ],
)
def test_no_two_inputs_share_a_name(files, arguments, expected):
    touch(*files.split())
    assert names(*arguments.split()) == expected.split()


def test_a_damaged_file_is_reported_and_the_rest_go_on(run, segclust, stripes):
    stripes("=sum(1).png")
    stripes("z é.png", levels=(40, 100))
    Path("bad.png").write_text("no picture")
    assert [report["status"] for report in run(". -c 2 --pixel-size 2um", status=1)] == ["ok", "failed", "ok"]
    formula, plain, bad = summary()
    assert formula["input"] == "'=sum(1).png"
    assert (plain["input"], plain["share_1"], plain["area_1"], plain["unit"]) == ("z é.png", "0.5", "1728.0", "um")
    assert float(plain["centre_2"]) == pytest.approx(100, abs=1)
    assert "--shared" in plain["note"]
    assert (bad["status"], bad["error"][:8]) == ("failed", "bad.png:")
    assert "--shared" in segclust("summary out").stderr
    assert len(summary()) == 3


@pytest.mark.parametrize("out", ["in", "in/results"])
def test_results_among_the_inputs_are_not_segmented(run, stripes, out):
    stripes("in/a.png")
    for argument in ("in", "in", "'in/**/*.png'"):
        assert [report["input"] for report in run(f"{argument} -c 3 -o {out} --save segmented --objects 3")] == [
            "in/a.png"
        ]


def test_processes_give_the_labels_of_one_core(run, stripes, contents):
    for number in range(5):
        stripes(f"in/{number}.png", levels=(40, 50, 60), seed=number)
    Path("in/2.png").write_text("no picture")
    run("in -c 3", status=1)
    alone = {name: data for name, data in contents("out").items() if name.endswith(".png")}
    shutil.rmtree("out")
    assert [report["input"] for report in run("in -c 3 -j 2", status=1)] == [f"in/{n}.png" for n in range(5)]
    assert len(alone) == 8
    assert alone.items() <= contents("out").items()


def test_slices_are_stacked_in_natural_order(run, stripes):
    for number, level in ((1, 40), (2, 120), (10, 200)):
        stripes(f"cells/z{number}.png", levels=(level,))
        stripes(f"masks/m{number}.png", levels=(100,))
    (report,) = run("cells --stack -c 3 --mask masks")
    assert report["outputs"]["labels"] == "out/cells_labels.tif"
    assert np.array_equal(tifffile.imread("out/cells_labels.tif"), np.broadcast_to([[[1]], [[2]], [[3]]], (3, 24, 36)))


def test_a_series_is_measured_frame_by_frame(segclust):
    movie = np.full((3, 10, 10), 40, np.uint8)
    for frame, rows in enumerate((1, 2, 6)):
        movie[frame, :rows] = 200
    tifffile.imwrite("movie.tif", movie, imagej=True, metadata={"axes": "TYX"})
    page = segclust("run movie.tif -c 2 --pixel-size 2um -o out").stdout
    rows = np.genfromtxt("out/movie_frames.csv", delimiter=",", names=True)[1::2]
    assert rows[["time", "class", "pixels", "share", "area"]].tolist() == [
        (0, 2, 10, 0.1, 40),
        (1, 2, 20, 0.2, 80),
        (2, 2, 60, 0.6, 240),
    ]
    assert ["2", "30.0%", "30", "120", "200"] in [line.split() for line in page.splitlines()]
    segclust("summary out")
    assert (summary()[0]["area_2"], summary()[0]["time_points"]) == ("120.0", "3")


def test_a_time_series_gets_one_fit(run):
    movie = np.array([40, 120, 200], np.uint8)[[[[0, 1]], [[1, 2]]]].repeat(8, 1).repeat(8, 2)
    tifffile.imwrite("movie.tif", movie, imagej=True, metadata={"axes": "TYX"})
    run("movie.tif -c 3 --save regions")
    assert np.array_equal(tifffile.imread("out/movie_labels.tif"), movie // 80 + 1)
    rows = np.loadtxt("out/movie_regions.csv", delimiter=",", skiprows=1, usecols=(0, 1, 2, 3))
    assert rows.tolist() == [[1, 0, 1, 64], [2, 0, 2, 64], [3, 1, 2, 64], [4, 1, 3, 64]]


@pytest.mark.skipif(not shutil.which("bash"), reason="the script needs bash")
def test_the_shell_loop(stripes, sample_images):
    stripes("my scans/a.PNG")
    stripes("my scans/day 2/a.png")
    script = sample_images.parent / "scripts/segment_folder.sh"
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    subprocess.run([script, "my scans", "out", "-c", "3"], check=True, env=os.environ | {"PATH": path})
    assert [row["report"] for row in summary()] == ["a_report.json", "day 2/a_report.json"]


@pytest.mark.parametrize("chosen", ["'cells/*_a.png'", "cells/z10_a.png cells/z1_a.png cells/z2_a.png"])
def test_a_stack_holds_just_the_slices_that_were_asked_for(run, stripes, chosen):
    for depth in (1, 2, 10):
        stripes(f"cells/z{depth}_a.png", seed=depth)
        stripes(f"cells/z{depth}_b.png", levels=(20, 60, 100), seed=depth)
    (report,) = run(f"{chosen} --stack -c 3")
    assert (report["shape"], report["outputs"]["labels"]) == ([3, 24, 36], "out/cells_labels.tif")
    assert np.allclose(np.ravel(report["centres"]), (40, 120, 200), atol=2)
    (other,) = run("'cells/*_b.png' --stack -c 3", status=1)
    assert "z1_a.png to z10_a.png" in other["error"]


def test_dicom_files_need_no_suffix(run):
    Path("ct").mkdir()
    scan = pydicom.dcmread(Path(pydicom.__file__).parent / "data/test_files/CT_small.dcm")
    for name in ("1.2.840.7", "1.2.840.8", "IM0001", "DICOMDIR"):
        scan.ImagePositionPatient[2] += 5
        scan.save_as(f"ct/{name}")
    Path("ct/README").write_text("no image " * 50)
    names = [report["outputs"]["labels"] for report in run("ct -c 2")]
    assert names == ["out/1.2.840.7_labels.tif", "out/1.2.840.8_labels.tif", "out/IM0001_labels.tif"]
    assert run("ct/IM0001 -c 2")[0]["shape"] == [128, 128]
    (volume,) = run("ct --stack -c 2")
    assert (volume["shape"], volume["pixel_size"][0]) == ([3, 128, 128], 5)


def test_a_folder_that_cannot_be_searched_does_not_stop_the_others(run, stripes, monkeypatch):
    def scandir(path, real=os.scandir):
        if path == "in/locked":
            raise PermissionError(13, "Permission denied", path)
        return real(path)

    for name in ("a", "locked/b", "open/c"):
        stripes(f"in/{name}.png")
    monkeypatch.setattr(os, "scandir", scandir)
    statuses = {report["input"]: report["status"] for report in run("in -c 3", status=1)}
    assert statuses == {"in/a.png": "ok", "in/open/c.png": "ok", "in/locked": "failed"}


def test_band_files_are_the_channels_of_one_image(run, stripes, read):
    truth = stripes("scene/x_B2.png")
    stripes("scene/x_B10.png", levels=(90,))
    stripes("scene/x_B3.png", levels=(50,))
    (report,) = run("scene --as-channels -c 3")
    np.testing.assert_allclose(report["centres"][0], [40, 50, 90], atol=1)
    assert np.array_equal(read(report["outputs"]["labels"]), truth)
    assert not Path("out/summary.csv").exists()
    assert "results of" in run("scene/x_B2.png scene/x_B3.png --as-channels -c 3", status=1)[0]["error"]


def test_each_scene_of_a_file_is_an_input(run, monkeypatch):
    with tifffile.TiffWriter("wells.tif") as file:
        for rows in (8, 12):
            file.write(np.eye(rows, dtype=np.uint8))
    assert run("wells.tif --scene 2")[0]["outputs"]["labels"] == "out/wells_s2_labels.tif"
    monkeypatch.setattr("segclust.io.scene_names", lambda path: ("A1", "B1"), raising=False)
    assert [(report["scene"], report["shape"][0]) for report in run("wells.tif")] == [("1", 8), ("2", 12)]
    assert [row["scene"] for row in summary()] == ["1", "2"]
    assert run("wells.tif --scene B1 --resume")[0]["status"] == "skipped"


def test_a_refused_run_leaves_the_tables_as_they_were(segclust, stripes):
    stripes("in/a.png"), stripes("in/b.png")
    segclust("run in -c 3 --objects 3 -o out -j 1")
    before = [Path("out", name).read_bytes() for name in ("summary.csv", "objects.csv")]
    assert "other settings" in segclust("run in -c 2 --objects 2 -o out -j 1", 1).stderr
    assert [Path("out", name).read_bytes() for name in ("summary.csv", "objects.csv")] == before


def test_objects_may_be_added_to_a_call_that_saves_its_model(run, stripes):
    stripes("a.png")
    run("a.png -c 3 --save-model m.json")
    assert run("a.png -c 3 --save-model m.json --objects 3")[0]["objects"]["count"] == 1
