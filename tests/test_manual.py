"""The lines of the README, the tutorial and the recipes run, give the true answers, and print what is quoted."""

import csv
import json
import re
import shutil
from pathlib import Path

import nibabel
import numpy as np
import pytest
from PIL import Image
from skimage import color

from scripts import manual_lines
from segclust.cli import cli

ROOT = Path(__file__).parents[1]
PAGES = {name: (ROOT / name).read_text("utf-8") for name in ("README.md", "docs/tutorial.md", "docs/recipes.md")}
EXAMPLES = [(name, example) for name, page in PAGES.items() for example in manual_lines.examples(page)]
TRUE = json.loads((ROOT / "sample_images/answers.json").read_text())


def rows(path):
    with path.open(encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


def report(folder):
    return json.loads(next(folder.glob("*_report.json")).read_text("utf-8"))


def by_image(folder, column):
    return {Path(row["input"]).stem: float(row[column]) for row in rows(folder / "summary.csv")}


def true(scene, figure):
    return {image: figures[figure] for image, figures in TRUE[scene].items()}


def coins(out):
    assert report(out)["objects"]["count"] == 24


def nuclei(out):
    assert by_image(out, "objects") == true("foci", "nuclei")


def foci(out):
    means = {row["group"]: float(row["mean"]) for row in rows(out / "groups.csv") if row["measure"].endswith("t_spots")}
    for treatment in ("control", "irradiated"):
        each = [field["foci"] / field["nuclei"] for name, field in TRUE["foci"].items() if name.startswith(treatment)]
        assert means[treatment] == pytest.approx(np.mean(each), rel=0.08)


def colonies(out):
    assert report(out)["objects"]["count"] == pytest.approx(TRUE["colonies"]["colonies"], rel=0.04)


def dab(out):
    """Against Ruifrok and Johnston's deconvolution with scikit-image's vectors, scaled to length 1."""
    density = -np.log10(np.asarray(Image.open("sample_images/tissue.png")).clip(1) / 255)
    stains = density @ np.linalg.inv(color.rgb_from_hed / np.linalg.norm(color.rgb_from_hed, axis=1, keepdims=True))
    assert report(out)["classes"][0]["share"] == pytest.approx(np.mean(stains[..., 2] > 0.3), abs=0.03)


def wound(out):
    shares = [float(row["share"]) for row in rows(out / "wound_frames.csv") if row["class"] == "1"]
    assert shares == pytest.approx(TRUE["wound"]["open"], abs=0.025)


def pebbles(out):
    assert by_image(out, "objects") == pytest.approx(true("pebbles", "pebbles"), rel=0.12)
    assert by_image(out, "d50") == pytest.approx(true("pebbles", "d50"), rel=0.12)


def core(out):
    assert report(out)["classes"][0]["share"] == pytest.approx(TRUE["rock"]["porosity"], abs=0.015)


def cover(out):
    assert {entry["name"]: entry["share"] for entry in report(out)["classes"]} == pytest.approx(TRUE["land"], abs=0.03)
    assert report(out)["scores"]["class_names"] == report(out)["scores"]["label_names"] == list(TRUE["land"])


# By the folder in segclust_out that a line writes.
CHECKS = {check.__name__: check for check in (coins, nuclei, foci, colonies, dab, wound, pebbles, core, cover)}


@pytest.fixture
def clone(tmp_path, monkeypatch):
    """The samples, and small stand-ins for the files that the recipes leave to the user."""
    monkeypatch.chdir(tmp_path)
    shutil.copytree(ROOT / "sample_images", "sample_images")
    truth = np.broadcast_to(np.arange(24) // 8 + 1, (12, 24, 24)).astype(np.uint8)
    scan = (60 * truth + np.random.default_rng(0).normal(0, 5, truth.shape)).astype(np.uint8)
    for folder in ("micrographs", "next_day", "images", "more_images", "marks"):
        Path(folder).mkdir()
        for number in (0, 1):
            strokes = truth[0] * (np.arange(24) % 12 == 6)[:, None]
            Image.fromarray(strokes if folder == "marks" else scan[number]).save(f"{folder}/{number}.png")
    nibabel.save(nibabel.Nifti1Image(scan, np.eye(4)), "t1.nii.gz")
    nibabel.save(nibabel.Nifti1Image(np.ones_like(scan), np.eye(4)), "brain.nii.gz")


@pytest.mark.parametrize(("page", "example"), EXAMPLES, ids=[f"{n}:{e.commands[0][-1]}" for n, e in EXAMPLES])
def test_an_example(page, example, clone):
    printed = ""
    for name, *words in example.commands:
        command = cli.get_command(None, name)
        if name == "teach" or (page == "README.md" and not any(word.startswith("sample_images/") for word in words)):
            command.make_context(name, words)  # it would wait for a browser, or its files are the user's
        else:
            has_jobs = any("-j" in option.opts for option in command.params)
            printed += manual_lines.run([name, *words, *["-j", "1"] * has_jobs])
    for name, check in CHECKS.items():
        if (out := Path("segclust_out", name)).exists():
            check(out)
    found = manual_lines.numbers(manual_lines.as_printed(example.quoted, printed))
    # scripts/make_manual_pictures.py brings the quoted figures up to date.
    quoted = manual_lines.numbers(example.quoted)
    assert found == [
        pytest.approx(figure, rel=0.15, abs=5 if figure.is_integer() and figure < 10 else 0) for figure in quoted
    ]


def test_every_check_has_its_line():
    assert {f"segclust_out/{name}" for name in CHECKS} <= {example.commands[0][-1] for _, example in EXAMPLES}


def test_the_readmes_python(clone):
    names = {}
    exec("\n".join(re.findall(r"```python\n(.*?)```", PAGES["README.md"], re.DOTALL)), names)
    assert set(np.unique(names["result"].labels)) == {1, 2}
