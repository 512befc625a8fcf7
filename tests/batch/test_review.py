import base64
import csv
import io
import json
import re
import sys
from pathlib import Path

import nibabel
import numpy as np
import pytest
from PIL import Image

from segclust.batch.outliers import with_batch_doubts
from segclust.io.class_colours import class_colours
from segclust.plots.review import Card, FigureLink, write_page

ODD_NAME = "odd #1 %41 &amp;" if sys.platform == "win32" else "odd #1 %41 <img src=x><!--<script>"


@pytest.fixture
def batch(run, discs):
    """Six fields of about as many discs, one that is nearly all foreground, and a damaged file."""
    Path("in").mkdir()
    for number, count in enumerate((3, 4, 3, 4, 5, 4)):
        Image.fromarray((40 + 160 * (discs(count) > 0)).astype(np.uint8)).save(f"in/f{number}.png")
    Image.fromarray((200 - 160 * (discs(1) > 0)).astype(np.uint8)).save(f"in/{ODD_NAME}.png")
    Path("in/bad.png").touch()
    run("in --objects bright", status=1)


def test_an_image_unlike_its_batch_is_in_doubt(batch):
    rows = list(csv.DictReader(Path("out/summary.csv").read_text().splitlines()))
    (odd,) = (row for row in rows if "Unlike the rest" in row["doubts"])
    assert (odd["input"], float(odd["doubt"]) > 0.9) == (f"in/{ODD_NAME}.png", True)


def test_somebody_elses_page_is_kept(segclust, stripes):
    stripes("a.png")
    stripes("b.png")
    Path("index.html").write_text("<!doctype html>mine")
    assert "index.html is not segclust's" in segclust("run a.png b.png -c 3 -o .").stderr
    assert Path("index.html").read_text() == "<!doctype html>mine"


def test_being_unlike_the_batch_is_a_reason_beside_the_images_own(batch):
    report = json.loads(Path("out/f0_report.json").read_text()) | {"doubt": 0.4, "doubts": ["Its own."]}
    shifted = [
        entry | {"share": entry["share"] + 0.12 * sign} for entry, sign in zip(report["classes"], (-1, 1), strict=True)
    ]
    *usual, odd = with_batch_doubts([*[report] * 6, report | {"classes": shifted}])
    assert [text[:15] for text in odd["doubts"]] == ["Its own.", "Unlike the rest"]
    assert [each["doubts"] for each in usual] == [["Its own."]] * 6


def test_only_images_that_outgrow_their_preview_get_a_file_of_detail(run, stripes):
    stripes("in/small.png", (512, 300))
    stripes("in/large.png", (513, 300))
    run("in -c 3")
    assert [path.name for path in Path("out").glob("*_detail.js")] == ["large_detail.js"]
    assert "detail" not in run("in/large.png -c 3 -o alone")[0]["outputs"]
    assert "detail" in run("in/large.png -c 3 -o alone --save detail")[0]["outputs"]


@pytest.mark.parametrize("name", ["a.png", "a.nii"])
def test_the_tiles_of_detail_lie_as_the_preview_does(run, name):
    y, x = np.indices((600, 1024))
    discs = (np.hypot(y % 32 - 16, x % 32 - 16) < 9) & (x + 2 * y < 1500)
    values = np.where(discs, 200, 40).astype(np.uint8)
    Image.fromarray(values).save("a.png")
    nibabel.save(nibabel.Nifti1Image(np.rot90(values, -1), np.eye(4)), "a.nii")
    (report,) = run(f"{name} -a fcm --objects bright --no-split --min-size 1 --save detail")
    layers = {layer: np.zeros((600, 1024, 3), int) for layer in ("picture", "classes", "objects")}
    for line in Path(report["outputs"]["detail"]).read_text().splitlines():
        left, top, width, height = json.loads(line[5 : line.index("]") + 1])
        for layer, text in re.findall(r'(\w+):"(.*?)"', line):
            tile = Image.open(io.BytesIO(base64.b64decode(text))).convert("RGB")
            layers[layer][top : top + height, left : left + width] = tile
    assert np.array_equal(layers["picture"][..., 0] > 128, discs)
    assert np.array_equal(layers["classes"], class_colours(2)[1 + discs])
    assert len(np.unique(layers["objects"][discs], axis=0)) >= report["objects"]["count"] > 256
    left, top, width, height = report["preview_views"]["input"]
    preview = Image.open(report["outputs"]["preview"]).convert("L").crop((left, top, left + width, top + height))
    assert np.mean((np.asarray(preview) > 128) == discs[::2, ::2]) > 0.95


def titles(page):
    return page.locator(".card b").all_text_contents()


