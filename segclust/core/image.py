"""What every part means by an image: something that can be read by window."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from math import prod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from segclust.core.errors import SegclustError, size_text

Array = NDArray[Any]
Window = tuple[slice, ...]  # one slice a spatial axis, with its start and stop given and inside the image

MAX_CHANNELS = 4096
LUMA = np.array([0.299, 0.587, 0.114], np.float32)  # what red, green and blue give to brightness


@dataclass(frozen=True, eq=False)
class Block:
    """The pixels of one window. They may be the image's own memory: never write to them."""

    values: Array  # (*spatial, channels), in native byte order; anything at all, NaN too, where not valid
    valid: Array | None = None  # (*spatial,) bool; None when every pixel is

    @classmethod
    def of(cls, values: Array, valid: Array | None = None) -> "Block":
        """Make a block of raw values: booleans become bytes, and NaN, infinite and extreme floats are invalid."""
        if values.dtype == bool:
            values = values.astype(np.uint8)
        values = np.asarray(values, values.dtype.newbyteorder("="))
        if values.dtype.kind == "f" and values.size:
            limit = np.finfo(values.dtype).max * 0.999  # such as -3.4e38, the usual "no data"
            if not (-limit < values.min() and values.max() < limit):
                valid = both(valid, np.all(np.abs(values) < limit, axis=-1))
        return cls(values, None if valid is None or valid.all() else valid)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.values.shape[:-1]

    def __getitem__(self, window: Window) -> "Block":
        return Block(self.values[window], None if self.valid is None else self.valid[window])


def both(first: Array | None, second: Array | None) -> Array | None:
    """The pixels that two masks keep, where None keeps all."""
    if first is None or second is None:
        return second if first is None else first
    return first & second


class Image(ABC):
    """A picture or a volume. Images are safe to read from several threads, and can be pickled."""

    shape: tuple[int, ...]  # (y, x) or (z, y, x)
    channels: int
    dtype: np.dtype[Any]  # of the values that `read` gives
    colour: bool = False  # the channels are red, green and blue
    spacing: tuple[float, ...] | None = None  # a pixel's size along each axis
    unit: str | None = None  # of `spacing`, if that is known
    thickness: Array | None = None  # of each slice along the first axis, if they differ; `spacing` has their mean
    reach: int = 0  # how far beyond a window `read` must look in y and x, which makes small windows wasteful

    @abstractmethod
    def read(self, window: Window) -> Block: ...

    @property
    def pixels(self) -> int:
        return prod(self.shape)

    def read_all(self) -> Block:
        return self.read(tuple(slice(0, size) for size in self.shape))


class ArrayImage(Image):
    """An image in memory, from values of shape (*spatial, channels)."""

    def __init__(
        self,
        values: Array,
        valid: Array | None = None,
        *,
        colour: bool = False,
        spacing: tuple[float, ...] | None = None,
        unit: str | None = None,
    ) -> None:
        self._values, self._valid = values, valid
        self.shape, self.channels = values.shape[:-1], values.shape[-1]
        self.dtype = Block.of(values[:0]).values.dtype
        self.colour, self.spacing, self.unit = colour, spacing, unit

    def read(self, window: Window) -> Block:
        return Block.of(self._values[window], None if self._valid is None else self._valid[window])


class View(Image):
    """An image computed from another as it is read. It starts out with that image's description."""

    def __init__(self, source: Image) -> None:
        self.source = source
        self.shape, self.channels, self.dtype = source.shape, source.channels, source.dtype
        self.colour, self.spacing, self.reach = source.colour, source.spacing, source.reach
        self.thickness, self.unit = source.thickness, source.unit


class Masked(View):
    """An image that is valid only where `mask` is not zero."""

    def __init__(self, source: Image, mask: Image) -> None:
        require_shape("the mask", mask.shape, source.shape)
        super().__init__(source)
        self.mask = mask

    def read(self, window: Window) -> Block:
        block, mask = self.source.read(window), self.mask.read(window)
        inside: Array = np.any(mask.values, axis=-1)
        return (
            block
            if mask.valid is None and inside.all()
            else Block(block.values, both(block.valid, both(inside, mask.valid)))
        )


class Transposed(View):
    """With its spatial axes reversed. A NIfTI volume has its slices along the last."""

    def __init__(self, source: Image) -> None:
        super().__init__(source)
        self.shape, self.thickness = source.shape[::-1], None
        self.spacing = source.spacing[::-1] if source.spacing else None

    def read(self, window: Window) -> Block:
        block = self.source.read(window[::-1])
        return Block(np.moveaxis(block.values.T, 0, -1), None if block.valid is None else block.valid.T)


def require_shape(name: str, shape: tuple[int, ...], wanted: tuple[int, ...]) -> None:
    if shape != wanted:
        raise SegclustError(
            f"{name} is {size_text(shape)} but the image is {size_text(wanted)}. Export it at the image's size."
        )
