"""A few outlined objects as marks: the objects are a class, and their cores, rims and surroundings are zones."""

from collections.abc import Mapping
from enum import IntEnum

import cv2
import numpy as np

from segclust.core.image import Array, Block, Image, View, Window, require_shape
from segclust.core.tiles import grown, within

OBJECTS = 2  # the class of outlined objects
RIM_SHARE, THINNEST_RIM, THICKEST_RIM_SHARE = 0.3, 1.5, 0.7  # of an object's greatest depth, and in pixels
BAND = 2  # pixels beyond an outline
HALO = 64  # an object's depth is seen this far beyond a window


class Zone(IntEnum):
    CORE = 1
    RIM = 2
    BAND = 3


class OutlinedMarks(View):
    """Strokes, if there are any, and the objects of `source` as class 2. `source` has a number for each object."""

    def __init__(self, objects: Image, strokes: Image | None) -> None:
        super().__init__(objects)
        self.strokes, self.dtype = strokes, np.dtype(np.uint16)
        if strokes:
            require_shape("the image of the outlines", objects.shape, strokes.shape)

    def numbers(self, window: Window) -> Array:
        return _plane(self.source, window)

    def stroke_values(self, window: Window, shape: tuple[int, ...]) -> Array:
        return _plane(self.strokes, window).astype(np.uint16) if self.strokes else np.zeros(shape, np.uint16)

    def read(self, window: Window) -> Block:
        numbers = self.numbers(window)
        marks = self.stroke_values(window, numbers.shape)
        marks[numbers != 0] = OBJECTS
        return Block(marks[..., None])


class ZoneMarks(View):
    """Marks in which each zone of the outlines has the class in `classes`, if any.

    The strokes keep theirs, unless `strokes_as` names one class for all that are not on objects.
    """

    source: OutlinedMarks

    def __init__(self, outlined: OutlinedMarks, classes: Mapping[Zone, int], strokes_as: int | None = None) -> None:
        super().__init__(outlined)
        self.classes = np.array([0, *(classes.get(zone, 0) for zone in Zone)], np.uint16)
        self.strokes_as = strokes_as

    def read(self, window: Window) -> Block:
        outer = grown(window, (0, HALO, HALO)[-len(window) :], self.shape)
        numbers = self.source.numbers(outer)
        zones = np.array([zones_of(part) for part in numbers.reshape(-1, *numbers.shape[-2:])])
        zones = zones.reshape(numbers.shape)[within(window, outer)]
        marks = self.source.stroke_values(window, zones.shape)
        if self.strokes_as:
            marks = np.where((marks == 0) | (marks == OBJECTS), 0, self.strokes_as).astype(np.uint16)
        is_kept = (zones == 0) | ((zones == Zone.BAND) & (marks != 0))
        return Block(np.where(is_kept, marks, self.classes[zones])[..., None])


def _plane(image: Image, window: Window) -> Array:
    block = image.read(window)
    return block.values[..., 0] if block.valid is None else np.where(block.valid, block.values[..., 0], 0)


def separate(numbers: Array) -> Array:
    """Number each connected part of each outline from 1, so that a plain mask of separate objects will do."""
    from skimage.measure import label

    return label(numbers)


def zones_of(numbers: Array) -> Array:
    """The Zone of each pixel of one slice of numbered objects; 0 far from any."""
    zones, inside = np.zeros(numbers.shape, np.uint8), numbers != 0
    if not inside.any():
        return zones
    parts, cross = separate(numbers), cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))
    is_edge = cv2.morphologyEx(parts.astype(np.float32), cv2.MORPH_GRADIENT, cross) != 0
    depth = (1 + _distance_from(is_edge))[inside]
    deepest = np.zeros(parts.max() + 1, np.float32)
    np.maximum.at(deepest, parts[inside], depth)
    rims = np.minimum(np.maximum(RIM_SHARE * deepest, THINNEST_RIM), THICKEST_RIM_SHARE * deepest)
    zones[_distance_from(inside) <= BAND] = Zone.BAND
    zones[inside] = np.where(depth > rims[parts[inside]], Zone.CORE, Zone.RIM)
    return zones


def _distance_from(pixels: Array) -> Array:
    return cv2.distanceTransform((~pixels).view(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_PRECISE)
