from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from segclust.io import open_outlines, open_source, read_marks

BLUE, ORANGE, NAME = (0, 114, 178), (230, 159, 0), "<img src=x> cell"


def test_from_the_first_stroke_to_the_review_page(images, serve, open_page, on_screen, colours_shown):
    def drag(start, end):
        page.mouse.move(*on_screen(page, start))
        page.mouse.down()
        page.mouse.move(*on_screen(page, end), steps=2)
        page.mouse.up()

    def marks():
        page.wait_for_selector("#saved:has-text('Saved')")
        return read_marks(Path("in_marks/a_marks.geojson"), open_source("in/a.png")).frames[0]

    client = serve("in -o out")
    page = open_page(client.url)
    page.wait_for_selector("#shares p")
    page.fill("#width", "3")
    drag((2.5, 55.5), (45.5, 55.5))
    page.locator(".class [type=text]").nth(1).click()
    page.keyboard.type(NAME)
    page.touchscreen.tap(*on_screen(page, (24.5, 24.5)))
    drag((18.5, 20.5), (30.5, 20.5))
    page.fill("#opacity", "1")
    colours_shown(page, [(72, 40), (72, 10)], [ORANGE, BLUE])
    assert (marks()[54:57, 2:46] == 1).all()
    assert marks()[24, 24] == 2

    page.keyboard.press("e")
    drag((24.5, 24.5), (24.5, 24.5))
    assert marks()[24, 24] == 0
    page.keyboard.press("Control+z")
    assert marks()[24, 24] == 2

    page.reload()
    page.select_option("#objects", label=NAME)
    page.wait_for_selector("#count:has-text('2 objects')")
    page.locator(".image").last.click()
    assert "c.png" in page.wait_for_selector("#notice").text_content()
    page.keyboard.press("ArrowLeft")
    page.wait_for_selector("#shares p")

    with page.context.expect_page() as opened:
        page.click("#label-all")
    assert page.text_content("#line code") == "segclust run in --marks in_marks --objects 2 -o out --jobs 1"
    opened.value.wait_for_selector(".card canvas")
    assert opened.value.locator(".card", has_text=NAME).count() == 2
    assert np.mean((np.asarray(Image.open("out/b_labels.png")) == 2) == images) > 0.97

    serve.stop()
    page.wait_for_selector("#notice:has-text('does not answer')")


def test_two_fingers_zoom_without_painting_and_a_pen_paints_in_every_tab(images, serve, open_page, on_screen):
    client = serve("in/a.png")
    other, page = open_page(client.url), open_page(client.url)
    x, y = on_screen(page, (48.5, 32.5))
    devices = page.context.new_cdp_session(page)
    for kind, offsets in (("Start", [-20]), ("Move", [-30]), ("Start", [-30, 30]), ("Move", [-90, 90]), ("End", [])):
        points = [{"x": x + offset, "y": y, "id": number} for number, offset in enumerate(offsets)]
        devices.send("Input.dispatchTouchEvent", {"type": f"touch{kind}", "touchPoints": points})
    before, after = (on_screen(tab, (1, 0))[0] - on_screen(tab, (0, 0))[0] for tab in (other, page))
    assert after == pytest.approx(3 * before)

    x, y = on_screen(page, (50.5, 30.5))
    for kind in ("mousePressed", "mouseReleased"):
        devices.send("Input.dispatchMouseEvent", {"type": kind, "x": x, "y": y, "button": "left", "pointerType": "pen"})
    other.wait_for_selector("#saved:has-text('Saved')")
    assert np.argwhere(client.session.store.now.strokes[0].squares[0, 0, 0, 0].values).tolist() == [[30, 50]]

    page.keyboard.press("o")
    page.mouse.move(*on_screen(page, (40.5, 25.5)))
    page.mouse.down()
    for corner in ((45.5, 25.5), (45.5, 35.5), (40.5, 35.5)):
        page.mouse.move(*on_screen(page, corner))
    page.mouse.up()
    client.until(lambda state: state["drawn"]["outlines"])
    (outlines,) = open_outlines(Path("in_a_outlines/a_outlines.geojson"), open_source("in/a.png"))
    rows, columns, _ = np.nonzero(outlines.read_all().values)
    assert (rows.min(), rows.max(), columns.min(), columns.max(), len(rows)) == (25, 35, 40, 45, 66)
