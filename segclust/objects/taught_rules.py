"""How a model that was taught with outlines has its objects found."""

from dataclasses import replace
from typing import Any

import numpy as np

from segclust.core.classwise import softmax
from segclust.core.image import Block, View, Window
from segclust.core.tiles import read_tile, within
from segclust.objects.outlines import OBJECTS
from segclust.objects.rules import ObjectRules
from segclust.parallel.workers import Workers
from segclust.segmentation.label import Labeller
from segclust.segmentation.methods.seeded.appearance import Appearance
from segclust.segmentation.methods.seeded.resampling import Resampled, at_resolution


class Cores(View):
    """The probability that each pixel of a labeller's image lies in the core of an object."""

    def __init__(self, labeller: Labeller, workers: Workers) -> None:
        super().__init__(labeller.seen)
        fitted = labeller.model.fitted
        own = fitted.fit.state["objects"]["cores"]
        state = {**fitted.fit.state, "deep": own["deep"], "adapts": not own["steps"][-1].is_local}
        fitted = replace(fitted, scale=own["scale"], fit=replace(fitted.fit, steps=own["steps"], state=state))
        self.appearance, self.core = Appearance.of(fitted, labeller.seen, workers), own["core"]
        self.channels, self.dtype, self.colour = 1, np.dtype(np.float32), False

    def read(self, window: Window) -> Block:
        factors = self.appearance.ensemble.factors.tolist()
        aligned = tuple(slice(s.start // n * n, s.stop) for s, n in zip(window, factors, strict=True))
        logits = self.appearance.logits(read_tile(self.source, aligned, self.appearance.halo))
        return Block(softmax(logits)[self.core][within(window, aligned)][..., None])


def taught_rules(rules: ObjectRules | None, labeller: Labeller, workers: Workers) -> dict[str, Any]:
    """The fields of `rules` that the labeller's model has learned from outlines, less those that the user gave."""
    state = labeller.model.fit.state
    if not (rules and rules.classes == (OBJECTS,) and (objects := state.get("objects"))):
        return {}
    fields: dict[str, Any] = {"fill": True}
    if rules.way != "none":
        fields["way"] = objects["way"]
        if objects["cores"]:
            fields["interior"] = Cores(labeller, workers)
    if rules.min_size is None and rules.diameter is None:
        resampled = at_resolution(labeller.seen, state["pixel_size"])
        pixels = resampled.steps.prod() if isinstance(resampled, Resampled) else 1
        fields |= {"drop": objects["drop"], "min_size": round(objects["min_size"] * pixels)}
    return fields
