"""What the page shows is what `segclust run` gives."""

import io
import json
from pathlib import Path

import numpy as np
import pytest
import tifffile
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

from segclust.io import open_source


def read(path):
    return open_source(path).array()[..., 0]


def test_the_page_label_all_and_the_line_give_the_same_labels(images, serve, segclust):
    client = serve("in -o out")
    client.paint(1, (2, 55), (45, 55))
    client.paint(2, (18, 24), (30, 24))
    client.paint(1, (50, 5), (90, 5), image=1)
    client.settled()
    client.paint(2, (70, 40))  # this one is answered by a draft first
    client.do("class", number=2, name="cell")
    client.do("objects", which="2")
    shown = [client.labels(image) for image in (0, 1)]
    assert np.mean((shown[1] == 2) == images) > 0.97
    state = client.until(lambda state: state["sampled"] == 3)
    assert [bool(state["samples"][image]["error"]) for image in "012"] == [False, False, True]
    assert client.settled(image=1)["result"]["count"] == 2

    client.do("label_all")
    assert "being labelled" in client.do("undo", 409)
    batch = client.until(lambda state: not state["batch"]["isRunning"])["batch"]
    assert (batch["labelled"], batch["failed"], batch["page"]) == (2, 1, True)
    assert b"<title>" in client.get("results/index.html")
    for hidden in ("a_report.json", "%2e%2e/in/a.png", "../in_marks/x_preview.png"):
        Path("in_marks/x_preview.png").touch()
        assert client.fetch(f"/{client.token}/results/{hidden}")[0] == 404
    Path("in_marks/x_preview.png").unlink()

    Path("out").rename("by_page")
    segclust(batch["line"].removeprefix("segclust "), status=1)
    for name, labels in zip("ab", shown, strict=True):
        assert_array_equal(read(f"by_page/{name}_labels.png"), labels)
        assert_array_equal(read(f"out/{name}_labels.png"), labels)
    assert json.loads(Path("out/b_report.json").read_text())["classes"][1]["name"] == "cell"


def test_it_opens_on_the_default_and_any_other_result_can_be_picked(images, serve, segclust):
    client = serve("in/a.png -o out")
    segclust("run in/a.png -o default")
    assert_array_equal(client.labels(), read("default/a_labels.png"))
    state = client.until(lambda state: len(state["alternatives"]) > 1)
    assert Image.open(io.BytesIO(client.get("thumbnail/0/1"))).size == (192, 128)
    client.do("alternative", image=0, place=1)
    line = client.settled()["line"]
    assert " ".join(state["alternatives"][1]["options"]) in line
    segclust(line.removeprefix("segclust "))
    assert_array_equal(client.labels(), read("out/a_labels.png"))
    assert not np.array_equal(read("out/a_labels.png"), read("default/a_labels.png"))
    assert serve("in/a.png -o out").until(bool)["line"] == line


@pytest.mark.parametrize("axes", ["TYX", "ZYX"])
def test_a_cropped_series_or_volume_is_labelled_as_run_labels_it(images, serve, segclust, axes):
    tifffile.imwrite("s.tif", np.stack([read("in/a.png"), read("in/b.png")]), imagej=True, metadata={"axes": axes})
    client, place = serve("s.tif --crop 8,4,80,56 -o out"), {"frame" if axes[0] == "T" else "z": 1}
    client.paint(1, (2, 55), (45, 55), **place)
    client.paint(2, (18, 24), (30, 24), **place)
    segclust(client.settled()["line"].removeprefix("segclust "))
    shown = np.stack([client.labels(0, frame) for frame in (0, 1)]) if axes[0] == "T" else client.labels()
    assert_array_equal(shown, read("out/s_labels.tif"))


def test_the_strip_says_how_much_the_last_strokes_changed(images, serve):
    client = serve("in")
    client.paint(1, (2, 55), (45, 55))
    client.paint(2, (18, 24), (30, 24))
    before = client.labels(1)
    client.until(lambda state: state["sampled"] == 3)
    client.do("class")
    client.paint(3, (2, 55), (45, 55))
    changed = client.until(lambda state: state["sampled"] == 3)["samples"]["1"]["changed"]
    assert changed == pytest.approx(np.mean(before != client.labels(1)), abs=0.02)
    assert changed > 0.5


def test_tiles_are_the_means_of_the_chosen_channels_at_every_zoom(serve):
    values = np.random.default_rng(0).integers(0, 256, (33, 150, 3), np.uint8).repeat(16, 0).repeat(16, 1)[:, :2301]
    Image.fromarray(values).save("wide.png")
    client = serve("wide.png")

    def tile(**place):
        return np.asarray(Image.open(io.BytesIO(client.get("tile/picture/0", **place)))).astype(int)

    assert_array_equal(tile(bands="0,1,2", row=1, column=4), values[512:, 2048:])
    assert_allclose(tile(bands="1", level=3)[::2, ::2], values[::16, ::16, 1], atol=25)
    assert_allclose(tile(bands="0,1,2", gain=0.5), values[:512, :512] / 2, atol=1)
    client.paint(2, (2299, 3), width=1)
    assert np.argwhere(Image.open(io.BytesIO(client.get("tile/strokes/0", level=3)))).tolist() == [[0, 287]]


def circle(x, y, radius):
    return [(x + radius * np.cos(turn), y + radius * np.sin(turn)) for turn in np.linspace(0, 2 * np.pi, 40)]


def test_outlines_teach_the_objects_that_run_finds_and_are_opened_again(serve, segclust):
    y, x = np.indices((40, 300))
    centres = [30, 50, 100, 150, 170, 210, 256]  # two pairs touch, and the last lies on a seam of the saved squares
    discs = np.min([np.hypot(x - centre, y - 20) for centre in centres], axis=0) < 11
    noise = np.random.default_rng(0).normal(0, 8, discs.shape)
    Image.fromarray((60 + 120 * discs + noise).astype(np.uint8)).save("a.png")
    client = serve("a.png -o out")
    for centre in (30, 100, 50, 256):
        client.do("outline", image=0, points=circle(centre + 0.5, 20.5, 10.5))
    client.do("eraser", image=0, points=[(100, 20)])
    assert len(json.loads(Path("a_outlines/a_outlines.geojson").read_text())["features"]) == 3

    client = serve("a.png -o out")
    state = client.settled()
    assert (state["result"]["count"], "--marks" in state["line"]) == (len(centres), False)
    segclust(state["line"].removeprefix("segclust "))
    assert_array_equal(client.labels(), read("out/a_labels.png"))
    assert_array_equal(client.session.updater.results[0, 0].objects, read("out/a_objects.png"))


def test_channels_are_taken_by_their_names_as_run_takes_them(images, serve):
    planes = {"dye": read("in/a.png"), "other": 255 - read("in/b.png")}
    for name, order in (("a", ["dye", "other"]), ("b", ["other", "dye"])):
        metadata = {"axes": "CYX", "Channel": {"Name": order}}
        tifffile.imwrite(f"{name}.ome.tif", np.stack([planes[each] for each in order]), metadata=metadata)
    client = serve("a.ome.tif b.ome.tif")
    client.paint(1, (2, 55), (45, 55))
    client.paint(2, (18, 24), (30, 24))
    assert np.mean((client.labels(1) == 2) == images) > 0.97
