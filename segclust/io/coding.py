"""From the samples that a file stores to the values that a viewer shows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any

import numpy as np

from segclust.core.image import Array, Block, both

SHORT_AXIS = 8


@dataclass(frozen=True, eq=False)
class Coding:
    colour: bool = False  # the values are red, green and blue
    bands: slice | list[int] | None = None  # the samples that hold values, if not all
    alpha: int | None = None  # the sample that holds opacity
    premultiplied: bool = False
    known: bool = False  # `alpha` says where there are data, and is no opacity
    nodata: tuple[float, float] | None = None  # lowest and highest stored value that mean "nothing here"
    palette: Array | None = None  # (entries, 1 or 3)
    palette_alpha: Array | None = None  # (entries,)
    inverted: int | None = None  # values are this minus the samples
    inks: bool = False  # the samples are cyan, magenta, yellow and black; needs `inverted`
    rescale: tuple[float | Array, ...] | None = None  # a polynomial, mostly slope and intercept; for all bands or each

    @property
    def transparent(self) -> bool:
        return (self.alpha is not None and not self.known) or self.palette_alpha is not None

    def as_stored(self) -> "Coding":
        """The coding that leaves values as stored, for label maps, where an index or a 1 means the same however it is
        displayed.
        """
        if self.palette is not None:
            return replace(self, palette=None, colour=False)
        return self if self.inks else replace(self, inverted=None)

    def without_samples(self) -> "Coding":
        """The coding for a file whose "colours" turn out to be slices."""
        colour = self.colour and self.palette is not None
        return replace(self, colour=colour, bands=None, alpha=None, premultiplied=False, inks=False)

    def opacity(self, samples: Array) -> Array | None:
        if self.palette_alpha is not None:
            return self.palette_alpha.take(samples[..., 0], mode="clip")
        return None if self.alpha is None else samples[..., self.alpha]

    def decode(self, samples: Array, channels: Sequence[int] | None = None) -> Block:
        """Values and valid pixels of `samples`, which are (*spatial, channels, samples of a channel)."""
        if samples.dtype == bool:
            samples = samples.astype(np.uint8)  # a palette's indices too
        opacity = self.opacity(samples)
        stored = samples if self.bands is None else samples[..., self.bands]
        values, stored = (each.reshape(*each.shape[:-2], -1) for each in (self._shown(stored, opacity), stored))
        if channels is not None:
            picked, count = np.array(channels), values.shape[-1]
            values = values.take(picked, axis=-1)
            opacity = None if opacity is None else opacity.take(picked * opacity.shape[-1] // count, axis=-1)
            stored = stored.take(picked, axis=-1) if stored.shape[-1] == count else stored
        valid: Array | None = None if opacity is None else across(np.logical_and, opacity != 0)
        return Block.of(values, valid if self.nodata is None else both(valid, ~is_nodata(stored, *self.nodata)))

    def _shown(self, values: Array, opacity: Array | None) -> Array:
        if self.palette is not None:
            return self.palette.take(values[..., 0], axis=0, mode="clip")
        if self.premultiplied and opacity is not None:
            full = np.iinfo(values.dtype).max if values.dtype.kind in "iu" else 1
            values = _rounded(values / (np.where(opacity > 0, opacity, full)[..., None] / np.float32(full)), values)
        if self.inverted is not None:
            values = self.inverted - values
            if self.inks:
                values = _rounded(values[..., :3] * (values[..., 3:] / np.float32(self.inverted)), values)
        if self.rescale is not None:
            total: Any = np.float64(self.rescale[0])
            for term in self.rescale[1:]:
                total = total * values + term
            values = total.astype(np.result_type(values, np.float32))
        return values.astype(np.float32) if values.dtype == np.float16 else values


def is_nodata(values: Array, low: float, high: float) -> Array:
    """Which pixels of (*spatial, channels) are missing, if values from `low` to `high` mean "nothing here"."""
    with np.errstate(over="ignore"):  # float32 files name limits that only round to theirs
        missing = (values >= low) & (values <= high) if low < high else values == low
    # A real pixel may well be 0, or 255 of 255, in one band. No real pixel is -9999 in any.
    return across(np.logical_and if low == 0 or values.dtype == np.uint8 else np.logical_or, missing)


def across(combine: np.ufunc, flags: Array) -> Array:
    """Reduce the last axis. NumPy is slow along a short one, so that goes plane by plane."""
    if flags.shape[-1] > SHORT_AXIS:
        return combine.reduce(flags, axis=-1)
    return reduce(combine, np.moveaxis(flags, -1, 0))


def _rounded(values: Array, like: Array) -> Array:
    if like.dtype.kind != "f":
        values = np.rint(values).clip(max=np.iinfo(like.dtype).max)
    return values.astype(like.dtype)


def picture_coding(samples: int) -> Coding:
    """Grey, grey and alpha, RGB, or RGBA."""
    if samples in (2, 4):
        return Coding(colour=samples == 4, bands=slice(samples - 1), alpha=samples - 1)
    return Coding(colour=samples == 3)


def palette_coding(colours: Array, alpha: Array | None = None) -> Coding:
    """A palette of (entries, 3) colours. One of greys gives a grey image."""
    grey = bool((colours == colours[:, :1]).all())
    return Coding(colour=not grey, palette=colours[:, :1] if grey else colours, palette_alpha=alpha)


def rescaling(slope: float, intercept: float) -> tuple[float, float] | None:
    return None if (slope, intercept) == (1, 0) else (slope, intercept)
