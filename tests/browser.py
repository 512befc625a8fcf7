"""Fixtures for tests in a real browser. They skip unless Playwright is installed and Chromium is on PATH."""

import io
import shutil
import time

import numpy as np
import pytest
from PIL import Image

FLAGS = ["--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"]
FLAGS += ["--disable-background-networking", "--disable-component-update"]
PATIENCE = 45  # seconds


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("chromium is not on PATH")
    with playwright.sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=chromium, args=FLAGS)
        yield browser
        browser.close()


@pytest.fixture
def open_page(browser):
    """Open an address in a new tab. An error in any script fails the test."""
    context, errors = browser.new_context(viewport={"width": 1000, "height": 600}, has_touch=True), []
    context.set_default_timeout(1000 * PATIENCE)

    def opened(address):
        page = context.new_page()
        page.on("pageerror", lambda error: errors.append(error.stack))
        page.goto(address)
        return page

    yield opened
    context.close()
    assert not errors


@pytest.fixture
def on_screen():
    """Where a point of the image is on the page."""
    script = """async ([x, y]) => {
        while (!document.querySelector(".readout:not(:empty)")) await new Promise(requestAnimationFrame);
        const { viewer } = document.querySelector(".viewer"), box = viewer.canvas.getBoundingClientRect();
        const [left, top] = viewer.view.toScreen(x, y);
        return [box.left + left, box.top + top];
    }"""
    return lambda page, point: page.evaluate(script, list(point))


@pytest.fixture
def colours_shown(on_screen):
    """Wait until the screen has these colours at these points of the image."""

    def wait(page, points, expected, tolerance=2):
        deadline = time.monotonic() + PATIENCE
        while True:
            places = [on_screen(page, point) for point in points]
            screen = np.asarray(Image.open(io.BytesIO(page.screenshot())).convert("RGB")).astype(int)
            found = np.array([screen[int(y), int(x)] for x, y in places])
            if np.abs(found - expected).max() <= tolerance or time.monotonic() > deadline:
                return np.testing.assert_allclose(found, expected, atol=tolerance)
            page.wait_for_timeout(200)

    return wait
