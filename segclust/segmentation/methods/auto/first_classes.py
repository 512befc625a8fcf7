"""A first labelling: k-means at whichever blur makes the classes most distinct."""

from dataclasses import dataclass, replace

import numpy as np

from segclust.clustering.kmeans import kmeans, nearest
from segclust.core.image import Array, both
from segclust.features.filters import median
from segclust.segmentation.methods.auto.impulses import stands_alone
from segclust.segmentation.methods.auto.patches import Sample, at
from segclust.segmentation.methods.auto.points import residuals, robust_sigma
from segclust.segmentation.methods.auto.prior import hidden_pixels

BLURS = {2: (0.0, 0.55, 0.8, 1.2, 1.8, 2.7, 4.0), 3: (0.0, 0.45, 0.65, 1.0, 1.5)}
POINTS = 2**13
WORTH_A_BLUR = 0.98  # a wider blur must cut the variance within classes to this much of the best so far
PAST_THE_BEST = 1.04
SPECKLED = 0.3  # labels that change between this share of neighbours describe noise
FEW, FEW_SHARE = 128, 0.03  # up to this many wild pixels, and this share, are a blemish, not a class
WILD, WILD_SHARE = 5.0, 0.015  # standard deviations from the local median, and the share that calls for a median
BROAD_SHARE = 0.06  # of the variance, left by a blur of 2 pixels; white noise leaves 0.02


@dataclass(frozen=True, eq=False)
class Start:
    blur: float
    centres: Array  # (c, channels); fewer than asked if the values run out
    classes: Array  # of every pixel of the sample
    guide: Array  # the blurred planes that were clustered
    rescued: Array | None = None  # the pixels that k-means passed over, if they were given a class


def first_classes(sample: Sample, clusters: int, widest: float) -> Start:
    sample = sample.with_planes(_without_spikes(sample.with_planes(clipped(sample.planes, usual_range(sample)))))
    best, least = _clustered(sample, 0.0, clusters)
    for blur in BLURS[sample.counted.ndim][1:]:
        if blur > widest or least < 1e-9:
            break
        start, share = _clustered(sample, blur, clusters)
        if share < WORTH_A_BLUR * least or (_is_speckled(sample, best) and _has_regions(sample)):
            best, least = start, share
        elif share > PAST_THE_BEST * least:
            break
    return best


def denoising_blur(sample: Sample) -> float:
    """The blur that best predicts hidden pixels from the rest. A wider one removes more picture than noise."""
    hidden = hidden_pixels(sample.counted)
    others = replace(sample, valid=both(sample.valid, ~hidden))
    best, least = 0.0, np.inf
    for blur in BLURS[hidden.ndim][1:]:
        if (error := np.square((others.blurred(blur) - sample.planes)[:, hidden]).sum()) >= least:
            break
        best, least = blur, error
    return best


def usual_range(sample: Sample) -> Array:
    """(channels, 2): the range of all but the few wildest values, with a margin."""
    values = np.sort(at(sample.planes, sample.positions), axis=1)
    few = min(FEW, int(FEW_SHARE * values.shape[1]))
    ends = values[:, [few, -1 - few]].astype(float)
    margin = np.ptp(ends, axis=1).max() / 4
    return ends + np.array([-margin, margin]) if margin else values[:, [0, -1]].astype(float)


def clipped(planes: Array, ranges: Array) -> Array:
    low, high = ranges.T.astype(np.float32).reshape(2, -1, *[1] * (planes.ndim - 1))
    return np.clip(planes, low, high)


def _clustered(sample: Sample, blur: float, clusters: int) -> tuple[Start, float]:
    """k-means, and the share of the variance that it leaves within classes."""
    guide = sample.blurred(blur)
    points = at(guide, sample.some(POINTS))
    centres = kmeans(points, clusters)
    within = np.square(residuals(points, centres, nearest(points, centres))).mean(dtype=float)
    share = within / max(points.var(1, dtype=float).mean(), 1e-30)
    return Start(blur, centres, nearest(guide, centres), guide), share


def _without_spikes(sample: Sample) -> Array:
    """A median, if so many wild values stand alone that a blur would only spread them. Those of a line do not."""
    if sample.counted.ndim == 3:
        return sample.planes
    smooth, positions = np.array([median(plane, 3, sample.valid) for plane in sample.planes]), sample.some(POINTS)
    jumps, usual = np.abs(sample.planes - smooth), np.percentile(at(smooth, positions), [2, 98], axis=1).T
    least = np.maximum(WILD * robust_sigma(at(jumps, positions)), np.ptp(usual, axis=1) / 10)
    alone = np.array([stands_alone(wild, sample.valid) for wild in jumps > least[:, None, None]])
    spiky = at(alone, positions).mean() > WILD_SHARE and _has_regions(sample.with_planes(clipped(sample.planes, usual)))
    return smooth if spiky else sample.planes


def _is_speckled(sample: Sample, start: Start) -> bool:
    changes = (start.classes[..., 1:] != start.classes[..., :-1])[sample.counted[..., 1:]]
    return bool(changes.sum() > SPECKLED * len(changes))


def _has_regions(sample: Sample) -> bool:
    """Whether the image holds far more broad structure than white noise would."""
    positions = sample.some(POINTS)
    whole, broad = (at(planes, positions).var(1).sum() for planes in (sample.planes, sample.blurred(2.0)))
    return bool(broad > BROAD_SHARE * whole)
