import json
import re
from pathlib import Path

import numpy as np
import pytest
import tifffile
from click.testing import CliRunner
from PIL import Image
from sklearn.metrics import adjusted_rand_score, confusion_matrix, rand_score

from segclust.cli import cli

TRUTH = (np.hypot(*np.ogrid[:30, :600]) // 90 % 3).astype(np.uint8)  # wider than a tile
LABELS = 3 - np.roll(TRUTH, 7, axis=1)
ACCURACY = np.mean(3 - LABELS == TRUTH)
COLOURS = np.array([[0, 0, 0], [255, 0, 0], [0, 130, 0]], np.uint8)


@pytest.fixture(autouse=True)
def workplace(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save("labels.png", LABELS)
    save("truth.png", TRUTH)


def save(path, values):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(values).save(path)


def score(*arguments, status=0):
    result = CliRunner().invoke(cli, ["score", *arguments])
    assert result.exit_code == status, result.output
    return result


def scores(*arguments):
    return json.loads(score(*arguments, "--json").stdout)


def test_grey_palette_and_colour_truths_score_alike():
    palette = Image.fromarray(TRUTH)
    palette.putpalette(COLOURS.ravel().tolist())
    palette.save("palette.png")
    save("colour.png", COLOURS[TRUTH])
    save("deep.png", TRUTH.astype(np.uint16) * 30_000)
    for name in ("truth.png", "palette.png", "colour.png", "deep.png"):
        found = scores("labels.png", name)
        assert found["accuracy"] == pytest.approx(ACCURACY)
        assert found["ari"] == pytest.approx(adjusted_rand_score(TRUTH.ravel(), LABELS.ravel()))
        assert len(found["dice"]) == 3
    assert re.search(rf"accuracy +{ACCURACY:.4f}", score("labels.png", "truth.png").stdout)


def test_each_page_of_a_tiff_is_one_persons_truth():
    pages = np.stack([TRUTH, TRUTH // 2, LABELS])
    tifffile.imwrite("people.tif", pages, photometric="minisblack")
    found = scores("labels.png", "people.tif")
    assert found["truths"] == 3
    assert found["pri"] == pytest.approx(np.mean([rand_score(page.ravel(), LABELS.ravel()) for page in pages]))


def test_what_is_left_out_is_counted():
    save("from_zero.png", TRUTH)
    zeros, twos = np.sum(TRUTH == 0), np.sum(TRUTH == 2)
    assert f"{zeros:,} labelled 0, {twos:,} ignored" in score("from_zero.png", "truth.png", "--ignore", "2").stdout
    assert scores("from_zero.png", "truth.png", "--zero-is-class")["scored_pixels"] == TRUTH.size
    assert scores("labels.png", "truth.png", "--no-match")["accuracy"] == pytest.approx(np.mean(LABELS == TRUTH))


def test_a_run_folder_is_matched_to_a_truth_folder():
    for name, truth in (("a", "a.tif"), ("day 2/a", "day 2/a_truth.png")):
        save(f"out/{name}_labels.png", LABELS if name == "a" else TRUTH + 1)
        save(f"out/{name}_preview.png", COLOURS[TRUTH])
        Path(f"out/{name}_report.json").write_text("{}")
        save(f"truths/{truth}", TRUTH)
    lines = score("out", "truths", "--json").stdout.splitlines()
    assert [json.loads(line)["accuracy"] for line in lines] == pytest.approx([ACCURACY, 1])
    assert re.search(rf"mean of 2 +{(ACCURACY + 1) / 2:.4f}", score("out", "truths").stdout)


def test_unmatched_names_are_listed_and_the_rest_is_scored():
    for name in ("out/a.png", "out/b.png", "out/c.png", "truths/a.png", "truths/d.png"):
        save(name, LABELS)
    result = score("out", "truths", status=1)
    assert re.search(r"b\.png, .*c\.png: no truth.*\n.*d\.png: no labels", result.stderr)
    assert re.search(r"accuracy +1\.0000", result.stdout)


def test_shapes_that_differ_are_both_named():
    save("turned.png", TRUTH.T)
    assert re.search("600 x 30.*30 x 600", score("labels.png", "turned.png", status=1).stderr)


def test_a_jpeg_truth_is_refused_with_the_reason():
    save("truth.jpg", COLOURS[TRUTH])
    result = score("labels.png", "truth.jpg", "--json", status=1)
    assert re.search(r"truth\.jpg: JPEG .* \d{3,} different values", result.stderr)
    assert json.loads(result.stdout)["status"] == "failed"


def test_an_image_beside_its_labels_is_not_scored_as_labels():
    save("kept/fcm_labels.png", LABELS)
    save("kept/noisy.png", TRUTH * 80)
    assert scores("kept", "truth.png")["accuracy"] == pytest.approx(ACCURACY)
    assert "passed over 1 image" in score("kept", "truth.png").stderr


def test_nan_in_a_truth_is_not_scored_as_class_zero():
    tifffile.imwrite("gaps.tif", np.where(np.arange(600) < 100, np.nan, TRUTH).astype(np.float32))
    scores = json.loads(CliRunner().invoke(cli, ["score", "labels.png", "gaps.tif", "--json"]).stdout)
    assert scores["accuracy"] == pytest.approx(np.mean((3 - LABELS == TRUTH)[:, 100:]))


def test_a_truth_of_shapes_scores_the_pixels_under_them():
    boxes = [[[[x, 0], [x + 10, 0], [x + 10, 10], [x, 10], [x, 0]]] for x in (20, 120)]
    shapes = [
        {"type": "Feature", "properties": {"kind": kind}, "geometry": {"type": "Polygon", "coordinates": box}}
        for kind, box in zip(("sand", "clay"), boxes, strict=True)
    ]
    Path("truth.geojson").write_text(json.dumps({"type": "FeatureCollection", "features": shapes}))
    found = scores("labels.png", "truth.geojson", "--class-field", "kind")
    assert (found["accuracy"], found["scored_pixels"]) == (1, 200)
    assert found["class_names"] == ["clay", "sand"] and found["confusion"] == [[100, 0], [0, 100]]
    assert re.search(
        r"sand +0 +100 +1.0000 +1.0000", score("labels.png", "truth.geojson", "--class-field", "kind").stdout
    )


def test_the_confusion_matrix_of_a_map_and_of_a_folder():
    matrix = confusion_matrix(TRUTH.ravel(), 3 - LABELS.ravel())
    save("colour.png", COLOURS[TRUTH])
    counts, precision, recall = matrix[1, [0, 2, 1]], matrix[1, 1] / matrix[:, 1].sum(), matrix[1, 1] / matrix[1].sum()
    row = ["#ff0000", *(f"{count:,}" for count in counts), f"{precision:.4f}", f"{recall:.4f}"]
    assert row in map(str.split, score("labels.png", "colour.png").stdout.splitlines())
    save("out/a.png", LABELS)
    save("out/b.png", 4 - LABELS)  # the same classes under other numbers
    row = ["class", "1", *(f"{2 * count:,}" for count in matrix[1]), f"{precision:.4f}", f"{recall:.4f}"]
    assert row in map(str.split, score("out", "truth.png").stdout.splitlines())


def test_a_truth_that_lacks_a_class_keeps_the_numbers_of_the_marks_names():
    def save_shapes(name, **lefts):
        boxes = {kind: [[[x, 0], [x + 20, 0], [x + 20, 20], [x, 20], [x, 0]]] for kind, x in lefts.items()}
        shapes = [
            {"properties": {"class": k}, "geometry": {"type": "Polygon", "coordinates": b}} for k, b in boxes.items()
        ]
        Path(name).write_text(json.dumps({"features": shapes}))

    save("a.png", TRUTH * 80)
    save_shapes("marks.geojson", clay=20, sand=120, water=200)
    save_shapes("truth.geojson", sand=130, water=210)
    assert CliRunner().invoke(cli, ["run", "a.png", "--marks", "marks.geojson", "-o", "out", "-j", "1"]).exit_code == 0
    found = scores("out/a_labels.png", "truth.geojson", "--no-match")
    assert found["accuracy"] == 1 and found["class_names"] == found["label_names"] == ["sand", "water"]
