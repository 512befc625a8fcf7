import csv
import errno
import gc
import os
import subprocess
import sys
import weakref
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import tifffile

from segclust.batch.call import Call
from segclust.batch.request import Request
from segclust.parallel.workers import Workers
from segclust.segmentation.fit import fit
from segclust.segmentation.settings import Settings


def statuses(reports):
    return [report["status"] for report in reports]


@pytest.mark.parametrize(
    ("second", "named"),
    [("y/scan.png -c 3", "x/scan.png"), ("x/scan.png -c 2", "clusters was 3"), ("x/scan.png -c 3 -m 2", "m was not")],
)
def test_another_source_or_setting_needs_force(run, stripes, contents, second, named):
    stripes("x/scan.png")
    stripes("y/scan.png", seed=1)
    run("x/scan.png -c 3 --save regions")
    before = contents("out")
    (refused,) = run(second, status=1)
    assert named in refused["error"]
    assert "--force" in refused["error"]
    assert contents("out") == before
    Path("out/scan_report.json").rename("report")
    assert "--force" in run(second, status=1)[0]["error"]
    Path("report").rename("out/scan_report.json")
    run(f"{second} --force")
    assert set(before) - set(contents("out")) == {"out/scan_regions.csv"}


def test_a_rerun_keeps_extras_until_they_are_stale(run, stripes):
    stripes("a.png")
    run("a.png -c 3 --save regions")
    (report,) = run(f"{Path('a.png').resolve()} -c 3 -a AUTO -j 2 --memory 1G --save segmented")
    assert Path(report["outputs"]["regions"]).exists()
    stripes("a.png", seed=1)
    run("a.png -c 3")
    assert sorted(path.name for path in Path("out").iterdir()) == ["a_labels.png", "a_preview.png", "a_report.json"]


def test_objects_may_be_added_to_a_result_whose_extras_then_go_stale(run, stripes):
    stripes("a.png")
    run("a.png -c 2 --save memberships")
    (report,) = run("a.png -c 2 --objects bright")
    assert Path(report["outputs"]["objects"]).exists()
    assert not list(Path("out").glob("*memberships*"))
    assert run("a.png -c 2 --objects bright --resume")[0]["status"] == "skipped"


def test_resume_does_what_is_missing_or_changed(run, stripes):
    for name in "abcdf":
        stripes(f"in/{name}.png")
    run("in -c 3")
    stripes("in/b.png", seed=1)
    Path("out/c_labels.png").unlink()
    stripes("in/e.png")
    Path("out/f_report.json").unlink()
    assert statuses(run("in -c 3 --resume")) == ["skipped", "ok", "ok", "skipped", "ok", "ok"]
    assert statuses(run("in/a.png -c 3 --resume --save regions")) == ["ok"]
    assert statuses(run("in/a.png -c 3 --resume --save regions --pixel-size 2nm")) == ["ok"]
    Path("out").rename("moved")
    (report,) = run("in/d.png -c 3 --resume -o moved")
    assert (report["status"], report["outputs"]["labels"]) == ("skipped", "moved/d_labels.png")


def test_the_users_files_are_not_overwritten(run, segclust, stripes):
    stripes("a.png")
    stripes("a_labels.png")
    Path("summary.csv").write_text("my,table")
    original = Path("a_labels.png").read_bytes()
    assert "--force" in run("a.png -c 3 -o .", status=1)[0]["error"]
    assert "overwrite the input" in run("a.png -c 3 -o . --force --mask a_labels.png", status=1)[0]["error"]
    assert "summary.csv" in segclust("summary .", status=1).stderr
    assert Path("summary.csv").read_text() == "my,table"
    assert statuses(run("a.png a_labels.png -c 3 -o . --force", status=1)) == ["failed", "ok"]
    assert (
        "overwrite an input"
        in segclust("run a.png -c 3 --save-model a_labels.png --mask a_labels.png --force", 1).stderr
    )
    assert Path("a_labels.png").read_bytes() == original


