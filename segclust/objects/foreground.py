"""The foreground of labels of any size: which classes it may be, samples of it, and patches of it on any grid."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from math import inf, prod

import numpy as np

from segclust.core.image import LUMA, Array, Image, Window
from segclust.core.sampling import spread, spread_by_weight
from segclust.core.tiles import extent, grid, placed, tile_shape
from segclust.objects.canvas import Canvas
from segclust.objects.dividing import Patch, shading
from segclust.objects.morphology import faces
from segclust.objects.numbering import among
from segclust.objects.rules import ObjectRules
from segclust.objects.shapes import runs

PATCH_PIXELS = {2: 1_500_000, 3: 2_200_000}  # an image of up to so many is seen whole
SAMPLES, TILES_A_SAMPLE, SAMPLE_SIDE = (4, 12), 16, {2: 320, 3: 56}
SAMPLE_PIXELS = 1 << 14  # of a tile, for the classes' colours
MOST_FOREGROUNDS = 4  # that are tried when there are many classes


@dataclass(frozen=True, eq=False)
class Foreground:
    """Some classes of the labels, on a grid whose pixel is `steps` pixels of the image. Windows are on that grid."""

    labels: Canvas
    seen: Image  # what was clustered, within `box`
    box: Window
    rules: ObjectRules
    classes: tuple[int, ...]
    direction: Array  # from the channels, less `background`, to the shade
    background: Array
    sample_tiles: list[Window]  # of the image
    steps: Array

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple((-(-np.array(self.seen.shape) // self.steps)).tolist())

    @property
    def sizes(self) -> Array:
        """A pixel's sides, in the least side of the image's own pixel."""
        own = np.array(self.seen.spacing or (1.0,) * len(self.box))
        return self.steps * own / own.min()

    @property
    def spacing(self) -> Array:
        return self.sizes / self.sizes.min()

    @property
    def fits(self) -> bool:
        return prod(self.shape) <= PATCH_PIXELS[len(self.shape)]

    def coarser(self, factor: int) -> "Foreground":
        """The foreground on a grid whose least side is `factor` times as long.

        Sides that are longer already grow less.
        """
        own = self.sizes / self.steps
        return replace(self, steps=np.maximum(factor * self.sizes.min() / own + 0.3, 1).astype(int))

    def classes_in(self, window: Window) -> Array:
        labels = np.empty(extent(window), self.labels.dtype)
        for part, fine in self._parts(window):
            labels[part] = self._sampled(self.labels[placed(fine, self.box)])
        return labels

    def patch(self, window: Window, reach: float = inf) -> Patch:
        labels, shade = self.classes_in(window), np.empty(extent(window), np.float32)
        interior = np.empty_like(shade) if self.rules.interior else None
        direction, background = self.direction.astype(np.float32), self.background
        if self.seen.dtype.itemsize <= 2:  # whose values float32 holds in full
            background = background.astype(np.float32)
        for part, fine in self._parts(window):
            with np.errstate(invalid="ignore", over="ignore"):  # in what is not valid
                shade[part] = np.einsum("...c,c", self._sampled(self.seen.read(fine).values) - background, direction)
            if self.rules.interior and interior is not None:
                interior[part] = self._sampled(self.rules.interior.read(fine).values)[..., 0]
        valid = labels > 0
        shade[~valid] = 0
        foreground = among(labels, self.classes)
        return Patch(foreground, valid, shade, self.spacing, fill=self.rules.fill, interior=interior, reach=reach)

    def sample_windows(self) -> list[Window]:
        """The whole image if it fits. Otherwise each lies where its tile has most of its borders."""
        shape = np.array(self.shape)
        if self.fits:
            return [tuple(slice(0, size) for size in self.shape)]
        sides = np.ceil(SAMPLE_SIDE[len(shape)] / self.spacing * prod(self.spacing) ** (1 / len(shape)))
        sides, windows = np.minimum(sides, shape).astype(int), []
        for tile in self.sample_tiles:
            inside = among(self.labels[placed(tile, self.box)], self.classes)
            rim = np.sort(faces(inside, self.spacing)[0])
            place = np.unravel_index(rim[len(rim) // 2] if len(rim) else inside.argmax(), inside.shape)
            starts = (np.add(place, [side.start for side in tile]) // self.steps - sides // 2).clip(0, shape - sides)
            windows.append(tuple(map(slice, starts.tolist(), (starts + sides).tolist())))
        return windows

    def _parts(self, window: Window) -> Iterator[tuple[Window, Window]]:
        """Parts of a window that are cheap to read, each with the window of the image that it samples."""
        for part in grid(extent(window), tuple(np.maximum(tile_shape(self.seen, 0) // self.steps, 1).tolist())):
            sides = zip(placed(part, window), self.steps.tolist(), strict=True)
            yield part, tuple(slice(side.start * step, (side.stop - 1) * step + 1) for side, step in sides)

    def _sampled(self, values: Array) -> Array:
        return values[tuple(slice(None, None, step) for step in self.steps)]


def foregrounds(labels: Canvas, seen: Image, box: Window, rules: ObjectRules) -> list[Foreground]:
    """What the rules may mean: the named classes, or else the brightest or darkest class, the two such, and so on."""
    tiles, more = _sample_tiles(labels, seen, box, rules.classes)
    classes, values = _sample_pixels(labels, seen, box, tiles + more)
    choices = [rules.classes]
    if rules.side:
        present, index = np.unique(classes, return_inverse=True)
        brightness = np.bincount(index, values @ LUMA if seen.colour else values.mean(axis=1)) / np.bincount(index)
        order = present[np.argsort(brightness if rules.side == "dark" else -brightness, kind="stable")].tolist()
        counts = np.unique(np.linspace(1, len(order) - 1, min(MOST_FOREGROUNDS, len(order[1:]))).round().astype(int))
        choices = [tuple(sorted(order[:count])) for count in counts]
    return [
        Foreground(labels, seen, box, rules, own, *shading(values, inside), tiles, np.ones(len(box), int))
        for own in choices
        if (inside := among(classes, own)).any()
    ]


def _sample_tiles(
    labels: Canvas, seen: Image, box: Window, wanted: tuple[int, ...]
) -> tuple[list[Window], list[Window]]:
    """Tiles that are spread evenly along the borders between classes, and those that hold the classes they lack."""
    tiles = grid(seen.shape, tile_shape(seen, 0))
    if len(tiles) == 1:
        return tiles, []
    lengths, holds = np.zeros(len(tiles)), []
    for index, tile in enumerate(tiles):
        own = labels[placed(tile, box)]
        firsts = runs(own)[0]
        found = own.ravel()[firsts]
        holds.append(set(np.flatnonzero(np.bincount(found)).tolist()))
        counted = among(found, wanted) if wanted else found > 0
        lengths[index] = np.count_nonzero(counted & (firsts % own.shape[-1] > 0)) + 1e-6 * counted.any()
    count = int(np.clip(len(tiles) // TILES_A_SAMPLE, *SAMPLES))
    chosen = spread_by_weight(lengths, count)
    known, more = set().union(*(holds[index] for index in chosen)), []
    for tile, held in zip(tiles, holds, strict=True):
        if held - known:
            more.append(tile)
            known |= held
    return [tiles[index] for index in chosen], more


def _sample_pixels(labels: Canvas, seen: Image, box: Window, tiles: list[Window]) -> tuple[Array, Array]:
    """The labels and the values of an even sample, with at least one pixel of each class."""
    classes, values = [], []
    for tile in tiles:
        own = labels[placed(tile, box)]
        firsts, own = runs(own)[0], own.ravel()
        at = np.hstack([spread(own.size, SAMPLE_PIXELS), firsts[np.unique(own[firsts], return_index=True)[1]]])
        at = at[own[at] > 0]
        classes.append(own[at])
        values.append(seen.read(tile).values.reshape(own.size, -1)[at].astype(float))
    return np.hstack(classes), np.vstack(values)
