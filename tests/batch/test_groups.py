"""A sheet about the images gives each group's mean and interval, and a series gives its time course."""

import csv
import shutil
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
import tifffile
from scipy import stats

from segclust.batch import grouping, outputs
from segclust.batch.plate_layout import match_images, read_layout
from segclust.core.errors import SegclustError
from segclust.plots import time_course

COUNTS = {"a1": 1, "a2": 2, "a3": 2, "b1": 4, "b2": 5, "c1": 3}
LAYOUT = "image,treatment,note\na1.tif,control,x\na2,control,\nA3,control,\nb*,=drug $1,\nz9,control,\n"


def table(path):
    with Path(path).open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def picture(numbers, brightness=200):
    return (30 + (brightness - 30) * (numbers > 0) + np.random.default_rng(0).normal(0, 3, numbers.shape)).astype("u1")


@pytest.fixture
def plate(discs):
    Path("in").mkdir()
    for name, count in COUNTS.items():
        tifffile.imwrite(f"in/{name}.tif", picture(discs(count), 150 + 10 * count))
    Path("layout.csv").write_text(LAYOUT)


@pytest.fixture
def unplotted(monkeypatch):
    monkeypatch.setattr(grouping, "plot_groups", lambda path, *_: path.touch())


def test_the_image_is_the_unit_of_a_groups_interval(segclust, plate):
    result = segclust("run in --objects bright -j 1 -o out --groups layout.csv --by Treatment")
    assert "z9 (row 6)" in result.stderr and "no row in layout.csv: in/c1.tif" in result.stderr
    found = {(row["group"], row["measure"]): row for row in table("out/groups.csv")}
    for group, counts in (("control", [1, 2, 2]), ("'=drug $1", [4, 5])):
        row = found[group, "objects"]
        interval = stats.ttest_1samp(counts, 0).confidence_interval()
        assert [float(row[name]) for name in ("n", "mean", "ci_low", "ci_high")] == pytest.approx(
            [len(counts), np.mean(counts), *interval]
        )
    objects = table("out/objects.csv")
    means = [np.mean([float(row["mean"]) for row in objects if name in row["input"]]) for name in ("b1", "b2")]
    assert float(found["'=drug $1", "per_object_mean"]["mean"]) == pytest.approx(np.mean(means))
    assert [row["layout_note"] for row in table("out/summary.csv")] == ["x", "", "", "", "", ""]
    assert (
        Path("out/groups.pdf").read_bytes().startswith(b"%PDF") and "groups.svg" in Path("out/index.html").read_text()
    )


def test_the_groups_follow_later_calls_and_layouts(segclust, plate, discs, unplotted):
    segclust("run in --objects bright -j 1 -o out --groups layout.csv")
    assert not Path("out/groups.csv").exists()
    segclust("summary out --by treatment")
    tifffile.imwrite("in/b1.tif", picture(discs(1)))
    segclust("run in/b1.tif --objects bright -o out")
    assert [row["mean"] for row in table("out/groups.csv") if row["measure"] == "objects"][1] == "3.0"
    Path("layout.csv").write_text("image,day\nc1,Monday\n")
    segclust("summary out --groups layout.csv")
    (row,) = (row for row in table("out/groups.csv") if row["measure"] == "objects")
    assert list(row.values()) == ["Monday", "objects", "1", "3.0", "", ""]
    assert "treatment" not in table("out/summary.csv")[0] and not list(Path("out").glob("*earlier*"))


def test_mistakes_are_named_before_any_work_and_nothing_is_lost(segclust, plate, unplotted):
    assert "treatment, layout_note" in segclust("run in -o out --groups layout.csv --by tretment", 2).stderr
    assert "--groups" in segclust("run in -o out --by treatment", 2).stderr
    assert not Path("out").exists()
    segclust("run in -c 2 -j 1 -o out")
    shutil.copy("layout.csv", "out/groups.csv")
    assert "overwrite" in segclust("summary out --groups out/groups.csv --by treatment --force", 1).stderr
    assert "--force" in segclust("summary out --groups layout.csv --by treatment", 1).stderr
    assert Path("out/groups.csv").read_text() == LAYOUT
    segclust("summary out --groups layout.csv --by treatment --force")
    Path("out/summary.csv").write_text(Path("out/summary.csv").read_text().replace("control", "typed in"))
    segclust("summary out")
    assert "typed in" in Path("out/summary_earlier_1.csv").read_text()


