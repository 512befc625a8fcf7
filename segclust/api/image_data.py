"""A file's pixels as an array, with what is known of them."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from segclust import io
from segclust.api.wording import public, warn_caller
from segclust.core.image import Array

FilePath = str | PathLike[str]


@dataclass(frozen=True, eq=False)
class ImageData:
    """What `read` returns. NumPy takes it as its `values`.

    `dataclasses.replace(image, values=filtered)` gives other values the same place in the world.

    Attributes
    ----------
    values : array in the file's units, as a viewer shows them
        Time if it is a series, the spatial axes, and channels if there are several.
    axes : str
        A letter for each axis of `values`, such as "YXC" or "TZYX". NIfTI keeps its own order, "XYZ".
    spacing : tuple or None
        A pixel's size along each spatial axis, in `unit`. None if the file does not say.
    unit : str or None
    mask : bool array, as `values` without channels, or None
        False where a pixel is transparent or has no data. None if every pixel has a value.
    channel_names : tuple or None
    """

    values: Array
    axes: str
    spacing: tuple[float, ...] | None
    unit: str | None
    mask: Array | None
    channel_names: tuple[str, ...] | None
    source: "io.Source" = field(repr=False)  # where the pixels lie

    @property
    def channel_axis(self) -> int | None:
        """-1, or None if there is one channel."""
        return -1 if "C" in self.axes else None

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.array(self.values, dtype, copy=copy)


@public
def read(
    path: FilePath | Iterable[FilePath],
    *,
    axes: str | None = None,
    pixel_size: str | None = None,
    scene: int | str | None = None,
) -> ImageData:
    """Read the whole of an image, as `segclust run` does.

    Parameters
    ----------
    path : a file, or a folder or list of the slices of a volume
    axes : str
        What the file's axes mean, if it does not say: "ZYX", "TYX", "CYX".
    pixel_size : str
        Such as "0.5um" or "0.2x0.2x1um", in place of the file's own.
    scene : int or str
        Which image of a file that holds several, by number from 1 or by name.

    Examples
    --------
    >>> image = segclust.read("sample_images/tissue.png")
    >>> image.axes, image.channel_axis
    ('YXC', -1)
    """
    options = axes, pixel_size, None if scene is None else str(scene)
    if isinstance(path, str | PathLike):
        source = io.open_source(Path(path), *options)
    else:
        source = io.open_stack(map(Path, path), *options)
    count = len(source.frames)
    values, valid = np.empty((count, *source.shape, source.channels), source.dtype), None
    for number, frame in enumerate(source.frames):
        block = frame.read_all()
        values[number] = block.values
        if block.valid is not None:
            valid = np.ones(values.shape[:-1], bool) if valid is None else valid
            valid[number] = block.valid
    source.release()
    warn_caller(f"{source.path}: {message}" for message in source.warnings)
    time = slice(None) if count > 1 else 0
    return ImageData(
        values[time] if source.channels > 1 else values[time, ..., 0],
        ("T" if count > 1 else "") + source.axes + ("C" if source.channels > 1 else ""),
        source.spacing,
        source.unit,
        None if valid is None else valid[time],
        source.channel_names,
        source,
    )


def file_behind(given: Any) -> Any:
    """The file to read a mask, marks or labels from, or None if they are plain numbers.

    Only the file says which classes its colours stand for.
    """
    if isinstance(given, ImageData) and given.channel_axis:
        return given.source.path
    return Path(given) if isinstance(given, str | PathLike) else None