def test_a_full_disk_leaves_nothing_half_written(run, stripes, monkeypatch):
    write = Path.write_bytes

    def fill_up(path, data):
        if path.suffix != ".json":
            return write(path, data)
        write(path, data[:50])
        raise OSError(errno.ENOSPC, "No space left on device")

    stripes("a.png")
    run("a.png -c 3 --save regions")
    Path("truth.png").write_bytes(Path("out/a_labels.png").read_bytes())
    with monkeypatch.context() as patch:
        patch.setattr(Path, "write_bytes", fill_up)
        assert "No space left" in run("a.png -c 3 --truth truth.png", status=1)[0]["error"]
    assert not list(Path("out").glob("*.json"))
    assert statuses(run("a.png -c 3 --resume")) == ["ok"]
    assert Path("out/a_regions.csv").exists()
    assert not list(Path("out").glob(".*"))


def test_resume_after_a_kill(run, stripes, read):
    script = """
import gc
import os
import weakref
from pathlib import Path
from segclust.cli import main
Path.replace = lambda draft, path: os._exit(9) if path.suffix == ".json" else draft.rename(path)
main()
"""
    stripes("a.png")
    run("a.png -c 3")
    truth = stripes("a.png", levels=(200, 120, 40))
    killed = subprocess.run([sys.executable, "-c", script, *["run", "a.png", "-c", "3", "-o", "out"]])
    assert killed.returncode == 9
    assert not Path("out/a_report.json").exists()
    assert statuses(run("a.png -c 3 --resume")) == ["ok"]
    assert (read("out/a_labels.png") == 4 - truth).all()
    assert not list(Path("out").glob(".*"))


@pytest.mark.skipif(sys.platform == "win32", reason="there are no locks there")
def test_of_two_sources_that_race_for_a_name_one_is_refused(stripes):
    def segment(folder):
        ((_, report),) = Call([f"{folder}/scan.png"], Request(Settings.parse("auto", 3), Path("out"))).run(Workers())
        return report

    for folder in "wxyz":
        stripes(f"{folder}/scan.png")
    with ThreadPoolExecutor(4) as pool:
        assert sorted(statuses(pool.map(segment, "wxyz"))) == ["failed", "failed", "failed", "ok"]


def save_envi(name, values):
    values.astype(np.uint8).tofile(name)
    fields = f"samples = {values.shape[1]}\nlines = {len(values)}\nbands = 1\ndata type = 1\ninterleave = bsq"
    Path(name).with_suffix(".hdr").write_text(f"ENVI\n{fields}\nbyte order = 0\n")


def test_a_file_that_a_header_leads_to_counts_as_an_input(run, segclust, stripes, read, contents):
    truth = stripes("slices/z1.png")
    stripes("slices/z2.png")
    save_envi("a.img", truth * 50)
    save_envi("mask.img", truth > 0)
    before = contents(".")
    for given, victim in (
        ("slices --stack", "slices/z2.png"),
        ("a.hdr", "a.img"),
        ("a.hdr --mask mask.hdr", "mask.img"),
    ):
        assert "overwrite an input" in segclust(f"run {given} --save-model {victim} --force", 1).stderr
    assert contents(".") == before

    run("slices/z1.png -c 2 --mask mask.hdr")
    (truth > 1).astype(np.uint8).tofile("mask.img")
    assert statuses(run("slices/z1.png -c 2 --mask mask.hdr --resume")) == ["ok"]
    assert np.array_equal(read("out/z1_labels.png"), truth - 1)


def test_resume_notices_slices_that_swapped_names(run):
    Path("cells").mkdir()
    for name, level in (("z1", 10), ("z2", 200)):
        np.save(f"cells/{name}.npy", np.full((8, 8), level, np.uint8))
        os.utime(f"cells/{name}.npy", (0, 0))
    run("cells --stack -c 2")
    for old, new in (("z1", "spare"), ("z2", "z1"), ("spare", "z2")):
        Path(f"cells/{old}.npy").rename(f"cells/{new}.npy")
    run("cells --stack -c 2 --resume")
    assert tifffile.imread("out/cells_labels.tif")[:, 0, 0].tolist() == [2, 1]


def test_an_input_that_is_saved_again_meanwhile_gives_no_result(stripes):
    def save_again(tiles, count):
        stripes("a.png", seed=1)
        return tiles

    stripes("a.png")
    ((_, report),) = Call(["a.png"], Request(Settings.parse("auto", 3), Path("out"))).run(Workers(), save_again)
    assert "changed while it was being read" in report["error"]
    assert not list(Path("out").iterdir())


def summary(folder="out"):
    return list(csv.DictReader(Path(folder, "summary.csv").read_text().splitlines()))


