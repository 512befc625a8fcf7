"""What each tile takes for its objects, or for its regions."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from math import ceil, inf, log, prod

import numpy as np
from scipy import ndimage
from skimage.measure import label

from segclust.core.image import Array, Image, Window
from segclust.core.tiles import extent, grid, grown, placed, tile_shape, within
from segclust.objects import evidence
from segclust.objects.canvas import Canvas, framed
from segclust.objects.dividing import DebrisFilter, Patch, Pieces, Radii, ShadeStatistics, cut, signed
from segclust.objects.foreground import Foreground, foregrounds
from segclust.objects.morphology import grown_over
from segclust.objects.numbering import Limits, ObjectNumbers, Tiling, among
from segclust.objects.rules import ObjectRules
from segclust.parallel.workers import Workers

REGION_BYTES, PATCH_BYTES, SAMPLE_BYTES = 40, 100, 24 << 20  # the first two are for a pixel
TILE_PIXELS = {2: 1_000_000, 3: 2_200_000}  # with the halo
HALO_RADII, LEAST_HALO = {2: 5, 3: 2.5}, {2: 64, 3: 16}
LARGEST_RADIUS = {2: 32, 3: 12}  # thicker objects are cut on a coarser grid
OVERVIEW_PIXELS, COARSEST_OVERVIEW = 500_000, 6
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
    """Choose the tiles in which objects are found. `seen` is the image within `box`."""
    sampled = [SampledForeground(foreground, limits, workers) for foreground in foregrounds(labels, seen, box, rules)]
    if not sampled:
        nothing = replace(region_tiling(labels, [seen], box), view=lambda at: np.zeros(extent(framed(at)), np.uint8))
        return replace(nothing, classes=rules.classes)
    fine = max(sampled, key=SampledForeground.worth) if len(sampled) > 1 else sampled[0]
    if fine.is_too_fine:
        tiling = _two_grids(fine)
    else:
        debris = fine.debris_filter()
        tiling = _overlapping(fine.foreground, lambda *place: signed(fine.pieces(*place), debris), fine.radius, box)
    if not fine.foreground.fits:
        del fine.patches
    return replace(tiling, limits=limits, classes=fine.foreground.classes)


@dataclass(eq=False)
class SampledForeground:
    """A foreground with samples of it, which settle what all its tiles must agree on."""

    foreground: Foreground
    limits: Limits
    workers: Workers

    @cached_property
    def patches(self) -> list[Patch]:
        """Just one, of the whole image, if that fits."""
        return [self.foreground.patch(window) for window in self.foreground.sample_windows()]

    @cached_property
    def radius(self) -> float:
        """The radius of the thicker objects.

        It is taken from an overview, so that it is the same on both sides of `fits`.
        """
        foreground = self.foreground
        if prod(foreground.shape) <= OVERVIEW_PIXELS:
            return 0  # so that a small image is never made coarser, and keeps its fine lines
        step = ceil((prod(foreground.shape) / OVERVIEW_PIXELS) ** (1 / len(foreground.shape)))
        if step <= COARSEST_OVERVIEW:
            foreground = foreground.coarser(step)
        patches = (
            self.patches if foreground is self.foreground else [*map(foreground.patch, foreground.sample_windows())]
        )
        distances = np.hstack([[0], *(patch.distance[..., ::2, ::2][patch.inside[..., ::2, ::2]] for patch in patches)])
        scale = foreground.sizes.min() / self.foreground.sizes.min()
        return 1.5 * float(np.quantile(distances, 0.9)) * scale  # as in a disc

    @property
    def is_too_fine(self) -> bool:
        """A volume's tiles allow less, so one that fits is held to the limit of a picture."""
        return self.radius > LARGEST_RADIUS[2 if self.foreground.fits else len(self.foreground.shape)]

    @cached_property
    def calibration(self) -> ShadeStatistics:
        return ShadeStatistics.of(self.patches, self.foreground.sizes.min())

    @cached_property
    def samples(self) -> list[Pieces]:
        return list(self.workers.map(partial(self.cut, calibration=self.calibration), self.patches, SAMPLE_BYTES))

    @property
    def radii(self) -> Radii:
        """The radii that the user wants, on this grid."""
        if self.limits.diameters is None:
            return None
        least, most = np.array(self.limits.diameters) / 2 / self.foreground.sizes.min()
        return least, most

    def cut(self, patch: Patch, calibration: ShadeStatistics) -> Pieces:
        return cut(patch, calibration, self.foreground.rules.way, self.radii)

    def worth(self) -> float:
        """How much there is of what looks like objects."""
        return sum(evidence.worth(pieces.descriptors, pieces.graph.ndim) for pieces in self.samples)

    def debris_filter(self) -> DebrisFilter | None:
        """Fit the filter for debris, or return None if that is kept.

        It cuts the samples, which is best done before the tiles are shared out.
        """
        descriptors = np.hstack([pieces.descriptors for pieces in self.samples])
        if not self.foreground.rules.drop:
            return None
        debris = DebrisFilter.of(descriptors, len(self.foreground.shape), self.radii)
        return debris.unless_empty(self.patches, self.calibration)

    def pieces(self, window: Window, reach: float) -> Pieces:
        if self.foreground.fits:
            return self.samples[0]
        return self.cut(self.foreground.patch(window, reach), self.calibration)

    @property
    def share(self) -> float:
        """The share of the image that the samples cover."""
        return sum(patch.shade.size for patch in self.patches) / prod(self.foreground.shape)


