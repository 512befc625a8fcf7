"""A raster that lies exactly on a source, written window by window."""

import mmap
import tempfile
from importlib import import_module
from pathlib import Path
from typing import IO, Self

import numpy as np
from numpy.typing import DTypeLike

from segclust.core.image import Array, Window
from segclust.core.tiles import grid
from segclust.io import suffixes
from segclust.io.files import write_text, writing
from segclust.io.formats.sidecars import sidecars_for
from segclust.io.layout import SPATIAL, Layout
from segclust.io.raster import SMALL, STREAMING_MEMORY, byte_count
from segclust.io.source import Source
from segclust.io.streaming.mapped import PIECE, MappedFile, RawArray

STREAMED = (".tif", ".hdr", ".npy")  # the other formats are encoded in one piece


class Output:
    """Windows go onto a canvas, in memory or on disk, which is encoded when the `with` block ends well.

    `base` is the path without a suffix. `paths` and `memory` are known before anything is written.
    """

    canvas: Array | RawArray

    def __init__(
        self,
        source: Source,
        base: Path,
        dtype: DTypeLike,
        channels: int = 1,
        nodata: float | None = None,
        colour: bool = False,
        threads: int = 1,
    ) -> None:
        self.source, self.channels, self.nodata, self.threads = source, channels, nodata, threads
        self.dtype, self.colour = np.dtype(dtype), colour and channels == 3
        spatial = source.layout.only("T" + SPATIAL)
        suffix = source.suffix if self._fits(source.suffix, spatial) else ".tif"
        own = suffixes.named(base, suffix)
        self._sidecars = sidecars_for(source.raster, own[0])
        self.path, self.paths = own[0], (*own, *self._sidecars)
        self._format = import_module(f"segclust.io.formats.{suffixes.WRITERS[suffix]}")
        self.layout: Layout = self._format.layout(self, spatial)
        self.size = byte_count(self.layout.shape, self.dtype)
        self._on_disk = self.size > SMALL and suffix in STREAMED
        self.memory = STREAMING_MEMORY if self._on_disk else 2 * self.size

    def __enter__(self) -> Self:
        self.canvas = self._disk_canvas() if self._on_disk else np.zeros(self.layout.shape, self.dtype)
        return self

    def __exit__(self, error_type: type | None, *_: object) -> None:
        try:
            if error_type is None:
                self._format.write(self)
                for path, text in self._sidecars.items():
                    write_text(path, text)
        finally:
            del self.canvas

    def write(self, frame: int, window: Window, values: Array) -> None:
        """Put (*spatial) or (*spatial, channels) values in place. Threads may write different windows at once."""
        if self.dtype.kind in "iu" and not np.can_cast(values.dtype, self.dtype):
            limits = np.iinfo(self.dtype.name)
            if values.dtype.kind == "f":
                values = np.rint(np.nan_to_num(values)).clip(limits.min, limits.max)
            elif values.min() < limits.min or values.max() > limits.max:
                raise OverflowError(f"values up to {values.max()} would wrap around in {self.dtype}")
        self.canvas[self.layout.index(frame, window)] = self.layout.from_frame(values)

    def whole(self) -> Array:
        return self.canvas[(slice(None),) * len(self.layout.shape)]

    def copy_to(self, file: IO[bytes]) -> None:
        """Write the canvas as raw bytes, in row-major order."""
        shape = self.layout.shape
        sides = tuple(max(1, PIECE // byte_count(shape[axis + 1 :], self.dtype)) for axis in range(len(shape)))
        for window in grid(shape, sides):
            file.write(self.canvas[window].data)

    def _fits(self, suffix: str, spatial: Layout) -> bool:
        flat = len(spatial.axes) == 2
        if suffix == ".png":
            return flat and self.dtype.char in "BH" and (self.channels == 1 or self.colour)
        return flat or suffix != ".hdr"

    def _disk_canvas(self) -> RawArray:
        with writing(self.path):
            self.path.parent.mkdir(parents=True, exist_ok=True)
            mapped = MappedFile(tempfile.TemporaryFile(dir=self.path.parent, prefix="."), mmap.ACCESS_WRITE)  # noqa: SIM115
            # Claim the space now: a full disk is an error here, but would kill the process under a memory map.
            zeros = bytes(1 << 20)
            for _ in range(0, self.size, len(zeros)):
                mapped.file.write(zeros)
            mapped.file.flush()
        return RawArray(mapped, 0, self.layout.shape, self.dtype)
