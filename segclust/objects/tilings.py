"""What each tile takes for its objects, or for its regions."""

from collections.abc import Sequence
from math import prod

import numpy as np
from scipy import ndimage
from skimage.morphology import h_maxima
from skimage.segmentation import watershed

from segclust.core.image import Array, Image, Window
from segclust.core.tiles import extent, grid, tile_shape, within
from segclust.objects.canvas import Canvas, framed, placed
from segclust.objects.numbering import Tiling
from segclust.objects.rules import ObjectRules
from segclust.parallel.workers import Workers

REGION_BYTES = 40  # for a pixel of a tile


def region_tiling(labels: Canvas, images: Sequence[Image], box: Window) -> Tiling:
    sides = min((tile_shape(image, 0) for image in images), key=prod)
    windows = [placed(part, box) for part in grid(extent(box), sides)]
    return Tiling(windows, lambda window: labels[framed(window)], REGION_BYTES * prod(sides))


def object_tiling(labels: Canvas, seen: Image, box: Window, rules: ObjectRules, workers: Workers) -> Tiling:
    found, grey = labels[box], seen.read_all().values.mean(axis=-1)
    present = np.unique(found[found > 0])
    order = present[np.argsort(ndimage.mean(grey, found, present))].tolist()
    classes = rules.classes or tuple(order[1:][-1:] if rules.side == "bright" else order[:-1][:1])
    inside = ndimage.binary_fill_holes(np.isin(found, classes)) & (found > 0)
    objects = inside.astype(int)
    if rules.split and inside.any():
        depth = ndimage.distance_transform_edt(inside, np.divide(seen.spacing or 1, min(seen.spacing or [1])))
        depth = ndimage.gaussian_filter(depth, 1)
        seeds = ndimage.label(h_maxima(depth, 1), np.ones((3,) * depth.ndim))[0]
        objects += watershed(-depth, seeds, mask=inside)
    objects = np.pad(objects, 1)

    def view(window: Window) -> Array:
        return objects[within(framed(window), framed(box))]

    return Tiling([box], view, 1, 5 if rules.min_size is None else rules.min_size, rules.drop_edge, classes)
