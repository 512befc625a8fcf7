"""Write docs/teach.png: the painting page after five strokes. Needs Playwright, and Chromium on PATH."""

import json
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from PIL import Image
from playwright.sync_api import sync_playwright

ROOT = Path(__file__).resolve().parents[1]
FLAGS = ["--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"]
FLAGS += ["--disable-background-networking", "--disable-component-update"]
FIELDS = [(0, 70, 320, 290), (0, 0, 180, 124), (140, 0, 320, 124), (0, 196, 180, 320), (140, 196, 320, 320)]
STROKES = {  # x and y in the first field
    "stroma": [[(125, 140), (135, 122), (150, 112)], [(10, 130), (12, 170)], [(300, 20), (296, 70), (272, 130)]],
    "gland": [[(70, 20), (100, 45), (135, 40)], [(222, 75), (245, 85), (262, 60)]],
}
ON_SCREEN = """([x, y]) => {
    const { viewer } = document.querySelector(".viewer"), box = viewer.canvas.getBoundingClientRect();
    const [left, top] = viewer.view.toScreen(x, y);
    return [box.left + left, box.top + top];
}"""


def paint(page):
    page.wait_for_selector("#shares p")
    page.fill("#width", "5")
    for place, (name, strokes) in enumerate(STROKES.items()):
        row = page.locator(".class").nth(place)
        row.locator("[type=text]").fill(name)
        row.locator(".choose").click()
        for first, *rest in strokes:
            page.mouse.move(*page.evaluate(ON_SCREEN, first))
            page.mouse.down()
            for point in rest:
                page.mouse.move(*page.evaluate(ON_SCREEN, point))
            page.mouse.up()
    page.wait_for_selector("#saved:has-text('Saved')")
    page.wait_for_timeout(1000)
    page.wait_for_selector("#sampled:has-text('painted')")
    page.wait_for_timeout(1000)


def main():
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as driver:
        Path(folder, "tissue").mkdir()
        for number, box in enumerate(FIELDS, 1):
            Image.open(ROOT / "sample_images/tissue.png").crop(box).save(Path(folder, f"tissue/field_{number}.png"))
        line = [sys.executable, "-m", "segclust", "teach", "tissue", "--no-browser", "--json"]
        with subprocess.Popen(line, cwd=folder, stdout=subprocess.PIPE) as server:
            try:
                browser = driver.chromium.launch(executable_path=shutil.which("chromium"), args=FLAGS)
                page = browser.new_page(viewport={"width": 1280, "height": 760})
                page.goto(json.loads(server.stdout.readline())["url"])
                paint(page)
                page.screenshot(path=ROOT / "docs/teach.png")
                browser.close()
            finally:
                server.terminate()


if __name__ == "__main__":
    main()
