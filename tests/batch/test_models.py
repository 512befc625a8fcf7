import csv
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from segclust import Model, teach

FIXTURES = Path(__file__).with_name("fixtures")


def test_a_shared_fit_gives_a_label_one_meaning(run, segclust, stripes, read):
    full, bright = stripes("in/full.png"), stripes("in/bright.png", levels=(120, 200)) + 1
    Path("in/a_cut.png").write_bytes(Path("in/full.png").read_bytes()[:200])
    Image.new("RGB", (8, 8)).save("in/a_colour.png")
    colour, cut, *_ = run("in -c 3 --shared --save-model fit.json", status=1)
    assert "the model is for 1 channel" in colour["error"]
    assert "damaged" in cut["error"]
    assert np.array_equal(read("out/full_labels.png"), full)
    assert np.array_equal(read("out/bright_labels.png"), bright)
    assert "not comparable" not in Path("out/summary.csv").read_text()

    dark = stripes("dark.png", levels=(40, 120))
    segclust("run dark.png --model fit.json")
    assert np.array_equal(read("segclust_out/auto_c3/dark_labels.png"), dark)
    assert "clusters 3, not 4" in segclust("run dark.png --model fit.json -c 4", status=2).stderr


def test_keeping_a_fit_changes_no_label_and_loses_no_other_fit(run, segclust, stripes, read):
    stripes("a.png", levels=(40, 48, 56))
    run("a.png -c 3")
    labels = read("out/a_labels.png")
    for _ in range(2):
        run("a.png -c 3 --save-model fit.json")
    run("a.png --model fit.json -o applied")
    assert np.array_equal(read("out/a_labels.png"), labels)
    assert np.array_equal(read("applied/a_labels.png"), labels)
    assert "--force" in segclust("run a.png -c 2 --save-model fit.json", status=1).stderr
    assert len(json.loads(Path("fit.json").read_text())["centres"]) == 3


def test_resume_notices_that_the_shared_fit_has_changed(run, stripes):
    stripes("in/a.png")
    run("in -c 3 --shared")
    assert run("in -c 3 --shared --resume")[0]["status"] == "skipped"
    stripes("in/b.png", levels=(50, 130, 210))
    assert run("in -c 3 --shared --resume")[0]["status"] == "ok"


def test_a_model_does_not_say_where_the_weights_of_a_network_lie(tmp_path):
    image = np.kron([[10, 200]], np.ones((8, 8)))
    marks = np.zeros(image.shape, int)
    marks[:, 2], marks[:, 13] = 1, 2
    teach([image], [marks], weights=str(tmp_path / "secret")).save("m.json")
    assert "secret" not in Path("m.json").read_text()
    assert np.array_equal(Model.load("m.json").label(image), 1 + (image > 10))


def test_normalize_undoes_a_drift(run, stripes, read):
    truth = stripes("a.png", shape=(60, 90))
    stripes("faded.png", shape=(60, 90), levels=(100, 140, 180))
    run("a.png -c 3 --save-model fit.json")
    (report,) = run("faded.png --model fit.json --normalize")
    assert report["drift"] == {"gain": [pytest.approx(0.5, abs=0.02)], "offset": [pytest.approx(80, abs=2)]}
    assert np.mean(read("out/faded_labels.png") == truth) > 0.99


def test_a_format_1_model_still_applies(run, stripes, read):
    truth = stripes("a.png", seed=5)
    run(f"a.png --model '{FIXTURES / 'model_1.json'}'")
    assert np.array_equal(read("out/a_labels.png"), truth)


def test_a_format_1_report_is_still_gathered_and_still_written(run, segclust, stripes):
    Path("old").mkdir()
    shutil.copy(FIXTURES / "stripes_report.json", "old")
    segclust("summary old")
    (row,) = csv.DictReader(Path("old/summary.csv").read_text().splitlines())
    assert (row["input"], row["area_2"], round(float(row["centre_3"]))) == ("stripes.png", "1152.0", 200)
    stripes("a.png")
    assert json.loads(Path("old/stripes_report.json").read_text()).keys() <= run("a.png -c 3")[0].keys()


def test_a_doubt_about_drift_names_its_image(segclust, stripes):
    stripes("in/a.png", shape=(48, 72), levels=(60, 120, 180))
    stripes("in/b.png", shape=(48, 72), levels=(60, 120, 180), seed=1)
    stripes("in/c.png", shape=(48, 72), levels=(90, 150))
    (line,) = segclust("run in -c 3 -j 1 --shared --normalize").stderr.splitlines()
    assert line.startswith("Warning: in/c.png: the image lacks a class")
