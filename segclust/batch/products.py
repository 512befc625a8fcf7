"""All that is made from one tile. This is the work that workers share."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from segclust.batch.opened import Opened
from segclust.core.image import Array, Block, Image, Window
from segclust.core.lookup import look_up
from segclust.core.tiles import extent, grid, placed, tile_shape, within
from segclust.plots.thumbnails import Cut, Views
from segclust.segmentation.label import Labeller, Piece
from segclust.segmentation.model import Model
from segclust.segmentation.report import Tally

if TYPE_CHECKING:
    from segclust.objects.canvas import Packed
    from segclust.scores.contingency import Contingency


@dataclass(frozen=True, eq=False)
class Products:
    window: Window  # in the file's image, not in the crop
    layers: dict[str, Array]  # by kind of output
    tally: Tally
    cuts: dict[int, Cut]
    tables: list["Contingency"]  # one for each truth
    packed: "Packed | None" = None  # the labels, for finding objects in


class TileWork:
    """Makes the products of one time point's tiles. It can be pickled."""

    def __init__(self, labeller: Labeller, opened: Opened, frame: int, layers: tuple[str, ...], views: Views | None):
        self.labeller, self.layers, self.views, self.box = labeller, layers, views, opened.box
        self.image: Image = opened.images[frame]
        self.reference = opened.references[frame] if opened.references else None
        self.truths = [truth[frame] for truth in opened.truths]

    def windows(self) -> list[Window]:
        """The labeller's tiles, then those around the crop."""
        return [*(placed(window, self.box) for window in self.labeller.windows), *self._around_crop()]

    def __call__(self, window: Window) -> Products:
        inside = all(b.start <= s.start < b.stop for s, b in zip(window, self.box, strict=True))
        soft = "memberships" in self.layers or "uncertainty" in self.layers
        piece = self.labeller.label(within(window, self.box), soft) if inside else self._unsegmented(window, soft)
        model, tables = self.labeller.model, []
        if self.truths:
            from segclust.batch.scoring import tabulate

            tables = [tabulate(piece.labels, truth.read(window)) for truth in self.truths]
        return Products(
            window,
            {kind: self._layer(kind, piece, inside) for kind in self.layers},
            Tally.of(piece, model, self.reference.read(window) if self.reference else None),
            self.views.cut(window, self._as_in_file(piece, window), piece.labels) if self.views else {},
            tables,
        )

    def _as_in_file(self, piece: Piece, window: Window) -> Block:
        """Unmasked and uncorrected."""
        same = piece.block.valid is None and not (self.labeller.field or self.labeller.drift)
        return piece.block if same else self.image.read(window)

    def _layer(self, kind: str, piece: Piece, inside: bool) -> Array:
        if kind == "labels":
            return piece.labels
        if kind == "segmented":
            return look_up(centre_table(self.labeller.model, self.image.dtype), piece.labels)
        soft: Any = piece.memberships
        if kind == "memberships":
            return np.moveaxis(soft, 0, -1)
        if kind == "uncertainty":
            values = 1 - soft.max(axis=0)[..., None].clip(max=1)
        elif kind == "field" and self.labeller.field:
            values = self.labeller.field.read(piece.window).values if inside else np.float32(0)
        else:
            values = piece.block.values
        return np.where(piece.labels[..., None] > 0, values, np.nan).astype(np.float32, copy=False)

    def _unsegmented(self, window: Window, soft: bool) -> Piece:
        shape = extent(window)
        block = Block(np.zeros((*shape, self.image.channels), self.image.dtype), np.zeros(shape, bool))
        memberships = np.zeros((self.labeller.model.clusters, *shape), np.float32) if soft else None
        return Piece(window, np.zeros(shape, self.labeller.dtype), block, (0.0, 0.0), memberships)

    def _around_crop(self) -> Iterator[Window]:
        whole = tuple(slice(0, size) for size in self.image.shape)
        for axis, (kept, size) in enumerate(zip(self.box, self.image.shape, strict=True)):
            for side in (slice(0, kept.start), slice(kept.stop, size)):
                margin = (*self.box[:axis], side, *whole[axis + 1 :])
                yield from (placed(window, margin) for window in grid(extent(margin), tile_shape(self.image, 0)))


def centre_table(model: Model, dtype: np.dtype) -> Array:
    """Each label's centre, in the file's own type. What is not segmented is NaN, or 0 in whole numbers."""
    table = np.full((model.values[-1] + 1, model.channels), np.nan if dtype.kind == "f" else 0, dtype)
    limits = np.finfo(dtype) if dtype.kind == "f" else np.iinfo(dtype)
    table[model.values] = (model.centres if dtype.kind == "f" else model.centres.round()).clip(limits.min, limits.max)
    return table
