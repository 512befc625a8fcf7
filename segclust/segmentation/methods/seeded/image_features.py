"""The features of one image, which depend on no marks and so serve any number of fits."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from segclust.core.image import Array, Block, Image, Window
from segclust.core.sampling import spread
from segclust.core.scale import Scale
from segclust.core.tiles import Tile, placed, read_tile, windows
from segclust.features.cache import cached, digest
from segclust.features.filter_bank import Feature, FilterBank, reach
from segclust.features.steps import Clip, Linear
from segclust.parallel.workers import Workers
from segclust.segmentation.methods.seeded.deep_planes import DeepPlanes

WHOLE_VALUES = 4_000_000  # pixels x channels, or x 3 if they are fewer, of the largest image that is filtered at once
TILE_WEIGHT = 5  # a tile's bank takes the memory of this many classes
UNMARKED_TILES = 6  # of a larger image, from which unmarked pixels are taken


@dataclass(frozen=True, eq=False)
class ImageFeatures:
    image: Image
    scale: Scale
    mixing: Linear
    clip: Clip | None
    grids: Array
    filters: tuple[Feature, ...]
    deep: DeepPlanes | None = None  # further features, after the filters

    @property
    def is_whole(self) -> bool:
        """Whether the image has one bank, which is cached. A larger one has a bank for each tile."""
        return self.image.pixels * max(self.image.channels, 3) <= WHOLE_VALUES

    def whole_bank(self) -> FilterBank:
        return cached(self.image, self._key, lambda: self._bank(self.image.read_all()))

    def on(self, tile: Tile) -> tuple[FilterBank, Window, Callable[[Window], Array] | None]:
        """The arguments of `Ensemble.logits_on` for a tile. Unless the image `is_whole`, it needs its halo."""
        if self.is_whole:
            return self.whole_bank(), tile.window, self.deep.on if self.deep else None
        deep = self.deep
        return self._bank(tile.block), tile.core, (lambda window: deep.on(placed(window, tile.outer))) if deep else None

    def at(self, places: Array, needed: Array, workers: Workers) -> tuple[Array, Array]:
        """The (features, kept) rows of (n, axes) pixels, and which pixels were kept.

        In a large image, those that are not `needed` are kept only in a few tiles.
        """
        if self.is_whole:
            rows, kept = self.whole_bank().at(places), np.ones(len(places), bool)
        else:
            rows, kept = self._in_tiles(places, needed, workers)
        return np.vstack([rows, self.deep.at(places[kept])]) if self.deep else rows, kept

    @cached_property
    def _key(self) -> tuple[bytes, tuple[Feature, ...]]:
        block, bounds = self.image.read_all(), self.clip.bounds if self.clip else None
        units = np.append(self.scale.low, self.scale.span)
        return digest(block.values, block.valid, units, self.mixing.matrix, bounds, self.grids), self.filters

    def _bank(self, block: Block) -> FilterBank:
        planes = self.mixing(self.scale.planes(block))
        return FilterBank(self.clip(planes) if self.clip else planes, block.valid, self.grids, self.filters)

    def _in_tiles(self, places: Array, needed: Array, workers: Workers) -> tuple[Array, Array]:
        sides = np.maximum(self.grids[-1], 1)
        halo = tuple((-(-np.array(reach(self.grids)) // sides) * sides).tolist())
        tiles = windows(self.image, halo, TILE_WEIGHT)
        starts = [np.unique([tile[axis].start for tile in tiles]) for axis in range(places.shape[1])]
        cells = [own.searchsorted(along, "right") - 1 for own, along in zip(starts, places.T, strict=True)]
        homes = np.ravel_multi_index(cells, list(map(len, starts)))
        others = np.unique(homes[~needed])
        kept = needed | np.isin(homes, others[spread(len(others), UNMARKED_TILES)])
        groups = [np.flatnonzero(kept & (homes == home)) for home in np.unique(homes[kept])]
        rows = np.empty((len(self.filters), len(homes)), np.float32)
        found = workers.local.map(partial(self._in_box, sides, halo), [places[group] for group in groups])
        for group, own in zip(groups, found, strict=True):
            rows[:, group] = own
        return rows[:, kept], kept

    def _in_box(self, sides: Array, halo: tuple[int, ...], places: Array) -> Array:
        """The rows of some pixels, from the smallest box of whole coarse cells around them."""
        starts, ends = (
            places.min(0) // sides * sides,
            np.minimum((places.max(0) // sides + 1) * sides, self.image.shape),
        )
        tile = read_tile(self.image, tuple(map(slice, starts.tolist(), ends.tolist())), halo)
        return self._bank(tile.block).at(places - [axis.start for axis in tile.outer])