def _overlapping(foreground: Foreground, view: View, radius: float, box: Window) -> Tiling:
    """Tiles that look so far around them that they see most objects whole, and so agree on them."""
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


def _two_grids(fine: SampledForeground) -> Tiling:
    """Thick objects are cut on a coarser grid, on which tiles see them whole, and the rest on the image's own."""
    coarse, foreground, ndim = fine, fine.foreground, len(fine.foreground.shape)
    while coarse.is_too_fine:
        coarse = replace(coarse, foreground=coarse.foreground.coarser(2))
    debris, scale = coarse.debris_filter(), coarse.foreground.sizes.min()

    def thick_in(window: Window, reach: float) -> Array:
        pieces = coarse.pieces(window, reach)
        return signed(pieces, debris) * (pieces.graph.peaks[0] >= THICK).take(pieces.numbers)

    whole = tuple(slice(0, size) for size in coarse.foreground.shape)
    tiling = replace(_overlapping(coarse.foreground, thick_in, coarse.radius, whole), dropped_as=-1)
    thick = ObjectNumbers.of(tiling, foreground.labels, Canvas(np.int32), 0, 1, fine.workers)
    parted = partial(_thick_and_rest, foreground, coarse.foreground, thick)

    samples = [parted(window, inf) for window in foreground.sample_windows()]
    fine.patches = [rest for _, rest in samples]
    brightest = coarse.calibration.brightest  # so that lettering is not judged by itself
    fine.calibration = replace(ShadeStatistics.of(fine.patches), brightest=brightest)
    has_rest = any(patch.foreground.any() for patch in fine.patches)
    thin = np.hstack([pieces.descriptors for pieces in fine.samples]) if has_rest else None
    thin_debris = None
    if debris:  # the thin pieces are judged beside the thick ones
        large = np.hstack([each.descriptors[:, each.graph.peaks[0, 1:] >= THICK] for each in coarse.samples])
        large[0] += log(scale)
        thin = large[:, :0] if thin is None else thin
        counts = np.repeat([1 / coarse.share, 1 / fine.share], [large.shape[1], thin.shape[1]])
        thin_debris = DebrisFilter.of(np.hstack([large, thin]), ndim, fine.radii, counts)
    whole_sample = samples[0] if foreground.fits else None

    def view(window: Window, reach: float) -> Array:
        large, rest = whole_sample or parted(window, reach)
        if not rest.foreground.any():
            return large
        small = signed(fine.samples[0] if whole_sample else fine.cut(rest, fine.calibration), thin_debris)
        return np.where(large != 0, large, small + np.sign(small) * np.abs(large).max())

    return _overlapping(foreground, view, THICK * scale, foreground.box)


def _thick_and_rest(
    fine: Foreground, coarse: Foreground, thick: ObjectNumbers, window: Window, reach: float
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
    tips = patch.foreground & (large == 0) & ~enlarged(ndimage.maximum_filter(own & ~found, 3))
    if tips.any():  # of corners and hairs, which the coarse grid missed
        debris = large.max() + 1
        large = grown_over(np.where(large < 0, debris, large), tips)
        large[large == debris] = -1
    return large, replace(patch, foreground=patch.foreground & (large == 0))
