"""The default method. It chooses what to cluster, and smooths to suit (see docs/auto.md)."""

from dataclasses import dataclass, replace
from math import prod
from typing import Any

import numpy as np

from segclust.clustering.kmeans import kmeans, nearest
from segclust.clustering.starts import completed
from segclust.core.classwise import largest
from segclust.core.image import Array
from segclust.features.steps import Step
from segclust.segmentation.count import choose_count
from segclust.segmentation.engine import Fit, Job, Lazily
from segclust.segmentation.excerpt import Excerpt, take_excerpt
from segclust.segmentation.methods.auto.blank import is_blank
from segclust.segmentation.methods.auto.candidate import Reading, sigma_of
from segclust.segmentation.methods.auto.choice import Chooser, balancing
from segclust.segmentation.methods.auto.flat import SHADED, fit_flat, is_flat
from segclust.segmentation.methods.auto.impulses import impulse_filter, static_filter
from segclust.segmentation.methods.auto.multiscale import PIXELS, USUAL, Sample, Survey
from segclust.segmentation.methods.auto.partition import DISTINCT, POINTS
from segclust.segmentation.methods.auto.points import medians, variance_about
from segclust.segmentation.methods.auto.spots import around_spots
from segclust.segmentation.methods.auto.wording import notes
from segclust.segmentation.steps.classifiers import nearest_level
from segclust.segmentation.steps.denoising import HalfHeight
from segclust.segmentation.steps.step_labeller import labeller

__all__ = ["fit", "labeller"]

LEAST_PIXELS = 256  # fewer teach nothing about neighbours
WIDE_RIM = {2: 16, 3: 6}  # a large image is judged on a few large patches, which show wide blurs and backgrounds
WIDE_PATCHES = 64
HEADROOM = 3  # times the level of a class beyond the usual values
PLAIN_VALLEY = 0.4  # classes that vary in themselves have modes of their own, so only deeper valleys part them


@dataclass(frozen=True, eq=False)
class Choice:
    model: str
    steps: list[Step]
    centres: Array  # (c, channels) on the 0..1 scale
    reading: Reading | None = None
    texture: float = 0.0


def fit(job: Job) -> Fit:
    wide = _wide_excerpt(job)
    found, count = _within(job, wide, USUAL)
    ends = np.nan_to_num(found.centres, nan=0.5)
    if _may_be_noise(found, job) and (near := around_spots(Survey(job.excerpt, job.scale))):
        low, high = np.quantile(job.scale.apply(near.values(near.size).T), [0.001, 0.999]).tolist()
        found, count = _within(replace(job, excerpt=near), wide, (min(USUAL[0], low), max(USUAL[1], high)))
    elif found.reading and (ends.min() < USUAL[0] or ends.max() > USUAL[1]):
        # A sparse class lies beyond the usual values. Clipped to those, it would be cut far below half its height.
        again = _within(job, wide, (min(USUAL[0], HEADROOM * ends.min()), max(USUAL[1], HEADROOM * ends.max())))
        found, count = again if len(again[0].centres) == len(found.centres) else (found, count)
    count = count and count | {"chosen": len(found.centres)}
    return Fit(
        found.centres,
        {},
        {"model": found.model},
        1,
        count=count,
        steps=tuple(found.steps),
        notes=notes(found.model, found.reading, found.texture, job.features),
    )


def _may_be_noise(found: Choice, job: Job) -> bool:
    reading = found.reading
    if not (job.excerpt.whole and reading and reading.count == 2):
        return False
    return reading.partition.distinctness < DISTINCT and reading.far_correlation < SHADED


def _wide_excerpt(job: Job) -> Excerpt | None:
    """None if the job's own serves, or there is nothing to choose."""
    if job.excerpt.whole or job.clusters == 1 or not job.scale.variance:
        return None
    images = Lazily(lambda scene: scene.image, job.scenes)
    wide = take_excerpt(images, job.workers, WIDE_RIM[len(job.excerpt.block.shape)], patches=WIDE_PATCHES)
    return wide if wide.size else None


def _within(job: Job, wide: Excerpt | None, bounds: tuple[float, float]) -> tuple[Choice, dict[str, Any] | None]:
    """Values are clipped to `bounds` on the 0..1 scale, so that wild ones do no harm."""
    raw = Survey(job.excerpt, job.scale, bounds)
    if job.clusters == 1 or not job.scale.variance:
        return _by_value(raw, 1), None
    survey = Survey(wide, job.scale, bounds) if wide else raw
    if raw.excerpt.size < LEAST_PIXELS or not (static := static_filter(raw)):
        return _chosen(job, raw, survey)
    found, count = _chosen(job, raw.through([static]), survey.through([static]))
    return replace(found, steps=[raw.clip, static, *found.steps], centres=found.centres * np.nan), count


