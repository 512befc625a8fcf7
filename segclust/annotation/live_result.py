"""The result of one time point as the page shows it. New tiles replace old ones, those nearest to the brush first."""

import tempfile
from itertools import count
from math import prod
from typing import Any

import numpy as np

from segclust.annotation import engine
from segclust.annotation.engine import LabelledTile, Recipe
from segclust.annotation.inputs import OpenInput
from segclust.core.image import Array, Window
from segclust.core.tiles import placed
from segclust.objects.rules import ObjectRules
from segclust.segmentation.label import Labeller
from segclust.segmentation.report import Tally

IN_MEMORY = 1 << 25  # pixels; more go to a temporary file
_revisions = count(1)


class LiveResult:
    """The arrays have the file's shape. Labels are 0 where they are not segmented, or not yet known."""

    def __init__(self, own: OpenInput) -> None:
        self.input = own
        self.labels, self.uncertainty = _blank(own.source.shape), _blank(own.source.shape)
        self.objects: Array | None = None
        self.recipe: Recipe | None = None
        self.labeller: Labeller | None = None
        self.is_draft = False  # a quick answer, which the final one will replace
        self.pending: list[Window] = []
        self.figures: dict[str, Any] = {}
        self.error: str | None = None
        self.counted: tuple[Recipe, ObjectRules] | None = None  # what `objects` and `count` belong to
        self.count: int | str | None = None  # or why there is none
        self.revision = next(_revisions)
        self._tallies: list[Tally] = []

    def is_finished(self, recipe: Recipe) -> bool:
        return self.recipe is recipe and not (self.pending or self.is_draft)

    def begin(
        self, recipe: Recipe, labeller: Labeller | None, error: str | None = None, is_draft: bool = False
    ) -> None:
        """Until they are replaced, the old labels stay in view if their numbers still mean the same."""
        if self.recipe and (error or not (recipe.is_taught and self.recipe.is_taught)):
            self.labels, self.uncertainty = _blank(self.labels.shape), _blank(self.labels.shape)
            self.objects, self.figures = None, {}
        self.recipe, self.labeller, self.error, self._tallies = recipe, labeller, error, []
        self.is_draft = is_draft
        self.pending = list(labeller.windows) if labeller else []
        self.revision = next(_revisions)

    def nearest(self, point: tuple[float, float, float], most: int) -> list[Window]:
        """The pending windows that lie closest to an upright `point`. Those on its slice come first."""

        def distance(window: Window) -> tuple[float, float]:
            sides = self.input.orientation.upright_window(placed(window, self.input.opened.box))
            gaps = [max(side.start - at, at + 1 - side.stop, 0) for side, at in zip(sides, point, strict=True)]
            return gaps[0], gaps[1] ** 2 + gaps[2] ** 2

        return sorted(self.pending, key=distance)[:most]

    def add(self, tiles: list[LabelledTile]) -> None:
        assert self.labeller
        for tile in tiles:
            window = placed(tile.window, self.input.opened.box)
            self.labels[window], self.uncertainty[window] = tile.labels, tile.uncertainty
            self._tallies = [self._tallies[0] + tile.tally if self._tallies else tile.tally]
            self.pending.remove(tile.window)
        self.figures = engine.figures(self.labeller, self._tallies)
        self.revision = next(_revisions)

    def set_objects(self, counted: tuple[Recipe, ObjectRules], found: Array | str) -> None:
        """Keep the objects. `found` is the objects' numbers, or why there are none."""
        self.counted = counted
        self.objects, self.count = (None, found) if isinstance(found, str) else (found, int(found.max()))
        self.revision = next(_revisions)

    @property
    def tiles_done(self) -> int:
        return len(self.labeller.windows) - len(self.pending) if self.labeller else 0

    @property
    def progress(self) -> float:
        return self.tiles_done / len(self.labeller.windows) if self.labeller else 1


def _blank(shape: tuple[int, ...]) -> Array:
    if prod(shape) <= IN_MEMORY:
        return np.zeros(shape, np.uint8)
    with tempfile.TemporaryFile() as file:
        return np.memmap(file, np.uint8, "w+", shape=shape)