def test_a_summary_follows_an_image_that_is_done_again(run, stripes):
    for name in ("a", "day/b"):
        stripes(f"in/{name}.png")
    Path("in/bad.png").touch()
    run("in -c 3", status=1)
    run("in/a.png -c 2 --force")
    run("in/day/b.png -c 4 --force -o out/day")
    assert [(row["input"], row["clusters"]) for row in summary()] == [
        ("in/a.png", "2"),
        ("in/day/b.png", "4"),
        ("in/bad.png", ""),
    ]
    stripes("in/bad.png")
    run("in/bad.png -c 3")
    assert statuses(summary()) == ["ok"] * 3


def test_a_long_summary_is_refreshed_only_now_and_then_and_never_removed(run, segclust, stripes, monkeypatch):
    monkeypatch.setattr("segclust.batch.refreshing.ROWS_PER_INPUT", 1)
    monkeypatch.setattr("segclust.batch.refreshing.ROWS_PER_SECOND", 0.01)
    stripes("in/a.png"), stripes("in/b.png")
    run("in -c 3")
    for _ in range(5):
        warning = segclust("run in/a.png -c 2 --force -o out").stderr
        assert "segclust summary" in warning and "index.html" in warning
    assert [(row["status"], row["clusters"]) for row in summary()] == [("outdated", "3")] * 2
    os.utime("out/summary.csv", (0, 0))
    run("in/a.png -c 2 --force")
    assert [(row["status"], row["clusters"]) for row in summary()] == [("ok", "2"), ("ok", "3")]
    assert not list(Path("out").glob("*earlier*"))


@pytest.mark.parametrize("calls", [["in"], ["in/a.png", "in/bad.png"], ["in/bad.png --resume", "in/a.png"]])
def test_a_failure_stays_in_the_summary_until_it_is_mended(run, segclust, stripes, calls, monkeypatch):
    stripes("in/a.png")
    Path("in/bad.png").touch()
    for call in calls:
        run(f"{call} -c 3", status=int(call != "in/a.png"))
    with monkeypatch.context() as elsewhere:
        elsewhere.chdir("out")
        segclust("summary .")
    assert [(row["input"], row["status"]) for row in summary()] == [("in/a.png", "ok"), ("in/bad.png", "failed")]
    stripes("in/bad.png")
    run("in/bad.png -c 3")
    assert statuses(summary()) == ["ok", "ok"]
    assert not list(Path("out").glob(".*"))


def test_a_damaged_file_that_is_removed_leaves_the_summary(run, stripes):
    stripes("in/a.png"), stripes("in/b.png")
    Path("in/bad.png").touch()
    run("in -c 3", status=1)
    Path("in/bad.png").unlink()
    run("in -c 3")
    assert statuses(summary()) == ["ok", "ok"]


@pytest.mark.parametrize(("delimiter", "encoding"), [(",", "utf-8-sig"), (";", "cp1252")])
def test_the_users_columns_stay_with_their_rows(run, stripes, delimiter, encoding):
    stripes("in/b.png"), stripes("in/=c.png")
    Path("in/bad.png").touch()
    run("in -c 3", status=1)
    rows = [{"dose": f"µ {row['input']}"} | row | {"note": "seen"} for row in reversed(summary())]
    with Path("out/summary.csv").open("w", encoding=encoding, newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]), delimiter=delimiter)
        writer.writeheader(), writer.writerows(rows)
    stripes("in/a.png"), stripes("in/bad.png")
    run("in -c 2 --force")
    rows = list(csv.DictReader(Path("out/summary.csv").read_text("utf-8-sig").splitlines()))
    assert {row["input"]: row["dose"] for row in rows if row["note"] == "seen"} == {
        f"in/{name}.png": f"µ in/{name}.png" for name in ("b", "=c", "bad")
    }
    assert len(rows) == 4 and "share_3" not in rows[0]
    assert not list(Path("out").glob("*earlier*"))


def save_summary(rows):
    with Path("out/summary.csv").open("w", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]), delimiter=";")
        writer.writeheader(), writer.writerows(rows)


def test_a_users_column_with_a_name_of_ours_stays(run, stripes):
    stripes("in/a.png"), stripes("in/b.png")
    run("in -c 3")
    save_summary([row | {"gain": "800", "objects": "7"} for row in summary()])
    run("in -c 3 --objects 3"), run("in --threshold 160 --force --objects 2")
    assert [(row["user_gain"], row["user_objects"], row["objects"]) for row in summary()] == [("800", "7", "1")] * 2
    assert not list(Path("out").glob("*earlier*"))


