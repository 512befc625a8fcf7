"""From the marks of some images to a list of steps that labels any like image."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from segclust.clustering.pca import principal_axes
from segclust.core.classwise import largest
from segclust.core.sampling import spread
from segclust.features.filter_bank import Feature, chosen_features, octave_grids
from segclust.features.steps import Linear
from segclust.parallel.workers import Workers
from segclust.segmentation.engine import Fit, Job, Scene
from segclust.segmentation.marked_scenes import marked_values
from segclust.segmentation.methods.seeded.committee_fit import fit_committee
from segclust.segmentation.methods.seeded.deep_planes import learn_deep
from segclust.segmentation.methods.seeded.familiarity import Exposure, Look
from segclust.segmentation.methods.seeded.lessons import Describer, Lesson
from segclust.segmentation.methods.seeded.marked_pixels import class_centres, take_sample
from segclust.segmentation.steps.committee import Committee

MOST_SCENES, MOST_PLANES = 24, 12
UNEVEN = 8  # three channels whose spreads differ by more are no red, green and blue
LESSON_BYTES = 100 << 20
MARKED, UNMARKED = 12_000, 4000  # the most pixels, from all scenes together


@dataclass(frozen=True, eq=False)
class Taught:
    fit: Fit
    tones: Linear  # its two steps
    committee: Committee
    job: Job
    lessons: list[Lesson]


def teach(job: Job) -> Taught:
    tones, grids = _tones(job), octave_grids(job.excerpt.block.shape, job.excerpt.spacing)
    features, chosen = chosen_features(len(tones.matrix), len(grids)), _chosen(job.scenes)
    describer = Describer(job.scale, tones, grids, features)
    each = replace(job, workers=Workers(max(1, job.workers.jobs // len(chosen))))
    lessons = list(job.workers.local.map(partial(_lesson, each, describer, len(chosen)), chosen, LESSON_BYTES))
    deep = None
    if job.deep:
        images, looks = [job.scenes[index].image for index in chosen], [lesson.look for lesson in lessons]
        deep, planes = learn_deep(images, looks, job.scale, tones, job.parameters["weights"], job.workers.jobs)
        features += tuple(Feature(len(tones.matrix) + index, "given", 0) for index in range(len(planes[0].planes)))
        lessons = [
            replace(lesson, rows=np.vstack([lesson.rows, own.at(lesson.sample.places)]), deep=own)
            for lesson, own in zip(lessons, planes, strict=True)
        ]
    exposure = Exposure.of([lesson.look for lesson in lessons])
    committee, held_out = fit_committee(lessons, grids, features, exposure, job.workers)
    values, classes = (
        np.concatenate([getattr(each.sample, name) for each in lessons]) for name in ("values", "classes")
    )
    votes = [exposure.adapted(committee, lesson.look)[0].vote(lesson.rows) for lesson in lessons]
    marks = np.median([lesson.sample.thinning[lesson.sample.classes[lesson.sample.marked]].sum() for lesson in lessons])
    state = {"held_out": held_out, "exposure": exposure, "marks": float(marks), "deep": deep}
    centres = class_centres(values, classes, largest(np.hstack(votes)))
    return Taught(Fit(centres, state, steps=(tones, committee)), tones, committee, job, lessons)


def _tones(job: Job) -> Linear:
    """The brightness, then the principal components of what it leaves. Bands count alike, whatever their ranges."""
    values = np.clip(job.scale.apply(job.excerpt.values(UNMARKED).T), -1, 2)
    spreads = values.std(1) + 1e-3 * values.std(1).max() + 1e-12
    is_picture = job.excerpt.colour and spreads.max() < UNEVEN * spreads.min()
    gains = np.ones(len(values)) if is_picture else spreads.mean() / spreads
    values *= gains[:, None]
    axes = principal_axes(values - values.mean(0), min(len(values), MOST_PLANES) - 1)[1]
    tints = (axes - axes.mean(1, keepdims=True)) / len(values) ** 0.5
    return Linear.of(np.vstack([np.full(len(values), 1 / len(values)), tints]) * gains)


def _chosen(scenes: Sequence[Scene]) -> list[int]:
    """A bounded number of the scenes, which show every class."""
    chosen = spread(len(scenes), MOST_SCENES).tolist()
    if len(chosen) < len(scenes):
        each = [set(marked_values(scene)) for scene in scenes]
        for index, own in enumerate(each):
            chosen += [index] * bool(own.difference(*(each[other] for other in chosen)))
    return chosen


def _lesson(job: Job, describer: Describer, among: int, index: int) -> Lesson:
    scene = job.scenes[index]
    sample = take_sample(job, scene, MARKED // among, UNMARKED // among)
    look = Look.of(scene.image, job.scale, describer.tones, job.workers)
    assert look
    return describer(scene.image, sample, look, job.workers)
