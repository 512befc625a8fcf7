"""Fill is what was never measured: padding and bars. It is known by its shape, in each image anew."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from segclust.core.image import Array, Block, Image, View, Window, both
from segclust.core.tiles import extent, windows
from segclust.segmentation.corrections.bars import Bar, find_bars
from segclust.segmentation.corrections.padding import Padding, Unpadded, find_padding

FillCounts = Counter[tuple[float, ...]]  # pixels, by the fill's value


@dataclass(frozen=True, eq=False)
class FillRules:
    """What a model leaves out."""

    bars: bool = True  # data bars
    shapes: bool = True  # padding and scale bars
    # Only in a model of format 2: see legacy/fill_values.py.
    values: tuple[Array, ...] = ()
    margin: int = 0


@dataclass(frozen=True, eq=False)
class Fill:
    """That of one image."""

    padding: Padding | None
    bars: list[Bar]

    def removed_from(self, image: Image) -> Image:
        image = Unpadded(image, self.padding) if self.padding else image
        return _WithoutBars(image, self.bars) if self.bars else image

    def is_marked(self, image: Image, marks: Image) -> bool:
        """Whether any mark lies on it, which says that it is a class."""
        rest = self.removed_from(image)
        for window in windows(image):
            marked = marks.read(window).values[..., 0] != 0
            if marked.any() and (valid := rest.read(window).valid) is not None and self.counts(window, valid | ~marked):
                return True
        return False

    def counts(self, window: Window, valid: Array | None) -> FillCounts:
        """How many of a window's pixels it took, given those that are still valid."""
        counts = FillCounts()
        if valid is None:
            return counts
        parts = [(bar.value, _covered(window, [bar])) for bar in self.bars]
        if self.padding:
            parts.append((self.padding.value, self.padding.zone_in(window)))
        left = ~valid
        for value, part in parts:
            counts[tuple(value.tolist())] += int(np.count_nonzero(part & left))
            left &= ~part
        return +counts


def find_fill(image: Image, rules: FillRules) -> Fill | None:
    bars = find_bars(image, scale_bars=rules.shapes) if rules.bars else []
    padding = find_padding(image) if rules.shapes else None
    return Fill(padding, bars) if padding or bars else None


class _WithoutBars(View):
    def __init__(self, source: Image, bars: list[Bar]) -> None:
        super().__init__(source)
        self.bars = bars

    def read(self, window: Window) -> Block:
        block, covered = self.source.read(window), _covered(window, self.bars)
        return Block(block.values, both(block.valid, ~covered)) if covered.any() else block


def _covered(window: Window, bars: list[Bar]) -> Array:
    covered = np.zeros(extent(window), bool)
    for bar in bars:
        sides = zip(bar.window, window, strict=True)
        covered[tuple(slice(max(own.start - s.start, 0), max(own.stop - s.start, 0)) for own, s in sides)] = True
    return covered
