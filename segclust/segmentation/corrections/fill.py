"""Fill is what was never measured: padding, a frame, black corners, a data bar, a scale bar, ink.

It has one exact value and an abrupt edge. A class that is merely clipped fades into its neighbours.
"""

from collections import Counter
from dataclasses import dataclass
from itertools import pairwise
from math import prod

import cv2
import numpy as np

from segclust.core.image import Array, Block, Image, View, Window, both
from segclust.core.tiles import grown, within
from segclust.features.filters import extreme
from segclust.segmentation.excerpt import Excerpt

PROBES = 2**14
MOST_VALUES = 3
LEAST_PROBES = 2
# How far the adjacent pixels have come from the fill's value, against those a little on. Padding may have been
# resampled; a mark within the image must be crisp, or a saturated grain would pass for one.
ABRUPT, CRISP = 0.4, 0.85
RING_PIXELS = 2**19  # of a larger image, the edge is judged in a band of rows
FAINT = 0.05  # of the range: a smaller step is no edge
AT_THE_EDGE = 0.2  # the share of the image's first and last row that padding covers, at least
RAGGED = 1.5  # padding's border is at most this many times as long as the image's own
STRUCK = 0.002  # the share of an area that impulses take, at least
OVERLAY = 0.03  # the largest share of the image that a mark on it covers
BAR_SHARE, BAR_ROWS = 0.3, 600  # the most that a data bar takes of the height
BAR_TOLERANCE = 0.02  # of the range, for compression
INK, LETTERING = 10, 0.002  # lettering stands out by so many tolerances, on at least this share of a bar


@dataclass(frozen=True, eq=False)
class Fill:
    values: tuple[Array, ...]  # each (channels,) in the file's units
    margin: int = 0  # pixels beyond them that are blends, as after a rotation
    bars: bool = False  # each image's data bar is sought too


ONLY_BARS = Fill((), bars=True)


class Unfilled(View):
    """An image whose fill is invalid. A lone pixel with the fill's value is a measurement that happens to equal it."""

    def __init__(self, source: Image, fill: Fill) -> None:
        super().__init__(source)
        self.fill, self.bars = fill, data_bars(source) if fill.bars else []

    def read(self, window: Window) -> Block:
        block, parts = self._parts(window)
        kept = ~np.any([part for _, part in parts], axis=0) if parts else None
        return block if kept is None or kept.all() else Block(block.values, both(block.valid, kept))

    def left_out(self, window: Window) -> Counter[tuple[float, ...]]:
        block, parts = self._parts(window)
        left, counts = np.ones(block.shape, bool) if block.valid is None else block.valid, Counter[tuple[float, ...]]()
        for value, part in parts:
            counts[tuple(value.astype(self.dtype).tolist())] += int(np.count_nonzero(part & left))
            left = left & ~part
        return counts

    def _parts(self, window: Window) -> tuple[Block, list[tuple[Array, Array]]]:
        reach = 1 + self.fill.margin
        outer = grown(window, (0, reach, reach)[-len(window) :], self.shape)
        block, core, parts = self.source.read(outer), within(window, outer), []
        rows = np.arange(window[0].start, window[0].stop)[:, None]
        for value, bar in self.bars:
            parts.append((value, np.broadcast_to((rows >= bar.start) & (rows < bar.stop), block[core].shape)))
        for value in self.fill.values:
            equal = _equal(block, value)
            slices = np.ascontiguousarray(equal).view(np.uint8).reshape(-1, *equal.shape[-2:])
            alike = np.array([cv2.blur(9 * part, (3, 3)) for part in slices]).reshape(equal.shape)
            parts.append((value, _grown(equal & (alike > 2), self.fill.margin)[core]))
        return block[core], parts


