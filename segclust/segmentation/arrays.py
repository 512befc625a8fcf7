"""From a caller's arrays to a scene."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from segclust.core.errors import SegclustError, size_text
from segclust.core.image import MAX_CHANNELS, Array, ArrayImage, Image, Masked
from segclust.segmentation.engine import Scene

UNSTATED: Any = ...  # `channel_axis=None` is a statement: the array has no channels
LARGEST_MARK = 2**16 - 1


def as_scene(
    image: ArrayLike,
    channel_axis: int | None,
    mask: ArrayLike | None,
    marks: ArrayLike | None,
    spacing: Sequence[float] | None,
) -> Scene:
    values = _channels_last(_snapshot(image, "the image"), channel_axis)
    hidden = np.ma.getmask(image)
    valid = _channels_last(np.asarray(hidden), channel_axis).any(-1) == 0 if np.ndim(hidden) else None
    source: Image = ArrayImage(values, valid, colour=values.shape[-1] == 3, spacing=_spacing(spacing, values.ndim - 1))
    if mask is not None:
        source = Masked(source, ArrayImage(_snapshot(mask, "the mask")[..., None]))
    return Scene(source, None if marks is None else _marks(_snapshot(marks, "the marks")))


def _snapshot(given: ArrayLike, name: str) -> Array:
    """A result is partly made on demand, so it must not see what the caller does to the array later."""
    array = np.asarray(given)
    if array.dtype.kind not in "buif":
        raise SegclustError(f"{name} holds {array.dtype}, not real numbers. Read or convert it to an array of them.")
    if array.dtype == np.float16:
        return array.astype(np.float32)
    return array if isinstance(given, np.memmap) else array.copy()


def _channels_last(array: Array, channel_axis: int | None) -> Array:
    described = f"an array of shape ({size_text(array.shape)})"
    if channel_axis is UNSTATED:
        if array.ndim == 3 and array.shape[-1] in (3, 4):
            raise SegclustError(f"{described} may be colour or a volume. Give channel_axis=-1 or channel_axis=None.")
        channel_axis = None
    if channel_axis is not None and not -array.ndim <= channel_axis < array.ndim:
        raise SegclustError(f"{described} has no axis {channel_axis}. Correct channel_axis.")
    values = array[..., None] if channel_axis is None else np.moveaxis(array, channel_axis, -1)
    if values.ndim not in (3, 4) or not values.size:
        raise SegclustError(f"{described} is no image. Give 2 or 3 spatial axes, and channel_axis if it has channels.")
    if values.shape[-1] > MAX_CHANNELS:
        raise SegclustError(f"{described} has more than {MAX_CHANNELS} channels. Check channel_axis.")
    return values


def _spacing(given: Sequence[float] | None, ndim: int) -> tuple[float, ...] | None:
    if given is None:
        return None
    if np.shape(given) != (ndim,) or not all(0 < size < np.inf for size in given):
        raise SegclustError(f"spacing cannot be {given}. Give {ndim} sizes above 0, one for each spatial axis.")
    return tuple(map(float, given))


def _marks(marks: Array) -> Image:
    whole = marks.dtype.kind != "f" or np.array_equal(marks, np.rint(marks))
    if not (whole and marks.min(initial=0) >= 0 and float(marks.max(initial=0)) <= LARGEST_MARK):
        raise SegclustError(f"the marks are not all whole numbers from 0 to {LARGEST_MARK}. Use 0 for unmarked pixels.")
    return ArrayImage(marks.astype(np.uint16)[..., None])
