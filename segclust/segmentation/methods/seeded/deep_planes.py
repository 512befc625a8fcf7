"""`--features deep`: a pretrained network's view of each patch of an image, as a few more planes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import ceil

import cv2
import numpy as np

from segclust.clustering.pca import principal_axes
from segclust.core.errors import SegclustError
from segclust.core.image import Array, Image, Window
from segclust.core.sampling import spread
from segclust.core.scale import Scale
from segclust.core.tiles import grid, grown, within
from segclust.features.cache import cached, digest
from segclust.features.filter_bank import linear_weights
from segclust.features.pretrained import NAME, PATCH, transformer
from segclust.features.steps import Linear
from segclust.segmentation.miniature import CellGrid, interpolate
from segclust.segmentation.novelty import Squares

PLANES = 32
ACROSS, SIDES = 32, (4, 35)  # patches across a taught image, and the least and most pixels in a patch's side
SAMPLED_VIEWS = 6  # whose patches give the principal components
TAIL = 0.005  # of the values, at each end, that the network sees as black or white


@dataclass(frozen=True, eq=False)
class DeepPlanes:
    """The principal components of one image's patch features."""

    planes: Array  # (planes, *cells) float16
    cells: CellGrid

    def on(self, window: Window) -> Array:
        cells, weights = self.cells.around(window, 0)
        return interpolate(self.planes[:, *cells].astype(np.float32), weights)

    def at(self, places: Array) -> Array:
        indices, weights = linear_weights(places, self.cells.sides.tolist(), self.cells.shape)
        return np.array([(plane.take(indices) * weights).sum(axis=0) for plane in self.planes])


@dataclass(frozen=True, eq=False)
class Deep:
    """How a model shows an image to the network, and what it keeps of the answer."""

    name: str
    digest: str
    colours: Array  # (3, channels) from the scaled channels to red, green and blue
    bounds: Array | None  # (2,) black and white in those; None, as in all but format 2, for each image's own
    side: int  # of a patch, in the image's pixels
    components: Linear
    span: int = 40  # the most patches across one view, and
    margin: int = 4  # those around it that only give context

    def planes(self, image: Image, scale: Scale, squares: Squares, folder: str | None, threads: int) -> DeepPlanes:
        return _Encoder(self, image, scale, squares, folder, threads).planes(self.components)

    def bounds_of(self, squares: Squares, scale: Scale) -> Array:
        """An image's own black and white."""
        black, white = np.quantile(self.colours @ scale.apply(squares.pixels), [TAIL, 1 - TAIL])
        return np.array([black, max(white, black + 1e-6)])


def fit_deep(
    images: Sequence[Image], squares: Sequence[Squares], scale: Scale, mixing: Linear, folder: str | None, threads: int
) -> tuple[Deep, list[DeepPlanes]]:
    """Choose the patches' size and their principal components. Also returns the planes of these images."""
    colours = np.eye(3) if images[0].colour else _false_colours(mixing.matrix)
    side = int(np.clip(round(np.median([np.prod(image.shape[-2:]) ** 0.5 for image in images]) / ACROSS), *SIDES))
    deep = Deep(NAME, transformer(folder).digest, colours, bounds=None, side=side, components=mixing)
    encoders = [_Encoder(deep, image, scale, own, folder, threads) for image, own in zip(images, squares, strict=True)]
    tokens = np.hstack([encoder.sample(ceil(SAMPLED_VIEWS / len(encoders))) for encoder in encoders])
    axes = principal_axes(tokens, PLANES)[1].astype(float)
    deep = replace(deep, components=Linear(axes, -axes @ tokens.mean(1, dtype=float)))
    return deep, [encoder.planes(deep.components) for encoder in encoders]


def _false_colours(mixing: Array) -> Array:
    """The brightness in all three, with the two main axes of chroma as red against blue and green against both."""
    return np.array([[1, 1, -0.5], [1, 0, 1], [1, -1, -0.5]])[:, : len(mixing)] @ mixing[:3]


class _Encoder:
    """Shows an image to the network, slice by slice, in views of a bounded size."""

    def __init__(
        self, deep: Deep, image: Image, scale: Scale, squares: Squares, folder: str | None, threads: int
    ) -> None:
        if deep.bounds is None and (image.colour or image.channels == 1):
            # The picture then depends on no model, so that its encoding can be cached, and its hues are the file's.
            own = Scale.of(squares.pixels.reshape(-1, 1))
            scale = replace(own, low=own.low.repeat(image.channels))
        self.deep, self.image, self.scale, self.threads, self.network = deep, image, scale, threads, transformer(folder)
        self.bounds = deep.bounds_of(squares, scale) if deep.bounds is None else deep.bounds
        if self.network.digest != deep.digest:
            raise SegclustError(
                f"{folder or NAME}: the model was taught with other weights. Use those, or teach again."
            )
        sides = np.array([1, deep.side, deep.side][-len(image.shape) :])
        self.cells = CellGrid(0 * sides, sides, tuple((-(-np.array(image.shape) // sides)).tolist()))
        even = [ceil(size / ceil(size / deep.span)) for size in self.cells.shape[-2:]]
        self.views = grid(self.cells.shape, (1, *even)[-len(sides) :])
        self._sampled: dict[int, Array] = {}

    def sample(self, views: int) -> Array:
        """(features, patches) of a few views."""
        self._sampled = {index: self._tokens(index) for index in spread(len(self.views), views).tolist()}
        return np.hstack([tokens.reshape(len(tokens), -1) for tokens in self._sampled.values()])

    def planes(self, components: Linear) -> DeepPlanes:
        planes = np.empty((len(components.matrix), *self.cells.shape), np.float16)
        for index, view in enumerate(self.views):
            tokens = self._sampled.pop(index) if index in self._sampled else self._tokens(index)
            planes[:, *view] = components(tokens).reshape(planes[:, *view].shape)
        return DeepPlanes(planes, self.cells)

    def _tokens(self, index: int) -> Array:
        deep, view = self.deep, self.views[index]
        outer = grown(view, (0, deep.margin, deep.margin)[-len(view) :], self.cells.shape)
        ends = zip(outer, self.cells.sides.tolist(), self.image.shape, strict=True)
        block = self.image.read(tuple(slice(s.start * side, min(s.stop * side, size)) for s, side, size in ends))
        black, white = self.bounds.tolist()
        picture = np.clip((Linear.of(deep.colours)(self.scale.planes(block)) - black) / (white - black), 0, 1)
        if block.valid is not None and block.valid.any():
            picture[:, ~block.valid] = picture[:, block.valid].mean()
        picture = np.moveaxis(picture.reshape(3, *block.shape[-2:]), 0, -1)
        picture = np.pad(picture, [*((0, -size % deep.side) for size in picture.shape[:2]), (0, 0)], "edge")
        size = [length // deep.side * PATCH for length in picture.shape[1::-1]]
        picture = cv2.resize(picture, size, interpolation=cv2.INTER_AREA if deep.side > PATCH else cv2.INTER_CUBIC)
        tokens = cached(self.image, (deep.digest, digest(picture)), lambda: self.network(picture, self.threads))
        return tokens[:, *within(view, outer)[-2:]]
