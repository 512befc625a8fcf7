"""Settle most pixels of an 8-bit colour image by table, and leave exact arithmetic for those near a class border.

Colours are cut into boxes. Over a box, the distance to each centre has a least and a greatest value, so the tables
hold bounds and never change a label: a pixel is settled only if its median's margin outweighs all that its own colour
could take away.
"""

from dataclasses import dataclass
from functools import reduce

import cv2
import numpy as np

from segclust.core.classwise import cheapest
from segclust.core.image import Array, Image
from segclust.core.lookup import look_up
from segclust.features.lattice import Lattice
from segclust.segmentation.methods.cmeans.variant import Variant

FINE_BITS = (5, 6, 5)  # of each channel, in OpenCV's 16-bit code of a colour
COARSE_BITS = (4, 4, 4)  # enough for the pixel's own colour, which weighs less than its median
COARSE_PART = np.uint16(0b11110_111100_11110)  # the other four bits of a code then have room for a class
MOST_CLUSTERS = 16
LEAST_PIXELS = 2**19  # below this the tables cost more than they save
ROUNDING = 1e-5  # float32 may be this far off in a distance


@dataclass(frozen=True, eq=False)
class ColourTables:
    nearest: Array  # by fine code: the class that is nearest
    margin: Array  # by fine code: the least by which it is, weighted, in 255ths of the largest penalty
    slot: Array | None  # by fine code: the nearest, in the bits that a coarse code leaves free
    penalty: Array | None  # by coarse code and slot: the most by which any other class is nearer

    def __call__(self, lattice: Lattice) -> tuple[Array, Array]:
        """A class for each place of the lattice's span, and whether it must be computed exactly."""
        own = _codes(lattice.values[lattice.span])
        if self.slot is None or self.penalty is None:
            return look_up(self.nearest, own), look_up(self.margin, own) == 0
        median = _codes(lattice.median(lattice.span))
        own &= COARSE_PART
        own |= look_up(self.slot, median)
        return look_up(self.nearest, median), look_up(self.margin, median) <= look_up(self.penalty, own)


def colour_tables(variant: Variant, centres: Array, image: Image) -> ColourTables | None:
    """Build the tables, or return None where they do not apply or would not pay."""
    kind = variant.method.neighbours
    if (image.dtype, image.channels) != (np.uint8, 3) or kind not in ("none", "median"):
        return None
    if image.pixels < LEAST_PIXELS or not 1 < len(centres) <= MOST_CLUSTERS:
        return None
    least, most = _bounds(variant, centres, FINE_BITS)
    nearest = cheapest(most)
    np.copyto(least, np.inf, where=nearest == np.arange(len(centres), dtype=np.uint8)[:, None])
    margin = least.min(0) - most.min(0) - ROUNDING
    if kind == "none":
        return ColourTables(nearest, (margin > 0).view(np.uint8), None, None)
    least, most = _bounds(variant, centres, COARSE_BITS)
    penalties = np.array([own - np.delete(least, i, axis=0).min(0) for i, own in enumerate(most)]) + ROUNDING
    penalties = penalties.clip(0)
    unit = 254 / max(float(penalties.max()), ROUNDING)
    every = np.arange(2**16, dtype=np.uint16)
    slots, boxes = every[every & COARSE_PART == 0], every[every & ~COARSE_PART == 0]
    penalty = np.zeros(2**16, np.uint8)
    penalty[slots[: len(centres), None] | boxes] = np.ceil(penalties * unit)
    margin = (margin * (variant.parameters["alpha"] * unit)).clip(0, 255).astype(np.uint8)
    return ColourTables(nearest, margin, look_up(slots, nearest), penalty)


def _codes(colours: Array) -> Array:
    return cv2.cvtColor(colours[None], cv2.COLOR_RGB2BGR565).view(np.uint16).reshape(-1)


def _bounds(variant: Variant, centres: Array, bits: tuple[int, ...]) -> tuple[Array, Array]:
    """The least and the greatest distance from each centre to each box, (c, boxes)."""
    least, most = [], []
    for channel, centre in enumerate(variant.scale.to_file(centres).T):
        side = 256 >> bits[channel]
        off = np.abs(np.arange(0, 256, side) + (side - 1) / 2 - centre[:, None])
        least.append(np.maximum(off - (side - 1) / 2, 0))
        most.append(off + (side - 1) / 2)

    def distances(offsets: list[Array]) -> Array:
        squares = [np.square(offset / variant.scale.span).astype(np.float32) for offset in reversed(offsets)]
        return variant.rule.of_squares(reduce(lambda a, b: (b[:, :, None] + a[:, None]).reshape(len(a), -1), squares))

    return distances(least), distances(most)
