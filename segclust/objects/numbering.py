"""Numbers for the objects of a whole image, from tiles that each see only their own surroundings.

Only the pieces that run on into another tile are held, so memory grows with the seams and not with the objects.
"""

from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass, field
from functools import partial
from math import inf
from typing import NamedTuple

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from skimage.measure import label

from segclust.core.image import Array, Image, Window
from segclust.objects.canvas import Canvas, Packed, beside, framed
from segclust.objects.shapes import runs
from segclust.parallel.workers import Workers


@dataclass(frozen=True)
class Limits:
    """Which objects the user wants."""

    pixels: tuple[float, float] = (1, inf)  # the least and the most
    diameters: tuple[float, float] | None = None  # likewise, in the least side of a pixel
    drop_edge: bool = False

    def keeps(self, pixels: Array, cut_off: Array) -> Array:
        return (pixels >= self.pixels[0]) & (pixels <= self.pixels[1]) & ~(self.drop_edge & (cut_off > 0))


@dataclass(frozen=True, eq=False)
class Tiling:
    windows: list[Window]  # a grid, in row-major order
    # Of the framed window. Neighbours of equal value are one piece, 0 is none, and a negative value marks debris.
    view: Callable[[Window], Array]
    tile_bytes: int
    limits: Limits = field(default_factory=Limits)
    classes: tuple[int, ...] = ()  # those that an object can be of; any, if empty
    dropped_as: int = 0  # what is drawn for a piece that is dropped


class Dropped(NamedTuple):
    pieces: int
    pixels: int  # of the foreground that are in no object
    foreground: int  # all its pixels


