"""Padding: a constant area round the field of view, such as a frame, black corners or a stripped brain's zeros."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from itertools import product
from math import ceil

import cv2
import numpy as np

from segclust.core.image import Array, Block, Image, Transposed, View, Window, both
from segclust.core.sampling import spread
from segclust.core.tiles import grid, grown, tile_shape, within
from segclust.features.filters import extreme, pairs
from segclust.segmentation.corrections.edge_levels import find_edges

GRID_SIDES = (128, 256, 256)  # the most pixels along z, y and x at which the outline is looked at
TOLERANCE = 0.1  # of the content's median distance from the padding's value; JPEG rings by about so much
TOUCHING = 0.65  # the share of the hull's border that the content touches, where it was cut off
SOLID = 0.85  # the share of its hull that a masked field fills
CONTRAST = 0.3  # between a masked field's classes, as a share of its distance from the padding's value
LEAST_FIELD, LARGE_FIELD = 0.1, 0.7  # its share of the image
ABRUPT = 0.8  # how far a pixel has come from the padding's value, against the next, if it is no blend
REMOTE = 12  # a value that lies this many of the content's ranges from it is no class that was clipped
SMALLEST_SIDE = 40
DRAWN = 0.7  # the share of pixels that equal their neighbour, in a drawing
PORES = 0.02  # if this share of the field has the padding's value, that is also a class
GAP = 1.8  # in tolerances
PROBES, RINGS = 16, 3


@dataclass(frozen=True, eq=False)
class Padding:
    value: Array  # (channels,) in the file's units
    tolerance: float
    margin: tuple[int, ...]  # along each axis, the pixels beyond it that are blends, as after a rotation
    zone: Array  # bool, for every `strides` pixels: where padding can be. Elsewhere its value is a measurement
    strides: tuple[int, ...]

    def zone_in(self, window: Window) -> Array:
        zone = self.zone
        for axis, (side, stride) in enumerate(zip(window, self.strides, strict=True)):
            zone = zone.take(np.arange(side.start, side.stop) // stride, axis)
        return zone


class Unpadded(View):
    def __init__(self, source: Image, padding: Padding) -> None:
        super().__init__(source)
        self.padding = padding

    def read(self, window: Window) -> Block:
        padding = self.padding
        outer = grown(window, padding.margin, self.shape)
        block, zone = self.source.read(outer), padding.zone_in(outer)
        if zone.any():
            padded = zone & (_distance(block.values, padding.value) <= padding.tolerance)
            block = Block(block.values, both(block.valid, ~_grown(padded, padding.margin)))
        block = block[within(window, outer)]
        return Block(block.values) if block.valid is not None and block.valid.all() else block


def find_padding(image: Image) -> Padding | None:
    """An area is padding if it is constant, lies in the image's corners, and leaves one field with a simple outline.

    A clipped or noise-free class can be all that too, so in doubt there is none.
    """
    padding = _padding_of_slices(image)
    if padding or len(image.shape) == 2 or not (turned := _padding_of_slices(Transposed(image))):
        return padding
    return replace(turned, margin=turned.margin[::-1], zone=turned.zone.T, strides=turned.strides[::-1])


def _padding_of_slices(image: Image) -> Padding | None:
    """The widest slice along the first axis decides."""
    if min(image.shape[-2:]) < SMALLEST_SIDE or not (corner := _corner_value(image)):
        return None
    value, corners = corner
    if not _crosses_one_field(image, value):
        return None
    strides = tuple(ceil(size / most) for size, most in zip(image.shape, GRID_SIDES[-len(image.shape) :], strict=True))
    distances = _strided_distances(image, value, strides)
    if not distances.any():
        return None
    tolerance = TOLERANCE * float(np.median(distances[distances > 0]))
    slices = distances.reshape(-1, *distances.shape[-2:])
    widest = int(np.count_nonzero(slices > tolerance, axis=(1, 2)).argmax())
    outline = _Outline(slices[widest] <= tolerance)
    beyond = slices[widest][~outline.hull]
    if not (outline.is_cut or outline.is_masked) or np.mean(beyond == 0) < 0.5:
        return None
    low, typical, high = np.quantile(slices[widest][~outline.flat], [0.02, 0.5, 0.98])
    surrounds = corners >= 3 and outline.is_surrounded
    if not surrounds and low < REMOTE * (high - low):
        return None
    margin = _margin(_rings(image, value, tolerance, outline, widest, strides), tolerance, outline.is_cut)
    if margin is None:
        return None
    if np.mean(beyond > 0) > 0.02:  # JPEG rings
        margin = 1
    keeps_bays = outline.is_cut or outline.flat[~outline.outside].mean() > PORES
    outlines = [outline] if len(slices) == 1 else [_Outline(part <= tolerance) for part in slices]
    zone = np.reshape([own.beyond_the_cut if keeps_bays else own.outside for own in outlines], distances.shape)
    padding = Padding(value, tolerance, (0, margin, margin)[-zone.ndim :], _between_samples(zone, strides), strides)
    if surrounds and len(outline.outer_areas) != 2 and outline.hull.mean() >= LARGE_FIELD:
        return padding
    # A smaller field must have classes of its own. Without them it is one object, or one layer, on its ground.
    edges = find_edges(Unpadded(image, padding))
    return padding if edges and edges.levels().span > (0 if outline.is_cut else CONTRAST * typical) else None


def is_drawing(values: Array) -> bool:
    """Whether these rows of pixels are even nearly everywhere, so that a constant area is nothing special."""
    return bool((values[..., 1:, :] == values[..., :-1, :]).all(axis=-1).mean() > DRAWN)


class _Outline:
    """The field that the `flat` pixels of a slice leave."""

    def __init__(self, flat: Array) -> None:
        self.flat = flat
        contours = cv2.findContours((~flat).view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
        self._areas = np.array([cv2.contourArea(contour) for contour in contours])
        self.outside = ~self._filled(contours)
        parts = [own for own, area in zip(contours, self._areas, strict=True) if area >= self._areas.max() / 500]
        self.hull = self._filled([cv2.convexHull(np.vstack(parts))] if parts else [])

    def _filled(self, contours: Sequence[Array]) -> Array:
        return cv2.drawContours(np.zeros(self.flat.shape, np.uint8), contours, -1, 1, cv2.FILLED).view(bool)

    @cached_property
    def rim(self) -> Array:
        """The hull's border, where it is not the image's."""
        return self.hull & _grown(~self.hull, 1)

    @property
    def beyond_the_cut(self) -> Array:
        """The padding without the bays, which are pores that the cut has opened."""
        return ~self.hull | (self.rim & self.flat)

    @cached_property
    def is_cut(self) -> bool:
        """Whether the content spans the image and ends along a convex line, as after a rotation or in a scanner."""
        spans = max(self.hull.any(axis=0).mean(), self.hull.any(axis=1).mean()) > 0.9
        return bool(spans and self.rim.any() and np.mean(_grown(~self.flat, 1)[self.rim]) >= TOUCHING)

    @property
    def is_masked(self) -> bool:
        """Whether the content is one region without deep bays, as a mask leaves it."""
        field, hull = np.count_nonzero(~self.outside), np.count_nonzero(self.hull)
        has_small_bays = field >= SOLID * hull and hull - field < (self.flat.size - hull) / 2
        is_large = field >= LEAST_FIELD * self.flat.size
        return bool(has_small_bays and is_large and self._areas.max() > 0.98 * self._areas.sum())

    @cached_property
    def outer_areas(self) -> Array:
        return cv2.connectedComponentsWithStats((~self.hull).view(np.uint8))[2][1:, cv2.CC_STAT_AREA]

    @property
    def is_surrounded(self) -> bool:
        """Whether the content is surrounded.

        It is, unless the rim is short, or the content is a layer between two unequal areas.
        """
        areas = self.outer_areas
        is_a_layer = len(areas) == 2 and areas.min() < 0.8 * areas.max()
        return bool(np.count_nonzero(self.rim) >= min(self.flat.shape) and not is_a_layer)


def _between_samples(zone: Array, strides: tuple[int, ...]) -> Array:
    """A sample stands for the pixels up to the next one, and those may be padding if either is."""
    for axis in np.flatnonzero(np.array(strides) > 1):
        before, after = pairs(int(axis), 1)
        zone[before] |= zone[after]
    return zone


def _corner_value(image: Image) -> tuple[Array, int] | None:
    """The commonest value of those corners that are constant, in the middle slice, and how many have it."""
    *depth, height, width = image.shape
    middle = [slice(size // 2, size // 2 + 1) for size in depth]
    found = []
    for y, x in product((0, height - 2), (0, width - 2)):
        block = image.read((*middle, slice(y, y + 2), slice(x, x + 2)))
        pixels = block.values.reshape(-1, image.channels)
        if (block.valid is None or block.valid.all()) and (pixels == pixels[0]).all():
            found.append(tuple(pixels[0].tolist()))
    value = max(found, key=found.count, default=None)
    return None if value is None else (np.array(value, float), found.count(value))


def _crosses_one_field(image: Image, value: Array) -> bool:
    """A quick look along the middle rows, which rules out drawings and a ground with separate objects."""
    *middle, columns = image.shape
    rows = [slice(size // 2, size // 2 + 1) for size in middle]
    values = image.read((*rows, slice(0, columns))).values.reshape(columns, -1)
    others = np.flatnonzero((values != value).any(axis=1))
    if len(others) < max(LEAST_FIELD * columns, 2):
        return False
    return bool(len(others) > 0.4 * np.ptp(others)) and not is_drawing(values[others])


def _strided_distances(image: Image, value: Array, strides: tuple[int, ...]) -> Array:
    """How far every `strides` pixels are from the value. Invalid pixels count as having it."""
    distances = np.zeros([ceil(size / stride) for size, stride in zip(image.shape, strides, strict=True)], np.float32)
    sides = tuple(ceil(side / stride) * stride for side, stride in zip(tile_shape(image, 0), strides, strict=True))
    for window in grid(image.shape, sides):
        block = image.read(window)[tuple(slice(None, None, stride) for stride in strides)]
        place = tuple(slice(s.start // step, ceil(s.stop / step)) for s, step in zip(window, strides, strict=True))
        found = _distance(block.values, value)
        distances[place] = found if block.valid is None else np.where(block.valid, found, 0)
    return distances


def _rings(
    image: Image, value: Array, tolerance: float, outline: _Outline, depth: int, strides: tuple[int, ...]
) -> list[Array]:
    """The distances from the value of pixels that lie one, two and more steps inside the rim, at a few places."""
    rim = np.argwhere(outline.rim & ~outline.flat)
    reach = max(strides[-2:]) + 2 * RINGS
    rings: list[list[Array]] = [[np.zeros(0)] for _ in range(RINGS)]
    for place in rim[spread(len(rim), PROBES)]:
        at = np.multiply((depth, *place)[-len(strides) :], strides).tolist()
        window = grown(tuple(slice(x, x + 1) for x in at), (0, reach, reach)[-len(at) :], image.shape)
        values = image.read(window).values
        distances = _distance(values.reshape(values.shape[-3:]), value)
        steps = cv2.distanceTransform((distances > tolerance).view(np.uint8), cv2.DIST_C, 3)
        for step, ring in enumerate(rings, 1):
            ring.append(distances[(steps == step) & np.isfinite(distances)])
    return [np.concatenate(ring) for ring in rings]


def _margin(rings: list[Array], tolerance: float, is_cut: bool) -> int | None:
    """How many rings are blends with the padding. None if the content fades into it, as into a clipped class."""
    if not all(map(len, rings)):
        return None
    lowest, low = np.array([np.quantile(ring, [0.05, 0.25]) for ring in rings]).T
    is_level = low[:-1] >= ABRUPT * low[1:]
    if is_level[0]:
        return 0
    if is_cut and is_level[1]:  # a rotation blends one pixel
        return 1
    return 0 if lowest[0] > GAP * tolerance else None  # a fade has values all the way down; dark tissue has not


def _distance(values: Array, value: Array) -> Array:
    """The difference in the channel in which it is largest."""
    kind = np.result_type(values, np.float32)
    with np.errstate(invalid="ignore", over="ignore"):
        return reduce(np.maximum, (np.abs(values[..., c] - kind.type(own)) for c, own in enumerate(value)))


def _grown(mask: Array, reach: int | tuple[int, ...]) -> Array:
    sides = (2 * np.broadcast_to(reach, mask.ndim) + 1).tolist()
    return extreme(np.ascontiguousarray(mask).view(np.uint8), sides, least=False).view(bool) if np.any(reach) else mask
