"""Label the tiles of one image by how its pixels look."""

from dataclasses import dataclass, replace

import numpy as np

from segclust.core.classwise import largest, softmax
from segclust.core.image import Array, Image
from segclust.core.tiles import Tile, read_tile
from segclust.features.steps import Linear, total_halo
from segclust.parallel.workers import Workers
from segclust.segmentation.engine import Fitted, Positions
from segclust.segmentation.methods.seeded.adaptation import self_trained
from segclust.segmentation.methods.seeded.image_features import ImageFeatures
from segclust.segmentation.methods.seeded.marked_pixels import even_places
from segclust.segmentation.methods.seeded.resampling import Resampled, at_resolution
from segclust.segmentation.novelty import Squares
from segclust.segmentation.steps.ensemble import Ensemble

PLANES_OF_THE_BANK = 36  # generous, so that two threads share even a megapixel
SAMPLED = 4000  # pixels of an image, to which a model adapts


@dataclass(frozen=True, eq=False)
class Appearance:
    """A taught ensemble with the features of one image."""

    features: ImageFeatures
    ensemble: Ensemble
    novelty: float = 1.0

    @classmethod
    def of(cls, fitted: Fitted, image: Image, workers: Workers) -> "Appearance":
        (mixing, ensemble), state = fitted.fit.steps, fitted.fit.state
        assert isinstance(mixing, Linear)
        assert isinstance(ensemble, Ensemble)
        if not ensemble.is_local:
            image = at_resolution(image, state["pixel_size"])
        squares = Squares.of(image, fitted.scale, mixing, workers)
        filters = tuple(feature for feature in ensemble.used_features if feature.kind != "given")
        features = ImageFeatures(
            image, fitted.scale, mixing, squares.clip if squares else None, ensemble.grids, filters
        )
        if squares is None:  # no tile of it will be labelled
            return cls(features, ensemble)
        deep, novelty = state["deep"], state["prototypes"].novelty(squares)
        if state["relative_prototypes"]:
            from segclust.segmentation.legacy.relative_networks import reweighted

            ensemble, novelty = reweighted(ensemble, squares, state["prototypes"], state["relative_prototypes"])
            if deep and max(ensemble.networks, key=lambda network: len(network.centres)).relative:
                deep = replace(deep, bounds=deep.bounds_of(squares, fitted.scale))
        if deep and not ensemble.is_local:
            planes = deep.planes(image, fitted.scale, squares, fitted.parameters["weights"], workers.jobs)
            features = replace(features, deep=planes)
        if state["adapts"]:
            places = even_places(image, SAMPLED, workers)
            ensemble = self_trained(ensemble, features.at(places, np.zeros(len(places), bool), workers)[0])
        elif features.is_whole:
            features.whole_bank()  # once, before the threads ask for it
        return cls(features, ensemble, novelty)

    @property
    def warning(self) -> str | None:
        image = self.features.image
        return image.warning if isinstance(image, Resampled) else None

    @property
    def _own_halo(self) -> tuple[int, ...]:
        """The halo of a tile of the image as the model sees it."""
        halo = total_halo([self.ensemble])
        assert isinstance(halo, tuple)
        return (0,) * len(halo) if self.features.is_whole else halo

    @property
    def halo(self) -> tuple[int, ...]:
        return (0,) * len(self._own_halo) if isinstance(self.features.image, Resampled) else self._own_halo

    @property
    def held_planes(self) -> int:
        image = self.features.image
        planes = PLANES_OF_THE_BANK + 3 * len(self.features.mixing.matrix)
        return round(planes * max(1 / image.steps.prod(), 1)) if isinstance(image, Resampled) else planes

    def logits(self, tile: Tile) -> Array:
        """Each class's logits, (classes, *window)."""
        image = self.features.image
        if not isinstance(image, Resampled):
            return self.ensemble.logits_on(*self.features.on(tile))
        seen = read_tile(image, image.window_for(tile.window, self.ensemble.factors), self._own_halo)
        logits = self.ensemble.logits_on(*self.features.on(seen))
        return image.restored(logits, seen.block[seen.core].valid, seen.window, tile.window)

    def __call__(self, tile: Tile, soft: Positions) -> tuple[Array, Array]:
        return decided(self.logits(tile), soft)


def decided(logits: Array, soft: Positions) -> tuple[Array, Array]:
    """The likeliest class of each pixel, and the probabilities of those at `soft`."""
    logits = np.ascontiguousarray(logits)
    return largest(logits), softmax(logits.reshape(len(logits), -1)[:, soft])
