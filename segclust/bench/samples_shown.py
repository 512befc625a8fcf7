"""The small pictures that workers send back for the montage."""

from dataclasses import dataclass

import numpy as np

from segclust.core.image import Array
from segclust.plots.palette import class_colours

SIDE = 256
COLOURS = 255  # further classes use the colours again


@dataclass(frozen=True, eq=False)
class Strip:
    """(height, width, RGB) uint8 pictures of one case."""

    noisy: Array
    truth: Array
    results: list[Array | None]  # for each entrant; None where it failed


def drawn_picture(shares: Array) -> Array:
    """From values on the 0..1 scale. Channels other than three are averaged."""
    shown = _reduced(shares, shares.ndim - 1)
    shown = shown if shown.shape[-1] == 3 else shown.mean(-1, keepdims=True).repeat(3, -1)
    return np.rint(255 * shown).astype(np.uint8)


def drawn_classes(labels: Array) -> Array:
    shown = _reduced(labels, labels.ndim)
    return class_colours(COLOURS)[np.where(shown > 0, (shown - 1) % COLOURS + 1, 0)]


def _reduced(array: Array, dimensions: int) -> Array:
    """The middle slice of a volume, at every n-th pixel: averaging would hide the noise."""
    plane = array[len(array) // 2] if dimensions == 3 else array
    step = -(-max(plane.shape[:2]) // SIDE)
    return plane[::step, ::step]
