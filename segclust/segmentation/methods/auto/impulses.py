"""Salt and pepper: scattered pixels at the very ends of the range."""

import numpy as np

from segclust.core.image import Array
from segclust.features.filters import box
from segclust.segmentation.methods.auto.patches import Sample, at
from segclust.segmentation.steps.denoising import NEVER, Despike

POINTS = 2**16
LEAST_SHARE = 0.001
SLACK = 1e-5  # rounding may move a value off its end by this much
NEARLY_HALF = 0.45
FARTHEST, AS_OFTEN = 0.05, 0.3  # see `_is_clipped_noise`
JUMP = 0.1  # of the range


def crowded_ends(sample: Sample) -> Array:
    """(channels, 2): the lowest and highest value, where many pixels have it, as after clipping or impulses."""
    values = at(sample.planes, sample.positions)
    low, high = values.min(1, keepdims=True), values.max(1, keepdims=True)
    # An end reaches nearly half-way to the next value, which matters for counts of a few photons.
    steps = [np.where(away > SLACK, away, 1).min(1) for away in (values - low, high - values)]
    ends = np.column_stack([low[:, 0] + NEARLY_HALF * steps[0], high[:, 0] - NEARLY_HALF * steps[1]]).astype(float)
    counts = np.column_stack([(values <= ends[:, :1]).sum(1), (values >= ends[:, 1:]).sum(1)])
    return np.where(counts > _least(sample), ends, [-NEVER, NEVER])


def impulse_ends(sample: Sample, clusters: int) -> Array:
    """Those of `crowded_ends` at which many pixels stand alone, far from their neighbours' values."""
    ends = crowded_ends(sample)
    for plane, pair in zip(sample.planes, ends, strict=True):
        for side in np.flatnonzero(np.abs(pair) < NEVER):
            reached = _reached(plane, pair)[side]
            alone = stands_alone(reached, sample.valid) & sample.counted
            few = (np.abs(plane - box(plane, 3, sample.valid))[alone] > JUMP).sum() <= _least(sample)
            if few or _is_clipped_noise(sample, plane, reached, pair[side]) or _are_dots(sample, reached, clusters):
                pair[side] = (-NEVER, NEVER)[side]
    return ends


def _is_clipped_noise(sample: Sample, plane: Array, reached: Array, end: float) -> bool:
    """Impulses strike anywhere, but noise seldom reaches an end from the regions that are farthest from it."""
    positions = sample.some(POINTS)
    distances = np.abs((25 * box(plane, 5, sample.valid) - plane).take(positions) / 24 - end)
    struck = Despike(no_ends(1)).outvoted(reached, sample.valid).take(positions)
    return bool(struck[distances >= np.quantile(distances, 1 - FARTHEST)].mean() < AS_OFTEN * struck.mean())


def _are_dots(sample: Sample, reached: Array, clusters: int) -> bool:
    """Whether scattered pixels are a class that was asked for: without them, there would be too few values."""
    values = at(sample.planes, sample.some(4096))
    if len(set(values.sum(0).tolist())) > clusters:
        return False
    return bool(Despike(no_ends(1)).outvoted(reached, sample.valid).sum() > 0.9 * reached.sum())


def stands_alone(marked: Array, valid: Array | None) -> Array:
    """The marked pixels that touch no other."""
    return marked & (box(marked if valid is None else marked & valid, 3) < 1.5 / 3**marked.ndim)


def at_ends(planes: Array, ends: Array) -> Array:
    """The pixels of which any channel is at an end."""
    return np.any([side for plane, pair in zip(planes, ends, strict=True) for side in _reached(plane, pair)], axis=0)


def no_ends(channels: int) -> Array:
    return np.tile([-NEVER, NEVER], (channels, 1))


def has_ends(ends: Array) -> bool:
    return bool((np.abs(ends) < NEVER).any())


def _least(sample: Sample) -> float:
    return max(LEAST_SHARE * len(sample.positions), 2)


def _reached(plane: Array, pair: Array) -> tuple[Array, Array]:
    return plane <= float(pair[0]), plane >= float(pair[1])
