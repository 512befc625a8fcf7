import csv
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from segclust.io.class_colours import class_colours

ODD_NAME = "odd #1 %41 &amp;" if sys.platform == "win32" else "odd #1 %41 <img src=x><!--<script>"


@pytest.fixture
def batch(run, discs):
    """Six fields of about as many discs, one that is nearly all foreground, and a damaged file."""
    Path("in").mkdir()
    for number, count in enumerate((3, 4, 3, 4, 5, 4)):
        Image.fromarray((40 + 160 * (discs(count) > 0)).astype(np.uint8)).save(f"in/f{number}.png")
    Image.fromarray((200 - 160 * (discs(1) > 0)).astype(np.uint8)).save(f"in/{ODD_NAME}.png")
    Path("in/bad.png").touch()
    run("in -a fcm --objects bright", status=1)


def test_an_image_unlike_its_batch_is_in_doubt(batch):
    rows = list(csv.DictReader(Path("out/summary.csv").read_text().splitlines()))
    (odd,) = (row for row in rows if "Unlike the rest" in row["doubts"])
    assert (odd["input"], float(odd["doubt"]) > 0.9) == (f"in/{ODD_NAME}.png", True)


def test_somebody_elses_page_is_kept(segclust, stripes):
    stripes("a.png")
    stripes("b.png")
    Path("index.html").write_text("<!doctype html>mine")
    assert "index.html is not segclust's" in segclust("run a.png b.png -a fcm -c 3 -o .").stderr
    assert Path("index.html").read_text() == "<!doctype html>mine"


@pytest.fixture
def page():
    playwright = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("chromium is not on PATH")
    with playwright.sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=chromium)
        yield browser.new_page(offline=True)
        browser.close()


def test_the_page_in_a_browser_after_its_folder_has_moved(batch, page):
    def titles():
        return page.locator(".card b").all_text_contents()

    def middle_of_the_large_picture():
        page.wait_for_function("document.querySelector('#large img').style.width")
        page.locator("#large .window").screenshot(path="shot.png")
        picture = Image.open("shot.png").convert("RGB")
        return picture.getpixel((picture.width // 2, picture.height // 2))

    errors = []
    page.on("pageerror", lambda error: errors.append(error))
    page.goto(Path("out").rename("moved é").resolve().joinpath("index.html").as_uri())
    assert titles()[:2] == ["in/bad.png", ODD_NAME]
    assert "24 objects" in page.text_content("#sizes h2")

    page.select_option("#sort", label="objects")
    assert titles()[0] == "f4"
    page.select_option("#column", label="objects")
    page.fill("#filter", "<=3")
    assert titles() == ["f0", "f2", ODD_NAME]
    assert "7 objects" in page.text_content("#sizes h2")

    page.locator(".card").last.click()
    page.keyboard.press("3")
    assert middle_of_the_large_picture() == tuple(class_colours(2)[2])
    page.keyboard.press("Space")
    assert middle_of_the_large_picture() == (255, 255, 255)
    page.keyboard.press("ArrowLeft")
    assert page.text_content("#name") == "f2 (2 of 3)"
    assert not errors
