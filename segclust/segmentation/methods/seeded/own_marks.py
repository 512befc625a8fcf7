"""Label an image that has marks of its own: by how its classes look, and by the way to their marks."""

from dataclasses import dataclass, replace

import numpy as np

from segclust.clustering.mixture import log_odds
from segclust.core.classwise import largest, softmax
from segclust.core.image import Array
from segclust.core.tiles import Tile, grown, within
from segclust.parallel.workers import Workers
from segclust.segmentation.engine import Fit, Fitted, Job, Positions, Scene
from segclust.segmentation.excerpt import take_excerpt
from segclust.segmentation.marked_scenes import marked_values
from segclust.segmentation.methods.seeded.adaptation import self_trained
from segclust.segmentation.methods.seeded.appearance import Appearance, decided
from segclust.segmentation.methods.seeded.locality import locality_of, locality_signs
from segclust.segmentation.methods.seeded.regions import GrownRegions, Regions
from segclust.segmentation.methods.seeded.teaching import Taught, teach
from segclust.segmentation.steps.ensemble import shared_out

FEW = 0.25  # marks that are fewer than this share of a taught image's usual ones only correct the model


@dataclass(frozen=True, eq=False)
class MarkedImage:
    """Weighs an image's own appearance against its regions. A `model` adds what the image's marks do not show."""

    own: Appearance
    regions: Regions | None
    locality: float
    model: Appearance | None = None
    classes: Array | None = None  # those of the model that are marked here
    weight: float = 1.0  # of the image's own marks in deciding between those

    @property
    def halo(self) -> tuple[int, ...]:
        """The halo, in whole cells of the coarsest octave, on whose grid every tile must start."""
        halo = np.maximum(self.own.halo, self.model.halo if self.model else 0)
        halo = np.maximum(halo, self.regions.halo if self.regions else 0)
        step = np.maximum(self.own.ensemble.factors, self.model.ensemble.factors if self.model else 1)
        return tuple((-(-halo // step) * step).tolist())

    @property
    def held_planes(self) -> int:
        return (self.model or self.own).held_planes

    def __call__(self, tile: Tile, soft: Positions) -> tuple[Array, Array]:
        logits = self._own_logits(tile)
        if self.model is None or self.classes is None:
            return decided(logits, soft)
        probabilities = shared_out(softmax(self.model.logits(tile)), self.classes, softmax(logits), self.weight)
        return largest(probabilities), probabilities.reshape(len(probabilities), -1)[:, soft]

    def _own_logits(self, tile: Tile) -> Array:
        if not self.regions:
            return self.own.logits(tile)
        outer = grown(tile.window, self.regions.halo, tuple(axis.stop for axis in tile.outer))
        near = Tile(tile.window, outer, tile.block[within(outer, tile.outer)])
        logits = log_odds(self.regions.probabilities(near)[:, *near.core])
        logits *= self.locality / self.own.ensemble.temperature
        return logits if self.locality == 1 else logits + np.float32(1 - self.locality) * self.own.logits(tile)


def follow_marks(fitted: Fitted, scene: Scene, workers: Workers) -> Fit:
    """The fit for a scene that marks two classes or more. Those marks decide between them; the model finds others."""
    values, model = marked_values(scene), fitted.fit
    deep = model.state["deep"] is not None
    taught = scene.once(("taught", deep), lambda: teach(_own_job(fitted, scene, workers, deep)))
    labeller, means = _labeller(taught, fitted.parameters["locality"], workers)
    classes, centres = np.searchsorted(fitted.mark_values, values), model.centres.copy()
    centres[classes] = fitted.scale.from_file(taught.first.features.scale.to_file(means))
    weight = min(taught.fit.state["marks"] / (FEW * model.state["marks"]), 1)
    if weight < 1 or len(classes) < len(centres):
        labeller = replace(labeller, model=Appearance.of(fitted, scene.image, workers), classes=classes, weight=weight)
    state, parameters = {**model.state, "labeller": labeller}, {**model.parameters, "locality": labeller.locality}
    return replace(model, centres=centres, state=state, parameters=parameters)


def _own_job(fitted: Fitted, scene: Scene, workers: Workers, deep: bool) -> Job:
    excerpt, values = take_excerpt([scene.image], workers), marked_values(scene)
    return Job(
        method=fitted.method,
        parameters=fitted.parameters,
        clusters=len(values),
        levels=None,
        scenes=[scene],
        excerpt=excerpt,
        scale=excerpt.scale,
        workers=workers,
        mark_values=values,
        deep=deep,
    )


def _labeller(taught: Taught, locality: float | None, workers: Workers) -> tuple[MarkedImage, Array]:
    """The labeller of the one image that was taught, and its classes' means."""
    ensemble, image, regions = taught.ensemble, taught.first, None
    pixels, features = image.pixels, image.features
    if ensemble.is_local:
        features = replace(features, grids=ensemble.grids, filters=ensemble.features, deep=None)
    elif not pixels.marked.all():
        ensemble = self_trained(ensemble, image.rows[:, ~pixels.marked])
    logits = ensemble.logits(image.rows)
    if locality != 0:
        found = GrownRegions.of(features.image, features.scale, pixels, workers)
        if locality is None:
            locality = round(locality_of(locality_signs(found, pixels, logits, taught.accuracy)), 2)
        regions = Regions.of(found, features.scale) if locality else None
        logits = (1 - locality) * logits + locality * found.logits
    if features.is_whole and locality < 1:
        features.whole_bank()  # once, before the threads ask for it
    return MarkedImage(Appearance(features, ensemble), regions, locality), pixels.centres(largest(logits))
