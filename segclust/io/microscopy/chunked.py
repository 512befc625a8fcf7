"""What these formats share: a scene is read a chunk at a time, and its labels are OME-TIFF."""

import os
from collections.abc import Callable, Mapping
from functools import cache, lru_cache, wraps
from pathlib import Path
from typing import TypeVar

import numpy as np

from segclust.core.image import Array, Window
from segclust.io.coding import Coding
from segclust.io.raster import SMALL, STREAMING_MEMORY, Raster, WindowedArray, byte_count
from segclust.io.streaming.chunks import IN_FLIGHT, TILE_ROOM, ChunkedArray

Reader = Callable[[dict[str, slice]], Array]  # gives the values of one chunk, from its cut of each axis
Contents = TypeVar("Contents")


def once_per_file(read: Callable[[Path], Contents]) -> Callable[[Path], Contents]:
    """Keep a file's table of contents until it changes. Each scene would otherwise read that of all the others."""
    cached = lru_cache(maxsize=2)(lambda path, *version: read(path))

    @wraps(read)
    def contents(path: Path) -> Contents:
        status = path.stat()
        return cached(path.absolute(), status.st_ino, status.st_size, status.st_mtime_ns)

    return contents


def chunked_raster(
    sizes: Mapping[str, int], chunk: Mapping[str, int], dtype: np.dtype, open_reader: Callable[[], Reader]
) -> Raster:
    """Make a raster that is read chunk by chunk.

    `sizes` is by axis, in stored order. A chunk is one long where `chunk` does not say.
    """
    shape, sides = tuple(sizes.values()), tuple(min(chunk.get(axis, 1), length) for axis, length in sizes.items())
    size = byte_count(shape, dtype)

    def open_samples() -> WindowedArray:
        reader_of = cache(lambda process: open_reader())  # forked workers must not share a position in the file

        def read(window: Window) -> Array:
            reader = reader_of(os.getpid())
            return reader(dict(zip(sizes, window, strict=True))).reshape([cut.stop - cut.start for cut in window])

        samples = ChunkedArray.of_windows(shape, sides, dtype, read, TILE_ROOM if size > SMALL else 0)
        return samples if size > SMALL else samples[(slice(None),) * len(shape)]

    axes = "".join(axis if axis in ("T", "Z", "C", "Y", "X", "S") else "Q" for axis in sizes)
    memory = min(size, STREAMING_MEMORY) + min(2 * size, IN_FLIGHT * byte_count(sides, dtype))
    return Raster(shape, axes, dtype, open_samples, memory, True, Coding(sizes.get("S") == 3), suffix=".ome.tif")
