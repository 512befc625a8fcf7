"""Fit a smooth gain and the class levels to sampled pixels: value = black + gain x (level - black)."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from segclust.clustering.kmeans import kmeans, nearest
from segclust.core.image import Array
from segclust.segmentation.corrections.edge_levels import MAD_TO_SIGMA

STRONGEST = 8.0  # the gain stays within this factor of 1
STEPS = 5
PURE = 1.5  # times the median difference between the two blurs
FIRST_BLACK = -0.35  # where the darkest values are 0 and the brightest 1
WILD, MARGIN = 1.5, 0.5  # percent at each end that may be saturated, and how far past the rest they are let go
RIDGE = 1e-4
WORTH_IT = 0.02  # what a less plain explanation must take off the cost
OVERSHOOT = 1.5  # classes and gain pull each other along, so a plain step falls short


@dataclass(frozen=True, eq=False)
class ShadingSample:
    terms: Array  # (terms, n) the functions whose weighted sum is the log of the gain, by rising degree
    degrees: Array  # (terms,)
    light: Array  # (channels, n) lightly blurred values
    heavy: Array  # (channels, n) heavily blurred ones
    other_terms: Array  # (terms, n) how much the terms change on the way to a pixel nearby
    others: Array  # (channels, n) that pixel's heavily blurred value

    @cached_property
    def purity(self) -> Array:
        """Near 1 inside a region, and near 0 on a border, where mixed pixels would pass anatomy off as illumination."""
        changes = np.linalg.norm(self.light - self.heavy, axis=0)
        return 1 / (1 + (changes / (PURE * np.median(changes) + 1e-6)) ** 2) ** 2


@dataclass(frozen=True, eq=False)
class Shading:
    weights: Array
    black: float
    degree: int = 0
    cost: float = np.inf  # the log of the spread within classes, relative to that of all corrected values


def gains(logs: Array) -> Array:
    return np.exp(np.clip(logs, -np.log(STRONGEST), np.log(STRONGEST)))


def fit_shading(sample: ShadingSample, clusters: int) -> tuple[Array, float]:
    """The terms' weights, and the black level in the values' units."""
    low, high = np.percentile(sample.light, [WILD, 100 - WILD])
    span = high - low or np.ptp(sample.light)
    views = sample.light, sample.heavy, sample.others
    light, heavy, others = (np.clip((values - low) / span, -MARGIN, 1 + MARGIN) for values in views)
    sample = replace(sample, light=light, heavy=heavy, others=others)
    flat = Shading(np.zeros(len(sample.terms)), FIRST_BLACK)
    best, values = _best_field(sample, flat, clusters)
    best = _best_black(sample, values, best, clusters)
    if best.cost > _settled(sample, values, flat, clusters, 0).cost - WORTH_IT / 4:
        return flat.weights, 0.0
    return best.weights, low + span * best.black


def _best_field(sample: ShadingSample, flat: Shading, clusters: int) -> tuple[Shading, Array]:
    """The plainest field that explains the image, and the blur that it was fitted to."""
    views = sample.light, sample.heavy
    best, values = min(((_settled(sample, v, flat, clusters, 1), v) for v in views), key=lambda pair: pair[0].cost)
    sloped = Shading(_from_slopes(sample, flat.black), flat.black)
    for view in views:
        if (tried := _settled(sample, view, sloped, clusters, 2)).cost < best.cost - WORTH_IT:
            best, values = tried, view
    richer = best
    for degree in range(2, sample.degrees.max() + 1):
        richer = _settled(sample, values, richer, clusters, degree)
        best = richer if richer.cost < best.cost - WORTH_IT else best
    return best, values


def _best_black(sample: ShadingSample, values: Array, best: Shading, clusters: int) -> Shading:
    """Black is fitted too. Taking it to be the file's 0 would make the labels depend on an offset."""
    free = best
    for _ in range(3):
        free = _settled(sample, values, _with_fitted_black(sample, values, free, clusters), clusters, best.degree)
    return free if free.cost < best.cost else best


