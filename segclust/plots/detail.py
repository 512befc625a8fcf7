"""`_detail.js`: an image and its result in full-size tiles, which the review page loads when the image is opened.

It is a script because a page that is opened from a file can load nothing else that holds many pictures. Each line is
`tile([x, y, width, height], {layer: file in base64})`.
"""

import base64
import json
from collections.abc import Callable, Mapping
from pathlib import Path

import cv2
import numpy as np

from segclust.core.image import Array, Window
from segclust.core.tiles import grid
from segclust.io.class_colours import class_colours
from segclust.io.files import whole_file
from segclust.io.formats.png import png_bytes
from segclust.parallel.workers import Workers
from segclust.plots.thumbnails import Thumbnails

TILE, TILE_BYTES = 512, 16 << 20
JPEG_QUALITY = 90
MOST_PIXELS = 1 << 28  # a browser must hold the whole file, so a larger image keeps every second pixel, or fewer


def write_detail(
    path: Path,
    thumbnails: Thumbnails,
    colours: Mapping[int, tuple[int, ...]],
    labels: Callable[[Window], Array],
    objects: Callable[[Window], Array] | None,
    workers: Workers,
) -> None:
    """Write the tiles of a 2-D image, with the contrast and the bands of its finished `thumbnails`."""
    image, display = thumbnails.image, thumbnails.display()
    step = int(np.ceil(np.sqrt(image.pixels / MOST_PIXELS)))

    def upright(values: Array) -> Array:
        kept = values[::step, ::step]
        return np.ascontiguousarray(np.rot90(kept) if thumbnails.axes[0] == "X" else kept)

    def line(window: Window) -> bytes:
        files = {
            "picture": jpeg_bytes(upright(display.picture(image.read(window)))),
            "classes": classes_png(upright(labels(window)), colours),
        }
        if objects:
            files["objects"] = objects_png(upright(objects(window)))
        rows, columns = window
        if thumbnails.axes[0] == "X":  # NIfTI's axes run to the right and upwards
            rows, columns = slice(image.shape[1] - columns.stop, image.shape[1] - columns.start), rows
        box = [columns.start, rows.start, columns.stop - columns.start, rows.stop - rows.start]
        fields = b",".join(b'%s:"%s"' % (name.encode(), base64.b64encode(file)) for name, file in files.items())
        return b"tile(%s,{%s});\n" % (json.dumps(box).encode(), fields)

    with whole_file(path) as draft, draft.open("wb") as file:
        file.writelines(workers.map(line, grid(image.shape, (TILE * step,) * 2), TILE_BYTES * step**2))


def jpeg_bytes(picture: Array) -> bytes:
    """A grey or RGB picture of 8 bits."""
    stored = cv2.cvtColor(picture, cv2.COLOR_RGB2BGR) if picture.ndim == 3 else picture
    return cv2.imencode(".jpg", stored, [cv2.IMWRITE_JPEG_QUALITY, JPEG_QUALITY])[1].tobytes()


def classes_png(labels: Array, colours: Mapping[int, tuple[int, ...]]) -> bytes:
    """Labels in their colours."""
    palette = np.tile(class_colours(0), (max(colours, default=0) + 1, 1))
    for label, colour in colours.items():
        palette[label] = colour
    return png_bytes(labels.astype(np.uint8), palette) if len(palette) <= 256 else png_bytes(palette[labels])


def objects_png(numbers: Array) -> bytes:
    """Each object's number as a colour, so that a page can find the borders between them."""
    if numbers.max() < 256:
        return png_bytes(numbers.astype(np.uint8))
    return png_bytes(numbers.astype("<u4")[..., None].view(np.uint8)[..., :3])