def test_sizes_in_different_units_are_not_averaged(segclust, plate, unplotted):
    segclust("run in/a1.tif --objects bright -o out --pixel-size 2um")
    result = segclust("run in/a2.tif --objects bright -o out --groups layout.csv --by treatment")
    measures = {row["measure"] for row in table("out/groups.csv")}
    assert "different units" in result.stderr and {"objects", "share_2"} <= measures
    assert not any(word in name for name in measures for word in ("area", "diameter", "perimeter", "axis"))


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("image;Größe;dose\r\na.png;groß, alt;0,5\r\n", "cp1252"),
        ("Plate 3, March\n\n\tImage \tGröße\tdose\n\t\t\t\n\ta.png\tgroß, alt \t0,5\n", "utf-16"),
        ('Image list\nGröße,File name,dose,,\n"groß, alt",a.png,"0,5",,\n,,,,\n', "utf-8-sig"),
    ],
)
def test_a_layout_however_it_was_saved(text, encoding):
    Path("layout.csv").write_bytes(text.encode(encoding))
    (row,) = read_layout(Path("layout.csv")).rows
    assert (row.image, row.cells) == ("a.png", {"Größe": "groß, alt", "dose": "0,5"})


def test_a_layout_without_its_key_lists_its_columns():
    Path("layout.csv").write_text("The image list\nwell;drug name\nA1;none\n")
    with pytest.raises(SegclustError, match="no column called image, but only: well, drug name"):
        read_layout(Path("layout.csv"))


def test_which_rows_an_image_gets():
    rows = ["*ctrl*,,above", "day1\\a.png,,path", "a,,stem", "7,,zeros", "x[1].png,,brackets", "m,2,scene", "m,,file"]
    Path("layout.csv").write_text("\n".join(["image,scene,kind", *rows, "p*,,one", "*q,,other", "pq1,,named"]))
    names = ["day1/A.png", "day2/a.png", "007.png", "x[1].png", "b.png", "pq.png", "pq1.png"]
    reports = [{"input": f"/ctrl/{name}"} for name in names] + [{"input": "m.czi", "scene": each} for each in "12"]
    matches = match_images(read_layout(Path("layout.csv")), reports)
    kinds = [cells.get("kind") for cells in matches.cells]
    assert kinds == ["path", "stem", "zeros", "brackets", None, "", "named", "file", "scene"]
    assert matches.unmatched_images == [4] and [row.image for row in matches.unmatched_rows] == ["*ctrl*"]
    assert [number for number, *_ in matches.contradicted_images] == [5]


def test_a_series_is_plotted_in_its_own_time_and_previewed_with_its_first_shares(segclust, discs, monkeypatch):
    series, drawn, legends = np.stack([discs(count) for count in (1, 3, 5)]), [], []
    metadata = {"axes": "TYX", "finterval": 15, "tunit": "min"}
    tifffile.imwrite("movie.tif", picture(series), imagej=True, metadata=metadata)
    figure, preview = time_course.figure, outputs.preview_png

    def watched(*arguments):
        with figure(*arguments) as canvas:
            drawn.append(canvas)
            yield canvas

    monkeypatch.setattr(time_course, "figure", contextmanager(watched))
    monkeypatch.setattr(outputs, "preview_png", lambda *given: legends.append(given[1]) or preview(*given))
    segclust("run movie.tif --objects bright -j 1 -o out")
    shares, counts = drawn[0].axes
    truth = (series > 0).mean(axis=(1, 2))
    assert counts.lines[0].get_xydata().tolist() == [[0, 1], [15, 3], [30, 5]] and counts.get_xlabel() == "time (min)"
    assert shares.lines[1].get_ydata() == pytest.approx(100 * truth)
    assert legends[0][1]["share"] == pytest.approx(truth[0]) and Path("out/movie_timecourse.png").exists()
    assert [float(row["elapsed"]) for row in table("out/movie_frames.csv")[::2]] == [0, 15, 30]


def test_groups_that_look_like_one_are_named(segclust, plate, unplotted):
    Path("layout.csv").write_text("image;dose\na1;0.5 mM\na2;0,50mM\na3;0.5 mM\u200b\nb*;5 mM\nc1;-5 mM\n", "utf-8")
    result = segclust("run in -a fcm -c 2 -j 1 -o out --groups layout.csv")
    assert "look like one: 0.5 mM and 0,50mM.\n" in result.stderr
