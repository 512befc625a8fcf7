"""A caller's arrays, checked and copied."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from segclust.core.errors import SegclustError, size_text
from segclust.core.image import MAX_CHANNELS, Array, ArrayImage, Image

UNSTATED: Any = ...  # `channel_axis=None` is a statement: the array has no channels
LARGEST_MARK = 2**16 - 1


def pixels_of(image: ArrayLike, channel_axis: int | None, series: bool = False) -> tuple[Array, Array | None]:
    """(time points, *spatial, channels) values, and those of them that a masked array hides."""
    values, hidden = snapshot(image, "the image")
    values = _channels_last(values, channel_axis, series)
    return values, None if hidden is None else _channels_last(hidden, channel_axis, series)


def zero_where_hidden(given: ArrayLike, name: str) -> Array:
    """What a masked array hides is outside a mask, and unmarked."""
    array, hidden = snapshot(given, name)
    return array if hidden is None else np.where(hidden, 0, array)


def snapshot(given: Any, name: str) -> tuple[Array, Array | None]:
    """The values, and those that a masked array hides.

    A result is partly made on demand, so it must not see what the caller does to the array later.
    """
    whole = _computed(given)
    array, hidden = np.asarray(whole), np.ma.getmask(whole)
    if array.dtype.kind not in "buif":
        raise SegclustError(f"{name} holds {array.dtype}, not real numbers. Read or convert it to an array of them.")
    if array.dtype == np.float16:
        array = array.astype(np.float32)
    return array if isinstance(given, np.memmap) else array.copy(), np.array(hidden) if np.ndim(hidden) else None


def _computed(given: Any) -> Any:
    """NumPy's own conversion would drop the masks of Dask's chunks, and of the arrays in a list."""
    if isinstance(given, list | tuple) and given and np.ndim(given[0]):
        parts = [_computed(part) for part in given]
        if len({np.shape(part) for part in parts}) > 1:
            raise SegclustError("the arrays in the list differ in shape. Give bands or slices of one size.")
        return np.ma.stack(parts) if any(map(np.ma.is_masked, parts)) else np.stack(parts)
    return given.compute() if hasattr(given, "compute") else given


def _channels_last(array: Array, channel_axis: int | None, series: bool) -> Array:
    described = f"an array of shape ({size_text(array.shape)})"
    if channel_axis is UNSTATED:
        if array.ndim == 3 and array.shape[-1] in (3, 4):
            raise SegclustError(f"{described} may be colour or a volume. Give channel_axis=-1 or channel_axis=None.")
        channel_axis = None
    if channel_axis is not None and not -array.ndim <= channel_axis < array.ndim:
        raise SegclustError(f"{described} has no axis {channel_axis}. Correct channel_axis.")
    values = array[..., None] if channel_axis is None else np.moveaxis(array, channel_axis, -1)
    values = values if series else values[None]
    if values.ndim not in (4, 5) or not values.size:
        raise SegclustError(f"{described} is no image. Give 2 or 3 spatial axes, and channel_axis if it has channels.")
    if values.shape[-1] > MAX_CHANNELS:
        raise SegclustError(f"{described} has more than {MAX_CHANNELS} channels. Check channel_axis.")
    return values


def checked_spacing(given: Sequence[float] | None, ndim: int) -> tuple[float, ...] | None:
    if given is None:
        return None
    if np.shape(given) != (ndim,) or not all(0 < size < np.inf for size in given):
        raise SegclustError(f"spacing cannot be {given}. Give {ndim} sizes above 0, one for each spatial axis.")
    return tuple(map(float, given))


def marks_image(marks: Array) -> Image:
    whole = marks.dtype.kind != "f" or np.array_equal(marks, np.rint(marks))
    if not (whole and marks.min(initial=0) >= 0 and float(marks.max(initial=0)) <= LARGEST_MARK):
        raise SegclustError(f"the marks are not all whole numbers from 0 to {LARGEST_MARK}. Use 0 for unmarked pixels.")
    return ArrayImage(marks.astype(np.uint16)[..., None])
