"""Cutting an image into tiles. The grid depends on the image and the model alone, never on memory or cores."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from math import prod

from segclust.core.image import Block, Image, Window

TILE_SIDES = {2: (512, 512), 3: (32, 128, 128)}
TILE_CHANNELS = 8  # with more channels than this, tiles shrink
TILE_SCORES = 9_000_000  # pixels x classes of a tile with its halo
SIDE_PER_HALO = {2: 8, 3: 6}  # keeps the work spent on halos a small part of the whole
SMALLEST_SIDE, LARGEST_SIDE = 16, 1024
GRID = 16  # tiles with a wide halo start on multiples of this, so that all see the same coarse pixels

Halo = int | tuple[int, ...]  # for every axis, or for each


@dataclass(frozen=True, eq=False)
class Tile:
    window: Window  # the pixels to label, in the image
    outer: Window  # `window` with its halo, cut off at the image's edge
    block: Block  # the pixels of `outer`

    @property
    def core(self) -> Window:
        """Where `window` lies in `block`."""
        return within(self.window, self.outer)


def read_tile(image: Image, window: Window, halo: Halo) -> Tile:
    outer = grown(window, halo, image.shape)
    return Tile(window, outer, image.read(outer))


def grown(window: Window, halo: Halo, shape: tuple[int, ...]) -> Window:
    """`window` with its halo, cut off at the image's edge."""
    sides = zip(window, _each(halo, shape), shape, strict=True)
    return tuple(slice(max(s.start - reach, 0), min(s.stop + reach, size)) for s, reach, size in sides)


def _each(halo: Halo, shape: tuple[int, ...]) -> tuple[int, ...]:
    return halo if isinstance(halo, tuple) else (halo,) * len(shape)


def outer_pixels(sides: Sequence[int], halo: Halo, shape: tuple[int, ...]) -> int:
    """The most pixels that a tile holds with its halo."""
    return prod(min(side + 2 * reach, size) for side, reach, size in zip(sides, _each(halo, shape), shape, strict=True))


def within(window: Window, outer: Window) -> Window:
    """`window` in the coordinates of `outer`."""
    return tuple(slice(s.start - o.start, s.stop - o.start) for s, o in zip(window, outer, strict=True))


def placed(part: Window, window: Window) -> Window:
    """Convert `part` from the coordinates of `window` to those of the image around it."""
    return tuple(slice(p.start + w.start, p.stop + w.start) for p, w in zip(part, window, strict=True))


def extent(window: Window) -> tuple[int, ...]:
    return tuple(s.stop - s.start for s in window)


def tile_shape(image: Image, halo: Halo | None) -> tuple[int, ...]:
    """The sides of a tile. A halo of None means that a label may depend on any pixel, so the image is one tile."""
    if halo is None:
        return image.shape
    ndim = len(image.shape)
    sides, channels = TILE_SIDES[ndim], image.channels
    while channels > TILE_CHANNELS:
        sides, channels = (*sides[:-2], sides[-2] // 2, sides[-1] // 2), channels // 4
    sides = (*sides[:-2], *(max(side, SMALLEST_SIDE, min(6 * image.reach, LARGEST_SIDE)) for side in sides[-2:]))
    if ndim == 3:
        sides = (min(sides[0], max(1, prod(TILE_SIDES[3]) // prod(sides[1:]))), *sides[1:])
    return tuple(
        max(side, SIDE_PER_HALO[ndim] * reach)
        if reach < 4
        else _on_grid(max(side, min(SIDE_PER_HALO[ndim] * reach, LARGEST_SIDE)))
        for side, reach in zip(sides, _each(halo, image.shape), strict=True)
    )


def _on_grid(side: int) -> int:
    return -(-side // GRID) * GRID


def grid(shape: tuple[int, ...], sides: tuple[int, ...]) -> list[Window]:
    """Windows that cover `shape`, in row-major order."""
    cuts = [
        [slice(start, min(start + side, size)) for start in range(0, size, side)]
        for size, side in zip(shape, sides, strict=True)
    ]
    return list(product(*cuts))


def windows(image: Image, halo: Halo | None = 0, classes: int = 1) -> list[Window]:
    """The windows of an image's tiles. With many classes they are halved, so that memory stays bounded."""
    sides = [min(side, size) for side, size in zip(tile_shape(image, halo), image.shape, strict=True)]
    while halo is not None and max(sides) >= 2 * max(SMALLEST_SIDE, *_each(halo, image.shape)):
        if outer_pixels(sides, halo, image.shape) * classes <= TILE_SCORES:
            break
        sides[sides.index(max(sides))] = _on_grid(-(-max(sides) // 2))
    return grid(image.shape, tuple(sides))