def test_a_users_column_is_not_taken_for_ours_rounded(run, stripes):
    truth, _ = stripes("in/a.png"), stripes("in/b.png")
    typed = f"{2 * np.sqrt((truth == 3).sum() / np.pi):.0f}"
    run("in -c 3")
    save_summary([row | {"d50": typed} for row in summary()])
    run("in -c 3 --objects 3")
    assert [row["user_d50"] for row in summary()] == [typed] * 2


@pytest.mark.parametrize("names", ["{0},{1}", "{1},{0}"])
@pytest.mark.parametrize("name", ["unit", "seconds", "note", "status", "dose"])
def test_a_column_with_the_name_of_another_is_not_lost(run, stripes, name, names):
    stripes("in/a.png"), stripes("in/b.png")
    run("in -c 3")
    header, *lines = Path("out/summary.csv").read_text().splitlines()
    lines = [names.format(name, f"{header},dose"), *(names.format("mine", f"{line},5") for line in lines)]
    Path("out/summary.csv").write_text("\n".join(lines))
    run("in -c 3")
    kept = [path.read_text() for path in Path("out").glob("summary*.csv")]
    assert any(text.count("mine") == 2 and text.count(",5") >= 2 for text in kept)


@pytest.mark.parametrize(("typed", "copies"), [("", 0), ("by hand", 1)])
def test_what_is_typed_under_a_layouts_column_outlasts_the_layout(run, segclust, stripes, typed, copies):
    stripes("in/a.png"), stripes("in/b.png")
    Path("layout.csv").write_text("image,dose\na,low\n")
    run("in -c 3 --groups layout.csv")
    save_summary([row | {"dose": row["dose"] or typed} for row in summary()])
    Path("layout.csv").write_text("image,dose\na,high\n")
    segclust("summary out --groups layout.csv")
    assert [row["dose"] for row in summary()] == ["high", ""]
    assert [typed in path.read_text() for path in Path("out").glob("*earlier*")] == [True] * copies


def test_a_layouts_columns_replace_neither_ours_nor_each_other_nor_the_users(run, segclust, stripes):
    stripes("in/a.png"), stripes("in/b.png")
    run("in -c 3 --objects 3")
    save_summary([row | {"dose": "mine"} for row in summary()])
    Path("layout.csv").write_text("image,objects,layout_objects,dose\n*,x,y,z\n")
    segclust("summary out --groups layout.csv")
    row = summary()[0]
    assert (row["objects"], row["layout_layout_objects"], row["layout_objects"], row["dose"]) == ("1", "x", "y", "z")
    assert "mine" in Path("out/summary_earlier_1.csv").read_text()


@pytest.mark.parametrize("table", ["objects", "groups"])
def test_an_edit_under_our_names_in_the_other_tables_is_kept(run, stripes, table):
    stripes("in/a.png"), stripes("in/b.png")
    Path("layout.csv").write_text("image,dose\n*,low\n")
    line = "in -c 3 --objects 3 --groups layout.csv"
    run(line), run(line)
    assert not list(Path("out").glob("*earlier*"))
    path = Path(f"out/{table}.csv")
    edited = path.read_text().replace("unit", "unit,positive").replace("px", "px,yes").replace("low,objects,2", "low,,")
    assert edited != path.read_text()
    path.write_text(edited)
    for _ in range(2):
        run(f"{line} --positive 'mean>0' --force")
    assert [kept.read_text() for kept in Path("out").glob("*earlier*")] == [edited]


@pytest.mark.parametrize(("count", "copies"), [("1", 0), ("2", 1), ("two", 1)])
def test_a_corrected_count_is_kept_and_rounding_is_no_correction(run, stripes, count, copies):
    stripes("in/a.png"), stripes("in/b.png")
    run("in -c 3 --objects 3")
    rounded = [row | {"share_1": f"{float(row['share_1']):.2f}".replace(".", ",")} for row in summary()]
    save_summary([row | {"objects": count} for row in rounded])
    edited = Path("out/summary.csv").read_bytes()
    run("in -c 2 --force")
    assert [path.read_bytes() for path in Path("out").glob("*earlier*")] == [edited] * copies


