"""Fit a model to one image or many, in bounded memory."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from segclust.core.errors import SegclustError
from segclust.core.image import LUMA, Array, Image
from segclust.core.sampling import spread
from segclust.core.scale import Scale
from segclust.parallel.workers import Workers, own_threads_only
from segclust.segmentation.engine import Engine, Fit, Job, Lazily, Scene
from segclust.segmentation.excerpt import Excerpt, take_excerpt
from segclust.segmentation.label import Labeller
from segclust.segmentation.marked_scenes import marked_scenes
from segclust.segmentation.model import Model
from segclust.segmentation.settings import Settings
from segclust.segmentation.views import described, evenly_lit, steadied

SCALE_VALUES = 2**16
MEAN_TILES = 32  # tiles that are labelled to find the classes' mean values, when features were clustered


def fit(scenes: Sequence[Scene], settings: Settings, workers: Workers, reusable: bool = False) -> Model:
    """`scenes` may open each file on access (see `Lazily`). Label the same Scene objects to reuse work done here.

    A `reusable` model also describes its images well enough to undo the drift of others.
    With marks, the scenes that have none are passed over.
    """
    if len(scenes) > 1 and not settings.method.portable:
        raise SegclustError(f"{settings.algo} works on one image at a time here. Give each image or time point alone.")
    scenes, marked = marked_scenes(scenes) if settings.marks else (scenes, ())
    with own_threads_only():
        lit = Lazily(partial(evenly_lit, settings=settings), scenes)
        first, phases = lit[0].image, {}
        if settings.normalize and len(lit) > 1:
            from segclust.segmentation.corrections.drift import reference

            phases = reference(Lazily(_image, lit), settings.clusters)
            lit = Lazily(partial(steadied, phases=phases), lit)
        space = None
        if weights := settings.space_features:
            from segclust.features.space import fit_space

            space = fit_space(weights, Lazily(_image, lit), settings.clusters, workers, settings.marks)
        seen = Lazily(partial(described, space=space, workers=workers, keep=len(lit) == 1), lit)
        job = _job(seen, settings, workers, marked)
        found = _fit_engine(job, space.count if space else None)
        labels = np.array(job.mark_values) if job.mark_values else np.arange(1, len(found.centres) + 1)
        centres = np.zeros((len(labels), first.channels)) if space else job.scale.to_file(found.centres)
        model = Model(settings, first.channels, len(first.shape), centres, labels, job.scale, found, space, phases)
        if space:
            model = replace(model, centres=_class_means(model, scenes, workers))
        if reusable or settings.normalize:
            model = made_reusable(model, scenes, workers, None if space else job.excerpt)
    return replace(model if job.mark_values else _dark_to_bright(model, first.colour), warnings=_warnings(model))


def made_reusable(model: Model, scenes: Sequence[Scene], workers: Workers, excerpt: Excerpt | None = None) -> Model:
    """The model with a description of the phases in the scenes that it was fitted to."""
    from segclust.segmentation.corrections.drift import EXCERPT_PIXELS, describe

    if model.drift or not model.settings.method.portable:
        return model
    images = Lazily(lambda scene: evenly_lit(scene, model.settings).image, scenes)
    return replace(model, drift=describe(excerpt or take_excerpt(images, workers, 2, EXCERPT_PIXELS), model.centres))


def _image(scene: Scene) -> Image:
    return scene.image


def _job(scenes: Sequence[Scene], settings: Settings, workers: Workers, marked: tuple[int, ...]) -> Job:
    parameters = settings.with_defaults()
    excerpt = take_excerpt(Lazily(_image, scenes), workers, max(2, parameters.get("window", 0) // 2))
    if not excerpt.size:
        raise SegclustError("every pixel is masked, transparent or without a value. Check the mask and the file.")
    clusters = len(marked) or settings.clusters
    if isinstance(start := parameters.get("init"), list):
        clusters = clusters or len(start)
        if np.shape(start) != (clusters, excerpt.block.values.shape[-1]):
            raise SegclustError(
                f"init has shape {np.shape(start)}. Give a row for each class, a column for each channel."
            )
    method, scale = settings.method, _scale(excerpt)
    return Job(method, parameters, clusters, settings.levels, scenes, excerpt, scale, workers, marked, settings.deep)


def _scale(excerpt: Excerpt) -> Scale:
    channels = excerpt.block.values.shape[-1]
    scale = Scale.of(excerpt.values(max(SCALE_VALUES // channels, 4096)))
    return scale if scale.variance else Scale.of(excerpt.values(excerpt.size))  # a speck may lie between the samples


def _fit_engine(job: Job, choice: Mapping[str, Any] | None) -> Fit:
    engine: Engine = job.method.load()
    if job.clusters is not None or job.method.picks_count:
        return engine.fit(job)
    from segclust.segmentation.count import choose_count

    choice = choice or choose_count(job.excerpt, job.scale)
    return replace(engine.fit(replace(job, clusters=choice["chosen"])), count=choice)


def _class_means(model: Model, scenes: Sequence[Scene], workers: Workers) -> Array:
    """Each class's mean in the file's units, over a bounded number of tiles. An empty class gets the overall mean."""
    sums, counts = np.zeros_like(model.centres), np.zeros(model.clusters)
    for index in spread(len(scenes), MEAN_TILES):
        scene = scenes[index]
        labeller = Labeller(model, scene if len(scenes) == 1 else Scene(scene.image), workers, bool(model.drift))
        most = max(1, MEAN_TILES // len(scenes))
        chosen = spread(len(labeller.windows), most)
        for tiles in (chosen, np.setdiff1d(np.arange(len(labeller.windows)), chosen)):
            for piece in workers.local.map(labeller.label, [labeller.windows[tile] for tile in tiles]):
                inside = piece.labels > 0
                rows = np.searchsorted(model.values, piece.labels[inside])
                counts += np.bincount(rows, minlength=model.clusters)
                sums += np.column_stack([np.bincount(rows, v, model.clusters) for v in piece.block.values[inside].T])
            if counts.all():  # otherwise a small class lies in the tiles that were passed over
                break
    return np.where(counts[:, None] > 0, sums / np.maximum(counts, 1)[:, None], sums.sum(0) / max(counts.sum(), 1))


def _dark_to_bright(model: Model, colour: bool) -> Model:
    order = np.argsort(model.centres @ LUMA if colour else model.centres.mean(1), kind="stable")
    return replace(model, centres=model.centres[order], labels=np.argsort(order) + 1)


def _warnings(model: Model) -> tuple[str, ...]:
    asked, found = model.settings.clusters, model.clusters
    warnings = []
    if asked and asked != found:
        cause = f"the marks show {found}" if model.settings.marks else f"only {found} could be told apart"
        warnings.append(f"{asked} classes were asked for, but {cause}.")
    if not model.fit.converged and "max_iter" in model.settings.method.defaults:
        warnings.append(
            f"the fit stopped after {model.fit.iterations} iterations, before it settled. Raise --max-iter."
        )
    return tuple(warnings)
