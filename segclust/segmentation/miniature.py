"""A picture or a volume averaged down to a bounded grid of cells, tile by tile, and the way back to its pixels."""

from dataclasses import dataclass
from functools import partial
from math import ceil, prod

import numpy as np

from segclust.core.image import Array, Image, Window
from segclust.core.scale import Scale
from segclust.core.tiles import extent, grid, tile_shape
from segclust.parallel.workers import Workers

MOST_VALUES = 12_000_000  # cells x channels
GROWTH = 1.02  # of a cell's side, from one trial to the next


@dataclass(frozen=True, eq=False)
class CellGrid:
    """Where the cells lie in the image."""

    corner: Array  # (axes,) the pixel at which the first cell starts
    sides: Array  # (axes,) of a cell, in pixels
    shape: tuple[int, ...]  # in cells

    def cells_at(self, places: Array) -> Array:
        """The flat index of the cell that holds each of (n, axes) pixels."""
        return np.ravel_multi_index(tuple(((places - self.corner) // self.sides).T), self.shape)

    def around(self, window: Window, margin: int) -> tuple[Window, list[Array]]:
        """The cells under `window` with a margin, and each axis's (pixels, cells) weights for `interpolate`."""
        cells, weights = [], []
        for axis, corner, side, size in zip(window, self.corner, self.sides, self.shape, strict=True):
            at = np.clip((np.arange(axis.start, axis.stop) - corner + 0.5) / side - 0.5, 0, size - 1)
            near = np.arange(max(int(at[0]) - margin, 0), min(ceil(at[-1]) + margin + 1, size))
            cells.append(slice(near[0], near[-1] + 1))
            weights.append(np.maximum(1 - np.abs(at[:, None] - near), 0).astype(np.float32))
        return tuple(cells), weights


def interpolate(planes: Array, weights: list[Array]) -> Array:
    """Interpolate from (n, *cells) to (n, *pixels), linearly between the cells' centres."""
    for weight in weights:
        planes = np.tensordot(planes, weight, (1, 1))
    return planes


@dataclass(frozen=True, eq=False)
class Miniature:
    """Each cell is the mean of a box of pixels. The cells cover every valid pixel, and little else."""

    planes: Array  # (channels, *cells) float32 on the 0..1 scale; 0 in a cell with no valid pixel
    valid: Array  # (*cells,) bool
    lattice: CellGrid


def shrink(image: Image, scale: Scale, workers: Workers, most_cells: int, window: Window | None = None) -> Miniature:
    window = window or tuple(slice(0, size) for size in image.shape)
    sides = _cell_sides(extent(window), image.spacing, min(most_cells, MOST_VALUES // image.channels))
    cells = tuple(np.ceil(extent(window) / sides).astype(int).tolist())
    places = grid(cells, tuple(np.ceil(tile_shape(image, 0) / sides).astype(int)))
    planes, valid = np.empty((image.channels, *cells), np.float32), np.empty(cells, bool)
    means = workers.over(image).map(partial(_means, image, scale, sides), [_pixels(p, window, sides) for p in places])
    for place, part in zip(places, means, strict=True):
        planes[:, *place], valid[place] = part
    used = tuple(slice(int(axis.min()), int(axis.max()) + 1) for axis in valid.nonzero())
    if extent(used) != cells:  # a mask or a crop: spend the cells on what is left
        return shrink(image, scale, workers, most_cells, _pixels(used, window, sides))
    return Miniature(planes, valid, CellGrid(np.array([axis.start for axis in window]), sides, cells))


def _cell_sides(shape: tuple[int, ...], spacing: tuple[float, ...] | None, most_cells: int) -> Array:
    """The smallest cell that is about as long in space along every axis."""
    pitch = np.array(spacing or [1.0] * len(shape))
    length = pitch.min()
    while prod(np.ceil(shape / (sides := np.clip(np.rint(length / pitch), 1, shape)))) > most_cells:
        length *= GROWTH
    return sides.astype(int)


def _pixels(cells: Window, window: Window, sides: Array) -> Window:
    return tuple(
        slice(axis.start + part.start * side, min(axis.start + part.stop * side, axis.stop))
        for part, axis, side in zip(cells, window, sides.tolist(), strict=True)
    )


def _means(image: Image, scale: Scale, sides: Array, window: Window) -> tuple[Array, Array]:
    block = image.read(window)
    values = block.values if block.valid is None else np.where(block.valid[..., None], block.values, 0)
    counts = _sums(np.broadcast_to(True, block.shape) if block.valid is None else block.valid, sides)
    means = np.moveaxis(_sums(values, sides), -1, 0) / np.maximum(counts, 1)
    return scale.apply(means) * (counts > 0), counts > 0


def _sums(values: Array, sides: Array) -> Array:
    for axis, side in enumerate(sides):
        rows = np.moveaxis(values, axis, 0)
        sums = rows[::side].astype(float)
        for offset in range(1, side):
            sums[: len(rows[offset::side])] += rows[offset::side]
        values = np.moveaxis(sums, 0, axis)
    return values
