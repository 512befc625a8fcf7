"""What each tile takes for its objects, or for its regions."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from math import inf, log, prod

import numpy as np
from scipy import ndimage
from skimage.measure import label

from segclust.core.image import Array, Image, Window
from segclust.core.tiles import extent, grid, grown, placed, tile_shape, within
from segclust.objects import evidence
from segclust.objects.canvas import Canvas, framed
from segclust.objects.dividing import Calibration, Patch, Pieces, Radii, cut, signed, typical_of
from segclust.objects.foreground import Foreground, foregrounds
from segclust.objects.numbering import Limits, Numbers, Tiling, among
from segclust.objects.rules import ObjectRules
from segclust.parallel.workers import Workers

REGION_BYTES, PATCH_BYTES, SAMPLE_BYTES = 40, 100, 24 << 20  # the first two are for a pixel
TILE_PIXELS = {2: 1_000_000, 3: 2_200_000}  # with the halo
HALO_RADII, LEAST_HALO = {2: 5, 3: 2.5}, {2: 64, 3: 16}
LARGEST_RADIUS = {2: 32, 3: 11}  # in a tiled image, thicker objects are cut on a coarser grid
SEEN_WHOLE = 0.8  # of the halo
THICK = 4  # the least radius, in pixels of the coarse grid, of what is cut there

View = Callable[[Window, float], Array]  # a window's pieces, given the length beyond which they may not be seen whole


def region_tiling(labels: Canvas, images: Sequence[Image], box: Window) -> Tiling:
    sides = min((tile_shape(image, 0) for image in images), key=prod)
    windows = [placed(part, box) for part in grid(extent(box), sides)]
    return Tiling(windows, lambda window: labels[framed(window)], REGION_BYTES * prod(sides))


def object_tiling(
    labels: Canvas, seen: Image, box: Window, rules: ObjectRules, limits: Limits, workers: Workers
) -> Tiling:
    """`seen` is the image within `box`."""
    sampled = [Sampled.of(foreground, limits, workers) for foreground in foregrounds(labels, seen, box, rules)]
    if not sampled:
        nothing = replace(region_tiling(labels, [seen], box), view=lambda at: np.zeros(extent(framed(at)), np.uint8))
        return replace(nothing, classes=rules.classes)
    fine = max(sampled, key=Sampled.worth) if len(sampled) > 1 else sampled[0]
    if fine.radius > LARGEST_RADIUS[len(box)]:
        tiling = _two_grids(fine, workers)
    else:
        tiling = _overlapping(fine, partial(fine.pieces_in, typical=fine.typical()), fine.radius, box)
    return replace(tiling, limits=limits, classes=fine.foreground.classes)


@dataclass(frozen=True, eq=False)
class Sampled:
    """A foreground with samples of it, which are cut. They settle what all its tiles must agree on."""

    foreground: Foreground
    limits: Limits
    calibration: Calibration
    samples: list[Pieces]  # just one, of the whole image, if that fits
    radius: float  # of the thicker objects, if it does not

    @classmethod
    def of(cls, foreground: Foreground, limits: Limits, workers: Workers) -> "Sampled":
        patches = [foreground.patch(window) for window in foreground.sample_windows()]
        radius = 0.0
        if not foreground.fits:
            distances = np.hstack([[0], *(patch.distance[patch.inside] for patch in patches)])
            radius = 1.5 * float(np.quantile(distances, 0.9))  # as in a disc
        sampled = cls(foreground, limits, Calibration.of(patches), [], radius)
        return replace(sampled, samples=list(workers.map(sampled.cut, patches, SAMPLE_BYTES)))

    @property
    def radii(self) -> Radii:
        """Those that the user wants, on this grid."""
        if self.limits.diameters is None:
            return None
        least, most = np.array(self.limits.diameters) / 2 / self.foreground.sizes.min()
        return least, most

    def cut(self, patch: Patch) -> Pieces:
        return cut(patch, self.calibration, self.foreground.rules.way, self.radii)

    def worth(self) -> float:
        """How much there is of what looks like objects."""
        return sum(evidence.worth(pieces.descriptors, pieces.graph.ndim) for pieces in self.samples)

    def typical(self) -> Array | None:
        """None if debris is kept."""
        return typical_of(self.samples, self.radii) if self.foreground.rules.drop else None

    def pieces(self, window: Window, reach: float) -> Pieces:
        return self.samples[0] if self.foreground.fits else self.cut(self.foreground.patch(window, reach))

    def pieces_in(self, window: Window, reach: float, typical: Array | None) -> Array:
        return signed(self.pieces(window, reach), typical)


def _overlapping(sampled: Sampled, view: View, radius: float, box: Window) -> Tiling:
    """Tiles that look so far around them that they see most objects whole, and so agree on them."""
    foreground = sampled.foreground
    shape, ndim = np.array(foreground.shape), len(box)
    halo = max(HALO_RADII[ndim] * min(radius, LARGEST_RADIUS[ndim]), LEAST_HALO[ndim])
    halos, counts = np.ceil(halo / foreground.spacing).astype(int).clip(min=4), np.ones(ndim, int)
    outer = sides = shape
    while not foreground.fits and outer.prod() > TILE_PIXELS[ndim] and (sides > halos).any():
        counts[np.argmax(sides / halos)] += 1
        sides = -(-shape // counts)
        outer = np.minimum(sides + 2 * halos, shape)

    def framed_view(window: Window) -> Array:
        own = within(window, box)
        around = grown(own, tuple(halos.tolist()), foreground.shape)
        pieces = view(around, inf if foreground.fits else SEEN_WHOLE * halo)
        return np.pad(pieces, 1)[within(framed(own), framed(around))]

    windows = [placed(part, box) for part in grid(foreground.shape, tuple(sides.tolist()))]
    return Tiling(windows, framed_view, int(outer.prod()) * PATCH_BYTES)


def _two_grids(fine: Sampled, workers: Workers) -> Tiling:
    """Thick objects are cut on a grid on which tiles see them whole, and the rest on the image's own."""
    coarse, ndim = fine, len(fine.foreground.shape)
    while not coarse.foreground.fits and coarse.radius > LARGEST_RADIUS[ndim]:
        coarse = Sampled.of(coarse.foreground.coarser(coarse.radius / LARGEST_RADIUS[ndim]), fine.limits, workers)
    typical, scale = coarse.typical(), coarse.foreground.sizes.min()

    def thick_in(window: Window, reach: float) -> Array:
        pieces = coarse.pieces(window, reach)
        return signed(pieces, typical) * (pieces.graph.peaks[0] >= THICK).take(pieces.numbers)

    tiling = _overlapping(coarse, thick_in, coarse.radius, tuple(slice(0, size) for size in coarse.foreground.shape))
    thick = Numbers.of(replace(tiling, dropped_as=-1), fine.foreground.labels, Canvas(np.int32), 0, 1, workers)
    parted = partial(_thick_and_rest, fine.foreground, coarse.foreground, thick)

    if typical is not None:  # the thin pieces are judged beside the thick ones too
        windows = fine.foreground.sample_windows()
        thin = [fine.cut(parted(window, inf)[1]).descriptors for window in windows]
        large = np.hstack([each.descriptors[:, each.graph.peaks[0, 1:] >= THICK] for each in coarse.samples])
        large[0] += log(scale)
        seen = [sum(each.numbers.size for each in own.samples) / prod(own.foreground.shape) for own in (coarse, fine)]
        weights = np.repeat(np.reciprocal(seen), [large.shape[1], sum(each.shape[1] for each in thin)])
        typical_thin = evidence.typical_of(np.hstack([large, *thin]), ndim, weights)

    def view(window: Window, reach: float) -> Array:
        large, rest = parted(window, reach)
        if not rest.foreground.any():
            return large
        small = signed(fine.cut(rest), None if typical is None else typical_thin)
        return np.where(large != 0, large, small + np.sign(small) * np.abs(large).max())

    return _overlapping(fine, view, THICK * scale, fine.foreground.box)


