"""Label tiles with a fitted c-means variant."""

from dataclasses import dataclass

import numpy as np

from segclust.core.image import Array, Block
from segclust.core.lookup import look_up
from segclust.core.tiles import Tile
from segclust.features.lattice import Lattice, Places
from segclust.segmentation.engine import Fitted, Positions, Scene
from segclust.segmentation.methods.cmeans.colour_tables import ColourTables, colour_tables
from segclust.segmentation.methods.cmeans.histogram import code_count, codes, decoded
from segclust.segmentation.methods.cmeans.variant import Variant


@dataclass(frozen=True, eq=False)
class WindowLabeller:
    variant: Variant
    centres: Array
    by_code: Array | None = None  # the class of every code of a grey integer image
    by_colour: ColourTables | None = None

    @property
    def halo(self) -> int:
        return self.variant.window // 2

    def __call__(self, tile: Tile, soft: Positions) -> tuple[Array, Array]:
        lattice = self.variant.lattice(tile.block, tile.core)
        if self.by_code is not None:
            classes = look_up(self.by_code, codes(self.variant, lattice))
        elif self.by_colour is not None:
            classes, undecided = self.by_colour(lattice)
            if len(at := np.flatnonzero(undecided)):
                classes[at] = self._classes(lattice, at + lattice.span.start)
        else:
            classes = self._classes(lattice, lattice.span)
        if isinstance(soft, slice):
            memberships = lattice.unflatten(self._memberships(lattice, lattice.span)).reshape(len(self.centres), -1)
        else:
            memberships = self._memberships(lattice, lattice.places(soft))
        return lattice.unflatten(classes), memberships

    def planes(self, block: Block) -> Array:
        """The memberships of a whole block, (c, *spatial)."""
        lattice = self.variant.lattice(block)
        return lattice.unflatten(self._memberships(lattice, lattice.span))

    def _classes(self, lattice: Lattice, at: Places) -> Array:
        chunks = self.variant.chunks(lattice, at, len(self.centres))
        return np.concatenate([self.variant.rule.labels(chunk, self.centres) for chunk in chunks])

    def _memberships(self, lattice: Lattice, at: Places) -> Array:
        rule, chunks = self.variant.rule, self.variant.chunks(lattice, at, len(self.centres))
        return np.hstack([rule.memberships(rule.costs(chunk, self.centres)) for chunk in chunks])


def labeller(fitted: Fitted, scene: Scene) -> WindowLabeller:
    variant, centres, image = Variant(fitted.method, fitted.parameters, fitted.scale), fitted.fit.centres, scene.image
    by_code = None
    if 0 < (count := code_count(variant, image.dtype, image.channels)) < image.pixels:
        chunks = decoded(variant, image.dtype, np.arange(count), len(centres))
        by_code = np.concatenate([variant.rule.labels(chunk, centres) for chunk in chunks])
    return WindowLabeller(variant, centres, by_code, colour_tables(variant, centres, image))
