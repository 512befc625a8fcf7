"""Leave out the areas of remembered values, as a model of format 2 with `fill.values` asks."""

from collections import Counter
from collections.abc import Sequence

import cv2
import numpy as np

from segclust.core.image import Array, Block, Image, View, Window, both
from segclust.core.tiles import grown, within
from segclust.features.filters import extreme


class WithoutValues(View):
    """A lone pixel with such a value is taken for a measurement. `margin` pixels round an area go too."""

    def __init__(self, source: Image, values: Sequence[Array], margin: int) -> None:
        super().__init__(source)
        self.values, self.margin = values, margin

    def read(self, window: Window) -> Block:
        block, areas = self._areas(window)
        kept = ~np.any(areas, axis=0)
        return block if kept.all() else Block(block.values, both(block.valid, kept))

    def counts(self, window: Window) -> Counter[tuple[float, ...]]:
        """How many pixels of the window each value took."""
        block, areas = self._areas(window)
        left, counts = np.ones(block.shape, bool) if block.valid is None else block.valid, Counter[tuple[float, ...]]()
        for value, area in zip(self.values, areas, strict=True):
            counts[tuple(value.tolist())] += int(np.count_nonzero(area & left))
            left = left & ~area
        return counts

    def _areas(self, window: Window) -> tuple[Block, list[Array]]:
        reach, side = 1 + self.margin, 2 * self.margin + 1
        outer = grown(window, (0, reach, reach)[-len(window) :], self.shape)
        block, core, areas = self.source.read(outer), within(window, outer), []
        for value in self.values:
            equal = both(np.all([block.values[..., c] == own for c, own in enumerate(value.tolist())], 0), block.valid)
            assert equal is not None
            slices = equal.view(np.uint8).reshape(-1, *equal.shape[-2:])
            neighbours = np.array([cv2.blur(9 * part, (3, 3)) for part in slices]).reshape(equal.shape)
            area = (equal & (neighbours > 2)).view(np.uint8)
            areas.append(extreme(area, (1, side, side)[-area.ndim :], least=False).view(bool)[core])
        return block[core], areas