@dataclass(frozen=True, eq=False)
class ObjectNumbers:
    """The objects or the regions of one time point."""

    canvas: Canvas  # of the whole series, with time as its first axis
    frame: int
    windows: list[Window]
    bounds: list[int]  # the first number, then for each window the number below which all are whole after it
    classes: tuple[int, ...]
    dropped: Dropped
    given: Array | None = None  # the user's own number for each object, in order

    @classmethod
    def of(
        cls, tiling: Tiling, labels: Canvas, canvas: Canvas, frame: int, first: int, workers: Workers
    ) -> "ObjectNumbers":
        """Draws them on `canvas`. `labels` is 0 beyond the edge."""
        with closing(Canvas(np.uint32, labels.folder)) as ids:
            joined, wholes, ends, dropped = _joined(tiling, labels, ids, first, workers)

            def renumbered(index: int) -> tuple[Packed, int, int]:
                window, end = tiling.windows[index], ends[index]
                table = np.hstack([0, joined[index], np.arange(end - wholes[index], end), tiling.dropped_as])
                numbers = table.astype(canvas.dtype).take(ids[window])
                foreground = among(labels[window], tiling.classes)
                packed = canvas.packed((slice(frame, frame + 1), *window), numbers[None])
                return packed, int(np.count_nonzero(foreground & (numbers == 0))), int(np.count_nonzero(foreground))

            lost = total = 0
            for packed, own_lost, own_total in workers.map(renumbered, range(len(ends)), tiling.tile_bytes // 3):
                canvas.keep(packed)
                lost, total = lost + own_lost, total + own_total
        return cls(canvas, frame, tiling.windows, [first, *ends], tiling.classes, Dropped(dropped, lost, total))

    @classmethod
    def imported(
        cls, image: Image, tiling: Tiling, labels: Canvas, canvas: Canvas, frame: int, first: int, workers: Workers
    ) -> "ObjectNumbers":
        """The objects of a label image, where it is segmented. An object may be in several parts."""

        def counted(window: Window) -> Array:
            own, classes = image.read(window).values[..., 0], labels[framed(window)]
            firsts, lengths = runs(own, segmented := beside(classes) > 0)
            values, index = np.unique(own.ravel()[firsts], return_inverse=True)
            pixels = [np.bincount(index, each, len(values)) for each in (lengths, lengths * segmented.ravel()[firsts])]
            return np.array([values, *pixels, np.isin(values, own[at_edge(classes) & segmented])], np.int64)

        parts = list(workers.map(counted, tiling.windows, tiling.tile_bytes))
        values, *columns = np.hstack(parts)
        values, index = np.unique(values, return_inverse=True)
        pixels, segmented_pixels, cut_off = (np.bincount(index, each, len(values)) for each in columns)
        last_tile = np.zeros(len(values), int)
        np.maximum.at(last_tile, index, np.repeat(np.arange(len(parts)), [part.shape[1] for part in parts]))
        kept = np.flatnonzero(tiling.limits.keeps(segmented_pixels, cut_off))
        kept = kept[np.argsort(last_tile[kept], kind="stable")]
        table = np.zeros(len(values) + 1, np.uint32)
        table[kept + 1] = first + np.arange(len(kept))

        def renumbered(window: Window) -> Packed:
            numbers = table.take(np.searchsorted(values, image.read(window).values[..., 0], side="right"))
            return canvas.packed((slice(frame, frame + 1), *window), (numbers * (labels[window] > 0))[None])

        for packed in workers.map(renumbered, tiling.windows, tiling.tile_bytes):
            canvas.keep(packed)
        ends = first + np.cumsum(np.bincount(last_tile[kept], minlength=len(parts)))
        dropped = Dropped(len(values) - len(kept), int(pixels.sum() - segmented_pixels[kept].sum()), int(pixels.sum()))
        return cls(canvas, frame, tiling.windows, [first, *ends.tolist()], (), dropped, values[kept])

    def __getitem__(self, window: Window) -> Array:
        return self.canvas[slice(self.frame, self.frame + 1), *window][0]

    @property
    def count(self) -> int:
        return self.bounds[-1] - self.bounds[0]

    @property
    def highest(self) -> int:
        """The highest of the numbers that the user sees."""
        return self.bounds[-1] - 1 if self.given is None else int(self.given.max(initial=0))

    def shown(self, numbers: Array) -> Array:
        """The numbers that the user sees."""
        if self.given is None or not len(self.given):
            return numbers
        return self.given.take(numbers.astype(int) - self.bounds[0], mode="clip") * (numbers > 0)


@dataclass(frozen=True, eq=False)
class _Pieces:
    """A tile's connected pieces. Those that run on into another tile come first, from 1, and the dropped ones last."""

    ids: Packed
    faces: list[Array]  # the first and the last of each axis, 0 where nothing runs on
    sums: Array  # of those that run on: their pixels, those that are taken for debris, and whether they are cut off
    whole: int  # how many others are kept
    dropped: int


def _joined(
    tiling: Tiling, labels: Canvas, ids: Canvas, first: int, workers: Workers
) -> tuple[list[Array], list[int], list[int], int]:
    """Draws pieces on `ids`. Gives three lists by tile, and the number of dropped pieces.

    The lists hold the numbers of the pieces that run on, how many others there are, and the next number.
    """
    seams, sums, wholes, dropped = _Seams(), [], [], 0
    made = workers.map(partial(_pieces, tiling, labels, ids), tiling.windows, tiling.tile_bytes)
    for window, pieces in zip(tiling.windows, made, strict=True):
        ids.keep(pieces.ids)
        seams.add(window, pieces)
        sums.append(pieces.sums)
        wholes.append(pieces.whole)
        dropped += pieces.dropped

    count, owner = seams.objects()
    running_on = [each.shape[1] for each in sums]
    last_tile = np.zeros(count, int)
    np.maximum.at(last_tile, owner, np.repeat(np.arange(len(sums)), running_on))
    pixels, debris, cut_off = (np.bincount(owner, each, count) for each in np.hstack(sums))
    kept = np.flatnonzero(tiling.limits.keeps(pixels, cut_off) & (2 * debris <= pixels))
    kept = kept[np.argsort(last_tile[kept], kind="stable")]
    ends = first + np.cumsum(np.bincount(last_tile[kept], minlength=len(wholes)) + wholes)
    numbers = np.full(count, tiling.dropped_as)
    numbers[kept] = first + np.arange(len(kept)) + (np.cumsum(wholes) - wholes)[last_tile[kept]]
    return np.split(numbers[owner], np.cumsum(running_on)[:-1]), wholes, ends.tolist(), dropped + count - len(kept)


def among(labels: Array, classes: tuple[int, ...]) -> Array:
    """The pixels of these classes."""
    return np.logical_or.reduce([labels == each for each in classes]) if classes else np.zeros(labels.shape, bool)


def at_edge(labels: Array) -> Array:
    """The inner pixels of a framed window that share a side with what is not segmented."""
    missing, steps = labels == 0, np.eye(labels.ndim, dtype=int)
    return np.logical_or.reduce([beside(missing, step) for step in (*steps, *-steps)])


def _pieces(tiling: Tiling, labels: Canvas, canvas: Canvas, window: Window) -> _Pieces:
    view = tiling.view(window)
    ids, count = label(beside(view), connectivity=1, return_num=True)
    firsts, lengths = runs(ids)
    owner, is_debris = ids.ravel()[firsts], beside(view)[np.unravel_index(firsts, ids.shape)] < 0
    pixels, debris = (np.bincount(owner, each, count + 1) for each in (lengths, lengths * is_debris))
    cut_off = np.zeros(count + 1, bool)
    if tiling.limits.drop_edge:
        cut_off[ids[at_edge(labels[framed(window)])]] = True
    faces, runs_on = [], np.zeros(count + 1, bool)
    for axis, step in enumerate(np.eye(view.ndim, dtype=int)):
        for end, outward in ((0, -step), (-1, step)):
            side = (slice(None),) * axis + (end,)
            faces.append(ids[side] * (beside(view)[side] == beside(view, outward)[side]))
            runs_on[faces[-1]] = True
    whole = tiling.limits.keeps(pixels, cut_off) & (debris == 0) & ~runs_on
    whole[0] = runs_on[0] = False
    order = np.hstack([0, np.flatnonzero(runs_on), np.flatnonzero(whole)])
    renamed = np.full(count + 1, len(order), np.uint32)
    renamed[order] = np.arange(len(order))
    return _Pieces(
        canvas.packed(window, renamed.take(ids)),
        [renamed[face] for face in faces],
        sums=np.array([pixels, debris, cut_off])[:, runs_on],
        whole=int(whole.sum()),
        dropped=count + 1 - len(order),
    )


class _Seams:
    def __init__(self) -> None:
        self.count = 0  # of pieces, which are numbered on from tile to tile
        self.joins = [np.zeros((2, 0), int)]
        self.waiting: dict[tuple[int, ...], tuple[Array, int]] = {}  # by axis and corner of a tile to come

    def add(self, window: Window, pieces: _Pieces) -> None:
        corner = [side.start for side in window]
        for axis, side in enumerate(window):
            first, last = pieces.faces[2 * axis : 2 * axis + 2]
            if facing := self.waiting.pop((axis, *corner), None):
                self.joins.append(_matches(facing[0], first) + np.array([[facing[1]], [self.count]]) - 1)
            if last.any():
                self.waiting[axis, *corner[:axis], side.stop, *corner[axis + 1 :]] = last, self.count
        self.count += pieces.sums.shape[1]

    def objects(self) -> tuple[int, Array]:
        """How many the pieces make, and the one that each belongs to."""
        one, other = np.hstack(self.joins)
        graph = coo_array((np.ones(len(one)), (one, other)), shape=(self.count, self.count))
        return connected_components(graph, directed=False)


def _matches(one: Array, other: Array) -> Array:
    """The pairs of pieces that meet in two faces.

    Two tiles may draw a cut a pixel apart, so a patch must lie mostly on the other, or the other on it.
    """
    both = (one > 0) & (other > 0)
    first, second = (
        label(np.atleast_2d(face * both), connectivity=1).reshape(both.shape)[both] for face in (one, other)
    )
    _, at, shared = np.unique(first * np.int64(both.size + 1) + second, return_index=True, return_counts=True)
    at = at[2 * shared > np.minimum(np.bincount(first)[first[at]], np.bincount(second)[second[at]])]
    return np.array([one[both][at], other[both][at]], int)
