"""The bounded, in-memory part of any number of images that a fit looks at."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from heapq import nlargest
from math import ceil, prod, sqrt
from operator import itemgetter

import numpy as np

from segclust.core.errors import SegclustError
from segclust.core.image import Array, Block, Image, Window, both
from segclust.core.sampling import spread, spread_windows
from segclust.core.scale import Scale
from segclust.core.tiles import extent, grown, windows, within
from segclust.features.filters import shrunk, shrunk_valid
from segclust.features.lattice import Lattice
from segclust.parallel.workers import Workers

MOST_PIXELS = 4_500_000
MOST_VALUES = 14_000_000  # pixels x channels
SCALE_VALUES = 2**16
PATCHES = 2048
SMALLEST_PATCH = 6
WIDE_PATCHES, WIDE_RIM = 100, {2: 16, 3: 6}  # show wide blurs and backgrounds; by the number of axes
EXTREMES = 4  # so many more lie round the brightest places, and as many round the darkest


@dataclass(frozen=True, eq=False)
class Excerpt:
    """A small image is its own excerpt; of anything else it is a mosaic of patches, because neighbours matter.

    Filter `block` as any image, and then take statistics where `counted`: the other pixels of a patch are its rim,
    which is a few pixels wide and meets unrelated patches.
    """

    block: Block
    counted: Array | None  # (*spatial,) bool, a subset of the valid pixels; None when every pixel counts
    spacing: tuple[float, ...] | None
    colour: bool
    whole: bool  # the block is the one image itself
    _lattices: dict[int, Lattice] = field(default_factory=dict, init=False, repr=False)  # so a copy has its own

    def lattice(self, window: int) -> Lattice:
        """The block laid out for looking at windows; `lattice.places(positions)` finds the counted pixels in it."""
        if window not in self._lattices:
            self._lattices[window] = Lattice(self.block, window)
        return self._lattices[window]

    @cached_property
    def size(self) -> int:
        """How many pixels count."""
        return prod(self.block.shape) if self.counted is None else int(np.count_nonzero(self.counted))

    @cached_property
    def _counted_places(self) -> Array:
        assert self.counted is not None
        return np.flatnonzero(self.counted).astype(np.min_scalar_type(self.counted.size))

    @cached_property
    def scale(self) -> Scale:
        scale = Scale.of(self.values(max(SCALE_VALUES // self.block.values.shape[-1], 4096)))
        return scale if scale.variance else Scale.of(self.values(self.size))  # a speck may lie between the samples

    def positions(self, count: int) -> Array:
        """Rising flat indices of at most `count` counted pixels, evenly spread."""
        chosen = spread(self.size, count)
        return chosen if self.counted is None else self._counted_places[chosen].astype(np.intp)

    def values(self, count: int) -> Array:
        """The pixels at `positions(count)`, (n, channels), in the file's units."""
        return self.block.values.reshape(-1, self.block.values.shape[-1]).take(self.positions(count), axis=0)


