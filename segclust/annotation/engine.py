"""Every call that the page makes into the fits. Each does what `segclust run` does with the same options."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import reduce
from operator import add
from typing import Any

import numpy as np

from segclust.annotation.inputs import Inputs, OpenInput
from segclust.annotation.sparse_labels import SparseLabels
from segclust.core.image import Array, Window
from segclust.objects.rules import ObjectRules
from segclust.parallel.workers import Workers
from segclust.segmentation.engine import Lazily, Scene
from segclust.segmentation.fit import fit
from segclust.segmentation.label import Labeller
from segclust.segmentation.model import Model
from segclust.segmentation.report import Tally, describe
from segclust.segmentation.settings import Settings
from segclust.segmentation.suggestions import suggestions


@dataclass(frozen=True, eq=False)
class Recipe:
    """All that decides the labels. A change gives a new recipe, by which results know that they are stale."""

    settings: Settings
    strokes: Mapping[int, SparseLabels]  # by image; empty unless they teach
    models: dict[int | None, Model] = field(default_factory=dict)  # by image, or under None the one that is taught

    @property
    def is_taught(self) -> bool:
        return bool(self.strokes)


@dataclass(frozen=True, eq=False)
class LabelledTile:
    window: Window  # in the scene
    labels: Array
    uncertainty: Array  # uint8: 255 where the two likeliest classes tie
    tally: Tally


def prepare(recipe: Recipe, inputs: Inputs, number: int, own: OpenInput, frame: int, workers: Workers) -> Labeller:
    """The model of a recipe, fitted if need be, and prepared for one time point of the input `number`."""
    strokes = recipe.strokes.get(number)
    scene = own.scene(frame, strokes)
    if recipe.is_taught and len(inputs) > 1:
        if None not in recipe.models:
            is_alone = _marked_places(recipe) == [(number, frame)]  # then labelling reuses what the fit learned
            recipe.models[None] = fit([scene] if is_alone else _marked_scenes(recipe, inputs), recipe.settings, workers)
        model = recipe.models[None]
        if not strokes or own.kind == (model.channels, model.dimensions):
            return Labeller(model, scene, workers)
    if number not in recipe.models:
        scenes = Lazily(lambda each: own.scene(each, strokes), range(own.frames)) if own.frames > 1 else [scene]
        recipe.models[number] = fit(scenes, recipe.settings, workers)
    return Labeller(recipe.models[number], scene, workers)


def draft(recipe: Recipe, before: Recipe, number: int, own: OpenInput, frame: int, workers: Workers) -> Labeller | None:
    """A quick answer to a stroke: the image's new marks, with the model of all images as it was `before`.

    An image that marks several classes mostly follows its own marks, so this seldom differs from the final result.
    """
    model, strokes = before.models.get(None), recipe.strokes.get(number)
    if not (model and strokes) or None in recipe.models or len(_marked_places(recipe)) < 2:
        return None
    classes = {value for each in recipe.strokes.values() for value in each.values()}
    is_alike = own.kind == (model.channels, model.dimensions) and classes == set(model.values.tolist())
    return Labeller(model, own.scene(frame, strokes), workers) if is_alike and len(strokes.values(frame)) > 1 else None


def _marked_places(recipe: Recipe) -> list[tuple[int, int]]:
    """Each image and time point that has marks."""
    return [(number, frame) for number in sorted(recipe.strokes) for frame in recipe.strokes[number].frames]


def _marked_scenes(recipe: Recipe, inputs: Inputs) -> Sequence[Scene]:
    """Those of the commonest kind of image."""
    places = _marked_places(recipe)
    kinds = [inputs.open(number).kind for number, _ in places]
    ((commonest, _),) = Counter(kinds).most_common(1)
    places = [place for place, kind in zip(places, kinds, strict=True) if kind == commonest]
    scenes = Lazily(lambda place: inputs.open(place[0]).scene(place[1], recipe.strokes[place[0]]), places)
    return scenes if len(scenes) > 1 else [scenes[0]]


def label_tile(labeller: Labeller, window: Window) -> LabelledTile:
    piece = labeller.label(window, memberships=True)
    assert piece.memberships is not None
    uncertainty = (510 * (1 - piece.memberships.max(axis=0))).clip(0, 255).astype(np.uint8) * (piece.labels > 0)
    return LabelledTile(window, piece.labels, uncertainty, Tally.of(piece, labeller.model))


def figures(labeller: Labeller, tallies: Sequence[Tally]) -> dict[str, Any]:
    """The `classes`, `doubt` and `doubts` of a report on some tiles."""
    report: Any = describe(labeller.model, reduce(add, tallies), labeller.image)
    return {name: report.get(name) for name in ("classes", "doubt", "doubts")}


def find_objects(own: OpenInput, labeller: Labeller, labels: Array, rules: ObjectRules, workers: Workers) -> Array:
    """The objects of one time point's labels, numbered from 1. Both arrays have the file's shape."""
    from segclust.objects.canvas import Canvas
    from segclust.objects.counting import Channels, ObjectCounter
    from segclust.objects.geometry import Geometry

    counter = ObjectCounter(rules, Geometry.of(own.source), Channels.of([own.source]), timed=False)
    classes = Canvas(np.uint16)
    classes[own.opened.whole] = labels
    counter.find(classes, labeller.image, own.opened.box, Canvas(np.uint32), workers)
    numbers = np.zeros(labels.shape, counter.dtype)
    numbers[own.opened.box] = counter.numbers(0, own.opened.box)
    return numbers


def alternatives(
    own: OpenInput, settings_for: Callable[[Sequence[str]], Settings], workers: Workers
) -> Iterator[tuple[str, tuple[str, ...], Labeller]]:
    """What `segclust try` shows, best first: title, options and labeller."""
    scenes = Lazily(own.scene, range(own.frames)) if own.frames > 1 else [own.scene(0)]
    for suggestion in suggestions(scenes, settings_for(()), workers):
        model = fit(scenes, settings_for(suggestion.options), workers)
        yield suggestion.title, suggestion.options, Labeller(model, scenes[0], workers)
