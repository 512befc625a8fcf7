"""Connected regions of one class, found tile by tile and joined across the tiles' faces."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from segclust.core.image import Array, Window

# A table of regions has a row each: the class, then sums over its pixels of 1, each coordinate and each channel.
CLASS, PIXELS, COORDINATES = 0, 1, 2


@dataclass(frozen=True, eq=False)
class TileRegions:
    window: Window
    table: Array  # row 0 stands for the pixels in no region
    faces: list[tuple[Array, Array]]  # per axis, the row of each pixel on the first and on the last face


def tile_regions(window: Window, labels: Array, values: Array) -> TileRegions:
    """Pixels are connected through their sides, not their corners."""
    from skimage.measure import label

    rows, count = label(labels, connectivity=1, return_num=True)
    flat = rows.ravel()
    table = np.zeros((count + 1, COORDINATES + labels.ndim + values.shape[-1]))
    table[flat, CLASS] = labels.ravel()
    table[:, PIXELS] = np.bincount(flat, minlength=count + 1)
    planes = [np.broadcast_to(along, labels.shape) for along in np.ogrid[window]] + list(np.moveaxis(values, -1, 0))
    for column, plane in enumerate(planes, COORDINATES):
        table[:, column] = np.bincount(flat, plane.ravel(), count + 1)
    return TileRegions(window, table, [(rows.take(0, axis), rows.take(-1, axis)) for axis in range(labels.ndim)])


class RegionJoiner:
    """Takes an image's tiles in row-major order and gives each region out once it is whole.

    Only regions that reach a face between tiles are held, and only until the band of tiles that closes them ends.
    """

    def __init__(self, shape: tuple[int, ...]) -> None:
        self.shape = shape
        self.held: list[Array] = []  # tables, whose rows are numbered on from one to the next; number 0 is no region
        self.count = 1
        self.joins: list[Array] = []  # pairs of numbers that touch
        # By axis and corner of a tile to come, the numbers that face it.
        self.waiting: dict[tuple[int, ...], Array] = {}

    def add(self, tile: TileRegions) -> Iterator[Array]:
        reaches = np.zeros(len(tile.table), bool)
        for side, size, (first, last) in zip(tile.window, self.shape, tile.faces, strict=True):
            reaches[first] |= side.start > 0
            reaches[last] |= side.stop < size
        reaches[0] = False
        yield tile.table[1:][~reaches[1:]]
        self._hold(tile, reaches)
        ends_band = all(side.stop == size for side, size in zip(tile.window[1:], self.shape[1:], strict=True))
        if ends_band and self.count > 1:
            yield self._release()

    def _hold(self, tile: TileRegions, reaches: Array) -> None:
        numbers = np.where(reaches, self.count - 1 + np.cumsum(reaches), 0)
        self.held.append(tile.table[reaches])
        self.count += len(self.held[-1])
        corner = [side.start for side in tile.window]
        for axis, (side, (first, last)) in enumerate(zip(tile.window, tile.faces, strict=True)):
            if side.start > 0:
                pairs = np.unique(self.waiting.pop((axis, *corner)) * self.count + numbers[first])
                self.joins.append(np.array(np.divmod(pairs, self.count)))
            if side.stop < self.shape[axis]:
                self.waiting[axis, *corner[:axis], side.stop, *corner[axis + 1 :]] = numbers[last]

    def _release(self) -> Array:
        from scipy.sparse import coo_array
        from scipy.sparse.csgraph import connected_components

        parts = np.vstack([np.zeros(self.held[0].shape[1]), *self.held])
        one, other = np.hstack([np.zeros((2, 1), int), *self.joins])
        alike = parts[one, CLASS] == parts[other, CLASS]
        graph = coo_array((np.ones(alike.sum()), (one[alike], other[alike])), shape=(self.count, self.count))
        count, region = connected_components(graph, directed=False)
        table = np.column_stack([np.bincount(region, column, count) for column in parts.T])
        table[region, CLASS] = parts[:, CLASS]

        still_open = np.zeros(count, bool)
        for face in self.waiting.values():
            still_open[region[face]] = True
        still_open[0] = False
        numbers = np.cumsum(still_open)[region]
        self.waiting = {place: numbers[face] for place, face in self.waiting.items()}
        self.held, self.count, self.joins = [table[still_open]], 1 + int(still_open.sum()), []
        return table[1:][~still_open[1:]]