def _from_slopes(sample: ShadingSample, black: float) -> Array:
    """A start that needs no classes: two close pixels are mostly of one class, so their ratio is the gain's."""
    first, second = (np.log(np.maximum(values.mean(0) - black, 0.05)) for values in (sample.heavy, sample.others))
    weights, terms = np.zeros(len(sample.terms)), sample.other_terms[sample.degrees <= 2]
    for _ in range(2 * STEPS):
        misfits = second - first - weights[: len(terms)] @ terms
        trust = 1 / (1 + (misfits / max(MAD_TO_SIGMA * float(np.median(np.abs(misfits))), 1e-6)) ** 2) ** 2
        weights[: len(terms)] = _solve(terms, trust, trust * (second - first))
    return weights


def _settled(sample: ShadingSample, values: Array, start: Shading, clusters: int, degree: int) -> Shading:
    """Alternate between the classes and Gauss-Newton steps of the terms up to `degree`."""
    terms, weights = sample.terms[sample.degrees <= degree], start.weights.copy()
    levels = None
    for step in range(STEPS + 1):
        gain = gains(weights @ sample.terms)
        even = (values - start.black) / gain + start.black
        levels, classes, misfits, trust = _classes(even, clusters, levels)
        if step == STEPS or not degree:
            break
        trust *= sample.purity
        heights = levels.T.take(classes, axis=1) - start.black
        # Each class's own level is a term too, or a class that lies to one side would hold the gain back.
        design = np.vstack([terms, classes == np.arange(len(levels))[:, None]])
        change = _solve(design, trust * np.square(heights).sum(0), trust * (heights * misfits).sum(0))
        weights[: len(terms)] += OVERSHOOT * change[: len(terms)]
    spread = np.linalg.norm(misfits, axis=0).mean() / max(np.linalg.norm(even.std(1)), 1e-30)
    return Shading(weights, start.black, degree, np.log(spread + 1e-6))


def _classes(even: Array, clusters: int, levels: Array | None) -> tuple[Array, Array, Array, Array]:
    """Levels, each point's class and misfit, and the trust in it: little if it is mixed, wild or of a noisy class."""
    levels = kmeans(even[:, ::4], clusters) if levels is None else levels
    classes = nearest(even, levels)
    levels = np.array(levels, float)
    for index in np.unique(classes):  # the interquartile mean, which does not stick to whole grey levels
        ordered = np.sort(even[:, classes == index], axis=1)
        quarter = ordered.shape[1] // 4
        levels[index] = ordered[:, quarter : ordered.shape[1] - quarter].mean(axis=1)
    misfits = even - levels.T.take(classes, axis=1)
    sizes = np.linalg.norm(misfits, axis=0)
    typical = np.bincount(classes, sizes) / np.maximum(np.bincount(classes), 1)
    scales = typical.take(classes) + sizes.mean() + 1e-6
    return levels, classes, misfits, 1 / (scales * (1 + (sizes / scales) ** 2)) ** 2


def _with_fitted_black(sample: ShadingSample, values: Array, shading: Shading, clusters: int) -> Shading:
    """Regress what the gain does to each point on its level: at black it does nothing."""
    gain = gains(shading.weights @ sample.terms)
    levels, classes, _, trust = _classes((values - shading.black) / gain + shading.black, clusters, None)
    level, change = levels.mean(1).take(classes), gain - 1
    design = np.vstack([change * level, change, classes == np.arange(len(levels))[:, None]])
    slope, offset = _solve(design, trust, trust * (values.mean(0) - level), 1e-9)[:2]
    at_middle = offset + slope / 2
    if at_middle <= 0:
        return shading
    depth = 1 / np.clip(slope / at_middle, 0.05, 2.0)
    return Shading(shading.weights * (0.5 - shading.black) / depth, 0.5 - depth)  # middling values are moved as before


def _solve(design: Array, weights: Array, weighted_targets: Array, ridge: float = RIDGE) -> Array:
    normal = (design * weights) @ design.T
    normal += (ridge * np.trace(normal) / len(normal) + 1e-30) * np.eye(len(normal))
    return np.linalg.solve(normal, design @ weighted_targets)
