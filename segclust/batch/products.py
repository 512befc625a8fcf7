"""All that the output files take from one tile. This is the work that workers share."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from segclust.batch.opened import OpenedInput
from segclust.batch.output_kinds import LAYERS
from segclust.core.image import Array, Block, Image, Window
from segclust.core.tiles import extent, grid, placed, tile_shape
from segclust.plots.thumbnails import Cut, PreviewViews
from segclust.segmentation.label import Labeller, Piece

if TYPE_CHECKING:
    from segclust.objects.canvas import Packed
    from segclust.scores.contingency import Contingency


@dataclass(frozen=True, eq=False)
class TileOutputs:
    window: Window  # in the file's image, not in the crop
    layers: dict[str, Array]  # by kind of output
    cuts: dict[int, Cut]
    tables: list["Contingency"]  # one for each truth
    packed: "Packed | None" = None  # the labels, for finding objects in


class TileExtractor:
    """Makes the products of one time point's tiles. It can be pickled."""

    def __init__(
        self, labeller: Labeller, opened: OpenedInput, frame: int, layers: tuple[str, ...], views: PreviewViews | None
    ):
        self.labeller, self.layers, self.views, self.box = labeller, layers, views, opened.box
        self.image: Image = opened.images[frame]
        self.truths = [truth[frame] for truth in opened.truths]

    def __call__(self, piece: Piece) -> TileOutputs:
        layers = {kind: self._layer(kind, piece) for kind in self.layers}
        corrections = self.labeller.corrections
        is_as_in_file = piece.block.valid is None and not (corrections.field or corrections.drift)
        return self._products(placed(piece.window, self.box), layers, piece.block if is_as_in_file else None)

    def margins(self) -> Iterator[Window]:
        """Windows that cover the image around the crop."""
        whole = tuple(slice(0, size) for size in self.image.shape)
        for axis, (kept, size) in enumerate(zip(self.box, self.image.shape, strict=True)):
            for side in (slice(0, kept.start), slice(kept.stop, size)):
                margin = (*self.box[:axis], side, *whole[axis + 1 :])
                yield from (placed(window, margin) for window in grid(extent(margin), tile_shape(self.image, 0)))

    def unsegmented(self, window: Window) -> TileOutputs:
        """The products of one of the `margins`."""
        labeller, shape = self.labeller, extent(window)
        nothing = Piece(
            window=tuple(slice(0, 1) for _ in shape),
            labels=np.zeros([1] * len(shape), labeller.dtype),
            block=Block(np.zeros([1] * len(shape) + [self.image.channels], self.image.dtype)),
            entropy=(0.0, 0.0),
            memberships=np.zeros([labeller.model.clusters] + [1] * len(shape), np.float32),
        )
        pixels = {kind: self._layer(kind, nothing) for kind in self.layers}
        layers = {kind: np.full((*shape, *pixel.shape[len(shape) :]), pixel) for kind, pixel in pixels.items()}
        return self._products(window, layers, None)

    def _layer(self, kind: str, piece: Piece) -> Array:
        layer = LAYERS[kind]
        values = layer.values(piece, self.labeller)
        if layer.dtype == "float32" and layer.has_nan:
            return np.where(piece.labels[..., None] > 0, values, np.nan).astype(np.float32, copy=False)
        return values

    def _products(self, window: Window, layers: dict[str, Array], as_in_file: Block | None) -> TileOutputs:
        labels, tables = layers["labels"], []
        if self.truths:
            from segclust.batch.scoring import tabulate

            tables = [tabulate(labels, truth.read(window)) for truth in self.truths]
        cuts = self.views.cut(window, as_in_file or self.image.read(window), labels) if self.views else {}
        return TileOutputs(window, layers, cuts, tables)
