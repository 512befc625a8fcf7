"""Strokes are saved as marks that `run` reads, and nothing that was there is lost."""

import io
import json
import signal
import subprocess
import sys
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

import nibabel
import numpy as np
import pytest
import rasterio
import tifffile
from numpy.testing import assert_array_equal
from PIL import Image
from scipy.ndimage import distance_transform_edt

from segclust.io import open_source, read_marks


def saved(image="in/a.png", marks="in_marks/a_marks.geojson"):
    return read_marks(Path(marks), open_source(image))


def tile(client, layer, image=0, **place):
    return np.asarray(Image.open(io.BytesIO(client.get(f"tile/{layer}/{image}", **place))))


@pytest.mark.parametrize("width", [1, 3, 9, 41])
def test_a_stroke_has_the_brushs_width_across_the_seams_of_squares(serve, width):
    Image.new("L", (400, 300)).save("a.png")
    client = serve("a.png")
    client.paint(1, (200, 250), (300, 250), width=width)
    client.paint(2, (399, 0), (5000, -70), width=1)
    marks = saved("a.png", "a_marks/a_marks.geojson").frames[0]
    path = np.ones(marks.shape, bool)
    path[250, 200:301] = False
    distance = distance_transform_edt(path)
    assert (marks[distance <= width // 2] == 1).all()
    assert distance[marks == 1].max() < width / 2 + 0.5
    assert np.argwhere(marks == 2).tolist() == [[0, 399]]


def test_names_colours_erasing_and_undoing_reach_the_file_and_the_next_session(images, serve):
    client, name = serve("in"), '<b>"zebra"</b>, 50%'
    client.paint(1, (2, 2), (40, 2), width=1)
    client.paint(2, (24, 24), width=9)
    client.do("class", number=1, name=name, colour="#102030")
    assert client.do("class", name="unused")["changed"] == 3
    assert "already" in client.do("class", 400, number=2, name=name)
    client.do("eraser", image=0, points=[(24, 24)], width=1)
    before = saved().frames[0]
    assert (before[24, 24], before[24, 25], before[2, 2:41].tolist()) == (0, 2, [1] * 39)
    assert (saved().names, saved().colours[1]) == ({1: name, 2: "class 2"}, (16, 32, 48))

    client.paint(1, (50, 50), image=1)
    assert client.do("undo")["changed"] == {"image": 1, "frame": 0, "z": 0}
    assert not Path("in_marks/b_marks.geojson").exists()
    client.do("redo")
    client.do("remove_class", number=1)
    assert not Path("in_marks/b_marks.geojson").exists()
    client.do("undo")

    client = serve("in")
    assert_array_equal(tile(client, "strokes"), before)
    assert tile(client, "strokes", image=1)[50, 50] == 1
    assert [each["name"] for each in client.until(bool)["classes"]] == [name, "class 2", "unused"]


def test_a_stroke_that_is_sent_twice_is_undone_at_once(images, serve):
    client = serve("in")
    for key, number in (("first", 1), ("second", 2), ("first", 1)):
        client.paint(number, (5, 5), id=key)
    assert tile(client, "strokes")[5, 5] == 2


def test_existing_marks_are_opened_and_their_files_are_kept(images, serve):
    Path("m").mkdir()
    drawn = np.zeros((2, 64, 96), np.uint8)
    drawn[0, 5, :30], drawn[1, 20:28, 20:28] = 3, 7
    for name, values in zip(("m/a.png", "m/b_marks.png"), drawn, strict=True):
        Image.fromarray(values).save(name)
    files = {path: path.read_bytes() for path in [*Path("m").iterdir(), *Path("in").iterdir()]}
    client = serve("in --marks m")
    assert_array_equal(tile(client, "strokes", image=1), drawn[1])
    assert all(path.read_bytes() == data for path, data in files.items())

    client.paint(7, (72, 40), width=1)
    drawn[0, 40, 72] = 7
    assert_array_equal(saved(marks="m/a_marks.geojson").frames[0], drawn[0])
    assert sorted(path.name for path in Path("m").glob("[!.]*")) == ["a_marks.geojson", "b_marks.geojson"]
    assert all(Path(str(path).replace("m/", "m/.originals/")).read_bytes() == data for path, data in files.items())

    Path("m/a_marks.geojson").write_text("edited elsewhere")
    client.paint(7, (70, 40))
    assert Path("m/.originals/a_marks.geojson").read_text() == "edited elsewhere"


def test_marks_that_cannot_be_read_stop_it_before_any_is_replaced(images, segclust):
    Path("in_marks").mkdir()
    Path("in_marks/a_marks.geojson").write_text("{")
    assert "a_marks.geojson" in segclust("teach in --no-browser", status=1).stderr


def test_a_stroke_that_cannot_be_saved_is_refused(images, serve):
    client = serve("in")
    Path("in_marks/a_marks.geojson").mkdir()
    assert "cannot be written" in client.do("brush", 400, image=0, number=1, points=[(5, 5)])
    assert not tile(client, "strokes").any()


def _volume(values):
    tifffile.imwrite("v.tif", values, imagej=True, metadata={"axes": "TZYX"})
    return "v.tif"


def _nifti(values):
    nibabel.save(nibabel.Nifti1Image(values.T, np.eye(4)), "v.nii")
    return "v.nii"


def _map(values):
    place = {"crs": "EPSG:32633", "transform": rasterio.Affine(10, 1, 500000, 1, -10, 4000000)}
    with rasterio.open("v.tif", "w", width=30, height=30, count=1, dtype="uint8", **place) as file:
        file.write(values[1, 3], 1)
    return "v.tif"


@pytest.mark.parametrize(("write", "place"), [(_volume, (1, 3)), (_nifti, (1, 3)), (_map, (0, 0))])
def test_a_stroke_lies_on_the_pixel_that_was_shown(serve, write, place):
    values = np.random.default_rng(0).integers(0, 100, (2, 5, 30, 30), np.uint8)
    values[1, 3, 4, 21] = 255
    name, (frame, z) = write(values), place
    client = serve(name)
    shown = tile(client, "picture", frame=frame, z=z, bands=0, gain=0.3)
    y, x = np.unravel_index(shown.argmax(), shown.shape)
    client.paint(2, (int(x), int(y)), width=1, frame=frame, z=z)
    client.paint(1, (0, 0), width=1)
    marks = np.stack(saved(name, "v_marks/v_marks.geojson").frames)
    assert open_source(name).array().reshape(marks.shape)[marks == 2].tolist() == [255]
    assert tile(serve(name), "strokes", frame=frame, z=z)[y, x] == 2


@pytest.mark.skipif(sys.platform == "win32", reason="it has neither these signals nor locks")
def test_a_killed_server_has_lost_nothing_and_a_second_one_is_refused(images, serve, segclust):
    line = [sys.executable, "-m", "segclust", "teach", "in", "--no-browser", "--json"]
    with subprocess.Popen(line, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        try:
            url = json.loads(process.stdout.readline())["url"]
            assert url.startswith("http://127.0.0.1:")
            stroke = json.dumps({"image": 1, "number": 2, "points": [(9, 7)]}).encode()
            build_opener(ProxyHandler({})).open(url.replace("?token=", "") + "/do/brush", stroke).close()
            assert "has these marks open" in segclust("teach in --no-browser", status=1).stderr
        finally:
            process.send_signal(signal.SIGKILL)
    assert np.argwhere(tile(serve("in"), "strokes", image=1)).tolist() == [[7, 9]]


def test_folders_of_one_name_do_not_share_their_marks_and_looking_leaves_nothing(serve):
    for folder in ("x/in", "y/in"):
        Path(folder).mkdir(parents=True)
        Image.new("L", (9, 9)).save(f"{folder}/a.png")
    serve("x/in").paint(1, (4, 4))
    assert not tile(serve("y/in"), "strokes").any()
    serve.stop()
    assert sorted(path.name for path in Path().iterdir()) == ["x", "x_in_marks", "y"]


def test_marks_may_lie_beside_their_images(images, serve):
    serve("in --marks in").paint(1, (4, 4), width=1)
    client = serve("in --marks in")
    assert client.until(bool)["names"] == ["a", "b", "c"]
    assert np.argwhere(tile(client, "strokes")).tolist() == [[4, 4]]


@pytest.mark.parametrize("text", ["{", "[]", '{"classes": [], "options": ["--save-model", "elsewhere.json"]}'])
def test_settings_that_were_edited_are_refused(images, segclust, text):
    Path("in_marks").mkdir()
    Path("in_marks/.teach.json").write_text(text)
    assert ".teach.json: edited or damaged" in segclust("teach in --no-browser", status=1).stderr
