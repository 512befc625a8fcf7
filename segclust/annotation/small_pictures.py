"""The thumbnails in the strip of images, and in the list of alternative results."""

import cv2
import numpy as np

from segclust.annotation.inputs import OpenInput
from segclust.annotation.pictures import TILE, TilePlace, step_for
from segclust.core.image import Array
from segclust.core.tiles import within
from segclust.io.class_colours import class_colours
from segclust.plots.detail import jpeg_bytes
from segclust.plots.thumbnails import shown_bands
from segclust.segmentation.label import Labeller

SIDE = 192
MOST_LABELLED = 1024  # pixels along a side
OPACITY = 0.7


def input_thumbnail(own: OpenInput) -> bytes:
    slices, *sides = own.orientation.shape
    level = step_for(max(sides), TILE).bit_length() - 1
    place = TilePlace(frame=0, z=slices // 2, level=level, row=0, column=0)
    return jpeg_bytes(_fitted(own.pictures.tile(place, default_bands(own))))


def result_thumbnail(own: OpenInput, labeller: Labeller) -> bytes:
    """The labels over the middle slice, or over its middle part if it is large."""
    orientation, box = own.orientation, own.opened.box
    slices, *sides = orientation.upright_window(box)
    z, margins = (
        (slices.start + slices.stop) // 2,
        [max(side.stop - side.start - MOST_LABELLED, 0) // 2 for side in sides],
    )
    rows, columns = (slice(side.start + cut, side.stop - cut) for side, cut in zip(sides, margins, strict=True))
    window = orientation.file_window((slice(z, z + 1), rows, columns))
    labels = orientation.upright(labeller.label(within(window, box)).labels)[0]
    block, display = own.source.frames[0].read(window), own.pictures.display(default_bands(own))
    picture = _fitted(np.ascontiguousarray(orientation.upright(display.picture(block))[0]))
    colours = _fitted(class_colours(labeller.model.clusters)[labels])
    return jpeg_bytes((OPACITY * colours + (1 - OPACITY) * np.atleast_3d(picture)).astype(np.uint8))


def default_bands(own: OpenInput) -> tuple[int, ...]:
    """The preview's bands, as numbers among all the file's channels."""
    bands, chosen = shown_bands(own.opened.images[0]), own.opened.channels
    return tuple(chosen[band] for band in bands) if chosen else bands


def _fitted(picture: Array) -> Array:
    zoom = SIDE / max(picture.shape[:2])
    size = [max(round(side * zoom), 1) for side in picture.shape[1::-1]]
    return cv2.resize(picture, size, interpolation=cv2.INTER_AREA)
