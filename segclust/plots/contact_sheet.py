"""The results of `segclust try` on one picture, cut from their previews."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from segclust.core.image import Array
from segclust.core.number_text import count_text
from segclust.io.formats.png import png_bytes
from segclust.plots import lettering

SIGNATURE = b"segclust try"
COLUMNS, WIDTH, MARGIN = 3, 440, 12
TALLEST = 560
INK, FAINT_INK, PAPER = (30, 30, 30), (105, 105, 105), 255


def contact_sheet(reports: Sequence[Mapping[str, Any]]) -> bytes:
    """The input, and then each report's labels or objects, under its `suggestion` and its `added` options."""
    cells = [(_view(reports[0], "input"), "input", "")]
    for number, report in enumerate(reports, 1):
        added = " ".join(report["added"]) or report["reading"]
        view, title = "labels", report["suggestion"]
        if "objects" in report:
            count = report["objects"]["count"]
            view, title = "outlines", f"{count_text(count, 'object')}: {title}"
        cells.append((_view(report, view), f"{number}. {title}", added))
    heading = 2 * lettering.HEIGHT
    across, down = WIDTH + MARGIN, heading + len(cells[0][0]) + MARGIN
    rows, columns = -(-len(cells) // COLUMNS), min(len(cells), COLUMNS)
    page = np.full((rows * down + MARGIN, columns * across + MARGIN, 3), PAPER, np.uint8)
    for index, (picture, title, options) in enumerate(cells):
        left, top = MARGIN + index % COLUMNS * across, MARGIN + index // COLUMNS * down
        lettering.write(page, title, left, top, INK, WIDTH)
        lettering.write(page, options, left, top + lettering.HEIGHT, FAINT_INK, WIDTH)
        page[top + heading :, left:][: picture.shape[0], : picture.shape[1]] = picture
    return png_bytes(page, comment=SIGNATURE)


def _view(report: Mapping[str, Any], name: str) -> Array:
    left, top, width, height = report["preview_views"][name]
    preview: Any = cv2.imdecode(np.fromfile(Path(report["outputs"]["preview"]), np.uint8), cv2.IMREAD_COLOR)
    zoom = min(WIDTH / width, TALLEST / height)
    size = max(1, int(width * zoom)), max(1, int(height * zoom))
    view = preview[top : top + height, left : left + width, ::-1]
    return cv2.resize(view, size, interpolation=cv2.INTER_AREA if zoom < 1 else cv2.INTER_NEAREST)
