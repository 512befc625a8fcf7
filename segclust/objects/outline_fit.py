"""Teach objects from a few outlines: the foreground and the way of cutting it that best give those outlines back."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from segclust.core.errors import SegclustError
from segclust.core.image import Array, Image, Window, both, require_shape
from segclust.core.sampling import spread
from segclust.core.tiles import grid
from segclust.features.cache import FeatureCache, WithCache
from segclust.objects.dividing import divide
from segclust.objects.outlines import OBJECTS, OutlinedMarks, Zone, ZoneMarks, separate
from segclust.objects.taught_rules import Cores
from segclust.parallel.workers import Workers, own_threads_only
from segclust.segmentation.engine import LazySequence, Scene
from segclust.segmentation.fit import fit
from segclust.segmentation.label import Labeller
from segclust.segmentation.marked_scenes import marked_values
from segclust.segmentation.model import Model
from segclust.segmentation.settings import Settings

WAYS = ("cores", "necks", "evidence")  # of dividing.WAYS; the first wins a tie
MOST_TRIALS, TRIAL_SIDES = 4, {2: (1024, 1024), 3: (16, 256, 256)}
MISSED, FOUND = 0.3, 0.8  # the overlaps (intersection over union) between which an outline's score rises from 0 to 1
SMALL, LEAST_SHARE = 0.1, 0.3  # an object has at least this share of the size at that quantile of the outlines'
MOST_LOST = 0.15  # of the score; if dropping debris costs more, the objects are of a kind that passes for debris
CRUMB = 0.05  # of the largest part that has the same number
CACHE_BYTES = 150 << 20
CORE_CLASSES = {Zone.CORE: 2, Zone.RIM: 3, Zone.BAND: 4}  # strokes are class 1
NO_BACKGROUND = (
    "nothing shows where there is no object, so the background is known only from the outlines' edges. If objects "
    "touch or the ground varies, mark it as class 1 with --marks."
)


def fit_outlines(scenes: Sequence[Scene], settings: Settings, workers: Workers) -> Model:
    """Fit a model that also knows how to find objects, to scenes of which some have `OutlinedMarks`."""
    cache = FeatureCache(CACHE_BYTES)
    kept = LazySequence(lambda scene: Scene(WithCache(scene.image, cache), scene.marks), scenes)
    with own_threads_only():
        trials = _trials(kept)
        strokes = sorted({value for scene in scenes for value in marked_values(scene)} - {OBJECTS})
        inside = {Zone.CORE: OBJECTS, Zone.RIM: OBJECTS}
        # What lies just beyond an outline is background only where objects seldom touch, so both are tried.
        zonings = [inside] if strokes else []
        if len(strokes) < 2:
            zonings.insert(0, inside | {Zone.BAND: min(strokes, default=1)})
        models = [fit(_zoned(kept, classes), settings, workers, reusable=True) for classes in zonings]
        cores = fit(_zoned(kept, CORE_CLASSES, strokes_as=1), settings, workers)
        candidates = [_with_cores(model, cores) for model in models]
        best = _best(candidates, trials, workers)
    return replace(best, warnings=best.warnings if strokes else (*best.warnings, NO_BACKGROUND))


def _zoned(scenes: Sequence[Scene], classes: dict[Zone, int], strokes_as: int | None = None) -> Sequence[Scene]:
    def zoned(scene: Scene) -> Scene:
        if isinstance(scene.marks, OutlinedMarks):
            return Scene(scene.image, ZoneMarks(scene.marks, classes, strokes_as))
        return Scene(scene.image) if strokes_as else scene

    return LazySequence(zoned, scenes)


def _with_cores(model: Model, cores: Model) -> Model:
    """The model with the steps of another, whose classes are CORE_CLASSES."""
    state, core = cores.fit.state, int(cores.values.searchsorted(CORE_CLASSES[Zone.CORE]))
    own = {"scale": cores.scale, "steps": cores.fit.steps, "core": core, "deep": state["deep"]}
    return _with_objects(model, {"way": WAYS[0], "drop": True, "min_size": 0, "cores": own})


def _with_objects(model: Model, objects: dict[str, Any]) -> Model:
    return replace(model, fit=replace(model.fit, state={**model.fit.state, "objects": objects}))


@dataclass(frozen=True, eq=False)
class OutlinedWindow:
    """A window of an outlined image, on which the candidates are compared."""

    image: Image
    window: Window
    outlines: Array  # numbered from 1

    @property
    def sizes(self) -> Array:
        return np.bincount(self.outlines.ravel())[1:]

    def hits(self, found: Array) -> float:
        """How many of the outlines the `found` objects give back. One that is only roughly found counts in part."""
        if found.ndim == 3:  # an object may be outlined in only some of its slices
            found = found * self.outlines.any(axis=(1, 2), keepdims=True)
        shared, areas = (self.outlines > 0) & (found > 0), np.bincount(found.ravel())
        pairs, overlaps = np.unique(self.outlines[shared] * len(areas) + found[shared], return_counts=True)
        outline, other = np.divmod(pairs, len(areas))
        best = np.zeros(len(self.sizes) + 1)
        np.maximum.at(best, outline, overlaps / (self.sizes[outline - 1] + areas[other] - overlaps))
        return float(np.interp(best, [MISSED, FOUND], [0, 1]).sum())


def _trials(scenes: Sequence[Scene]) -> list[OutlinedWindow]:
    places = list(_outlined_windows(scenes))
    if not places:
        raise SegclustError("the outlines show no object on valid pixels. Give each object a number from 1.")
    chosen = [(scenes[places[index][0]], places[index][1]) for index in spread(len(places), MOST_TRIALS)]
    return [OutlinedWindow(scene.image, window, _whole_objects(_outlines(scene, window))) for scene, window in chosen]


def _whole_objects(numbers: Array) -> Array:
    """The separate parts of the outlines, numbered from 1, less the crumbs that lie beside a far larger part."""
    parts = separate(numbers)
    sizes, owners = np.bincount(parts.ravel()), np.zeros(parts.max() + 1, int)
    owners[parts[parts > 0]] = 1 + np.unique(numbers[parts > 0], return_inverse=True)[1]
    largest = np.zeros(owners.max() + 1, int)
    np.maximum.at(largest, owners, sizes)
    is_kept = (owners > 0) & (sizes >= CRUMB * largest[owners])
    return (np.cumsum(is_kept) * is_kept)[parts]


def _outlined_windows(scenes: Sequence[Scene]) -> Iterator[tuple[int, Window]]:
    for index, scene in enumerate(scenes):
        if isinstance(scene.marks, OutlinedMarks):
            require_shape("the image of the outlines", scene.marks.shape, scene.image.shape)
            for window in grid(scene.image.shape, TRIAL_SIDES[len(scene.image.shape)]):
                if _outlines(scene, window).any():
                    yield index, window


def _outlines(scene: Scene, window: Window) -> Array:
    """The outlines' numbers on the valid pixels of a window."""
    assert isinstance(scene.marks, OutlinedMarks)
    numbers = scene.marks.numbers(window)
    return numbers * both(numbers != 0, scene.image.read(window).valid) if numbers.any() else numbers