def pixel_budget(image: Image) -> int:
    return min(MOST_PIXELS, MOST_VALUES // image.channels, 4 * MOST_VALUES // (image.channels * image.dtype.itemsize))


def whole(image: Image) -> Excerpt:
    block = image.read_all()
    return Excerpt(
        Block(np.ascontiguousarray(block.values), block.valid), block.valid, image.spacing, image.colour, True
    )


def take_excerpt(
    images: Sequence[Image],
    workers: Workers,
    rim: int = 2,
    most_pixels: int = MOST_PIXELS,
    patches: int = PATCHES,
    extremes: int = 0,
) -> Excerpt:
    """Read each image once. `rim` is the least number of true neighbours that a counted pixel has on each side.

    Even patches miss what is rare, so more lie round so many `extremes`: the brightest places, and the darkest.
    """
    first = images[0]
    budget = min(most_pixels, pixel_budget(first))
    if len(images) == 1 and first.pixels <= budget:
        return whole(first)
    ndim = len(first.shape)
    side = round((budget / patches) ** (1 / ndim))
    rim = max(rim, side // 12)
    cell = tuple(min(max(side - 2 * rim, 2 * rim, SMALLEST_PATCH), size) for size in first.shape)
    wanted = max(1, budget // prod(size + 2 * rim for size in cell))
    found, each = [], max(1, wanted // len(images))
    rare: list[list[tuple[float, Block]]] = [[], []]
    for index in spread(len(images), wanted):
        image = images[index] if index else first
        _require_alike(image, first)
        found += spread_windows(image, cell, each, partial(_cut, image, rim), workers.over(image).map, index)
        if extremes and each * prod(cell) < image.pixels:
            for kept, new in zip(rare, _extreme_patches(image, cell, rim, extremes, workers), strict=True):
                kept[:] = nlargest(extremes, kept + new, key=itemgetter(0))
    found += [patch for kept in rare for _, patch in kept]
    block, counted = _mosaic(found, first, cell, rim)
    return Excerpt(block, counted, first.spacing, first.colour, False)


def take_wide_excerpt(images: Sequence[Image], workers: Workers) -> Excerpt:
    """A few large patches, among which are the rare things."""
    return take_excerpt(images, workers, WIDE_RIM[len(images[0].shape)], patches=WIDE_PATCHES, extremes=EXTREMES)


def _extreme_patches(
    image: Image, cell: tuple[int, ...], rim: int, count: int, workers: Workers
) -> Iterator[list[tuple[float, Block]]]:
    """Round the brightest places and then round the darkest, each with how extreme it is. A tile gives one of each."""
    tiles = [found for found in workers.over(image).map(partial(_extremes, image), windows(image)) if found]
    for side in range(2):
        patches = []
        for value, place in nlargest(count, (found[side] for found in tiles)):
            corner = np.maximum(np.minimum(place - np.array(cell) // 2, np.subtract(image.shape, cell)), 0).tolist()
            window = tuple(slice(a, min(a + n, size)) for a, n, size in zip(corner, cell, image.shape, strict=True))
            patches += [(value, patch) for patch in _cut(image, rim, [window])]
        yield patches


def _extremes(image: Image, window: Window) -> list[tuple[float, list[int]]]:
    """The tile's greatest sum over the channels and its least, negated, with their places. Lone pixels count less."""
    block = image.read(window)
    if block.valid is not None and not block.valid.any():
        return []
    factors = [1, 2, 2][-len(window) :]
    sums = block.values[..., 0] if image.channels == 1 else block.values @ np.ones(image.channels, np.float32)
    coarse, valid = shrunk(sums, factors, block.valid), shrunk_valid(block.valid, factors)
    found = []
    for signed in (coarse, -coarse):
        at = np.unravel_index((signed if valid is None else np.where(valid, signed, -np.inf)).argmax(), coarse.shape)
        found.append(
            (float(signed[at]), [side.start + int(i) * f for side, i, f in zip(window, at, factors, strict=True)])
        )
    return found


def _require_alike(image: Image, first: Image) -> None:
    if (image.channels, len(image.shape)) != (first.channels, len(first.shape)):
        one, other = (f"{len(i.shape)}-D with {i.channels} channel(s)" for i in (first, image))
        raise SegclustError(f"one fit cannot serve images that are {one} and {other}. Segment each kind on its own.")


def _cut(image: Image, rim: int, cells: list[Window]) -> list[Block]:
    bounds = tuple(slice(min(s.start for s in axis), max(s.stop for s in axis)) for axis in zip(*cells, strict=True))
    outer = grown(bounds, rim, image.shape)
    block = image.read(outer)
    patches = []
    for cell in cells:
        if block.valid is not None and not block.valid[within(cell, outer)].any():
            continue
        window = grown(cell, rim, image.shape)
        part = block[within(window, outer)]
        if extent(window) == tuple(size + 2 * rim for size in extent(cell)):
            patches.append(Block(part.values.copy(), None if part.valid is None else part.valid.copy()))
            continue
        pad = [(rim - c.start + w.start, rim - w.stop + c.stop) for c, w in zip(cell, window, strict=True)]
        valid = None if part.valid is None else np.pad(part.valid, pad, "edge")
        patches.append(Block(np.pad(part.values, [*pad, (0, 0)], "edge"), valid))
    return patches


def _mosaic(patches: list[Block], like: Image, cell: tuple[int, ...], rim: int) -> tuple[Block, Array | None]:
    """Lay the patches out in rows. Gaps are filled with copies that do not count."""
    slot = tuple(size + 2 * rim for size in cell)
    if not patches:
        nothing = np.zeros(slot, bool)
        return Block(np.zeros((*slot, like.channels), like.dtype), nothing), nothing
    columns = ceil(sqrt(len(patches)))
    rows = ceil(len(patches) / columns)
    shape = (*slot[:-2], rows * slot[-2], columns * slot[-1])
    values = np.empty((*shape, like.channels), np.result_type(*{patch.values.dtype for patch in patches}))
    valid, counted = np.ones(shape, bool), np.zeros(shape, bool)
    for index in range(rows * columns):
        patch = patches[index % len(patches)]
        corner = (0, index // columns * slot[-2], index % columns * slot[-1])[-len(slot) :]
        place = tuple(slice(a, a + size) for a, size in zip(corner, slot, strict=True))
        pad = [(0, size - have) for size, have in zip(slot, patch.shape, strict=True)]
        values[place] = patch.values if patch.shape == slot else np.pad(patch.values, [*pad, (0, 0)], "edge")
        if patch.valid is not None:
            valid[place] = np.pad(patch.valid, pad, "edge")
        if index < len(patches):
            counted[place][tuple(slice(rim, have - rim) for have in patch.shape)] = True
    block = Block(values, None if valid.all() else valid)
    return block, both(counted, block.valid)