def find_fill(excerpt: Excerpt, images: list[Image]) -> Fill:
    """What looks like fill in an excerpt, of which these are some of the images."""
    values, margin = [], 0
    for value in _flat_values(excerpt):
        at_an_end = np.abs(excerpt.scale.from_file(value) - 0.5).max() > 0.499
        if not ((at_the_edge := _lines_an_edge(value, images, excerpt.whole)) or at_an_end):
            continue
        equal = _equal(excerpt.block, value)
        padding = at_the_edge and _is_simple(equal, excerpt, images[0]) and not _is_a_ground(equal, excerpt)
        if not (padding or (at_an_end and _share(equal, excerpt) < OVERLAY)):
            continue
        near, next_near, far = _steps_away(excerpt, value, equal)
        least = max(FAINT, (ABRUPT if padding else CRISP) * np.median(far)) if len(far) else np.inf
        if len(near) and np.median(near) > least and not _is_struck(excerpt, value, equal):
            values.append(value)
            margin = max(margin, int(np.quantile(near, 0.1) < np.quantile(next_near, 0.1) / 2))
    return Fill(tuple(values), margin, bars=True)


def share_of(fill: Fill, excerpt: Excerpt) -> float:
    values = excerpt.values(PROBES)
    return sum(float((values == value).all(1).mean()) for value in fill.values)


