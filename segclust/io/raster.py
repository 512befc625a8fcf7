"""What every format's reader returns: a file's header, and the way to its samples."""

import math
import mmap
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from segclust.core.errors import SegclustError, size_text
from segclust.core.image import Array, Window
from segclust.io.coding import Coding
from segclust.io.pixel_size import PixelSize
from segclust.io.quiet import quiet_libraries
from segclust.io.streaming.mapped import PIECE, RESIDENT, MappedFile, RawArray
from segclust.io.time_step import TimeStep

MAX_PICTURE_PIXELS = 1 << 30  # PNG, JPEG and the like, which only decode whole
MAX_DEFLATION = 1032  # no deflate stream expands further
MAX_EXPANSION = 1 << 16  # nor does a real image under any other compression
SPARSEST = 1e-3  # the least share of an image that its stored tiles must cover
SMALL = 32 << 20  # bytes up to which even a file that could stream is read whole
STREAMING_MEMORY = RESIDENT + PIECE
PLACEHOLDER_NAME = re.compile(r"(?i)(c|ch|channel)?[\W\d_]*|r|g|b|red|green|blue")

# Its value, name and colour, and whether the file states that value for that name.
ListedClass = tuple[int, str | None, tuple[int, ...] | None, bool]


class WindowedArray(Protocol):
    def __getitem__(self, window: Window, /) -> Array: ...


@dataclass(frozen=True, eq=False)
class UnevenSlices:
    depths: Array  # of each slice's middle, from the first
    thickness: Array  # in the same unit


@dataclass(frozen=True, eq=False)
class Raster:
    shape: tuple[int, ...]  # as stored
    axes: str  # a letter of Layout for each, or Q where the file does not say
    dtype: np.dtype
    open: Callable[[], WindowedArray]
    memory: int  # bytes that opening and reading take at most
    streams: bool = False
    coding: Coding = field(default_factory=Coding)
    scale: PixelSize | None = None
    time_step: TimeStep | None = None
    uneven: UnevenSlices | None = None  # then `scale` and `affine` hold the mean step
    affine: Array | None = None  # from a pixel's corner (x, y, 1) to a map, or from its centre (x, y, z, 1) to RAS
    place: Any = None  # on a map: the rest of the georeference
    header: Any = None  # what this format's writer copies
    driver: str | None = None  # GDAL's name for the format, if the suffix does not tell
    unturned: "Raster | None" = None  # without the rotation that its EXIF data ask for
    suffix: str = ".tif"  # of its outputs
    channel_names: tuple[str, ...] = ()
    classes: tuple[ListedClass, ...] = ()  # of shapes
    lossy: bool = False
    mask: "Raster | None" = None  # (y, x), zero where there is no pixel
    as_pages: "Callable[[], Raster] | None" = None  # the file's several series, of one shape, as one stack
    slices: tuple[Path, ...] = ()  # a stack's files, in order
    files: tuple[Path, ...] = ()  # all that it depends on; a reader need not list the one that it was given
    warnings: tuple[str, ...] = ()

    @property
    def painted(self) -> bool:
        """Whether its gaps are the transparency of a picture, and not places without data."""
        return self.coding.transparent and self.affine is None

    @property
    def names_its_channels(self) -> bool:
        """Whether any channel has a name, such as DAPI, and not only a number or a primary colour."""
        return not all(map(PLACEHOLDER_NAME.fullmatch, self.channel_names))

    @property
    def columns_first(self) -> bool:
        """Whether its axes run x, y, z, as NIfTI's do. Those of the other formats run z, y, x."""
        return "XY" in self.axes


class BadFile(Exception):
    """A reader's own objection: the cause and the remedy. `reading` adds the file's name."""


class NoImage(SegclustError):
    """A sound file that holds something else, such as the index beside DICOM slices."""


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Whatever a format's library raises about `path` becomes one line."""
    try:
        with quiet_libraries():
            yield
    except SegclustError:
        raise
    except BadFile as error:
        raise SegclustError(f"{path}: {error}") from error
    except MemoryError as error:
        raise SegclustError(f"{path}: too large for this machine's memory. Save it as a tiled TIFF.") from error
    except (FileNotFoundError, PermissionError, IsADirectoryError, NotADirectoryError) as error:
        cause = (error.strerror or "cannot be opened").lower()
        raise SegclustError(f"{path}: {cause}. Check the path and its permissions.") from error
    except Exception as error:
        raise SegclustError(f"{path}: {damaged(' '.join(str(error).split())[:200] or repr(error))}") from error


def damaged(detail: str) -> BadFile:
    return BadFile(f"damaged, or not the format that its suffix says ({detail}). Copy or export it again.")


def stopped_early(whole: int, planned: int) -> str:
    """The warning for a time-lapse of which only the whole time points are read."""
    return f"the recording stopped after {whole:,} of its {planned:,} time points"


def check_length(claimed: int, most: int) -> None:
    if claimed > most:
        raise BadFile(
            f"cut short or damaged: too small for the {claimed:,} bytes that its header claims. Copy it again."
        )


def check_picture_size(shape: tuple[int, ...]) -> None:
    if shape[0] * shape[1] > MAX_PICTURE_PIXELS:
        raise BadFile(
            f"its header claims {size_text(shape[:2])} pixels, and the limit for this format is "
            f"{MAX_PICTURE_PIXELS:,}. If the size is right, save it as a tiled TIFF."
        )


def byte_count(shape: tuple[int, ...], dtype: np.dtype) -> int:
    return math.prod(shape) * dtype.itemsize


def map_file(path: Path) -> MappedFile:
    return MappedFile(path.open("rb"), mmap.ACCESS_READ)


def raw_raster(
    path: Path, offset: int, shape: tuple[int, ...], axes: str, dtype: np.dtype, fortran: bool = False
) -> Raster:
    """Samples that lie in `path` as one uncompressed array."""
    size = byte_count(shape, dtype)
    check_length(offset + size, path.stat().st_size)

    def open_samples() -> WindowedArray:
        stored = RawArray(map_file(path), offset, shape, dtype, fortran)
        return stored if size > SMALL else stored[(slice(None),) * len(shape)]

    return Raster(shape, axes, dtype, open_samples, min(2 * size, STREAMING_MEMORY), streams=True)


def with_samples(raster: Raster, other: Raster) -> Raster:
    """`raster`, read by way of `other`, which holds the same samples."""
    memory = other.memory + (raster.mask.memory if raster.mask else 0)
    return replace(raster, shape=other.shape, axes=other.axes, open=other.open, memory=memory, streams=other.streams)