def _thick_and_rest(
    fine: Foreground, coarse: Foreground, thick: Numbers, window: Window, reach: float
) -> tuple[Array, Patch]:
    """The coarse grid's pieces with the foreground's fine outline, and a patch of the foreground that is left."""
    nearest = [
        ((np.arange(side.start, side.stop) + step // 2) // step).clip(max=size - 1)
        for side, step, size in zip(window, coarse.steps, coarse.shape, strict=True)
    ]
    around = grown(tuple(slice(int(at[0]), int(at[-1]) + 1) for at in nearest), 2, coarse.shape)

    def enlarged(values: Array) -> Array:
        for axis, (at, side) in reversed(list(enumerate(zip(nearest, around, strict=True)))):
            values = values.take(at - side.start, axis)
        return values

    large, own, patch = thick[around], among(coarse.classes_in(around), coarse.classes), fine.patch(window, reach)
    found, near = large != 0, large
    for beside in (ndimage.maximum_filter(large, 3), ndimage.minimum_filter(large, 3)):
        near = np.where((near != 0) | own, near, beside)
    inside = patch.foreground
    if patch.fill:  # holes that the coarse grid filled or missed
        solid = ndimage.minimum_filter(found, 3) | (found & ndimage.maximum_filter(found & ~own, 3))
        inside = inside | (enlarged(solid) & patch.valid)
    large = enlarged(near) * inside
    parts = label(large, connectivity=1)
    large *= (np.bincount(parts.ravel()) >= prod(2 * coarse.steps)).take(parts)  # a speck beside it is no part of it
    return large, replace(patch, foreground=patch.foreground & (large == 0))
