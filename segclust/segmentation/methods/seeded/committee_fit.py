"""Train a committee's networks, and let held-out strokes say how much each counts."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from segclust.core.classwise import largest
from segclust.core.image import Array
from segclust.features.filter_bank import Feature
from segclust.parallel.workers import Workers
from segclust.segmentation.methods.seeded.familiarity import Exposure
from segclust.segmentation.methods.seeded.lessons import Lesson, halves, strokes_of
from segclust.segmentation.methods.seeded.training import ENOUGH, Recipe, train
from segclust.segmentation.steps.committee import Committee, Guided, Network

# One network sees a pixel and its nearest neighbours, and draws sharp borders. The other sees the whole bank.
PIXEL = Recipe(hidden=12, rate=0.1, decay=0.0002, noise=0.05, mixing=0, borders=0.5, unmarked=48, relevance=0)
CONTEXT = Recipe(hidden=24, rate=0.02, decay=0.003, noise=0.5, mixing=0.5, borders=0, unmarked=96, relevance=0.25)
PIXEL_SHARE = 0.6  # against the other's 1, if both do equally well
SLACK = 0.05  # a network's share falls with the square of this plus its error on held-out strokes
# Chances are smoothed as far as even the best network fails on held-out strokes; fully from this error on.
NOISY, FEWEST_TESTED = 0.1, 200
SMOOTHING_SIGMA, EDGE = 1.5, 0.1  # in pixels, and as a share of the image's spread
FAINT = 0.3  # a plane whose spread is under this share of the widest counts for less in a pixel's own colour
DEEP_EMPHASIS = 1.5  # of the strongest deep plane, against a filter; the others count by the root of their spread


def fit_committee(
    lessons: Sequence[Lesson], grids: Array, features: tuple[Feature, ...], exposure: Exposure, workers: Workers
) -> tuple[Committee, list[float | None]]:
    """With each class's accuracy when half of its strokes are held out. The near features come first."""
    marked = np.hstack([lesson.sample.marked for lesson in lessons])
    classes = np.hstack([lesson.sample.classes for lesson in lessons])[marked]
    strokes = [strokes_of(lesson.sample) for lesson in lessons]
    scenes = np.repeat(np.arange(len(lessons)), list(map(len, strokes)))
    folds, groups = halves(np.hstack(strokes) * len(lessons) + scenes, classes), classes * len(lessons) + scenes
    weights = 1 / np.bincount(groups)[groups]  # each image's strokes of a class count alike, however long they are
    weights /= np.bincount(classes, weights)[classes]
    draws = np.array([weights, weights * (folds != 0), weights * (folds != 1)])
    spreads = np.mean([lesson.look.levels.std(1) for lesson in lessons], 0) + 1e-6
    # A few points cannot tell a faint tint, or a pixel's surroundings, from chance.
    plenty = min(len(classes) / (ENOUGH * (classes.max() + 1)), 1)
    near = np.minimum(spreads / (FAINT**plenty * spreads.max()), 1)[[f.plane for f in features if f.is_near]]
    wide, deep = np.ones(len(features)), np.array([feature.kind == "given" for feature in features])
    if deep.any():
        spreads = np.hstack([lesson.rows[deep] for lesson in lessons]).std(1) + 1e-6
        wide[deep] = DEEP_EMPHASIS * np.sqrt(spreads / spreads.max())

    def trained(task: tuple[bool, Recipe, Array]) -> tuple[Network, Array]:
        relative, recipe, emphasis = task
        parts = [exposure.undone(each.look, features, each.rows) if relative else each.rows for each in lessons]
        rows = np.hstack([part[: len(emphasis)] for part in parts])
        known, others = rows[:, marked], rows if marked.all() else rows[:, ~marked]
        whole, *halved = train(known, classes, draws, others, features[: len(rows)], emphasis, recipe)
        return replace(whole, relative=relative), np.where(folds == 0, *(network(known) for network in halved))

    alike = all(exposure.is_usual(lesson.look) for lesson in lessons)
    kinds = (PIXEL, near), (CONTEXT, wide)
    tasks = [(relative, recipe, emphasis) for relative in (False, True)[: 2 - alike] for recipe, emphasis in kinds]
    networks, votes = zip(*workers.local.map(trained, tasks), strict=True)
    if alike:
        networks, votes = (*networks, *(replace(network, relative=True) for network in networks)), votes * 2

    tested = weights * (folds >= 0)
    errors = np.array([tested @ (largest(odds) != classes) for odds in votes]) / (tested.sum() or 1)
    shares = np.tile([PIXEL_SHARE, plenty**2], 2) / np.square(errors + SLACK)
    shares /= shares.sum()
    right = largest(np.tensordot(shares, votes, 1)) == classes
    totals, hits = np.bincount(classes, tested), np.bincount(classes, tested * right)
    held_out = [round(float(hit / total), 4) if total else None for hit, total in zip(hits, totals, strict=True)]
    noisiness = float(min(errors.min() / NOISY, 1)) * (len(classes) >= FEWEST_TESTED)
    smoothing = Guided(SMOOTHING_SIGMA, EDGE * exposure.spread, noisiness) if noisiness > 0.1 else None
    voters = tuple(replace(network, share=share) for network, share in zip(networks, shares.tolist(), strict=True))
    return Committee(grids, features, voters, smoothing), held_out