def data_bars(image: Image) -> list[tuple[Array, slice]]:
    """The value and the rows of a band of even rows along the top or bottom, with lettering and a straight edge."""
    height, found = image.shape[0], []
    if len(image.shape) > 2 or (depth := min(int(BAR_SHARE * height), BAR_ROWS)) < 8:
        return []
    for rows, inwards in ((slice(0, depth), 1), (slice(height - depth, height), -1)):
        block = image.read((rows, slice(0, image.shape[1])))
        values = block.values[::inwards, :: 1 + image.shape[1] // 128]
        if block.valid is not None and not block.valid.all():
            continue
        plane = values[..., 0].astype(np.result_type(values, np.float32))
        tolerance = BAR_TOLERANCE * np.ptp(plane)
        level = np.flatnonzero(np.ptp(plane[:-3], axis=1) <= tolerance)
        if len(level) < 2 or not tolerance:
            continue
        ends, offsets = level[-1] + 1, np.abs(plane - np.median(plane, axis=1, keepdims=True))
        is_even = (offsets[:ends] <= tolerance).mean() > 0.6
        is_lettered = (offsets[:ends] > INK * tolerance).mean() > LETTERING
        goes_on = (np.abs(plane[ends + 2] - plane[ends - 1]) <= tolerance).mean() >= 0.3
        if is_even and is_lettered and not goes_on and np.abs(np.diff(plane[ends + 2 :], axis=1)).mean():
            value = np.median(values[:ends], axis=(0, 1))
            found.append((value, slice(0, ends) if inwards == 1 else slice(height - ends, height)))
    return found


def _flat_values(excerpt: Excerpt) -> list[Array]:
    """The commonest values of small, wholly even squares, unless the rest is even too, as in a drawing."""
    block, step = excerpt.block, max(2, round((excerpt.size / PROBES) ** 0.5))
    height, width = (size - 3 for size in block.shape[-2:])
    if min(height, width) < 1:
        return []

    def probes(array: Array, down: int = 0, across: int = 0) -> Array:
        return array[..., down : down + height : step, across : across + width : step, :]

    own = probes(block.values)
    flat = own[..., 0] == probes(block.values, 3, 3)[..., 0]
    flat &= True if excerpt.counted is None else probes(excerpt.counted[..., None])[..., 0]
    at = flat.nonzero()
    for down, across in ((0, 1), (1, 0), (0, 3), (3, 0), (2, 2), (1, 2), (2, 1)):
        same = (own[at] == probes(block.values, down, across)[at]).all(-1)
        at = tuple(index[same] for index in at)
    found = own[at]
    _, firsts, counts = np.unique(
        found @ np.sqrt(np.arange(2, found.shape[1] + 2)), return_index=True, return_counts=True
    )
    commonest = np.argsort(-counts)[:MOST_VALUES]
    total = flat.size * excerpt.size / prod(block.shape)
    if len(counts) and counts.sum() - counts.max() > (total - counts.max()) / 2:
        return []
    covered = [np.count_nonzero((own == found[firsts[index]]).all(-1)) for index in commonest]
    if len(covered) > 1 and sum(covered[1:]) > 0.9 * (total - covered[0]):
        return []
    return [found[firsts[index]].astype(float) for index in commonest if counts[index] >= LEAST_PROBES]


def _is_struck(excerpt: Excerpt, value: Array, equal: Array) -> bool:
    """Whether impulses lie in the value's areas. Noise strikes only what was measured."""
    amid = equal[..., :-2, 1:-1] & equal[..., 2:, 1:-1] & equal[..., 1:-1, :-2] & equal[..., 1:-1, 2:]
    holes = excerpt.block.values[..., 1:-1, 1:-1, :][amid & ~equal[..., 1:-1, 1:-1]]
    wild = np.count_nonzero(np.abs(holes - value).max(-1) > FAINT * excerpt.scale.span)
    return bool(wild > max(STRUCK * np.count_nonzero(amid), 2))


def _is_simple(equal: Array, excerpt: Excerpt, image: Image) -> bool:
    """Whether the outline is short, as that of padding is. That of pores which reach the edge is not."""
    *_, height, width = image.shape
    return _share(_grown(equal, 1) & ~equal, excerpt) <= RAGGED * 2 * (height + width) / (height * width)


def _is_a_ground(equal: Array, excerpt: Excerpt) -> bool:
    """Whether separate objects lie on it. Padding surrounds one field."""
    if not excerpt.whole or equal.ndim > 2 or _share(equal, excerpt) < 0.5:
        return False
    sizes = cv2.connectedComponentsWithStats((~equal).view(np.uint8))[2][1:, cv2.CC_STAT_AREA]
    return bool(sizes.max(initial=0) < 0.6 * sizes.sum())


def _lines_an_edge(value: Array, images: list[Image], sides_too: bool) -> bool:
    """Reading the sides of a large image may take as long as reading all of it."""
    for image in images:
        *depth, rows, columns = (slice(0, size) for size in image.shape)
        depth = [slice(side.stop // 2, side.stop // 2 + 1) for side in depth]
        edges = [(slice(0, 1), columns), (slice(rows.stop - 1, rows.stop), columns)]
        edges += [(rows, slice(0, 1)), (rows, slice(columns.stop - 1, columns.stop))] * sides_too
        if np.mean([_equal(image.read((*depth, *edge)), value).mean() for edge in edges]) > AT_THE_EDGE:
            return True
    return False


def _steps_away(excerpt: Excerpt, value: Array, equal: Array) -> list[Array]:
    """How far from the value, on the 0..1 scale, those pixels are that lie one, two and three away from its areas."""
    height = max(RING_PIXELS * equal.shape[-2] // equal.size, 32)
    changes = (equal[..., 1:, :] != equal[..., :-1, :]).any(-1).reshape(-1, equal.shape[-2] - 1).any(0)
    top = int(np.clip(changes.argmax() - 8, 0, max(equal.shape[-2] - height, 0)))
    band = np.s_[..., top : top + height, :]
    values, equal, counted = (
        excerpt.block.values[*band, :],
        equal[band],
        None if excerpt.counted is None else excerpt.counted[band],
    )
    solid = _grown(~_grown(~equal, 1), 1)
    reached = [equal, *(_grown(solid, reach) | equal for reach in (1, 2, 3))]
    rings = (both(outer & ~inner, counted) for inner, outer in pairwise(reached))
    return [np.abs(values[ring] - value).max(-1) / excerpt.scale.span for ring in rings]


def _share(mask: Array, excerpt: Excerpt) -> float:
    return int(np.count_nonzero(mask if excerpt.counted is None else mask & excerpt.counted)) / excerpt.size


def _equal(block: Block, value: Array) -> Array:
    equal = block.values[..., 0] == value[0].item()
    for channel in range(1, len(value) if equal.any() else 0):
        equal &= block.values[..., channel] == value[channel].item()
    return equal if block.valid is None else equal & block.valid


def _grown(mask: Array, reach: int) -> Array:
    sides = (1, 2 * reach + 1, 2 * reach + 1)[-mask.ndim :]
    return extreme(np.ascontiguousarray(mask).view(np.uint8), sides, least=False).view(bool)
