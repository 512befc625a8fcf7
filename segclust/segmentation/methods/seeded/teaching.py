"""From the marks of some images to the steps that label any like image."""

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
from segclust.segmentation.methods.seeded.deep_planes import Deep, fit_deep
from segclust.segmentation.methods.seeded.ensemble_fit import TrainingSet, fit_ensemble
from segclust.segmentation.methods.seeded.image_features import ImageFeatures
from segclust.segmentation.methods.seeded.marked_pixels import MarkedPixels, class_centres, sample_pixels
from segclust.segmentation.methods.seeded.resampling import Resampled, Resolution, at_resolution
from segclust.segmentation.novelty import Prototypes, Squares
from segclust.segmentation.steps.ensemble import Ensemble

MOST_SCENES, MOST_PLANES = 24, 12
UNEVEN = 8  # three channels whose spreads differ by more are no red, green and blue
SCENE_BYTES = 100 << 20
MARKED, UNMARKED = 12_000, 4000  # the most pixels, from all scenes together


@dataclass(frozen=True, eq=False)
class TaughtImage:
    """The sampled pixels of one marked image, with their features."""

    features: ImageFeatures
    pixels: MarkedPixels
    places: Array  # (n, axes) of those pixels in `features.image`, which may be resampled
    rows: Array  # (features, n)
    squares: Squares


@dataclass(frozen=True, eq=False)
class Taught:
    fit: Fit
    ensemble: Ensemble  # the fit's last step
    accuracy: Array  # of each class in cross-validation, even if only half of a stroke could be held out
    first: TaughtImage


def teach(job: Job) -> Taught:
    mixing, resolution = _mixing(job), Resolution.of(job.scenes[0].image)
    grids = octave_grids(job.excerpt.block.shape, job.excerpt.spacing)
    features, chosen = chosen_features(len(mixing.matrix), len(grids)), _chosen(job.scenes)
    each = replace(job, workers=Workers(max(1, job.workers.jobs // len(chosen))))
    sample = partial(_sampled, each, mixing, grids, features, resolution, len(chosen))
    images, deep = list(job.workers.local.map(sample, chosen, SCENE_BYTES)), None
    if job.deep:
        images, deep = _with_deep(images, job, mixing)
        features += tuple(
            Feature(len(mixing.matrix) + index, "given", 0) for index in range(len(deep.components.matrix))
        )
    examples = _training_set(images)
    ensemble, accuracy = fit_ensemble(examples, grids, features)
    labels = np.hstack([largest(ensemble.logits(image.rows)) for image in images])
    classes = np.hstack([image.pixels.classes for image in images])
    is_tested = examples.strokes_per_class > 1
    state = {
        "held_out": [round(float(own), 4) if tested else None for own, tested in zip(accuracy, is_tested, strict=True)],
        "agreement": examples.agreement(ensemble.networks[0]),
        "marks": float(np.median([image.pixels.marked_in_all for image in images])),
        "pixel_size": resolution,
        "prototypes": Prototypes.of([image.squares for image in images]),
        "relative_prototypes": None,
        "adapts": not ensemble.is_local,
        "deep": deep,
        "objects": None,
    }
    centres = class_centres(np.vstack([image.pixels.values for image in images]), classes, labels)
    return Taught(Fit(centres, state, steps=(mixing, ensemble)), ensemble, accuracy, images[0])


def _mixing(job: Job) -> Linear:
    """The brightness, then the principal components of what it leaves. Bands count alike, whatever their ranges."""
    values = np.clip(job.scale.apply(job.excerpt.values(UNMARKED).T), -1, 2)
    spreads = values.std(1) + 1e-3 * values.std(1).max() + 1e-12
    is_picture = job.excerpt.colour and spreads.max() < UNEVEN * spreads.min()
    gains = np.ones(len(values)) if is_picture else spreads.mean() / spreads
    values *= gains[:, None]
    axes = principal_axes(values - values.mean(0), min(len(values), MOST_PLANES) - 1)[1]
    chromas = (axes - axes.mean(1, keepdims=True)) / len(values) ** 0.5
    return Linear.of(np.vstack([np.full(len(values), 1 / len(values)), chromas]) * gains)


def _chosen(scenes: Sequence[Scene]) -> list[int]:
    """The indices of a bounded number of the scenes, which show every class."""
    chosen = spread(len(scenes), MOST_SCENES).tolist()
    if len(chosen) < len(scenes):
        each = [set(marked_values(scene)) for scene in scenes]
        for index, own in enumerate(each):
            if own.difference(*(each[other] for other in chosen)):
                chosen.append(index)
    return chosen


def _sampled(
    job: Job,
    mixing: Linear,
    grids: Array,
    filters: tuple[Feature, ...],
    resolution: Resolution | None,
    among: int,
    index: int,
) -> TaughtImage:
    scene = job.scenes[index]
    pixels = sample_pixels(job, scene, MARKED // among, UNMARKED // among)
    image = at_resolution(scene.image, resolution)
    squares = Squares.of(image, job.scale, mixing, job.workers)
    assert squares
    features = ImageFeatures(image, job.scale, mixing, squares.clip, grids, filters)
    places = image.places(pixels.places) if isinstance(image, Resampled) else pixels.places
    rows, kept = features.at(places, pixels.marked, job.workers)
    return TaughtImage(features, pixels[kept], places[kept], rows, squares)


def _with_deep(images: Sequence[TaughtImage], job: Job, mixing: Linear) -> tuple[list[TaughtImage], Deep]:
    seen, squares = [image.features.image for image in images], [image.squares for image in images]
    deep, planes = fit_deep(seen, squares, job.scale, mixing, job.parameters["weights"], job.workers.jobs)
    extended = [
        replace(image, features=replace(image.features, deep=own), rows=np.vstack([image.rows, own.at(image.places)]))
        for image, own in zip(images, planes, strict=True)
    ]
    return extended, deep


def _training_set(images: Sequence[TaughtImage]) -> TrainingSet:
    rows, classes = np.hstack([image.rows for image in images]), np.hstack([image.pixels.classes for image in images])
    marked, strokes = classes >= 0, [image.pixels.strokes() for image in images]
    numbers = np.repeat(np.arange(len(images)), list(map(len, strokes)))
    return TrainingSet(
        marked=rows[:, marked],
        classes=classes[marked],
        images=numbers,
        strokes=np.hstack(strokes) * len(images) + numbers,
        unmarked=rows if marked.all() else rows[:, ~marked],
        spreads=np.mean([image.squares.levels.std(axis=1) for image in images], axis=0) + 1e-6,
    )
