"""The preview: the input, the input with outlines, and the coloured labels, above a legend.

It is drawn for every input, so it has to be cheap. The page is one byte a pixel, an index into a few greys and the
class colours, and for a grey input it is saved just so.
"""

from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

import cv2
import numpy as np

from segclust.core.image import LUMA, Array
from segclust.io.class_colours import class_colours
from segclust.io.formats.png import png_bytes
from segclust.plots import lettering
from segclust.plots.thumbnails import STRIP, Panel

VIEWS = ("input", "outlines", "labels")
GREYS = 62
OUTLINE_ON_DARK, OUTLINE_ON_BRIGHT, NOT_SEGMENTED = GREYS, GREYS + 1, GREYS + 2  # the classes follow
OUTLINE_COLOURS, BRIGHT = ((255, 221, 0), (0, 80, 255)), 150
CLASS_COLOURS = 255 - NOT_SEGMENTED
PAPER, INK, FAINT_INK = GREYS - 1, 8, 26
HATCH, HATCH_PITCH = 36, 9  # a grey that shows on black and on white
MARGIN, LINE, SWATCH = 12, 24, 14
ENTRY_WIDTH, LONGEST_NAME, LEGEND_ROWS = 116, 160, 4
NARROWEST_COLUMN = 200  # room for a heading
# Objects are tinted in turn. None is red, which is kept for what was dropped.
OBJECT_COLOURS = ("56b4e9", "f0e442", "00b386", "b388ff", "ffa726", "26e0e0", "a4e04a", "4a78ff", "f48fd0")
DROPPED_COLOUR, SPOT_COLOUR, TINTS, TINT = (255, 20, 20), (255, 200, 0), 7, 0.4
DROPPED = 255 - len(OBJECT_COLOURS) * (TINTS + 1) - 1  # then the spots, and each colour's tints and itself

GREY_INDEX = np.linspace(0, GREYS - 1, 256).round().astype(np.uint8)
PALETTE = np.vstack(
    [np.linspace(0, 255, GREYS).round().repeat(3).reshape(-1, 3), OUTLINE_COLOURS, class_colours(CLASS_COLOURS)]
).astype(np.uint8)


def preview_png(
    panels: Sequence[Panel],
    classes: Sequence[Mapping[str, Any]],
    headings: Sequence[str],
    colours: Mapping[int, tuple[int, ...]],
    comment: bytes,
    foreground: Sequence[int] | None = None,
) -> tuple[bytes, dict[str, list[int]]]:
    """The file, and the x, y, width and height of each of the VIEWS in it.

    `classes` are as in a report, `colours` are by label, and `comment` goes at the head of the file. If there are
    objects, they were made from the classes of the `foreground`.
    """
    labels = [entry["label"] for entry in classes]
    index_of = np.full(max(255, *labels) + 1, NOT_SEGMENTED, np.uint8)
    palette, class_count = PALETTE.copy(), CLASS_COLOURS
    if foreground is not None:
        palette[DROPPED:], class_count = _object_palette(), DROPPED - NOT_SEGMENTED - 1
    index_of[labels] = NOT_SEGMENTED + 1 + np.arange(len(labels)) % class_count
    for label in labels[:class_count]:
        palette[index_of[label]] = colours[label]
    boxes, room, lefts = _layout(panels)
    right, bottom = boxes[-1][0] + room + MARGIN, boxes[-1][1] + boxes[-1][3] + MARGIN
    legend = _legend(classes, index_of, right)
    page: Array = np.full((bottom + len(legend), right), PAPER, np.uint8)
    page[bottom:] = legend
    for text, (x, y, _, _) in zip(headings, boxes, strict=True):
        lettering.write(page, text, x, y - LINE, (INK,), room)

    def places(view: int) -> list[Any]:
        x, y = boxes[view][:2]
        shapes = (panel.labels.shape for panel in panels)
        return [np.s_[y : y + h, x + left : x + left + w] for left, (h, w) in zip(lefts, shapes, strict=True)]

    for panel, place in zip(panels, places(2), strict=True):
        page[place] = cv2.LUT(panel.labels, index_of[:256]) if panel.labels.itemsize == 1 else index_of[panel.labels]
    is_grey = panels[0].picture.ndim == 2
    if not is_grey:
        page = cv2.applyColorMap(page, palette[:, None])
    for panel, plain, outlined in zip(panels, places(0), places(1), strict=True):
        page[plain] = page[outlined] = cv2.LUT(panel.picture, GREY_INDEX) if is_grey else panel.picture
        if panel.backdrop is not None:
            greys: Array = cv2.LUT(panel.backdrop, GREY_INDEX)
            page[outlined] = greys if is_grey else palette[greys]
        if foreground is not None:
            at, indices = _object_indices(panel, foreground)
            page[outlined][at] = indices if is_grey else palette[indices]
            continue
        borders = _borders(panel.outlined)
        shade = np.array(cv2.mean(panel.picture, borders.view(np.uint8)))
        line = OUTLINE_ON_BRIGHT if (shade[0] if is_grey else shade[:3] @ LUMA) > BRIGHT else OUTLINE_ON_DARK
        row = np.full((1, *panel.picture.shape[1:]), line if is_grey else palette[line], np.uint8)
        cv2.copyTo(row.repeat(len(borders), axis=0), borders.view(np.uint8), page[outlined])
    for panel, *views in zip(panels, places(1), places(2), strict=True):
        for view in () if panel.labels.all() else views:
            page[view][_hatching(panel.labels.shape) & (panel.labels == 0)] = HATCH if is_grey else palette[HATCH]
    return png_bytes(page, palette if is_grey else None, comment), dict(zip(VIEWS, boxes, strict=True))


