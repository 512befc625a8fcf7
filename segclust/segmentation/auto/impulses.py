"""Salt and pepper: scattered pixels at the very ends of the range."""

import numpy as np

from segclust.features.filters import box, gaussian
from segclust.image import Array
from segclust.segmentation.auto.sample import Sample, at

NEVER = 1e9  # an end that no value reaches
LEAST_SHARE = 0.001
SLACK = 1e-5  # rounding may move a value off its end by this much


def crowded_ends(sample: Sample) -> Array:
    """(channels, 2): the lowest and highest value, where many pixels have it, as after clipping or impulses."""
    values = at(sample.planes, sample.positions)
    ends = np.column_stack([values.min(1) + SLACK, values.max(1) - SLACK])
    counts = np.column_stack([(values <= ends[:, :1]).sum(1), (values >= ends[:, 1:]).sum(1)])
    return np.where(counts > max(LEAST_SHARE * values.shape[1], 2), ends, [-NEVER, NEVER])


def impulse_ends(sample: Sample) -> Array:
    """Those of `crowded_ends` at which many pixels stand alone, far from their neighbours' values."""
    ends = crowded_ends(sample)
    for plane, pair in zip(sample.planes, ends, strict=True):
        for side in np.flatnonzero(np.abs(pair) < NEVER):
            reached = _reached(plane, pair)[side]
            alone = reached & sample.counted & (box(reached, 3, sample.valid) < 1.5 / 3**plane.ndim)
            jumps = np.abs(plane - box(plane, 3, sample.valid))[alone]
            if (jumps > 0.1).sum() <= max(LEAST_SHARE * len(sample.positions), 2):
                pair[side] = (-NEVER, NEVER)[side]
    return ends


def without_impulses(planes: Array, valid: Array | None, ends: Array) -> Array:
    """Fill in the `lost_pixels` from their neighbours."""
    if not has_ends(ends):
        return planes
    filled = planes.copy()
    for plane, pair in zip(filled, ends, strict=True):
        lost = lost_pixels(plane, valid, pair)
        np.copyto(plane, gaussian(plane, 2 / 3, ~lost if valid is None else valid & ~lost), where=lost)
    return filled


def lost_pixels(plane: Array, valid: Array | None, pair: Array) -> Array:
    """The pixels at one of a `pair` of ends, unless most of their neighbours are at that end too."""
    lost = np.zeros(plane.shape, bool)
    for reached in _reached(plane, pair):
        if reached.any():
            lost |= reached & (box(reached, 3, valid) < 0.499)
    return lost if valid is None else lost & valid


def impulse_halo(ends: Array) -> int:
    return 3 if has_ends(ends) else 0


def has_ends(ends: Array) -> bool:
    return bool((np.abs(ends) < NEVER).any())


def _reached(plane: Array, pair: Array) -> tuple[Array, Array]:
    return plane <= float(pair[0]), plane >= float(pair[1])
