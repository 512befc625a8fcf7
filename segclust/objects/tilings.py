"""What each tile takes for its objects, or for its regions."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from math import inf, prod

import numpy as np
from scipy import ndimage

from segclust.core.image import Array, Image, Window
from segclust.core.tiles import extent, grid, grown, placed, tile_shape, within
from segclust.objects.canvas import Canvas, framed
from segclust.objects.necks import grown_over
from segclust.objects.numbering import Numbers, Tiling
from segclust.objects.rules import ObjectRules
from segclust.objects.survey import LARGEST_RADIUS, Survey, among, surveyed
from segclust.parallel.workers import Workers

REGION_BYTES, PATCH_BYTES, BYTES_PER_WAY = 40, 60, 5  # for a pixel
TILE_PIXELS = {2: 1_000_000, 3: 2_200_000}  # with the halo
HALO_RADII, LEAST_HALO = {2: 5, 3: 2.5}, {2: 64, 3: 16}
SEEN_WHOLE = 0.8  # of the halo
SPECK, LARGEST_SPECK = 0.2, 4  # of the usual radius, and in pixels: a square of this side is too small to be an object
THICK = 7  # pixels of the coarse grid; what is thinner is left to the fine one

Cut = Callable[[Window, float], Array]  # a window's objects, given the length beyond which they may not be seen whole


def region_tiling(labels: Canvas, images: Sequence[Image], box: Window) -> Tiling:
    sides = min((tile_shape(image, 0) for image in images), key=prod)
    windows = [placed(part, box) for part in grid(extent(box), sides)]
    return Tiling(windows, lambda window: labels[framed(window)], REGION_BYTES * prod(sides))


def object_tiling(labels: Canvas, seen: Image, box: Window, rules: ObjectRules, workers: Workers) -> Tiling:
    """`seen` is the image within `box`."""
    survey = surveyed(labels, seen, box, rules, workers)
    if survey is None:
        tiling = replace(
            region_tiling(labels, [seen], box), view=lambda window: np.zeros(extent(framed(window)), np.uint8)
        )
        return replace(tiling, min_size=rules.min_size or 0, classes=rules.classes)
    cut: Cut = survey.objects
    if coarse := survey.coarse:
        tiling = _overlapping(coarse, coarse.objects, tuple(slice(0, size) for size in coarse.reader.shape))
        tiling = replace(tiling, min_size=THICK ** len(box))
        cut = partial(_with_large, survey, Numbers.of(tiling, labels, Canvas(np.uint32), 0, 1, workers))
    least = min(SPECK * survey.usual.small, LARGEST_SPECK) ** len(box) / prod(survey.reader.spacing)
    size = max(round(least), 1) if rules.min_size is None else rules.min_size
    tiling = _overlapping(survey, cut, box)
    return replace(tiling, min_size=size, drop_edge=rules.drop_edge, classes=survey.reader.classes)


def _overlapping(survey: Survey, cut: Cut, box: Window) -> Tiling:
    """Tiles that look so far around them that they see most objects whole, and so agree on them."""
    reader = survey.reader
    shape, ndim = np.array(reader.shape), len(reader.shape)
    radius = THICK * survey.coarse.reader.steps.max() if survey.coarse else survey.usual.large
    halo = max(HALO_RADII[ndim] * min(radius, LARGEST_RADIUS[ndim]), LEAST_HALO[ndim])
    halos, counts = np.ceil(halo / reader.spacing).astype(int).clip(min=4), np.ones(ndim, int)
    outer = sides = shape
    while not reader.fits and outer.prod() > TILE_PIXELS[ndim] and (sides > halos).any():
        counts[np.argmax(sides / halos)] += 1
        sides = -(-shape // counts)
        outer = np.minimum(sides + 2 * halos, shape)

    def view(window: Window) -> Array:
        own = within(window, box)
        around = tuple(
            slice(max(s.start - h, 0), min(s.stop + h, size))
            for s, h, size in zip(own, halos.tolist(), reader.shape, strict=True)
        )
        return np.pad(cut(around, inf if reader.fits else SEEN_WHOLE * halo), 1)[within(framed(own), framed(around))]

    windows = [placed(part, box) for part in grid(reader.shape, tuple(sides.tolist()))]
    return Tiling(
        windows,
        view,
        int(outer.prod()) * (PATCH_BYTES + BYTES_PER_WAY * len(survey.contests[0].ways) * bool(survey.edge)),
    )


def _with_large(survey: Survey, numbers: Numbers, window: Window, reach: float) -> Array:
    """The objects of the coarse grid, and the small ones that it cannot see."""
    assert survey.coarse
    reader = survey.coarse.reader
    nearest = [
        ((np.arange(side.start, side.stop) + step // 2) // step).clip(max=size - 1)
        for side, step, size in zip(window, reader.steps, reader.shape, strict=True)
    ]
    around = grown(tuple(slice(int(at[0]), int(at[-1]) + 1) for at in nearest), 3 * THICK, reader.shape)

    def enlarged(values: Array) -> Array:
        for axis, (at, side) in enumerate(zip(nearest, around, strict=True)):
            values = values.take(at - side.start, axis)
        return values

    large, own = numbers[around].astype(np.int32), among(reader.classes_in(around), reader.classes)
    found, labels = large > 0, survey.reader.classes_in(window)
    near = enlarged(np.where(found, large, ndimage.maximum_filter(large, 3)))
    inside = foreground = among(labels, reader.classes)
    if survey.rules.side:  # wherever the objects follow the foreground, they take its finer outline
        settled = ndimage.maximum_filter(found != own, 3) | ndimage.minimum_filter(found, 3)
        inside = np.where(enlarged(settled), enlarged(found) & (labels > 0), foreground)
    rejected = ndimage.maximum_filter(ndimage.minimum_filter(own & ~found, 2 * THICK + 1), 2 * THICK + 3)
    rest = foreground & (near == 0) & ~enlarged(rejected)
    if not rest.any():
        return near * inside
    joined = grown_over(near * inside, rest, keep_crumbs=True)
    small = survey.objects(window, reach, rest & (joined == 0))
    return np.where(joined > 0, joined, (small + large.max()) * (small > 0))