def _chosen(job: Job, raw: Survey, wide: Survey) -> tuple[Choice, dict[str, Any] | None]:
    despike: list[Step] = [step] if raw.excerpt.size >= LEAST_PIXELS and (step := impulse_filter(raw)) else []
    survey = wide.through(despike)
    if not (job.clusters and _few_values(raw, job.clusters)) and is_blank(survey):
        return replace(_by_value(raw, 1), model="blank"), None if job.clusters else {"index": "overlap", "values": {}}
    count = None if job.clusters else _counted(raw, job.features)
    small = count["small_classes"] if count and count["chosen"] > count["small_classes"] + 1 else 0
    clusters = job.clusters or (count or {})["chosen"] - small
    chooser = Chooser(survey, not job.features, job.parameters["blur"])
    if clusters == 1 or raw.excerpt.size < LEAST_PIXELS or _few_values(raw, clusters):
        return _by_value(raw, clusters), count
    reading = chooser.reading(clusters)
    if reading and not any(value is not None for value in job.parameters.values()) and is_flat(reading):
        model, steps, sample, scores = fit_flat(reading, raw, despike, small)
        return Choice(model, steps, _centres(sample, largest(scores), len(scores)), reading), count
    if count and (plain := max(2, _plain_modes(count))) < clusters:
        reading = chooser.reading(plain)
    if reading is None:
        return _by_value(raw, clusters), count
    return _smoothed(chooser.finished(reading), despike, job.parameters["shift"] or 0, reading.far_correlation), count


def _smoothed(reading: Reading, despike: list[Step], shift: float, texture: float) -> Choice:
    survey, partition = reading.survey, reading.partition.shifted(shift)
    if reading.blur[0] < 2:
        fine = replace(reading, blur=(0, sigma_of(reading.blur)), pixels=PIXELS) if reading.blur[0] else reading
        sample, classes = fine.sample, partition.classes(fine.planes)
    else:
        sample, whole = survey.sample(0), replace(reading, pixels=prod(survey.shape) * survey.channels)
        classes = sample.cut_from(partition.classes(whole.planes), survey.factors(reading.blur[0]))
    steps = [survey.clip, *despike, *reading.steps[1:], partition.classifier]
    if partition.by_ratio and partition.thresholds is not None and reading.count == 2 and not reading.blur[0]:
        steps.insert(-1, HalfHeight(float(partition.centres[0, 0]), float(partition.thresholds[0])))
    return Choice("smooth", steps, _centres(sample, classes, reading.count), reading, texture)


def _counted(survey: Survey, as_it_is: bool) -> dict[str, Any]:
    count, sample = choose_count(survey.excerpt, survey.scale, only_modes=True), survey.sample(0)
    if not as_it_is and survey.channels > 1 and (step := balancing(sample.points(sample.planes, POINTS))):
        balanced = Survey.of_planes(step(sample.planes), sample.valid, sample.counted, survey)
        other = choose_count(balanced.excerpt, balanced.scale, only_modes=True)
        if _plain_modes(other) > _plain_modes(count):
            return other | {"chosen": _plain_modes(other) + other["small_classes"]}
    return count


def _plain_modes(count: dict[str, Any]) -> int:
    return sum(height < PLAIN_VALLEY for height in count["values"].values())


def _few_values(survey: Survey, count: int) -> bool:
    """Whether each value can have a class of its own, as in a drawing or a mask."""
    sample = survey.sample(0)
    mixed = np.sqrt(np.arange(2, survey.channels + 2)) @ sample.points(sample.planes, max(POINTS, 8 * count))
    return len(np.unique(mixed[::16])) <= count and len(np.unique(mixed)) <= count


def _by_value(survey: Survey, count: int) -> Choice:
    """The nearest centre, with no regard to neighbours."""
    points = survey.scale.apply(survey.excerpt.values(max(POINTS, 8 * count)).T)
    centres = kmeans(points, count)
    if len(centres) < count:  # a rare value may lie between the samples
        centres = completed(centres, survey.scale.apply(survey.excerpt.values(survey.excerpt.size).T).T, count)
    classes = nearest(points, centres)
    steps: list[Step] = [nearest_level(centres, max(variance_about(points, centres, classes), 1e-6))]
    return Choice("clean", steps, medians(points, classes, centres, 0.5))


def _centres(sample: Sample, classes: Array, count: int) -> Array:
    """The mean of the middle half of each class's values; NaN for a class that the sample has missed."""
    points, classes = (sample.points(each, 4 * POINTS) for each in (sample.unclipped, classes[None]))
    return medians(points, classes[0], np.full((count, len(points)), np.nan), 0.5)
