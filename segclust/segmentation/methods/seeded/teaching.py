"""From the marks of some images to a list of steps that labels any like image."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from segclust.clustering.pca import principal_axes
from segclust.core.classwise import largest
from segclust.core.image import Array
from segclust.core.sampling import spread
from segclust.features.filter_bank import Feature, chosen_features, octave_grids
from segclust.features.steps import Linear
from segclust.parallel.workers import Workers
from segclust.segmentation.engine import Fit, Job, Scene
from segclust.segmentation.marked_scenes import marked_values
from segclust.segmentation.methods.seeded.familiarity import Exposure, Look
from segclust.segmentation.methods.seeded.lessons import Describer, halves, strokes_of
from segclust.segmentation.methods.seeded.marked_pixels import Sample, class_centres, take_sample
from segclust.segmentation.methods.seeded.training import Recipe, train
from segclust.segmentation.steps.committee import Committee, Guided, Network

FAINT = 0.3  # a plane whose spread is under this share of the widest counts for less in a pixel's own colour
MOST_SCENES, MOST_PLANES = 24, 12
LESSON_BYTES = 100 << 20
MARKED, UNMARKED = 12_000, 4000  # the most pixels, from all scenes together
# One network sees a pixel and its nearest neighbours, and draws sharp borders. The other sees the whole bank.
PIXEL = Recipe(hidden=12, rate=0.1, decay=0.0002, noise=0.05, mixing=0, borders=0.5, unmarked=48, relevance=0)
CONTEXT = Recipe(hidden=24, rate=0.02, decay=0.003, noise=0.5, mixing=0.5, borders=0, unmarked=96, relevance=0.25)
PIXEL_SHARE = 0.6  # against the other's 1, if both do equally well
SLACK = 0.05  # a network's share falls with the square of this plus its error on held-out strokes
# Chances are smoothed as far as even the best network fails on held-out strokes; fully from this error on.
NOISY, FEWEST_TESTED = 0.1, 200
SMOOTHING_SIGMA, EDGE = 1.5, 0.1  # in pixels, and as a share of the image's spread


@dataclass(frozen=True, eq=False)
class Lesson:
    sample: Sample
    rows: Array  # (features, n) of the sample
    look: Look


@dataclass(frozen=True, eq=False)
class Taught:
    fit: Fit
    committee: Committee  # its last step
    job: Job
    lessons: list[Lesson]


def teach(job: Job) -> Taught:
    tones, grids = _tones(job), octave_grids(job.excerpt.block.shape, job.excerpt.spacing)
    features = sorted(chosen_features(len(tones.matrix), len(grids)), key=lambda feature: not _is_near(feature))
    describer, chosen = Describer(job.scale, (tones,), grids, tuple(features)), _chosen(job.scenes)
    each = replace(job, workers=Workers(max(1, job.workers.jobs // len(chosen))))
    lessons = list(job.workers.local.map(partial(_lesson, each, describer, len(chosen)), chosen, LESSON_BYTES))
    exposure = Exposure.of([lesson.look for lesson in lessons])
    committee, held_out = _committee(lessons, describer, exposure, job.workers)
    values, classes = (
        np.concatenate([getattr(each.sample, name) for each in lessons]) for name in ("values", "classes")
    )
    votes = [exposure.adapted(committee, lesson.look)[0].vote(lesson.rows) for lesson in lessons]
    marks = np.median([lesson.sample.thinning[lesson.sample.classes[lesson.sample.marked]].sum() for lesson in lessons])
    state = {"held_out": held_out, "exposure": exposure, "marks": float(marks)}
    centres = class_centres(values, classes, largest(np.hstack(votes)))
    return Taught(Fit(centres, state, steps=(*describer.steps, committee)), committee, job, lessons)


def _is_near(feature: Feature) -> bool:
    return feature.is_level and not feature.octave


def _tones(job: Job) -> Linear:
    """The brightness, then the principal components of what it leaves. Bands count alike, whatever their ranges."""
    values = np.clip(job.scale.apply(job.excerpt.values(UNMARKED).T), -1, 2)
    spreads = np.ones(len(values)) if job.excerpt.colour else values.std(1) + 1e-3 * values.std(1).max() + 1e-12
    gains = spreads.mean() / spreads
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
    look = Look.of(scene.image, job.scale, describer.steps[0], job.workers)
    assert look
    return Lesson(*describer(scene.image, sample, job.workers), look)


def _committee(
    lessons: list[Lesson], describer: Describer, exposure: Exposure, workers: Workers
) -> tuple[Committee, list[float | None]]:
    """With each class's accuracy when half of its strokes are held out."""
    features, marked = describer.features, np.hstack([lesson.sample.marked for lesson in lessons])
    classes = np.hstack([lesson.sample.classes for lesson in lessons])[marked]
    strokes = [strokes_of(lesson.sample) for lesson in lessons]
    scenes = np.repeat(np.arange(len(lessons)), list(map(len, strokes)))
    folds, groups = halves(np.hstack(strokes) * len(lessons) + scenes, classes), classes * len(lessons) + scenes
    weights = 1 / np.bincount(groups)[groups]  # each image's strokes of a class count alike, however long they are
    weights /= np.bincount(classes, weights)[classes]
    draws = np.array([weights, weights * (folds != 0), weights * (folds != 1)])
    spreads = np.mean([lesson.look.levels.std(1) for lesson in lessons], 0) + 1e-6
    near = np.minimum(spreads / (FAINT * spreads.max()), 1)[[f.plane for f in features if _is_near(f)]]

    def trained(task: tuple[bool, Recipe, Array]) -> tuple[Network, Array]:
        relative, recipe, emphasis = task
        parts = [exposure.undone(each.look, features, each.rows) if relative else each.rows for each in lessons]
        rows = np.hstack([part[: len(emphasis)] for part in parts])
        known, others = rows[:, marked], rows if marked.all() else rows[:, ~marked]
        whole, *halved = train(known, classes, draws, others, features[: len(rows)], emphasis, recipe)
        return replace(whole, relative=relative), np.where(folds == 0, *(network(known) for network in halved))

    alike = all(exposure.is_usual(lesson.look) for lesson in lessons)
    kinds = (PIXEL, near), (CONTEXT, np.ones(len(features)))
    tasks = [(relative, recipe, emphasis) for relative in (False, True)[: 2 - alike] for recipe, emphasis in kinds]
    networks, votes = zip(*workers.local.map(trained, tasks), strict=True)
    if alike:
        networks, votes = (*networks, *(replace(network, relative=True) for network in networks)), votes * 2

    tested = weights * (folds >= 0)
    errors = np.array([tested @ (largest(odds) != classes) for odds in votes]) / (tested.sum() or 1)
    shares = np.tile([PIXEL_SHARE, 1], 2) / np.square(errors + SLACK)
    shares /= shares.sum()
    right = largest(np.tensordot(shares, votes, 1)) == classes
    totals, hits = np.bincount(classes, tested), np.bincount(classes, tested * right)
    held_out = [round(float(hit / total), 4) if total else None for hit, total in zip(hits, totals, strict=True)]
    noisiness = float(min(errors.min() / NOISY, 1)) * (len(classes) >= FEWEST_TESTED)
    smoothing = Guided(SMOOTHING_SIGMA, EDGE * exposure.spread, noisiness) if noisiness > 0.1 else None
    voters = tuple(replace(network, share=share) for network, share in zip(networks, shares.tolist(), strict=True))
    return Committee(describer.grids, features, voters, smoothing), held_out