@pytest.mark.parametrize(
    ("table", "old", "new"), [("summary", "\nin/b", "\nmean,1\nin/b"), ("objects", "unit", "unit,mine")]
)
def test_a_table_with_edits_that_have_no_place_is_kept(run, stripes, table, old, new):
    stripes("in/a.png"), stripes("in/b.png")
    run("in -c 3 --objects 3")
    path = Path(f"out/{table}.csv")
    path.write_text(edited := path.read_text().replace(old, new))
    run("in -c 3 --objects 3"), run("in -c 3 --objects 3")
    (kept,) = Path("out").glob("*earlier*")
    assert kept.read_text() == edited != path.read_text()


def test_a_renamed_image_counts_once_and_a_removed_one_is_named(segclust, stripes):
    for seed, name in enumerate("abc"):
        stripes(f"in/{name}.png", seed=seed)
    line = "run in -c 3 --objects 3 -o out -j 1"
    segclust(line)
    Path("in/a.png").rename("in/d.png"), Path("in/b.png").unlink()
    renamed, removed, *_ = segclust(line).stderr.splitlines()
    assert "renamed" in renamed and "in/a.png" in renamed and "in/b.png" in removed
    assert [row["input"] for row in summary()] == ["in/b.png", "in/c.png", "in/d.png"]
    assert len(Path("out/objects.csv").read_text().splitlines()) == 1 + 3


def test_try_leaves_a_batch_its_page_and_its_rows(run, segclust, stripes):
    stripes("in/a.png"), stripes("in/b.png")
    run("in -c 3")
    page = Path("out/index.html").read_bytes()
    segclust("try in/a.png -c 2 -o out -j 1")
    assert Path("out/index.html").read_bytes() == page and Path("out/a_try.html").exists()
    segclust("summary out")
    assert [row["report"] for row in summary()] == ["a_report.json", "b_report.json"]


@pytest.mark.parametrize("option", ["--objects 3 --measure", "--mask", "--truth"])
def test_an_input_is_not_its_own_companion(run, stripes, option):
    stripes("in/a.png")
    assert "with itself" in run(f"in/a.png -c 3 {option} in", status=1)[0]["error"]


def test_a_saved_model_names_no_folder(run, segclust, stripes, tmp_path):
    for name in ("secret/a.png", "secret/mask.png", "other/a.png"):
        stripes(name)
    options = f"-c 3 --mask '{tmp_path}/secret/mask.png' --save-model m.json"
    run(f"secret/a.png {options}"), run(f"secret/a.png {options}")
    assert "secret" not in Path("m.json").read_text()
    assert "--force" in segclust(f"run other/a.png {options}", status=1).stderr


def test_an_inputs_garbage_does_not_outlast_it(run, stripes, monkeypatch):
    def fit_with_a_cycle(scenes, *others):
        alive.append(sum(image() is not None for image in images))
        scenes[0].memo["cycle"] = scenes[0]
        images.append(weakref.ref(scenes[0]))
        return fit(scenes, *others)

    alive, images = [], []
    for name in "abc":
        stripes(f"in/{name}.png")
    monkeypatch.setattr("segclust.batch.single.fit", fit_with_a_cycle)
    gc.disable()
    try:
        run("in -c 3")
    finally:
        gc.enable()
    assert alive == [0, 0, 0]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ('"psnr_db"', '"x"'),
        ('"share": ', '"share": "1", "x": '),
        ('"_labels.png"', '".png"'),
        ("}\n}", ""),
        ("3,", "NaN,"),
    ],
)
def test_an_edited_report_gets_one_line_and_is_made_again(run, segclust, stripes, old, new):
    stripes("a.png")
    stripes("b.png")
    run("a.png b.png -c 3")
    report = Path("out/a_report.json")
    report.write_text(report.read_text().replace(old, new))
    assert segclust("summary out -q", status=1).stderr.startswith(f"Error: {report}: edited or damaged")
    assert statuses(summary()) == ["failed", "ok"]
    assert statuses(run("a.png b.png -c 3 --resume")) == ["ok", "skipped"]


def test_a_name_that_the_console_cannot_show_stops_nothing(stripes):
    stripes("10\u03bcm.png")
    command = [sys.executable, "-m", "segclust", "run", ".", "-c", "3"]
    done = subprocess.run(command, capture_output=True, check=True, env=os.environ | {"PYTHONIOENCODING": "cp1252"})
    assert done.stdout.startswith(rb"10\u03bcm.png: 3 classes")
