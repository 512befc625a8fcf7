"""A query beside its nearest library pictures. It is drawn for every query, so it does without matplotlib."""

from collections.abc import Sequence

import cv2
import numpy as np

from segclust.core.image import Array
from segclust.io.formats.png import png_bytes
from segclust.plots.lettering import HEIGHT, write

CELL, MARGIN, LINE = 200, 12, HEIGHT
BAR_ROWS, NAME_WIDTH, BAR_WIDTH = 8, CELL, 2 * CELL
INK, FAINT_INK, BAR = (30, 30, 30), (110, 110, 110), (0, 114, 178)

Captioned = tuple[Array, str, str]  # an RGB picture, what stands above it and what below


def styles_png(pictures: Sequence[Captioned], heading: str, ranking: Sequence[tuple[str, float]]) -> bytes:
    """The query and then its neighbours in a row, above a bar for each of the best schools."""
    bars = ranking[:BAR_ROWS]
    bars_top = 2 * MARGIN + CELL + 2 * LINE
    width = max(len(pictures) * (CELL + MARGIN), NAME_WIDTH + BAR_WIDTH + CELL // 2) + 2 * MARGIN
    page = np.full((bars_top + LINE * (len(bars) + 1) + MARGIN, width, 3), 255, np.uint8)
    for place, (picture, above, below) in enumerate(pictures):
        left = MARGIN + place * (CELL + MARGIN) + (MARGIN if place else 0)
        shrink = CELL / max(picture.shape)
        small = cv2.resize(picture, None, fx=shrink, fy=shrink, interpolation=cv2.INTER_AREA)
        top = MARGIN + LINE
        page[top : top + small.shape[0], left : left + small.shape[1]] = small
        write(page, above, left, MARGIN, INK, CELL)
        write(page, below, left, top + small.shape[0], FAINT_INK, CELL)
    write(page, heading, MARGIN, bars_top, FAINT_INK, width - 2 * MARGIN)
    for row, (name, similarity) in enumerate(bars, 1):
        top, start = bars_top + row * LINE, 3 * MARGIN + NAME_WIDTH
        end = start + max(1, round(similarity * BAR_WIDTH))
        write(page, name, MARGIN, top, INK, NAME_WIDTH)
        page[top + 4 : top + LINE - 4, start:end] = BAR
        write(page, f"{similarity:.2f}", end + 6, top, INK, CELL)
    return png_bytes(page)