def _layout(panels: Sequence[Panel]) -> tuple[list[list[int]], int, list[int]]:
    """Each view's box, the width that is kept for one, and where in it each panel starts.

    The views of one panel lie side by side. Those of a wide one, or of a row of several, lie one above the other.
    """
    ends = np.cumsum([panel.labels.shape[1] + MARGIN for panel in panels]).tolist()
    width, height = ends[-1] - MARGIN, max(panel.labels.shape[0] for panel in panels)
    room = max(width, NARROWEST_COLUMN)
    across, down = (room + MARGIN, 0) if len(panels) == 1 and width < STRIP * height else (0, height + MARGIN + LINE)
    boxes = [[MARGIN + view * across, MARGIN + LINE + view * down, width, height] for view in range(len(VIEWS))]
    return boxes, room, [0, *ends[:-1]]


@cache
def _object_palette() -> Array:
    """The entries from DROPPED on."""
    colours = np.array([tuple(bytes.fromhex(code)) for code in OBJECT_COLOURS])[:, None]
    tints = TINT * colours + (1 - TINT) * np.linspace(0, 255, TINTS)[:, None]
    return np.vstack([DROPPED_COLOUR, SPOT_COLOUR, np.hstack([tints, colours]).reshape(-1, 3)]).astype(np.uint8)


def _object_indices(panel: Panel, foreground: Sequence[int]) -> tuple[Array, Array]:
    """Where the objects, their spots and the dropped foreground lie, and the palette's indices there."""
    numbers = np.abs(panel.outlined)
    dropped = np.isin(panel.labels, foreground, kind="sort") & (numbers == 0)
    if dropped.any():
        dropped &= _rims(dropped) | np.fliplr(_hatching(dropped.shape))
    grey = panel.picture if panel.picture.ndim == 2 else cv2.cvtColor(panel.picture, cv2.COLOR_RGB2GRAY)
    rims, at = _rims(numbers), numbers > 0
    if panel.backdrop is not None:  # a tint would hide the spots
        at &= rims | (panel.outlined < 0)
    at |= dropped
    tint = np.where(rims[at], TINTS, (grey[at] * np.uint16(TINTS - 1) + 128) >> 8)
    indices = DROPPED + 2 + numbers[at] % len(OBJECT_COLOURS) * (TINTS + 1) + tint
    indices[dropped[at]], indices[panel.outlined[at] < 0] = DROPPED, DROPPED + 1
    return at, indices.astype(np.uint8)


def _rims(numbers: Array) -> Array:
    """The pixels on both sides of every border."""
    rims = _borders(numbers)
    rims[:-1] |= numbers[1:] != numbers[:-1]
    rims[:, :-1] |= numbers[:, 1:] != numbers[:, :-1]
    return rims


def _hatching(shape: tuple[int, ...]) -> Array:
    """Diagonal lines, for what is left out."""
    return (np.arange(shape[0])[:, None] + np.arange(shape[1])) % HATCH_PITCH < 2


def _borders(numbers: Array) -> Array:
    """Find the borders between labels, one pixel wide."""
    borders = np.zeros(numbers.shape, bool)
    borders[1:] = numbers[1:] != numbers[:-1]
    borders[:, 1:] |= numbers[:, 1:] != numbers[:, :-1]
    return borders


def _legend(classes: Sequence[Mapping[str, Any]], index_of: Array, width: int) -> Array:
    longest = max((lettering.width(entry["name"]) for entry in classes if "name" in entry), default=0)
    pitch = ENTRY_WIDTH + min(longest, LONGEST_NAME)
    per_row = max(1, (width - MARGIN) // pitch)
    room = per_row * LEGEND_ROWS
    strip = np.full((LINE * min(-(-len(classes) // per_row), LEGEND_ROWS) + MARGIN, width), PAPER, np.uint8)
    for position, entry in enumerate(classes[:room]):
        row, column = divmod(position, per_row)
        x, y, share = MARGIN + column * pitch, row * LINE, entry["share"]
        if position == room - 1 and len(classes) > room:
            lettering.write(strip, f"and {len(classes) - position} more", x, y, (FAINT_INK,))
            break
        strip[y + 4 : y + 4 + SWATCH, x : x + SWATCH] = index_of[entry["label"]]
        end = lettering.write(strip, str(entry["label"]), x + SWATCH + 6, y, (INK,))
        if "name" in entry:
            end = lettering.write(strip, entry["name"], end + 6, y, (INK,), LONGEST_NAME)
        lettering.write(strip, f"{share:.1%}" if share >= 0.001 or share == 0 else "<0.1%", end + 8, y, (FAINT_INK,))
    return strip
