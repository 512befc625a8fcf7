"""The preview: the input beside its coloured labels, with a legend.

It is drawn for every input, so it has to be cheap. The page is one byte a pixel, an index into a few greys and the
class colours, and for a grey input it is saved just so.
"""

import struct
import zlib
from collections.abc import Sequence
from typing import Any

import cv2
import imagecodecs
import numpy as np

from segclust.core.image import Array
from segclust.plots import lettering
from segclust.plots.palette import class_colours
from segclust.plots.thumbnails import STRIP, Panel

GREYS = 64  # index GREYS is "not segmented", and the classes follow
CLASS_COLOURS = 255 - GREYS
PAPER, INK, FAINT_INK = GREYS - 1, 8, 26
MARGIN, LINE, SWATCH = 12, 24, 14
ENTRY_WIDTH, LEGEND_ROWS = 128, 4
NARROWEST_COLUMN = 200  # room for a heading

PALETTE = np.vstack(
    [np.linspace(0, 255, GREYS).round().astype(np.uint8).repeat(3).reshape(-1, 3), class_colours(CLASS_COLOURS)]
)


def preview_png(
    panels: Sequence[Panel],
    shares: dict[int, float],
    headings: tuple[str, str],
    colours: dict[int, tuple[int, ...]],
    comment: bytes,
) -> bytes:
    """One panel lies beside its labels; a wide one, or a row of several, lies above them.

    `shares` is by label, and so are `colours`, which replace the usual ones. `comment` goes at the head of the file.
    """
    index_of = np.full(max(255, *shares, 0) + 1, GREYS, np.uint8)
    index_of[list(shares)] = GREYS + 1 + np.arange(len(shares)) % CLASS_COLOURS
    palette = PALETTE.copy()
    for label, colour in colours.items():
        palette[index_of[label]] = colour
    places, right, bottom = _layout(panels)
    per_row = right // ENTRY_WIDTH
    page = np.full((bottom + LINE * min(-(-len(shares) // per_row), LEGEND_ROWS) + MARGIN, right), PAPER, np.uint8)

    colour_pictures = []
    for panel, (picture_place, labels_place) in zip(panels, places, strict=True):
        page[labels_place] = (
            cv2.LUT(panel.labels, index_of[:256]) if panel.labels.itemsize == 1 else index_of[panel.labels]
        )
        if panel.picture.ndim == 2:
            page[picture_place] = panel.picture // (256 // GREYS)
        else:
            colour_pictures.append((picture_place, panel.picture))
    for text, (rows, columns) in zip(headings, places[0], strict=True):
        _write(page, text, columns.start, rows.start - LINE, INK)
    _draw_legend(page[bottom:], shares, index_of, per_row)

    if not colour_pictures:
        return _png(page, palette, comment)
    coloured = cv2.applyColorMap(page, palette[:, None])
    for place, picture in colour_pictures:
        coloured[place] = picture
    return _png(coloured, palette, comment)


def _layout(panels: Sequence[Panel]) -> tuple[list[tuple[Any, Any]], int, int]:
    """Each panel's two places on the page, the page's width, and where the legend starts."""
    top, left, places = MARGIN + LINE, MARGIN, []
    tallest = max(panel.labels.shape[0] for panel in panels)
    for panel in panels:
        height, width = panel.labels.shape
        pitch = max(width, NARROWEST_COLUMN) + MARGIN
        down, across = (0, pitch) if len(panels) == 1 and width < STRIP * height else (tallest + top, 0)
        places.append(
            (
                np.s_[top : top + height, left : left + width],
                np.s_[top + down : top + down + height, left + across : left + across + width],
            )
        )
        left += pitch + across
    return places, left, top + down + tallest + MARGIN


def _draw_legend(strip: Array, shares: dict[int, float], index_of: Array, per_row: int) -> None:
    room = per_row * LEGEND_ROWS
    for position, (value, share) in enumerate(list(shares.items())[:room]):
        row, column = divmod(position, per_row)
        x, y = MARGIN + column * ENTRY_WIDTH, row * LINE
        if position == room - 1 and len(shares) > room:
            _write(strip, f"and {len(shares) - position} more", x, y, FAINT_INK)
            break
        strip[y + 4 : y + 4 + SWATCH, x : x + SWATCH] = index_of[value]
        end = _write(strip, str(value), x + SWATCH + 6, y, INK)
        _write(strip, f"{share:.1%}" if share >= 0.001 or share == 0 else "<0.1%", end + 8, y, FAINT_INK)


def _write(page: Array, text: str, x: int, top: int, grey: int) -> int:
    return lettering.write(page, text, x, top, (grey,))


def _png(page: Array, palette: Array, comment: bytes) -> bytes:
    """OpenCV and imagecodecs cannot write a palette, and Pillow takes longer to load than a small job to run."""
    height, width = page.shape[:2]
    rows: Any = np.zeros((height, 1 + page[0].size), np.uint8)  # each starts with its filter: 0, none
    rows[:, 1:] = page.reshape(height, -1)
    chunks = [
        (b"IHDR", struct.pack(">IIBBBBB", width, height, 8, 3 if page.ndim == 2 else 2, 0, 0, 0)),
        (b"tEXt", b"Comment\0" + comment),
        *([(b"PLTE", palette.tobytes())] if page.ndim == 2 else []),
        (b"IDAT", imagecodecs.zlibng_encode(rows, level=1)),
        (b"IEND", b""),
    ]
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(data, zlib.crc32(kind)))
        for kind, data in chunks
    )
