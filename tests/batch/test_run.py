import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from segclust import api
from segclust.cli import COMMANDS, messages
from segclust.cli.run import command
from segclust.segmentation.methods.table import METHODS
from segclust.segmentation.report import Report


def test_labels_and_report_match_the_picture(run, stripes, read):
    truth = stripes("a.png")
    (report,) = run("a.png -c 3")
    assert report == json.loads(Path("out/a_report.json").read_text())
    assert np.array_equal(read(report["outputs"]["labels"]), truth)
    np.testing.assert_allclose(report["centres"], [[40], [120], [200]], atol=1)
    error = np.mean((np.ravel(report["centres"])[truth - 1] - read("a.png")) ** 2)
    assert report["psnr_db"] == pytest.approx(10 * np.log10(255**2 / error), abs=1e-3)
    assert report["entropy_bits"] == pytest.approx(np.log2(3))
    assert sorted(path.name for path in Path("out").iterdir()) == ["a_labels.png", "a_preview.png", "a_report.json"]


def test_each_method_and_count_has_a_folder_of_its_own(segclust, stripes):
    stripes("a.png")
    page = segclust("run a.png -a KFCM-S2 -c 3").stdout
    segclust("run a.png -a fcm")
    assert "segclust_out/kfcm_s2_c3/a_labels.png" in page
    assert "against the input" in page
    assert Path("segclust_out/fcm/a_labels.png").exists()


def test_companions_are_matched_by_path_and_stem(run, stripes, read):
    truth = stripes("in/deep/a.png")
    stripes("in/lonely.png")
    mask = np.ones(truth.shape, np.uint8)
    mask[:5] = 0
    for name, values in {
        "masks/deep/a.tif": mask,
        "truths/deep/a.png": truth * 7,
        "clean/deep/a.png": truth * 80 - 40,
    }.items():
        Path(name).parent.mkdir(parents=True)
        Image.fromarray(values.astype(np.uint8)).save(name)
    lonely, report = run("in -c 3 --mask masks --truth truths --reference clean --ignore 7", status=1)
    assert "masks/lonely.png" in lonely["error"]
    assert np.array_equal(read("out/deep/a_labels.png"), truth * mask)
    assert (report["scores"]["accuracy"], report["scores"]["truth_classes"]) == (1, [14, 21])
    assert report["psnr_reference"] == "reference"
    assert report["psnr_db"] > 50


def test_marks_keep_their_values(run, stripes, read):
    truth = stripes("a.png")
    marks = np.zeros(truth.shape, np.uint8)
    marks[4:20, [5, 17, 29]] = 9, 4, 6
    Image.fromarray(marks).save("marks.png")
    (report,) = run("a.png --marks marks.png --save segmented")
    assert np.mean(read("out/a_labels.png") == np.array([0, 9, 4, 6])[truth]) > 0.98
    assert np.median(read("out/a_segmented.png")[:, :10]) == round(report["centres"][2][0]) == 40


@pytest.mark.parametrize("crop", ["3,2,30,16", "2:-6,3:33"])
def test_a_crop_is_segmented_as_the_cropped_file_is(run, stripes, read, crop):
    stripes("a.png")
    picture = read("a.png").copy()
    picture[-6:] = 255
    Image.fromarray(picture).save("a.png")
    Image.fromarray(picture[2:18, 3:33]).save("part.png")
    (cropped,), (part,) = run(f"a.png -c 3 --crop {crop} --save memberships,uncertainty"), run("part.png -c 3")
    assert np.array_equal(read("out/a_labels.png"), np.pad(read("out/part_labels.png"), ((2, 6), (3, 3))))
    assert (cropped["centres"], cropped["psnr_db"]) == (part["centres"], part["psnr_db"])


