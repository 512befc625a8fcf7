"""Numbers for the objects of a whole image, from tiles that each see only their own surroundings.

Only the pieces that run on into another tile are held, so memory grows with the seams and not with the objects.
"""

from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from skimage.measure import label

from segclust.core.image import Array, Window
from segclust.objects.canvas import Canvas, Packed, beside, framed
from segclust.parallel.workers import Workers


@dataclass(frozen=True, eq=False)
class Tiling:
    windows: list[Window]  # a grid, in row-major order
    view: Callable[[Window], Array]  # of the framed window: neighbours of equal value are one object, and 0 is none
    tile_bytes: int
    min_size: int = 0
    drop_edge: bool = False
    classes: tuple[int, ...] = ()  # those that an object can be of; any, if empty

    def keeps(self, sizes: Array, cut_off: Array) -> Array:
        return (sizes >= self.min_size) & (cut_off == 0)


@dataclass(frozen=True, eq=False)
class Numbers:
    """The objects or the regions of one time point."""

    canvas: Canvas  # of the whole series, with time as its first axis
    frame: int
    windows: list[Window]
    bounds: list[int]  # the first number, then for each window the number below which all are whole after it
    classes: tuple[int, ...]

    @classmethod
    def of(cls, tiling: Tiling, labels: Canvas, canvas: Canvas, frame: int, first: int, workers: Workers) -> "Numbers":
        """Draws them on `canvas`. `labels` is 0 beyond the edge."""
        with closing(Canvas(np.uint32, labels.folder)) as ids:
            joined, wholes, ends = _joined(tiling, labels, ids, first, workers)

            def renumbered(index: int) -> Packed:
                window, end = tiling.windows[index], ends[index]
                numbers = np.hstack([0, joined[index], np.arange(end - wholes[index], end)]).astype(np.uint32)
                return canvas.packed((slice(frame, frame + 1), *window), numbers.take(ids[window])[None])

            for packed in workers.map(renumbered, range(len(ends)), tiling.tile_bytes // 3):
                canvas.keep(packed)
        return cls(canvas, frame, tiling.windows, [first, *ends], tiling.classes)

    def __getitem__(self, window: Window) -> Array:
        return self.canvas[slice(self.frame, self.frame + 1), *window][0]


@dataclass(frozen=True, eq=False)
class _Pieces:
    """A tile's connected pieces. Those that run on into another tile come first, from 1."""

    ids: Packed
    faces: list[Array]  # the first and the last of each axis, 0 where nothing runs on
    sizes: Array  # of those that run on
    cut_off: Array  # likewise
    whole: int  # how many others there are


def _joined(
    tiling: Tiling, labels: Canvas, ids: Canvas, first: int, workers: Workers
) -> tuple[list[Array], list[int], list[int]]:
    """Draws pieces on `ids`. By tile: the numbers of those that run on, how many do not, and the next number."""
    seams, sizes, cut_off, wholes = _Seams(), [], [], []
    made = workers.map(partial(_pieces, tiling, labels, ids), tiling.windows, tiling.tile_bytes)
    for window, pieces in zip(tiling.windows, made, strict=True):
        ids.keep(pieces.ids)
        seams.add(window, pieces)
        sizes.append(pieces.sizes)
        cut_off.append(pieces.cut_off)
        wholes.append(pieces.whole)

    count, owner = seams.objects()
    running_on = [len(each) for each in sizes]
    last_tile = np.zeros(count, int)
    np.maximum.at(last_tile, owner, np.repeat(np.arange(len(sizes)), running_on))
    kept = np.flatnonzero(tiling.keeps(*(np.bincount(owner, np.hstack(each), count) for each in (sizes, cut_off))))
    kept = kept[np.argsort(last_tile[kept], kind="stable")]
    ends = first + np.cumsum(np.bincount(last_tile[kept], minlength=len(wholes)) + wholes)
    numbers = np.zeros(count, np.uint32)
    numbers[kept] = first + np.arange(len(kept)) + (np.cumsum(wholes) - wholes)[last_tile[kept]]
    return np.split(numbers[owner], np.cumsum(running_on)[:-1]), wholes, ends.tolist()


def at_edge(labels: Array) -> Array:
    """The inner pixels of a framed window that share a side with what is not segmented."""
    missing, steps = labels == 0, np.eye(labels.ndim, dtype=int)
    return np.logical_or.reduce([beside(missing, step) for step in (*steps, *-steps)])


def _pieces(tiling: Tiling, labels: Canvas, canvas: Canvas, window: Window) -> _Pieces:
    view = tiling.view(window)
    ids, count = label(beside(view), connectivity=1, return_num=True)
    sizes, cut_off = np.bincount(ids.ravel(), minlength=count + 1), np.zeros(count + 1, bool)
    if tiling.drop_edge:
        cut_off[ids[at_edge(labels[framed(window)])]] = True
    faces, runs_on = [], np.zeros(count + 1, bool)
    for axis, step in enumerate(np.eye(view.ndim, dtype=int)):
        for end, outward in ((0, -step), (-1, step)):
            side = (slice(None),) * axis + (end,)
            faces.append(ids[side] * (beside(view)[side] == beside(view, outward)[side]))
            runs_on[faces[-1]] = True
    whole = tiling.keeps(sizes, cut_off) & ~runs_on
    whole[0] = runs_on[0] = False
    order = np.hstack([np.flatnonzero(runs_on), np.flatnonzero(whole)])
    renamed = np.zeros(count + 1, np.uint32)
    renamed[order] = np.arange(len(order)) + 1
    packed = canvas.packed(window, renamed.take(ids))
    return _Pieces(packed, [renamed[f] for f in faces], sizes[runs_on], cut_off[runs_on], int(whole.sum()))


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
        self.count += len(pieces.sizes)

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
