"""Every call that the page makes into the fits. Each does what `segclust run` does with the same options."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial, reduce
from operator import add
from typing import Any

import numpy as np

from segclust.annotation.inputs import Inputs, OpenInput
from segclust.annotation.sparse_labels import SparseLabels
from segclust.core.image import Array, Window
from segclust.io.selected import names_of
from segclust.objects.canvas import Canvas
from segclust.objects.counting import MeasuredChannels, ObjectCounter
from segclust.objects.geometry import Geometry
from segclust.objects.outline_fit import fit_outlines
from segclust.objects.rules import ObjectRules
from segclust.objects.taught_rules import taught_rules
from segclust.parallel.workers import Workers
from segclust.segmentation.engine import LazySequence, Scene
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
    strokes: Mapping[int, SparseLabels] = field(default_factory=dict)  # by image; empty unless they teach
    outlines: Mapping[int, SparseLabels] = field(default_factory=dict)
    models: dict[int | None, Model] = field(default_factory=dict)  # by image, or under None the one that is taught

    @property
    def is_taught(self) -> bool:
        return bool(self.strokes or self.outlines)

    @property
    def places(self) -> list[tuple[int, int]]:
        """Each image and time point that is drawn on."""
        drawn = [*self.strokes.items(), *self.outlines.items()]
        return sorted({(number, frame) for number, labels in drawn for frame in labels.frames})

    def scene(self, number: int, own: OpenInput, frame: int, channel_names: tuple[str, ...] = ()) -> Scene:
        return own.scene(frame, self.strokes.get(number), self.outlines.get(number), channel_names)


@dataclass(frozen=True, eq=False)
class LabelledTile:
    window: Window  # in the scene
    labels: Array
    uncertainty: Array  # uint8: 255 where the two likeliest classes tie
    tally: Tally


def prepare(recipe: Recipe, inputs: Inputs, number: int, own: OpenInput, frame: int, workers: Workers) -> Labeller:
    """The model of a recipe, fitted if need be, and prepared for one time point of the input `number`."""
    scene = recipe.scene(number, own, frame)
    if recipe.outlines or (recipe.strokes and len(inputs) > 1):
        if None not in recipe.models:
            is_alone = recipe.places == [(number, frame)]  # then labelling reuses what the fit learned of the scene
            recipe.models[None] = _taught(recipe, inputs, scene if is_alone else None, workers)
            if is_alone:
                return Labeller(recipe.models[None], scene, workers)
        model = recipe.models[None]
        named = recipe.scene(number, own, frame, model.channel_names)
        is_alike = (named.image.channels, len(named.image.shape)) == (model.channels, model.dimensions)
        if is_alike or number not in recipe.strokes:  # one of another kind learns from its own marks
            return Labeller(model, named, workers)
    if number not in recipe.models:
        scenes = LazySequence(partial(recipe.scene, number, own), range(own.frames)) if own.frames > 1 else [scene]
        recipe.models[number] = fit(scenes, recipe.settings, workers)
    return Labeller(recipe.models[number], scene, workers)


def _taught(recipe: Recipe, inputs: Inputs, only: Scene | None, workers: Workers) -> Model:
    """The one model of all that is drawn on the commonest kind of image. The first image names the channels."""
    kinds = {place: inputs.open(place[0]).kind for place in recipe.places}
    ((commonest, _),) = Counter(kinds.values()).most_common(1)
    places = [place for place, kind in kinds.items() if kind == commonest]
    first = inputs.open(places[0][0])
    names = names_of(first.source, first.opened.channels)

    def scene(place: tuple[int, int]) -> Scene:
        return recipe.scene(place[0], inputs.open(place[0]), place[1], names)

    scenes = LazySequence(scene, places) if len(places) > 1 else [only or scene(places[0])]
    model = (fit_outlines if recipe.outlines else fit)(scenes, recipe.settings, workers)
    return replace(model, channel_names=names)


def draft(recipe: Recipe, before: Recipe, number: int, own: OpenInput, frame: int, workers: Workers) -> Labeller | None:
    """A quick answer to a stroke: the image's new marks, with the model of all images as it was `before`.

    An image that marks several classes mostly follows its own marks, so this seldom differs from the final result.
    """
    model, strokes = before.models.get(None), recipe.strokes.get(number)
    if not (model and strokes) or None in recipe.models or len(recipe.places) < 2 or recipe.outlines or before.outlines:
        return None
    classes = {value for each in recipe.strokes.values() for value in each.values()}
    is_alike = own.kind == (model.channels, model.dimensions) and classes == set(model.values.tolist())
    if not is_alike or len(strokes.values(frame)) < 2:
        return None
    return Labeller(model, recipe.scene(number, own, frame, model.channel_names), workers)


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
    counter = ObjectCounter(rules, Geometry.of(own.source), MeasuredChannels.of([own.source]), timed=False)
    classes = Canvas(np.uint16)
    classes[own.opened.whole] = labels
    learned = taught_rules(rules, labeller, workers)
    counter.find(classes, labeller.image, own.opened.box, Canvas(np.uint32), workers, **learned)
    numbers = np.zeros(labels.shape, counter.dtype)
    numbers[own.opened.box] = counter.numbers(0, own.opened.box)
    return numbers


def alternatives(
    own: OpenInput, settings_for: Callable[[Sequence[str]], Settings], workers: Workers
) -> Iterator[tuple[str, tuple[str, ...], Labeller]]:
    """What `segclust try` shows, best first: title, options and labeller."""
    scenes = LazySequence(own.scene, range(own.frames)) if own.frames > 1 else [own.scene(0)]
    for suggestion, model in suggestions(scenes, settings_for, workers):
        yield suggestion.title, suggestion.options, Labeller(model, scenes[0], workers)
