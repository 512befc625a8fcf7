"""An image file, or a stack of them, opened as frames that can be read by window."""

import threading
from collections.abc import Iterable
from functools import cached_property, lru_cache
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from segclust.core.image import Array, Block, Image, Window, both
from segclust.io import suffixes
from segclust.io.formats.sidecars import with_sidecars
from segclust.io.layout import SPATIAL, Layout, settled_layout
from segclust.io.limits import check_limits
from segclust.io.pixel_size import PixelSize, parse_pixel_size
from segclust.io.raster import BadFile, Raster, Samples, reading

Origin = Path | tuple[Path, ...]  # a file, or the slices of a stack
REOPENED = 4  # a worker keeps an image open with its mask, truth and reference


class Source:
    """Opening reads only headers. Pixels are decoded when a frame is first read, and kept until `release`.

    `like` is the layout of the image that this file accompanies, and `labels` says that it is a label map.
    """

    def __init__(
        self,
        origin: Origin,
        axes: str | None = None,
        pixel_size: str | None = None,
        like: Layout | None = None,
        labels: bool = False,
    ) -> None:
        paths = (origin,) if isinstance(origin, Path) else origin
        self.path = origin if isinstance(origin, Path) else origin[0].parent
        self.suffix = suffixes.label_suffix(origin) if isinstance(origin, Path) else ".tif"
        self._arguments = (origin, axes, pixel_size, like, labels)
        self._lock = threading.Lock()
        self._opened: dict[Raster, Samples] = {}
        with reading(self.path):
            raster = _read_header(origin, labels)
            if raster.as_pages and (labels or {"Z", "T"} & set((axes or "").upper())):
                raster = raster.as_pages()
            self.raster = raster
            self.layout = settled_layout(raster, axes, like, labels)
            check_limits(raster, self.layout)
        self.files = paths + raster.other_files
        self.memory, self.streams, self.warnings = raster.memory, raster.streams, list(raster.warnings)
        spatial = self.layout.only(SPATIAL)
        self.axes, self.shape = spatial.axes, spatial.shape

        self.coding = raster.coding.as_stored() if labels else raster.coding
        if "S" not in self.layout.axes:
            self.coding = self.coding.without_samples()
        pixel = self.coding.decode(np.zeros((1, self.layout.count("C"), self.layout.count("S")), raster.dtype)).values
        self.channels, self.dtype = pixel.shape[-1], pixel.dtype
        declared = "C" in self.layout.axes and "C" not in raster.axes  # as channel_axis does in Python
        self.colour = self.channels == 3 and (self.coding.colour or declared)

        self.scale = self._scale(parse_pixel_size(pixel_size) if pixel_size is not None else None)
        self.unit = self.scale.unit if self.scale else None
        self.spacing = tuple(self.scale.sizes[axis] for axis in self.axes) if self.scale else None

    @property
    def frames(self) -> tuple["Frame", ...]:
        """One image a time point."""
        return tuple(Frame(self, number) for number in range(self.layout.count("T")))

    def samples(self, frame: int, window: Window) -> Array:
        """What the file stores for a window, as (*spatial, channels, samples of a channel)."""
        return self.layout.to_frame(self.cut(self.raster, self.layout.index(frame, window)))

    def cut(self, raster: Raster, window: Window) -> Array:
        """A window of the file's own raster or of its mask."""
        with reading(self.path):
            with self._lock:
                if raster not in self._opened:
                    self._opened[raster] = raster.open()
                samples = self._opened[raster]
            return samples[window]

    def array(self) -> Array:
        """All values, (*spatial, channels), with time first if there are several frames."""
        return whole_array(self.frames)

    def release(self) -> None:
        with self._lock:
            self._opened.clear()

    def _scale(self, given: PixelSize | None) -> PixelSize | None:
        own = self.raster.scale
        scale = given or own
        if scale is None or "Z" in scale.sizes or "Z" not in self.axes:
            return scale
        depth = own.to(scale.unit).sizes.get("Z") if own else None
        if depth is None:
            self.warnings.append(
                "the distance between slices is unknown and is taken to equal the pixel size. "
                "Give all three with --pixel-size, such as 0.2x0.2x1um"
            )
        return PixelSize(scale.sizes | {"Z": depth or scale.sizes["X"]}, scale.unit)

    @cached_property
    def _version(self) -> int:
        return hash(tuple((info.st_mtime_ns, info.st_size) for info in map(Path.stat, self.files)))

    def __reduce__(self) -> tuple[Any, ...]:
        origin, *options = self._arguments
        origin = origin.absolute() if isinstance(origin, Path) else tuple(path.absolute() for path in origin)
        return _reopen, (self._version, origin, *options)


class Frame(Image):
    def __init__(self, source: Source, number: int) -> None:
        self.source, self.number = source, number
        self.shape, self.channels, self.dtype = source.shape, source.channels, source.dtype
        self.colour, self.spacing = source.colour, source.spacing

    def read(self, window: Window) -> Block:
        samples = self.source.samples(self.number, window)
        steps = [step for step, length in zip(samples.strides, samples.shape, strict=True) if length > 1]
        if steps != sorted(steps, reverse=True):  # planes or Fortran order: rearrange once, not in every filter
            samples = np.ascontiguousarray(samples)
        block = self.source.coding.decode(samples)
        if (mask := self.source.raster.mask) is None or len(window) > 2:
            return block
        return Block(block.values, both(block.valid, self.source.cut(mask, window) != 0))


def open_source(path: str | Path, axes: str | None = None, pixel_size: str | None = None) -> Source:
    return Source(Path(path), axes, pixel_size)


def open_stack(paths: Iterable[str | Path], axes: str | None = None, pixel_size: str | None = None) -> Source:
    """Slices as one volume: DICOM files by position, and others in natural order."""
    return Source(tuple(map(Path, paths)), axes, pixel_size)


def read_image(path: str | Path) -> Block:
    """The whole of a file's first frame."""
    return open_source(path).frames[0].read_all()


def whole_array(frames: tuple[Image, ...]) -> Array:
    values = [frame.read_all().values for frame in frames]
    return values[0] if len(values) == 1 else np.stack(values)


@lru_cache(maxsize=REOPENED)
def _reopen(version: int, *arguments: Any) -> Source:
    """`version` is part of the cache's key, so that a worker never serves a file's earlier contents."""
    return Source(*arguments)


def _read_header(origin: Origin, labels: bool) -> Raster:
    if not isinstance(origin, Path):
        from segclust.io import stack

        return stack.read(origin, lambda path: Source(path, labels=labels))
    if origin.is_dir():
        raise BadFile("this is a folder. Name an image file.")
    if origin.stat().st_size == 0:
        raise BadFile("the file is empty. Copy or export it again.")
    reader = suffixes.reader(origin)
    raster = import_module(f"segclust.io.formats.{reader}").read(origin)
    return with_sidecars(raster, origin) if reader in ("png", "pictures", "pnm", "tiff") else raster
