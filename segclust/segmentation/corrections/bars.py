"""Bars that an instrument or a viewer has drawn on a picture: a data bar along its top or bottom, and a scale bar."""

from dataclasses import dataclass

import cv2
import numpy as np

from segclust.core.image import Array, Image, Window
from segclust.segmentation.corrections.padding import is_drawing

BAND, BAND_ROWS = 0.25, 600  # how far from the top and the bottom bars are sought: a share of the height, and at most
COLUMNS = 128  # that are looked at first
TOLERANCE = 0.02  # of the range, for compression
INK = 0.3  # of the range: how much lettering stands out
LEAST_LETTERS, LEAST_HEIGHT = 3, 5  # of lettering; its height is in pixels
STROKE = 0.45  # the most that a letter's strokes are wide, as a share of its height. A disc has 1
MOST_LINES = 8  # a data bar's height, in letters
SLENDER, SHORTEST = 5, 0.03  # a scale bar's length over its thickness, and over the image's width


@dataclass(frozen=True, eq=False)
class Bar:
    value: Array  # (channels,) in the file's units
    window: Window


def find_bars(image: Image, scale_bars: bool = True) -> list[Bar]:
    """Data bars, or else the one scale bar with its label. A volume has none."""
    height, width = image.shape[-2:]
    depth = min(int(BAND * height), BAND_ROWS)
    if len(image.shape) > 2 or depth < 2 * LEAST_HEIGHT or image.channels > 4:
        return []
    bars, bands = [], []
    for top in (0, height - depth):
        block = image.read((slice(top, top + depth), slice(0, width)))
        if block.valid is not None and not block.valid.all():
            continue
        bands.append((top, block.values))
        if rows := _data_bar_rows(block.values[::-1] if top else block.values):
            own = slice(depth - rows, depth) if top else slice(0, rows)
            value = np.median(block.values[own, :: 1 + width // COLUMNS], axis=(0, 1))
            bars.append(Bar(value, (slice(top + own.start, top + own.stop), slice(0, width))))
    if bars or not scale_bars:
        return bars
    found = [bars for top, values in bands if _has_straight_edge(values) for bars in _scale_bars(values, top)]
    return found[0] if len(found) == 1 else []


def _has_straight_edge(values: Array) -> bool:
    """Whether some row is constant for as long as the shortest bar, beside one that is not like it at all.

    Few measured rows are, so most images stop here.
    """
    probes = values[:, :: max(int(SHORTEST * values.shape[1] / 4), 1), values.shape[-1] // 2]
    probes = probes.astype(np.result_type(values, np.float32))
    same = probes[:, 1:] == probes[:, :-1]
    runs = same[:, :-2] & same[:, 1:-1] & same[:, 2:]
    if not runs.any():
        return False
    jumps = np.abs(probes[2:] - probes[:-2]) > INK * np.ptp(probes)
    edges = jumps[:, :-3] & jumps[:, 1:-2] & jumps[:, 2:-1] & jumps[:, 3:]
    return bool((edges & (runs[2:] | runs[:-2])).any())


def _data_bar_rows(band: Array) -> int:
    """The height of a band of even rows, with lettering and a straight edge, at the start of these rows. 0 if none."""
    plane = band[:, :: 1 + band.shape[1] // COLUMNS, band.shape[-1] // 2].astype(np.result_type(band, np.float32))
    tolerance = TOLERANCE * np.ptp(plane)
    level = np.flatnonzero(np.ptp(plane[:-3], axis=1) <= tolerance)
    if len(level) < 2 or not tolerance:
        return 0
    rows = int(level[-1]) + 1
    grounds = np.median(plane[:rows], axis=1, keepdims=True)
    is_even = (np.abs(plane[:rows] - grounds) <= 2 * tolerance).mean() > 0.6
    goes_on = (np.abs(plane[rows + 2] - plane[rows - 1]) <= tolerance).mean() > 0.6
    if goes_on or not is_even:
        return 0
    letters = _letters(np.abs(band[:rows, :, band.shape[-1] // 2] - grounds) > INK * np.ptp(plane))
    return rows if len(letters) >= LEAST_LETTERS and rows <= MOST_LINES * letters[:, 3].max() else 0


def _scale_bars(band: Array, top: int) -> list[list[Bar]]:
    """Each slender, solid rectangle of the band's brightest or darkest value, with the label beside it."""
    plane = band[..., 0] if band.shape[-1] == 1 else band.sum(axis=-1, dtype=np.result_type(band, np.float32))
    low, high = float(plane.min()), float(plane.max())
    found = []
    for level in {low, high}:
        equal = plane == level
        if not 2 * SHORTEST * plane.shape[1] <= np.count_nonzero(equal) < equal.size / 2:
            continue
        x, y, wide, tall, area = cv2.connectedComponentsWithStats(equal.view(np.uint8), connectivity=4)[2][1:].T
        is_bar = (area == wide * tall) & (tall > 1) & (wide >= np.maximum(SLENDER * tall, SHORTEST * plane.shape[1]))
        is_clear = (x > 0) & (x + wide < plane.shape[1]) & (y > 0) & (y + tall < len(plane))
        for index in np.flatnonzero(is_bar & is_clear):
            ink = np.abs(np.subtract(plane, level, dtype=np.result_type(plane, np.float32))) < INK / 2 * (high - low)
            box = (slice(y[index], y[index] + tall[index]), slice(x[index], x[index] + wide[index]))
            stands_alone = np.count_nonzero(equal) < 1.5 * area[index] and not is_drawing(band)
            windows = _with_label(box, ink, stands_alone)
            value = band[y[index], x[index]].astype(float)
            found.append([Bar(value, (slice(top + rows.start, top + rows.stop), sides)) for rows, sides in windows])
    return found


def _with_label(bar: Window, ink: Array, stands_alone: bool) -> list[Window]:
    """The bar's window and its label's, if it is crisp and not on a page of text.

    Without a label it must stand alone: nothing else near that edge is of its value, or drawn.
    """
    rows, columns = bar
    around = ink[rows.start - 1 : rows.stop + 1, columns.start - 1 : columns.stop + 1]
    if np.count_nonzero(around) - ink[bar].size > (around.size - ink[bar].size) / 4:
        return []
    letters = _letters(ink)
    x, y, wide, tall = letters.T
    is_beside = (x + wide > columns.start - 6 * tall) & (x < columns.stop + 6 * tall)
    is_label = is_beside & (y + 3 * tall > rows.start) & (y - 2 * tall < rows.stop)
    if np.count_nonzero(~is_label) > 4 * LEAST_LETTERS:
        return []
    if not is_label.any():
        return [bar] if stands_alone else []
    (left, top), (right, bottom) = letters[is_label, :2].min(0), (letters[:, :2] + letters[:, 2:])[is_label].max(0)
    room = int(tall[is_label].max()) // 3 + 1  # for soft edges, dots and the tail of a µ
    sides = zip((top, left), (bottom, right), ink.shape, strict=True)
    return [bar, tuple(slice(max(start - room, 0), min(stop + room, size)) for start, stop, size in sides)]


def _letters(ink: Array) -> Array:
    """(n, 4) x, y, width and height of the thin-stroked marks that stand in line with a close neighbour."""
    ink = np.ascontiguousarray(ink).view(np.uint8)
    count, numbers, stats, _ = cv2.connectedComponentsWithStats(ink)
    depths = np.zeros(count, np.float32)
    np.maximum.at(depths, numbers[ink > 0].astype(int), cv2.distanceTransform(ink, cv2.DIST_L2, 3)[ink > 0])
    is_thin = (2 * depths - 1 <= STROKE * stats[:, 3]) & (stats[:, 3] >= LEAST_HEIGHT) & (stats[:, 2] < 4 * stats[:, 3])
    boxes = stats[1:][is_thin[1:], :4][:1000]
    x, y, wide, tall = boxes.T
    gaps = x - (x + wide)[:, None]
    taller = np.maximum(tall, tall[:, None])
    in_line = np.minimum(np.abs(y - y[:, None]), np.abs(y + tall - (y + tall)[:, None])) <= np.maximum(taller / 10, 1)
    follows = (gaps >= -1) & (gaps <= taller) & (2 * np.minimum(tall, tall[:, None]) >= taller) & in_line
    np.fill_diagonal(follows, False)
    return boxes[follows.any(axis=0) | follows.any(axis=1)]