def _best(models: Sequence[Model], trials: Sequence[OutlinedWindow], workers: Workers) -> Model:
    """Choose the model and the way of cutting that do best on the outlined windows.

    Most objects have no outline, so precision is unknown. But it is proportional to the recall over the number of
    objects found, which ranks the candidates by precision x recall (Lee & Liu 2003).
    """
    sizes = np.hstack([trial.sizes for trial in trials])
    least = int(LEAST_SHARE * np.quantile(sizes, SMALL))
    hits, counts = np.moveaxis(np.array([_tried(models, trial, least, workers) for trial in trials]), -1, 0)
    found = np.exp(np.log(counts + 1).mean(axis=0))
    scores = np.square(hits.sum(axis=0) + 1) / found
    index, way = np.unravel_index(scores[..., 1].argmax(), scores.shape[:2])
    kept, dropped = hits.sum(axis=0)[index, way]
    cores = models[index].fit.state["objects"]["cores"] if WAYS[way] == "cores" else None
    objects = {
        "way": WAYS[way],
        "drop": bool(kept - dropped <= MOST_LOST * len(sizes)),
        "min_size": least,
        "cores": cores,
    }
    return _with_objects(models[index], objects)


def _tried(models: Sequence[Model], trial: OutlinedWindow, least: int, workers: Workers) -> Array:
    """(models, ways, with and without debris, 2): the outlines that are given back, and the objects that are found."""
    labellers = [Labeller(model, Scene(trial.image), workers) for model in models]
    interior = Cores(labellers[0], workers).read(trial.window).values[..., 0]
    figures = np.zeros((len(models), len(WAYS), 2, 2))
    for own, labeller in zip(figures, labellers, strict=True):
        piece = labeller.label(trial.window)
        cut = partial(divide, piece.labels == OBJECTS, piece.block.values, trial.image.spacing, valid=piece.block.valid)
        for way, drop in np.ndindex(own.shape[:2]):
            found = cut(way=WAYS[way], interior=interior, drop=bool(drop))
            is_large = np.bincount(found.ravel()) >= max(least, 1)
            own[way, drop] = trial.hits(found * is_large[found]), is_large[1:].sum()
    return figures
