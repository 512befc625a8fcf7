"""A picture at the size at which it is taken apart, made tile by tile."""

from dataclasses import dataclass
from functools import partial
from math import ceil, prod, sqrt

import cv2
import numpy as np

from segclust.image import Array, Image, Window
from segclust.parallel import Workers
from segclust.segmentation.scale import Scale
from segclust.tiles import extent, grid, tile_shape

PIXELS = 160_000  # about 480 x 330: enough to show what a person would outline
MOST_VALUES = 16_000_000  # pixels x channels


@dataclass(frozen=True, eq=False)
class Miniature:
    """Each cell is the mean of a square of pixels. The cells cover every valid pixel, and little else."""

    values: Array  # (rows, columns, channels) float32 on the 0..1 scale; 0 in a cell with no valid pixel
    weight: Array  # (rows, columns) the share of each cell that is valid
    corner: tuple[int, ...]  # the image's pixel at which the first cell starts
    factor: int  # a cell's side in pixels


def shrink(image: Image, scale: Scale, workers: Workers, window: Window | None = None) -> Miniature:
    window = window or tuple(slice(0, size) for size in image.shape)
    shape, corner = extent(window), tuple(axis.start for axis in window)
    factor = max(1, round(sqrt(prod(shape) / PIXELS)), ceil(sqrt(prod(shape) * image.channels / MOST_VALUES)))
    cells = tuple(ceil(size / factor) for size in shape)
    places = grid(cells, tuple(ceil(side / factor) for side in tile_shape(image, 0)))
    sums = np.empty((*cells, image.channels + 1), np.float32)
    read = partial(_cell_sums, image, scale, factor)
    windows = [_pixels(place, window, factor) for place in places]
    for place, part in zip(places, workers.local.map(read, windows), strict=True):
        sums[place] = part
    weight = sums[..., -1]
    left, top, width, height = cv2.boundingRect((weight > 0).view(np.uint8))
    if (height, width) != cells:  # a mask or a crop: spend the cells on what is left
        return shrink(image, scale, workers, _pixels(np.s_[top : top + height, left : left + width], window, factor))
    return Miniature(sums[..., :-1] / np.where(weight > 0, weight, 1)[..., None], weight, corner, factor)


def _pixels(cells: Window, window: Window, factor: int) -> Window:
    return tuple(
        slice(axis.start + part.start * factor, min(axis.start + part.stop * factor, axis.stop))
        for part, axis in zip(cells, window, strict=True)
    )


def _cell_sums(image: Image, scale: Scale, factor: int, window: Window) -> Array:
    """Each channel over the valid pixels of each cell, and then their number; all divided by the cell's area."""
    block = image.read(window)
    valid = np.ones(block.shape, np.float32) if block.valid is None else block.valid.astype(np.float32)
    below, right = (-size % factor for size in block.shape)
    planes = (cv2.copyMakeBorder(p, 0, below, 0, right, cv2.BORDER_CONSTANT) for p in (*scale.planes(block), valid))
    size = (ceil(block.shape[1] / factor), ceil(block.shape[0] / factor))
    return np.dstack([cv2.resize(plane, size, interpolation=cv2.INTER_AREA) for plane in planes])
