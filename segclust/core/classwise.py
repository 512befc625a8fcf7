"""Fast arithmetic on (classes, ...) scores, which are a few long rows."""

from collections.abc import Callable, Sequence
from functools import reduce
from operator import iadd

import cv2
import numpy as np

from segclust.core.image import Array

LEAST_ODDS = -30.0  # keeps products of probabilities clear of denormal numbers, which are slow


def largest(scores: Array) -> Array:
    """`scores.argmax(0)` in the smallest unsigned type, and many times faster."""
    return first_equal(scores, scores.max(0))


def cheapest(costs: Array) -> Array:
    """`costs.argmin(0)` in the smallest unsigned type."""
    return first_equal(costs, costs.min(0))


def first_equal(rows: Array, wanted: Array) -> Array:
    last = len(rows) - 1
    countdown = np.arange(last, -1, -1, dtype=np.min_scalar_type(last + 1)).reshape(-1, *[1] * wanted.ndim)
    return last - ((rows == wanted).view(np.uint8) * countdown).max(0)


def exp(powers: Array, out: Array | None = None) -> Array:
    """`np.exp`, in place unless `out` is given. OpenCV's is as exact and four times as fast, given whole rows."""
    return _elementwise(cv2.exp, np.exp, powers, powers if out is None else out)


def log(values: Array) -> Array:
    """`np.log` in place, and like `exp` four times as fast."""
    return _elementwise(cv2.log, np.log, values, values)


def _elementwise(on_rows: Callable[[Array, Array], object], on_any: np.ufunc, values: Array, out: Array) -> Array:
    if not (values.size and values.flags.c_contiguous and out.flags.c_contiguous and values.dtype == out.dtype):
        return on_any(values, out=out)
    on_rows(values.reshape(1, -1), out.reshape(1, -1))
    return out


def softmax_into(logits: Array, out: Array) -> Array:
    """The softmax, into `out`. `logits` is left shifted so that its largest is 0, and bounded below."""
    logits -= logits.max(0)
    logits.clip(LEAST_ODDS, 0, out=logits)  # faster than np.maximum
    exp(logits, out)
    out *= 1 / out.sum(0)
    return out


def softmax(logits: Array) -> Array:
    shares = logits.copy()
    return softmax_into(shares, shares)


def thresholded(plane: Array, thresholds: Sequence[float]) -> Array:
    """How many of the thresholds each pixel exceeds, as bytes."""
    return reduce(iadd, ((plane > threshold).view(np.uint8) for threshold in thresholds))
