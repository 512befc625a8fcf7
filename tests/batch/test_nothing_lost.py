import errno
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest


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
    (report,) = run(f"{Path('a.png').resolve()} -c 3 -a FCM-S2 -j 2 --memory 1G --save segmented")
    assert Path(report["outputs"]["regions"]).exists()
    stripes("a.png", seed=1)
    run("a.png -c 3")
    assert sorted(path.name for path in Path("out").iterdir()) == ["a_labels.png", "a_preview.png", "a_report.json"]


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
import os
from pathlib import Path
from segclust.cli import main
Path.replace = lambda draft, path: os._exit(9) if path.suffix == ".json" else draft.rename(path)
main()
"""
    stripes("a.png")
    run("a.png -c 3")
    truth = stripes("a.png", levels=(200, 120, 40))
    killed = subprocess.run([sys.executable, "-c", script, *["run", "a.png", "-a", "fcm_s2", "-c", "3", "-o", "out"]])
    assert killed.returncode == 9
    assert not Path("out/a_report.json").exists()
    assert statuses(run("a.png -c 3 --resume")) == ["ok"]
    assert (read("out/a_labels.png") == 4 - truth).all()
    assert not list(Path("out").glob(".*"))


@pytest.mark.skipif(sys.platform == "win32", reason="there are no locks there")
def test_of_two_sources_that_race_for_a_name_one_is_refused(stripes):
    from segclust.batch.call import Call
    from segclust.batch.request import Request
    from segclust.parallel.workers import Workers
    from segclust.segmentation.settings import Settings

    def segment(folder):
        ((_, report),) = Call([f"{folder}/scan.png"], Request(Settings.parse("fcm", 3), Path("out"))).run(Workers())
        return report

    for folder in "wxyz":
        stripes(f"{folder}/scan.png")
    with ThreadPoolExecutor(4) as pool:
        assert sorted(statuses(pool.map(segment, "wxyz"))) == ["failed", "failed", "failed", "ok"]