def test_the_page_after_its_folder_has_moved(batch, open_page, colours_shown):
    page = open_page(Path("out").rename("moved é").resolve().joinpath("index.html").as_uri())
    assert titles(page)[:2] == ["in/bad.png", ODD_NAME]
    assert "Unlike the rest" in page.locator(".card").nth(1).text_content()
    assert "24 objects" in page.text_content("#sizes h2")
    assert "not comparable" in page.text_content("#shares")

    page.select_option("#sort", label="objects")
    assert titles(page)[0] == "f4"
    assert "5 objects" in page.locator(".card").first.text_content()
    page.fill("#filter", "objects<=3")
    assert titles(page) == ["f0", "f2", ODD_NAME]
    assert "7 objects" in page.text_content("#sizes h2")

    page.locator(".card").last.click()
    page.fill("#opacity", "1")
    colours_shown(page, [(50.5, 12.5)], [class_colours(2)[2]])
    page.keyboard.press("Space")
    colours_shown(page, [(50.5, 12.5)], [(255, 255, 255)])
    page.click("#previous")
    assert page.text_content("#name") == "f2 (2 of 3)"

    page.go_back()
    assert not page.is_visible("#viewer")
    page.go_back()  # leaves the page
    page.go_forward()
    assert (page.input_value("#filter"), page.input_value("#sort")) == ("objects<=3", "objects")
    assert titles(page) == ["f0", "f2", ODD_NAME]

    page.set_viewport_size({"width": 390, "height": 800})
    thumbnail = page.locator(".card .stage").first.bounding_box()
    page.locator(".card").first.click()
    assert page.locator("#large").bounding_box()["width"] > 2 * thumbnail["width"]
    for part in ("#next", "#key"):
        box = page.locator(part).bounding_box()
        assert (box["x"] + box["width"] <= 390, box["y"] + box["height"] <= 800) == (True, True)


def test_single_pixels_of_a_large_image_can_be_judged(run, open_page, colours_shown):
    values = np.full((1100, 1400), 40, np.uint8)
    values[:, 700::2] = 200  # lines that no reduced picture could show
    Path("in").mkdir()
    for name in "ab":
        Image.fromarray(values).save(f"in/{name}.png")
    run("in -c 2")
    page = open_page(Path("out/index.html").resolve().as_uri() + "#open=a")
    page.fill("#opacity", "1")
    for _ in range(12):
        page.keyboard.press("+")
    colours = class_colours(2)
    places = [(x + 0.5, 550.5) for x in range(698, 704)]
    colours_shown(page, places, colours[[1, 1, 2, 1, 2, 1]])
    page.keyboard.press("2")  # each side of an outline has its class's colour, and the picture shows between them
    colours_shown(page, [(698.5, 550), (699.97, 550), (700.03, 550)], [(0, 0, 0), colours[1], colours[2]], tolerance=30)


def test_the_filter_reads_numbers_as_the_page_shows_them(open_page):
    def card(title, objects, area, share):
        classes = [{"label": 1, "share": 1 - share}, {"label": 2, "name": "open pore", "share": share}]
        report = {"status": "ok", "classes": classes, "options": ["--channel", "my dye"]}
        return Card(title, report, None, {"objects": objects, "area_2": area, "share_2": share})

    cards = [card("day1 a", 5, 900, 0.004), card("day1 b", 31, 9500.5, 0.3), card("day2 c", 40, 12_000, 0.45)]
    figures = [FigureLink("By <b>group</b>", Path("groups.svg"), Path("groups.pdf"))]
    write_page(Path("index.html"), "t", cards, ["objects", "area_2", "share_2"], by_doubt=False, figures=figures)
    page = open_page(Path("index.html").resolve().as_uri())
    assert page.locator(".card code").first.text_content() == "--channel 'my dye'"
    assert page.locator("#plots section").last.text_content() == "By <b>group</b>PDF"
    expected = {
        "area_2>10,000": "c",
        "area 2 >= 9 500": "bc",
        "area_2<9500,6": "ab",
        "area_2 1,000..9,500.5": "b",
        "objects>30": "bc",
        ">30": "bc",
        "5..31": "ab",
        "Objects = 5": "a",
        "objects != 5": "bc",
        "day1 objects>30": "b",
        "objects>30, share_2<40%": "b",
        "share_2>40": "c",
        "share_2>0.4": "c",
        "share_2<0.5%": "a",
        "share_2 20..40": "b",
        "share_2=30%": "b",
        "open pore>40%": "c",
        "objetcs>3": "",
    }
    found = {}
    for text in expected:
        page.fill("#filter", text)
        found[text] = "".join(title[-1] for title in titles(page))
    assert found == expected
    assert "no column “objetcs”" in page.text_content("#understood")
