"""Fit a model to one image or many, in bounded memory."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from segclust.clustering.validity import run_together
from segclust.core.errors import SegclustError
from segclust.core.image import LUMA, Array, Image
from segclust.core.sampling import spread
from segclust.parallel.workers import Workers, own_threads_only
from segclust.segmentation.corrections.drift import EXCERPT_PIXELS, Corrected, describe, normalized, reference
from segclust.segmentation.corrections.fill import ONLY_BARS, Fill, data_bars
from segclust.segmentation.corrections.histogram_match import Drift
from segclust.segmentation.engine import Engine, Fit, Job, Lazily, Scene
from segclust.segmentation.excerpt import MOST_PIXELS, Excerpt, take_excerpt
from segclust.segmentation.label import Labeller
from segclust.segmentation.marked_scenes import marked_scenes
from segclust.segmentation.model import Model
from segclust.segmentation.settings import Settings
from segclust.segmentation.views import corrected, described

TAUGHT_PIXELS = 2**16  # teaching from several images takes only their scale from the excerpt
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
        fill = raw = None
        if settings.finds_fill:
            from segclust.segmentation.methods.auto.leaving_out import leave_out_fill

            raw = _excerpt(scenes, settings, workers)
            fill, raw = leave_out_fill(Lazily(_image, scenes), raw, settings.clusters, workers)
        elif settings.taught and settings.nodata != "none" and not any(map(_marks_a_bar, scenes)):
            fill = ONLY_BARS
        model = _fitted(scenes, settings, workers, marked, fill, raw)
        if reusable or settings.normalize:
            model = made_reusable(model, scenes, workers)
    return replace(model, warnings=_warnings(model))


def _marks_a_bar(scene: Scene) -> bool:
    """Then the user wants it labelled."""
    marks, columns = scene.marks, slice(0, scene.image.shape[-1])
    return bool(marks and any(marks.read((rows, columns)).values.any() for _, rows in data_bars(scene.image)))


def _fitted(
    scenes: Sequence[Scene],
    settings: Settings,
    workers: Workers,
    marked: tuple[int, ...],
    fill: Fill | None,
    raw: Excerpt | None = None,
) -> Model:
    """`raw` is the excerpt of the scenes without their fill, if that has been taken."""
    lit = Lazily(partial(corrected, settings=settings, fill=fill), scenes)
    first, phases, space = lit[0].image, {}, None
    if settings.normalize and len(lit) > 1:
        phases = reference(Lazily(_image, lit), settings.clusters)
        lit = _steadied(lit, phases)
    if weights := settings.space_features:
        from segclust.features.space import fit_space

        space = fit_space(weights, Lazily(_image, lit), settings.clusters, workers, settings.marks)
    seen = Lazily(partial(described, space=space, workers=workers, keep=len(lit) == 1), lit)
    excerpt = raw if raw and not (space or phases or settings.bias) else _excerpt(seen, settings, workers)
    job = _job(seen, excerpt, settings, workers, marked)
    found = _fit_engine(job, space.count if space else None)
    labels = np.array(marked) if marked else np.arange(1, len(found.centres) + 1)
    centres = np.full((len(labels), first.channels), np.nan) if space else job.scale.to_file(found.centres)
    found = replace(found, centres=np.nan_to_num(found.centres))
    model = Model(settings, first.channels, len(first.shape), centres, labels, job.scale, found, space, phases)
    model = replace(model, fill=fill)
    if np.isnan(centres).any():  # the fit does not know them, or has seen none of a class's pixels
        model = replace(model, centres=np.where(np.isnan(centres), _class_means(model, scenes, workers), centres))
    return model if marked else _dark_to_bright(model, first.colour)


def _steadied(scenes: Sequence[Scene], phases: Mapping[str, Array]) -> Lazily[Scene]:
    """A fit passes over its scenes more than once, and to match one takes longer than to read it."""
    drifts: dict[int, Drift] = {}

    def scene(index: int) -> Scene:
        own = scenes[index]
        if index not in drifts:
            drifts[index] = normalized(own.image, phases).drift
        return Scene(Corrected(own.image, drifts[index]), own.marks)

    return Lazily(scene, range(len(scenes)))


def made_reusable(model: Model, scenes: Sequence[Scene], workers: Workers) -> Model:
    """The model with a description of the phases in the scenes that it was fitted to."""
    if model.drift or model.exposure is not None or not model.settings.method.portable:
        return model
    images = Lazily(lambda scene: corrected(scene, model.settings, model.fill).image, scenes)
    pixels = TAUGHT_PIXELS if model.settings.taught and len(scenes) > 1 else EXCERPT_PIXELS
    return replace(model, drift=describe(take_excerpt(images, workers, 2, pixels), model.centres))


def _image(scene: Scene) -> Image:
    return scene.image


def _excerpt(scenes: Sequence[Scene], settings: Settings, workers: Workers) -> Excerpt:
    rim = max(2, settings.with_defaults().get("window", 0) // 2)
    pixels = TAUGHT_PIXELS if settings.taught and len(scenes) > 1 else MOST_PIXELS
    excerpt = take_excerpt(Lazily(_image, scenes), workers, rim, pixels)
    if not excerpt.size:
        raise SegclustError("every pixel is masked, transparent or without a value. Check the mask and the file.")
    return excerpt


def _job(
    scenes: Sequence[Scene], excerpt: Excerpt, settings: Settings, workers: Workers, marked: tuple[int, ...]
) -> Job:
    parameters = settings.with_defaults()
    clusters = len(marked) or settings.clusters
    if isinstance(start := parameters.get("init"), list):
        clusters = clusters or len(start)
        if np.shape(start) != (clusters, excerpt.block.values.shape[-1]):
            raise SegclustError(
                f"init has shape {np.shape(start)}. Give a row for each class, a column for each channel."
            )
    method, scale = settings.method, excerpt.scale
    features, levels = bool(settings.features), settings.levels
    return Job(method, parameters, clusters, levels, scenes, excerpt, scale, workers, marked, features, settings.deep)


def _fit_engine(job: Job, choice: Mapping[str, Any] | None) -> Fit:
    engine: Engine = job.method.load()
    if job.clusters is not None or (job.method.picks_count and not (choice and job.method.engine == "auto")):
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
            for piece in workers.over(scene.image).map(labeller.label, [labeller.windows[tile] for tile in tiles]):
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
    if "m" in model.settings.method.defaults and run_together(model.fit.centres, model.scale.variance):
        warnings.append("two centres have run together, so their classes are one. Lower -m, or ask for fewer classes.")
    return tuple(warnings)
