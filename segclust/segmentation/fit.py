"""Fit a model to one image or many, in bounded memory."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from segclust.clustering.validity import run_together
from segclust.core.errors import SegclustError
from segclust.core.image import LUMA, Array, ArrayImage, Image, Masked
from segclust.core.sampling import spread
from segclust.parallel.workers import Workers, own_threads_only
from segclust.segmentation.corrections.disc import NoDiscError
from segclust.segmentation.corrections.drift import Calibration, fit_calibration, levels_vary
from segclust.segmentation.corrections.edge_levels import find_edges
from segclust.segmentation.corrections.fill import FillRules
from segclust.segmentation.engine import Engine, Fit, Job, LazySequence, Scene
from segclust.segmentation.excerpt import MOST_PIXELS, Excerpt, take_excerpt, take_wide_excerpt
from segclust.segmentation.label import Labeller
from segclust.segmentation.marked_scenes import marked_scenes
from segclust.segmentation.model import Model
from segclust.segmentation.settings import Settings
from segclust.segmentation.views import Corrections, corrected, described, fill_of, find_corrections, with_drift

if TYPE_CHECKING:
    from segclust.features.space import FeatureSpace

TAUGHT_PIXELS = 2**16  # teaching from several images takes only their scale from the excerpt
MEAN_TILES = 32  # tiles that are labelled to find the classes' mean values, when features were clustered


def fit(scenes: Sequence[Scene], settings: Settings, workers: Workers, reusable: bool = False) -> Model:
    """Correct each scene, take one sample of them all, and give it to the method's engine.

    `scenes` may open each file on access (see `LazySequence`). Label the same Scene objects to reuse work done here.
    A `reusable` model also knows its images' exposure, so that others can be matched to it.
    With marks, the scenes that have none are passed over.
    """
    with own_threads_only():
        prepared = prepare(scenes, settings, workers)
        model = fit_prepared(prepared, settings, workers)
        return made_reusable(model, prepared.scenes, workers) if reusable else model


def fit_prepared(prepared: "FitInputs", settings: Settings, workers: Workers) -> Model:
    """Run the engine. `settings` may differ from those that prepared the inputs, in their parameters alone."""
    job = replace(prepared.job, parameters=settings.with_defaults())
    space, first = prepared.space, prepared.corrected[0].image
    marked = job.mark_values
    found = _fit_engine(job, space.count if space else None)
    labels = np.array(marked) if marked else np.arange(1, len(found.centres) + 1)
    centres = np.full((len(labels), first.channels), np.nan) if space else job.scale.to_file(found.centres)
    model = Model(
        settings=replace(settings, roi=None, bias=False),  # as yet for scenes that are already corrected
        channels=first.channels,
        dimensions=len(first.shape),
        centres=centres,
        labels=labels,
        scale=job.scale,
        fit=replace(found, centres=np.nan_to_num(found.centres)),
        features=space,
    )
    if np.isnan(centres).any():  # the fit does not know them, or has seen none of a class's pixels
        model = replace(
            model, centres=np.where(np.isnan(centres), _class_means(model, prepared.corrected, workers), centres)
        )
    if found.names:
        model = replace(model, names=dict(enumerate(found.names, 1)))
    elif not marked:
        model = _dark_to_bright(model, first.colour)
    model = replace(model, settings=settings, fill=prepared.fill, calibration=prepared.calibration)
    return replace(model, warnings=_warnings(model))


@dataclass(frozen=True, eq=False)
class FitInputs:
    """All that comes before the engine."""

    scenes: Sequence[Scene]  # those that are fitted
    corrected: Sequence[Scene]  # the same, without fill, uneven light or drift
    fill: FillRules | None
    calibration: Calibration | None
    space: "FeatureSpace | None"
    job: Job


def prepare(scenes: Sequence[Scene], settings: Settings, workers: Workers) -> FitInputs:
    if len(scenes) > 1 and not settings.method.portable:
        raise SegclustError(f"{settings.algo} works on one image at a time here. Give each image or time point alone.")
    scenes, marked = marked_scenes(scenes) if settings.marks else (scenes, ())
    fill = _fill_rules(scenes, settings)
    corrector = _Corrector(scenes, settings, fill, workers)
    is_matched = settings.normalize or (len(scenes) > 1 and _normalize(settings) is None)
    calibration = corrector.calibration(len(marked) or settings.clusters) if is_matched else None
    lit = corrector.scenes(calibration)
    space = _feature_space(lit, settings, calibration, workers)
    seen = LazySequence(partial(described, space=space, workers=workers, keep=len(lit) == 1), lit)
    job = _job(seen, _excerpt(seen, settings, workers), settings, workers, marked)
    return FitInputs(scenes=scenes, corrected=lit, fill=fill, calibration=calibration, space=space, job=job)


def made_reusable(model: Model, scenes: Sequence[Scene], workers: Workers) -> Model:
    """The model with the exposure of the scenes that it was fitted to."""
    if model.calibration or model.exposure is not None or not model.settings.method.portable:
        return model
    calibration = _Corrector(scenes, model.settings, model.fill, workers).calibration(model.clusters)
    return replace(model, calibration=calibration)


def _fill_rules(scenes: Sequence[Scene], settings: Settings) -> FillRules | None:
    """Decide which fill is left out.

    No fill is sought if the user wants it labelled: some of it is marked, or it is counted among the classes.
    """
    if not settings.method.guesses or settings.nodata == "none":
        return None
    rules = FillRules()
    if settings.marks:
        for scene in scenes:
            fill = fill_of(scene, rules)
            if fill and scene.marks and fill.is_marked(scene.image, scene.marks):
                return None
    elif (settings.clusters or 0) > 3:
        scene = scenes[len(scenes) // 2]
        fill = fill_of(scene, rules)
        edges = find_edges(fill.removed_from(scene.image)) if fill and fill.padding else None
        if edges and len(edges.levels().means) + 1 == settings.clusters:  # such as three tissues and their zeros
            return FillRules(shapes=False)
    return rules


def _normalize(settings: Settings) -> bool | None:
    """A published method, or a threshold in the file's units, matches exposures only when it is asked to."""
    return settings.normalize if settings.method.guesses and not settings.thresholds else bool(settings.normalize)