@pytest.mark.parametrize("shape", [(1, 1), (9, 2000)])
def test_a_constant_image_is_one_class_with_a_warning(segclust, read, shape):
    Image.fromarray(np.full(shape, 7, np.uint8)).save("a.png")
    result = segclust("run a.png -a kfcm_s2 -c 3 -o out")
    assert "3 classes were asked for" in result.stderr
    assert (read("out/a_labels.png") == 1).all()


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ("-c 0", "auto"),
        ("-m 1", "above 1"),
        ("-m nan", "above 1"),
        ("-a kfmc", "kfcm"),
        ("--param lambda", "NAME=VALUE"),
        ("--param nothing=1", "lambda"),
        ("--alpha 1 --param alpha=2", "twice"),
        ("--save pictures", "segmented"),
        ("--save field", "--bias"),
        ("--crop 10x10", "X,Y,WIDTH,HEIGHT"),
        ("--pixel-size 12", "12nm"),
        ("--memory 512", "512M"),
        ("--normalize", "--shared"),
        ("--channel 0", "from 1"),
        ("--nodata white", "none"),
        ("--objects round", "bright"),
        ("--min-size 5", "--objects"),
        ("--measure a.png", "--objects"),
        ("--shared -a photo", "its own image"),
        ("--mask missing.png", "missing.png"),
        ("--colour", "--help"),
    ],
)
def test_wrong_usage_gets_one_line(segclust, stripes, options, named):
    stripes("a.png")
    (line,) = segclust(f"run a.png {options}", status=2).stderr.splitlines()
    assert named in line
    assert not Path("segclust_out").exists()


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        ("missing.png", "missing.png: no such file"),
        ("empty.png", "empty.png: the file is empty"),
        ("cut.png", "cut.png: damaged"),
        ("notes.txt", "notes.txt: the suffix"),
        ("'*.tif'", "matches this pattern"),
        ("a.png --crop 0,0,37,5", "36 wide"),
        ("a.png -o notes.txt/out", "notes.txt is not a folder"),
        ("a.png --model notes.txt", "notes.txt: this is not a segclust model"),
    ],
)
def test_bad_input_gets_one_line(segclust, stripes, contents, arguments, named):
    stripes("a.png")
    Path("empty.png").touch()
    Path("cut.png").write_bytes(Path("a.png").read_bytes()[:200])
    Path("notes.txt").write_text("hello")
    before = contents(".")
    (line,) = segclust(f"run -a fcm -c 3 {arguments}", status=1).stderr.splitlines()
    assert named in line
    assert contents(".") == before


def test_a_traceback_needs_verbose_and_an_unused_parameter_warns(segclust, stripes):
    assert "Traceback" in segclust("run missing.png -v", status=1).stderr
    stripes("a.png")
    result = segclust("run a.png -a fcm -c 3 --alpha 2 -q")
    assert (result.stdout, result.stderr) == ("", "Warning: fcm does not use alpha, so it is ignored.\n")


def test_methods_lists_every_method_and_parameter(segclust):
    text = segclust("methods").stdout
    assert "--param threshold=" in text and "--threshold" not in text
    for name, method in METHODS.items():
        assert f"\n  {name} " in text
        assert all(f"{parameter}=" in text for parameter in method.defaults)
    assert json.loads(segclust("methods KFCM-S2 --json").stdout)["parameters"]["alpha"] == 3.8


def test_help_does_not_load_numpy():
    script = f"""
import sys
from segclust.cli import cli
for command in [[], *([name] for name in {list(COMMANDS)})]:
    cli([*command, "--help"], standalone_mode=False)
    assert "numpy" not in sys.modules, command
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")


def test_the_everyday_help_fits_one_screen(segclust):
    brief, whole = segclust("run --help").stdout, segclust("run --help-all").stdout
    assert len(brief.splitlines()) <= 24
    assert "--help-all" in brief
    assert all(option.opts[-1] in whole for option in command.params[1:])


def test_a_short_job_leaves_no_progress_bar_behind(monkeypatch, capsys):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    for name in messages.progress(["a", "b"]):
        messages.echo(name)
    drawn = capsys.readouterr().err
    assert "0/2" in drawn
    assert not drawn.rstrip("\r").rpartition("\r")[2].strip()


def test_an_unset_shell_variable_is_not_the_working_directory(segclust, stripes):
    stripes("a.png")
    assert "INPUT is empty" in segclust("run ''", status=2).stderr


@pytest.mark.parametrize("axes", ["YXC", "TYXC"])
def test_python_and_the_command_line_give_one_report(run, axes):
    scene = np.kron(np.eye(2), np.ones((24, 24)))[..., None] * [90, 0, 120] + 40
    values = scene + np.random.default_rng(0).normal(0, 5, (3, *scene.shape))
    np.save("a.npy", values.astype(np.float32)[slice(None) if "T" in axes else 0])
    (written,) = run(f"a.npy --axes {axes} -c 2 --channel 3,1 --pixel-size 2um")
    report = api.segment(api.read("a.npy", axes=axes, pixel_size="2um"), 2, channel=[3, 1]).report
    assert written.keys() - report.keys() == {"input", "model", "outputs", "origin", "preview_views"}
    assert report | {"seconds": 0} == {name: written[name] for name in report} | {"seconds": 0}


def test_the_reports_type_lists_every_field_that_is_written(run, stripes):
    Image.fromarray(stripes("a.png").astype(np.uint8)).save("truth.png")
    (report,) = run("a.png -c 3 --objects 3 --truth truth.png --save-model m.json --normalize")
    assert report.keys() - Report.__annotations__.keys() == set()
