"""A canvas as compressed TIFF tiles or strips, which the workers make side by side."""

from collections.abc import Generator
from math import prod

import numpy as np
from isal import isal_zlib

from segclust.core.image import Window
from segclust.core.tiles import extent, grid
from segclust.io.output_canvas import OutputCanvas

TILE = 512
COPIES = 4  # of a segment, while it is compressed


def tile_side(samples: int) -> int:
    return TILE if samples <= 16 else TILE // 4


def deflated(canvas: OutputCanvas, rows: int, columns: int, tiled: bool) -> Generator[bytes, None, None]:
    """Compress the tiles or strips in the order of the file.

    A tile is padded at the image's edge, and a strip is not.
    """
    shape = canvas.layout.shape
    plane = (rows, columns, *shape[-1:] * canvas.layout.axes.endswith("S"))
    sides = (1,) * (len(shape) - len(plane)) + plane

    def encode(window: Window) -> bytes:
        values = canvas.values[window]
        if tiled and values.shape != sides:
            values = np.pad(values, [(0, missing) for missing in np.subtract(sides, extent(window))])
        return isal_zlib.compress(values.tobytes(), 1)

    return canvas.workers.map(encode, grid(shape, sides), COPIES * prod(sides) * canvas.dtype.itemsize)
