"""A raster that lies exactly on a source, written window by window."""

import mmap
import os
import tempfile
from importlib import import_module
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import DTypeLike

from segclust.core.errors import SegclustError, size_text
from segclust.core.image import Array, Window
from segclust.io import suffixes
from segclust.io.dataset import Dataset
from segclust.io.files import write_bytes, writing
from segclust.io.layout import SPATIAL
from segclust.io.output_canvas import Colours, OutputCanvas
from segclust.io.quiet import quiet_libraries
from segclust.io.raster import SMALL, STREAMING_MEMORY, Raster
from segclust.io.sidecars import appended_sidecars
from segclust.io.streaming.mapped import MappedFile, RawArray
from segclust.parallel.sharing import shared_zeros
from segclust.parallel.workers import Workers


class Output(OutputCanvas):
    """Windows go onto a canvas, in memory or on disk, which is encoded when the `with` block ends well.

    `base` is the path without a suffix. The suffix is the one given or else the source's own, or .tif where that
    format cannot hold the values. `paths` and `memory` are known before anything is written.
    """

    def __init__(
        self,
        source: Dataset,
        base: Path,
        dtype: DTypeLike,
        channels: int = 1,
        nodata: float | None = None,
        colour: bool = False,
        workers: Workers | None = None,
        colours: Colours | None = None,
        suffix: str | None = None,
    ) -> None:
        colour = colour and channels == 3
        super().__init__(source, np.dtype(dtype), channels, nodata, colour, colours or {}, workers or Workers())
        if not self._choose(base, suffix or source.suffix):
            self._choose(base, ".tif")
        self._sidecars: dict[Path, bytes] = {}
        if source.raster.place and suffixes.READERS[suffixes.suffix(self.path)] in suffixes.PICTURES:
            from segclust.io.geo.geotiff import sidecars

            with quiet_libraries():
                self._sidecars = sidecars(self)
        self.paths: tuple[Path, ...] = (*self._own, *self._sidecars)
        self._on_disk = self.size > SMALL and self._format.STREAMS
        self.memory = STREAMING_MEMORY if self._on_disk else 2 * self.size
        self._order = [source.axes.index(axis) for axis in self.layout.only(SPATIAL).axes]

    def __enter__(self) -> Self:
        zeros = shared_zeros if self.workers.forks else np.zeros
        self.values = self._disk_canvas() if self._on_disk else zeros(self.layout.shape, self.dtype)
        return self

    def __exit__(self, error_type: type | None, *_: object) -> None:
        try:
            if error_type is None:
                with quiet_libraries():
                    self._format.write(self)
                with writing(self.path):
                    for stale in appended_sidecars(self.path):  # a GIS would lay them over the new file
                        stale.unlink(missing_ok=True)
                for path, data in self._sidecars.items():
                    write_bytes(path, data)
        finally:
            del self.values

    def write(self, frame: int, window: Window, values: Array) -> None:
        """Put (*spatial) or (*spatial, channels) values in place. `workers` may write different windows at once."""
        if self.dtype.kind in "iu" and not np.can_cast(values.dtype, self.dtype):
            limits = np.iinfo(self.dtype.name)
            if values.dtype.kind == "f":
                values = np.rint(np.nan_to_num(values)).clip(limits.min, limits.max)
            elif values.min() < limits.min or values.max() > limits.max:
                raise OverflowError(f"values up to {values.max()} would wrap around in {self.dtype}")
        values = values.transpose(*self._order, *range(len(window), values.ndim))
        index = self.layout.index(frame, tuple(window[axis] for axis in self._order))
        self.values[index] = self.layout.from_frame(values)

    def read(self, frame: int, window: Window) -> Array:
        """The (*spatial, channels) values that were written there."""
        stored = self.values[self.layout.index(frame, tuple(window[axis] for axis in self._order))]
        values = self.layout.to_frame(stored)
        return values.reshape(*values.shape[:-2], -1).transpose(*np.argsort(self._order), len(window))

    def _choose(self, base: Path, suffix: str) -> bool:
        """Whether the format of `suffix` can hold the values."""
        writer = suffixes.WRITERS[suffix.lower()]
        if writer == "formats.tiff_output" and self.source.raster.place:
            writer = "geo.geotiff"
        self._format: Any = import_module(f"segclust.io.{writer}")
        self._own = suffixes.named(base, suffix)
        self.path = self._own[0]
        spatial = self.source.layout.only("T" + SPATIAL)
        turned = self.source.raster.columns_first and writer not in ("formats.nifti", "formats.npy")
        if turned or (suffix.lower().startswith(".ome") and not spatial.axes.endswith("YX")):  # OME has no other order
            spatial = spatial.filled("".join(axis for axis in "TZYX" if axis in spatial.axes))
        self.layout = self._format.layout(self, spatial)
        return self.layout is not None

    def _disk_canvas(self) -> RawArray:
        with writing(self.path):
            self.path.parent.mkdir(parents=True, exist_ok=True)
            mapped = MappedFile(tempfile.TemporaryFile(dir=self.path.parent, prefix="."), mmap.ACCESS_WRITE)  # noqa: SIM115
            # Claim the space now: a full disk is an error here, but would kill the process under a memory map.
            if hasattr(os, "posix_fallocate"):
                os.posix_fallocate(mapped.file.fileno(), 0, self.size)
            else:
                mapped.file.writelines(bytes(1 << 20) for _ in range(0, self.size, 1 << 20))
                mapped.file.flush()
        return RawArray(mapped, 0, self.layout.shape, self.dtype)


def save_image(
    path: str | Path,
    values: Array,
    like: Dataset | None = None,
    nodata: float | None = 0,
    colours: Colours | None = None,
) -> None:
    """Write one channel, (*spatial) or (time, *spatial), in the format of the suffix, to lie on `like`."""
    path, ending = Path(path), suffixes.suffix(path)
    if ending not in suffixes.WRITERS:
        raise SegclustError(f"{path}: segclust does not write this format. Use one of {' '.join(suffixes.WRITERS)}.")
    if like is None:
        like = Dataset(path, Raster(values.shape, "TZYX"[-values.ndim :], values.dtype, lambda: values, 0))
    frames = values if values.ndim > len(like.shape) else values[None]
    if frames.shape != (like.layout.count("T"), *like.shape):
        wanted = size_text(like.layout.only("T").shape + like.shape)
        raise SegclustError(f"{path}: the values are {size_text(values.shape)} but {like.path.name} is {wanted}.")
    base, ending = path.with_name(path.name[: -len(ending)]), path.name[-len(ending) :]
    output = Output(like, base, values.dtype, nodata=nodata, colours=colours, suffix=ending)
    if output.path != path:
        raise SegclustError(f"{path}: this format cannot hold {size_text(values.shape)} {values.dtype}. Use .tif.")
    if {each.resolve() for each in output.paths} & {each.resolve() for each in like.files}:
        raise SegclustError(f"{path}: this would overwrite the input. Choose another name.")
    with output:
        for number, frame in enumerate(frames):
            output.write(number, tuple(slice(0, length) for length in like.shape), frame)
