"""What each tile takes for its objects, or for its regions."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from math import inf, prod

import numpy as np
from scipy import ndimage

from segclust.core.image import Array, Image, Window
from segclust.core.tiles import extent, grid, tile_shape, within
from segclust.objects.canvas import Canvas, framed, placed
from segclust.objects.numbering import Numbers, Tiling
from segclust.objects.rules import ObjectRules
from segclust.objects.survey import LARGEST_RADIUS, Reader, Survey, among, surveyed
from segclust.parallel.workers import Workers

REGION_BYTES, PATCH_BYTES, BYTES_PER_WAY = 40, 90, 8  # for a pixel
TILE_PIXELS = {2: 1_000_000, 3: 2_200_000}  # with the halo
HALO_RADII, LEAST_HALO = {2: 5, 3: 2.5}, {2: 64, 3: 16}
SEEN_WHOLE = 0.8  # of the halo
SPECK, UNSPLIT_SPECK = 0.08, 0.3  # of the usual radius; nothing smaller is an object, whatever it looks like


def region_tiling(labels: Canvas, images: Sequence[Image], box: Window) -> Tiling:
    sides = min((tile_shape(image, 0) for image in images), key=prod)
    windows = [placed(part, box) for part in grid(extent(box), sides)]
    return Tiling(windows, lambda window: labels[framed(window)], REGION_BYTES * prod(sides))


def object_tiling(labels: Canvas, seen: Image, box: Window, rules: ObjectRules, workers: Workers) -> Tiling:
    """`seen` is the image within `box`."""
    survey = surveyed(labels, seen, box, rules)
    plain = region_tiling(labels, [seen], box)
    if survey is None:
        tiling = replace(plain, view=lambda window: np.zeros(extent(framed(window)), np.uint8))
        return replace(tiling, min_size=rules.min_size or 0, classes=rules.classes)
    reader, fine = survey.reader, replace(survey.reader, steps=np.ones(len(box), int))
    if not rules.split:
        tiling = _overlapping(fine, survey, partial(_unsplit, fine, rules), box)
    elif reader.shape == fine.shape:
        tiling = _overlapping(reader, survey, survey.objects, box)
    else:
        origin = tuple(slice(0, size) for size in reader.shape)
        cuts = _overlapping(reader, survey, survey.objects, origin)
        coarse = Numbers.of(cuts, labels, Canvas(np.uint32), 0, 1, workers)
        tiling = replace(plain, view=partial(_refined, survey, coarse))
    radius = survey.usual.small * (SPECK if rules.split else UNSPLIT_SPECK)
    ball = (np.pi * radius**2 if len(box) == 2 else 4.19 * radius**3) / prod(reader.spacing)
    least = round(max(ball, 1 if reader.shape == fine.shape else 4) * prod(reader.steps.tolist()))
    size = least if rules.min_size is None else rules.min_size
    return replace(tiling, min_size=size, drop_edge=rules.drop_edge, classes=reader.classes)


def _overlapping(reader: Reader, survey: Survey, cut: Callable[[Window, float], Array], box: Window) -> Tiling:
    """Tiles that look so far around them that they see most objects whole, and so agree on them."""
    shape, ndim = np.array(reader.shape), len(reader.shape)
    halo = max(HALO_RADII[ndim] * min(survey.usual.large, LARGEST_RADIUS[ndim]), LEAST_HALO[ndim])
    halos, counts = np.ceil(halo / reader.spacing).astype(int).clip(min=4), np.ones(ndim, int)
    outer = sides = shape
    while not reader.fits and outer.prod() > TILE_PIXELS[ndim]:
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


def _unsplit(reader: Reader, rules: ObjectRules, window: Window, reach: float) -> Array:
    return reader.patch(window, reach).filled if rules.side else among(reader.classes_in(window), reader.classes)


def _refined(survey: Survey, coarse: Numbers, window: Window) -> Array:
    """Objects from a coarse grid. Wherever they follow the foreground, they take its finer outline."""
    reader, frame = survey.reader, framed(window)
    nearest = [
        ((np.arange(s.start, s.stop) + step // 2) // step).clip(0, size - 1)
        for s, step, size in zip(within(frame, reader.box), reader.steps, reader.shape, strict=True)
    ]
    around = tuple(slice(max(at[0] - 1, 0), min(at[-1] + 2, n)) for at, n in zip(nearest, reader.shape, strict=True))
    enlarged = np.ix_(*(at - side.start for at, side in zip(nearest, around, strict=True)))
    numbers, labels = coarse[around], reader.labels[frame]
    found, inside = numbers > 0, among(labels, reader.classes)
    differs = ndimage.maximum_filter(found != among(reader.classes_in(around), reader.classes), 3)
    if survey.rules.side:
        inside = np.where(
            (differs | ndimage.minimum_filter(found, 3))[enlarged], found[enlarged] & (labels > 0), inside
        )
    else:
        inside &= (~differs | ndimage.maximum_filter(found, 3))[enlarged]
    return (np.where(found, numbers, ndimage.maximum_filter(numbers, 3)) + 1)[enlarged] * inside
