"""The bounded, in-memory part of any number of images that a fit looks at."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from math import ceil, prod, sqrt

import numpy as np

from segclust.core.errors import SegclustError
from segclust.core.image import Array, Block, Image, Window, both
from segclust.core.sampling import spread
from segclust.core.scale import Scale
from segclust.core.spread_windows import spread_windows
from segclust.core.tiles import extent, grown, within
from segclust.features.lattice import Lattice
from segclust.parallel.workers import Workers

MOST_PIXELS = 4_500_000
MOST_VALUES = 14_000_000  # pixels x channels
SCALE_VALUES = 2**16
PATCHES = 2048
SMALLEST_PATCH = 6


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
    images: Sequence[Image], workers: Workers, rim: int = 2, most_pixels: int = MOST_PIXELS, patches: int = PATCHES
) -> Excerpt:
    """Read each image once. `rim` is the least number of true neighbours that a counted pixel has on each side."""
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
    for index in spread(len(images), wanted):
        image = images[index] if index else first
        _require_alike(image, first)
        found += spread_windows(image, cell, each, partial(_cut, image, rim), workers.over(image).map, index)
    block, counted = _mosaic(found, first, cell, rim)
    return Excerpt(block, counted, first.spacing, first.colour, False)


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