class _Corrector:
    """Corrects scenes by their index. A fit opens a file more than once, but seeks its corrections only once."""

    def __init__(self, scenes: Sequence[Scene], settings: Settings, fill: FillRules | None, workers: Workers) -> None:
        self._scenes, self._settings, self._fill, self._workers = scenes, settings, fill, workers
        self._own: dict[int, Corrections | None] = {}
        self._matched: dict[int, Corrections] = {}
        self._without_disc = 0

    def calibration(self, clusters: int | None) -> Calibration | None:
        images = LazySequence(_image, self.scenes(None))
        calibration = fit_calibration(images, clusters, _normalize(self._settings))
        if self._settings.marks and calibration and calibration.follow == "always":
            # Marks teach how the images differ, and a taught class need not be one of the levels that are matched.
            return replace(calibration, follow="moved")
        return calibration

    def scenes(self, calibration: Calibration | None) -> Sequence[Scene]:
        return LazySequence(partial(self._scene, calibration=calibration), range(len(self._scenes)))

    def _scene(self, index: int, calibration: Calibration | None) -> Scene:
        scene = self._scenes[index]
        if index not in self._own:
            self._own[index] = self._find(scene)
        if (found := self._own[index]) is None:
            return Scene(Masked(scene.image, ArrayImage(np.broadcast_to(False, (*scene.image.shape, 1)))), scene.marks)
        if calibration and index not in self._matched:
            self._matched[index] = with_drift(scene, found, calibration, self._settings.normalize)
        return corrected(scene, self._matched[index] if calibration else found)

    def _find(self, scene: Scene) -> Corrections | None:
        """Find an image's corrections, or None if it lacks its disc.

        The others go on, and it fails by name when it is labelled.
        """
        try:
            return find_corrections(scene, self._settings, self._fill, self._workers)
        except NoDiscError:
            self._without_disc += 1
            if self._without_disc == len(self._scenes):
                raise
            return None


def _feature_space(
    scenes: Sequence[Scene], settings: Settings, calibration: Calibration | None, workers: Workers
) -> "FeatureSpace | None":
    if not settings.space_features:
        return None
    from segclust.features.space import fit_space

    images = LazySequence(_image, scenes)
    varies = calibration is not None and "texture" in settings.space_features and levels_vary(images, calibration)
    return fit_space(settings.space_features, images, settings.clusters, workers, settings.marks, levels_differ=varies)


def _image(scene: Scene) -> Image:
    return scene.image


def _excerpt(scenes: Sequence[Scene], settings: Settings, workers: Workers) -> Excerpt:
    rim = max(2, settings.with_defaults().get("window", 0) // 2)
    pixels = TAUGHT_PIXELS if settings.taught and len(scenes) > 1 else MOST_PIXELS
    images = LazySequence(_image, scenes)
    excerpt = (
        take_wide_excerpt(images, workers)
        if settings.method.wide_patches
        else take_excerpt(images, workers, rim, pixels)
    )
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
    return Job(
        method=settings.method,
        parameters=parameters,
        clusters=clusters,
        levels=settings.levels,
        scenes=scenes,
        excerpt=excerpt,
        scale=excerpt.scale,
        workers=workers,
        mark_values=marked,
        features=tuple(settings.features or ()),
        deep=settings.deep,
    )


def _fit_engine(job: Job, choice: Mapping[str, Any] | None) -> Fit:
    engine: Engine = job.method.load()
    if job.clusters is not None or (job.method.picks_count and not (choice and job.method.guesses)):
        return engine.fit(job)
    from segclust.segmentation.count import choose_count

    choice = choice or choose_count(job.excerpt, job.scale)
    return replace(engine.fit(replace(job, clusters=choice["chosen"])), count=choice)


def _class_means(model: Model, scenes: Sequence[Scene], workers: Workers) -> Array:
    """Each class's mean in the file's units, over a bounded number of tiles. An empty class gets the overall mean."""
    sums, counts = np.zeros_like(model.centres), np.zeros(model.clusters)
    for index in spread(len(scenes), MEAN_TILES):
        scene = scenes[index]
        labeller = Labeller(model, scene if len(scenes) == 1 else Scene(scene.image), workers)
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
    for name, wanted in model.settings.parameters.items():
        if model.settings.method.guesses and (used := model.fit.parameters.get(name, wanted)) != wanted:
            warnings.append(f"{name} {wanted} gives no result with this image and these options, so {used} was used.")
    if not model.fit.converged and "max_iter" in model.settings.method.defaults:
        warnings.append(
            f"the fit stopped after {model.fit.iterations} iterations, before it settled. Raise --max-iter."
        )
    if "m" in model.settings.method.defaults and run_together(model.fit.centres, model.scale.variance):
        warnings.append("two centres have run together, so their classes are one. Lower -m, or ask for fewer classes.")
    return tuple(warnings)
