"""What a format's writer is given: the values, in memory or on disk, and the source on which they lie."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from segclust.core.image import Array
from segclust.core.tiles import grid
from segclust.io.dataset import Dataset
from segclust.io.layout import Layout
from segclust.io.raster import byte_count
from segclust.io.streaming.mapped import PIECE, RawArray
from segclust.parallel.workers import Workers

Colours = Mapping[int, tuple[int, ...]]  # red, green and blue by label


@dataclass(eq=False)
class OutputCanvas:
    source: Dataset
    dtype: np.dtype
    channels: int
    nodata: float | None
    colour: bool  # the channels are red, green and blue
    colours: Colours
    workers: Workers  # that encode it
    path: Path = field(init=False)
    layout: Layout = field(init=False)  # as the format stores it, in row-major order
    values: Array | RawArray = field(init=False)

    @property
    def size(self) -> int:
        return byte_count(self.layout.shape, self.dtype)

    def whole(self) -> Array:
        return self.values[(slice(None),) * len(self.layout.shape)]

    def copy_to(self, file: Any) -> None:
        """Write the values as raw bytes."""
        shape = self.layout.shape
        sides = tuple(max(1, PIECE // byte_count(shape[axis + 1 :], self.dtype)) for axis in range(len(shape)))
        for window in grid(shape, sides):
            file.write(np.ascontiguousarray(self.values[window]).data.cast("B"))
