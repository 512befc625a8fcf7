"""Flat classes under noise that neighbours do not share. Such noise can be modelled, which beats any blur."""

from dataclasses import replace
from math import log

import numpy as np

from segclust.clustering.kmeans import nearest
from segclust.core.classwise import largest
from segclust.core.image import Array
from segclust.features.filters import box
from segclust.features.steps import Clip, Step, run_steps
from segclust.segmentation.methods.auto.candidate import GRAINY, LONGEST_GRAIN, Reading
from segclust.segmentation.methods.auto.first_classes import first_classes, usual_ranges
from segclust.segmentation.methods.auto.graded import fit_graded
from segclust.segmentation.methods.auto.multiscale import Sample, Survey
from segclust.segmentation.methods.auto.points import Start, at, gaps, medians, residuals, variance_about
from segclust.segmentation.methods.auto.sharp import fit_sharp
from segclust.segmentation.steps.classifiers import nearest_level

PIXELS = {2: 2**17, 3: 2**18}
POINTS = 2**15
SHADED = 0.2  # a correlation that counts even beside white noise
CLEAR = 0.4  # of the gap to the next class: in a clean image, every pixel is this near its own
SOFT = (0.2, 0.55)  # see `_softness`; under white noise, and under grain, which makes pixels lean by itself
OWN_CHANNELS = 4  # up to this many are not mixed, because clipping and impulses strike channel by channel
MOST_GROWTH = 1.25
MANY = 0.1  # impulses, as a share of the pixels


def is_flat(reading: Reading) -> bool:
    """A little shading may go with white noise, as in MRI; with grain, or at a coarse scale, it is texture."""
    far = reading.far_correlation
    white = not reading.blur[0] and reading.correlation(1) < far + GRAINY
    return reading.top_hat is None and far < (SHADED if white else GRAINY)


def fit_flat(reading: Reading, raw: Survey, despike: list[Step], may_add: int) -> tuple[str, list[Step], Sample, Array]:
    """The model's name and steps, and a sample with its classes' scores. `reading` has seen `raw` through `despike`.

    It `may_add` so many small classes.
    """
    own = reading.view in ("values", "log") and raw.channels <= OWN_CHANNELS
    transform = list(reading.transform[: reading.view == "log"] if own else reading.transform)
    spiky = raw.sample(0, PIXELS[raw.ndim], wide=True)
    planes = run_steps(despike, spiky.planes, spiky.valid)
    first = transform if own else [*despike, *transform]  # a mix of channels would spread their impulses
    sample = replace(spiky, planes=run_steps(transform, planes, None))
    spiky = replace(spiky, planes=run_steps(transform, spiky.planes, None)) if own else sample
    sample = replace(sample, unclipped=planes) if despike else sample
    despiked = reading.survey if raw.excerpt.whole else raw.through(despike)
    start = first_classes(sample, reading, despiked, transform, may_add)
    ranges = usual_ranges(sample, start.centres)
    usable = sample.inside & (spiky.planes == sample.planes).all(0)
    sample = replace(sample, planes=Clip(ranges)(sample.planes))
    are_counts = np.ptp(start.centres, axis=0).max() < 2 * raw.grey_level  # of a few photons, which only look clean
    if not are_counts and (clean := _fit_clean(sample, spiky if despike else sample, start)):
        return "clean", [raw.clip, *first, clean], sample, clean(spiky.planes, None)
    lags = range(1, 1 if despike else LONGEST_GRAIN)
    grain = 1 + sum(reading.correlation(lag) > reading.far_correlation + GRAINY for lag in lags)
    steps = fit_sharp(spiky, start, ranges, np.full(raw.ndim, grain))
    scores = run_steps(steps, spiky.planes, spiky.valid)
    classes = largest(scores)
    before, after = (np.bincount(each[sample.inside], minlength=len(scores)) for each in (start.classes, classes))
    # A class whose noise is not as modelled grows into its neighbours.
    is_tested = grain > 1 or (reading.blur == (0, 0) and not despike)
    steady = not is_tested or np.abs(np.log((after + 1) / (before + 1))).max() < log(MOST_GROWTH)
    if steady and _softness(sample, classes, usable, start.centres) < SOFT[grain > 1]:
        return "sharp", [raw.clip, *first, *steps], sample, scores
    steps = fit_graded(sample, start)
    scores = run_steps(steps, sample.planes, sample.valid)
    return "graded", [raw.clip, *despike, *transform, Clip(ranges), *steps], sample, scores


def _fit_clean(sample: Sample, spiky: Sample, start: Start) -> Step | None:
    """The nearest level, if every pixel lies plainly in one class, so that neighbours have nothing to add.

    The lone pixels of `spiky` must be as near to another class as its own pixels are, which impulses are not.
    """

    def distances(points: Array, centres: Array) -> Array:
        return np.linalg.norm(residuals(points, centres, nearest(points, centres)), axis=0)

    calm, points = sample.points(sample.planes), spiky.points(spiky.planes)
    centres, lone = medians(calm, nearest(calm, start.centres), start.centres), points[:, (points != calm).any(0)]
    if lone.size and np.median(distances(lone, centres)) > 2 * np.median(distances(calm, centres)) + 1e-6:
        return None
    classes = nearest(points, centres)
    doubtful = distances(points, centres) > CLEAR * gaps(centres).min(1).take(classes)
    return nearest_level(centres, variance_about(points, centres, classes)) if doubtful.mean() <= 1e-4 else None


def _softness(sample: Sample, classes: Array, usable: Array, centres: Array) -> float:
    """How far pixels stray from their class's level towards their neighbours' levels: 0 if borders are sharp."""
    positions = sample.some(POINTS)
    positions = positions[usable.take(positions)]
    struck = usable.sum() < (1 - MANY) * sample.inside.sum()  # impulses pull a mean to the middle, and so seem to lean
    levels = medians(at(sample.planes, positions), classes.take(positions), centres, 0.5 if struck else 1)
    flat = levels.T.astype(np.float32).take(classes, axis=1)
    pulls = np.array([box(plane, 3, sample.valid) - plane for plane in flat])
    strengths = np.square(pulls).sum(0)
    border = np.flatnonzero(usable & (strengths > 1e-9))
    if not len(border):
        return 0.0
    leans = ((at(sample.planes, border) - at(flat, border)) * at(pulls, border)).sum(0) / strengths.take(border)
    if struck:
        return float(np.quantile(leans, 0.5, weights=strengths.take(border), method="inverted_cdf"))
    return float(np.average(leans, weights=strengths.take(border)))
