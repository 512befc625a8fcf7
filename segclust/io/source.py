"""An image file, or a set of them, opened as frames that can be read by window."""

from collections.abc import Iterable, Sequence
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from segclust.core.errors import SegclustError
from segclust.core.image import Array, Block, Image, Window
from segclust.io.dataset import Dataset, Turn
from segclust.io.layout import Layout
from segclust.io.origins import ChannelFiles, ImageFile, InputFiles, SliceFiles
from segclust.io.suffixes import is_image, is_shapes, is_zarr, natural_order

Location = str | Path | Sequence[Path]  # a file, or the slices of a stack
REOPENED = 4  # a worker keeps an image open with its mask, truth and reference


class Source(Dataset):
    """A dataset that knows its origin, and so pickles as little more than a path."""

    def __init__(
        self,
        origin: InputFiles,
        axes: str | None = None,
        pixel_size: str | None = None,
        like: Layout | None = None,
        labels: bool = False,
        turn: Turn | None = None,
    ) -> None:
        self._origin, self._options = origin, (axes, pixel_size, like, labels, turn)
        super().__init__(origin.path, origin.read(labels), *self._options)

    @property
    def frames(self) -> "Frames":
        """One image a time point."""
        return Frames(self)

    def array(self) -> Array:
        """All values, (*spatial, channels), with time first if there are several frames."""
        return whole_array(self.frames)

    @cached_property
    def _version(self) -> int:
        return hash(tuple((info.st_mtime_ns, info.st_size) for info in map(Path.stat, self.files)))

    def __reduce__(self) -> tuple[Any, ...]:
        return _reopen, (self._version, self._origin.absolute(), *self._options)


class Frame(Image):
    def __init__(self, source: Source, number: int) -> None:
        self.source, self.number = source, number
        self.shape, self.channels, self.dtype = source.shape, source.channels, source.dtype
        self.colour, self.spacing, self.thickness = source.colour, source.spacing, source.thickness
        self.unit = source.unit

    def read(self, window: Window, channels: Sequence[int] | None = None) -> Block:
        return self.source.read(self.number, window, channels)


class Frames(Sequence[Frame]):
    """Made on demand: a source that held its frames, which hold it, would not free its pixels at once."""

    def __init__(self, source: Source) -> None:
        self._source, self._numbers = source, range(source.layout.count("T"))

    def __len__(self) -> int:
        return len(self._numbers)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return tuple(Frame(self._source, number) for number in self._numbers[index])
        return Frame(self._source, self._numbers[index])


def origin_of(location: Location, scene: str | None = None) -> InputFiles:
    if isinstance(location, str | Path):
        folder = Path(location)
        if not folder.is_dir() or is_zarr(folder):
            return ImageFile(folder, scene)
        location = [path for path in folder.iterdir() if not path.name.startswith(".") and is_image(path)]
        if not location:
            raise SegclustError(f"{folder}: there are no images in this folder. Name a file, or a folder of slices.")
    return SliceFiles(_in_natural_order(location), scene)


def scene_names(path: str | Path) -> tuple[str, ...]:
    """The names of the scenes in a microscope's file, if it holds more than one."""
    return ImageFile(Path(path)).scene_names()


def files_of(location: Location) -> tuple[Path, ...]:
    """Every file that an image or a companion depends on."""
    origin = origin_of(location)
    return (origin.path,) if is_shapes(origin.path) else origin.read(labels=True).files


def open_source(
    path: str | Path, axes: str | None = None, pixel_size: str | None = None, scene: str | None = None
) -> Source:
    """A file, or the slices in a folder. `scene` is a number from 1, or a name."""
    return Source(origin_of(path, scene), axes, pixel_size)


def open_stack(
    paths: Iterable[str | Path], axes: str | None = None, pixel_size: str | None = None, scene: str | None = None
) -> Source:
    """Slices as one volume: DICOM files by position, and others in natural order."""
    return Source(origin_of(list(map(Path, paths)), scene), axes, pixel_size)


def open_channels(
    paths: Iterable[str | Path], axes: str | None = None, pixel_size: str | None = None, scene: str | None = None
) -> Source:
    """Files as the channels of one image, in natural order and on the finest of their grids."""
    return Source(ChannelFiles(_in_natural_order(paths), axes, scene), None, pixel_size)


def read_image(path: str | Path) -> Block:
    """The whole of a file's first frame."""
    return open_source(path).read_all()


def whole_array(frames: Sequence[Image]) -> Array:
    values = [frame.read_all().values for frame in frames]
    return values[0] if len(values) == 1 else np.stack(values)


def _in_natural_order(paths: Iterable[str | Path]) -> tuple[Path, ...]:
    return tuple(sorted(map(Path, paths), key=natural_order))


@lru_cache(maxsize=REOPENED)
def _reopen(version: int, *arguments: Any) -> Source:
    """Open a source again after it was pickled.

    `version` is part of the cache's key, so that a worker never serves a file's earlier contents.
    """
    return Source(*arguments)
