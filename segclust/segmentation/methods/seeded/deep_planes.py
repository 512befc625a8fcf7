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
from segclust.features.pretrained import NAME, PATCH, transformer
from segclust.features.steps import Linear
from segclust.segmentation.methods.seeded.familiarity import Look
from segclust.segmentation.miniature import CellGrid, interpolate

PLANES = 32
ACROSS, SIDES = 32, (4, 35)  # patches across a taught image, and the least and most pixels in a patch's side
SAMPLED_VIEWS = 6  # whose patches give the principal components
TAIL = 0.005  # of the values, at each end, that the network sees as black or white


@dataclass(frozen=True, eq=False)
class DeepPlanes:
    """Those of one image, patch by patch."""

    planes: Array  # (planes, *cells) float16
    cells: CellGrid

    def on(self, window: Window) -> Array:
        cells, weights = self.cells.around(window, 0)
        return interpolate(self.planes[:, *cells].astype(np.float32), weights)

    def at(self, places: Array) -> Array:
        from scipy.ndimage import map_coordinates

        cells = ((places + 0.5) / self.cells.sides - 0.5).T
        return np.array([map_coordinates(p.astype(np.float32), cells, order=1, mode="nearest") for p in self.planes])


@dataclass(frozen=True, eq=False)
class Deep:
    """How a model shows an image to the network, and what it keeps of the answer."""

    name: str
    digest: str
    colours: Array  # (3, channels) from the scaled channels to red, green and blue
    bounds: Array  # (2,) black and white in those, for the taught images
    side: int  # of a patch, in the image's pixels
    components: Linear
    span: int = 40  # the most patches across one view, and
    margin: int = 4  # those around it that only give context

    def planes(self, image: Image, scale: Scale, look: Look | None, folder: str | None, threads: int) -> DeepPlanes:
        """With `look`, black and white are the image's own."""
        own = self if look is None else replace(self, bounds=_bounds(self.colours, look))
        return _Viewer(own, image, scale, folder, threads).planes(self.components)


def learn_deep(
    images: Sequence[Image], looks: Sequence[Look], scale: Scale, tones: Linear, folder: str | None, threads: int
) -> tuple[Deep, list[DeepPlanes]]:
    """With the planes of the taught images."""
    colours = np.eye(3) if images[0].colour else _false_colours(tones.matrix)
    bounds = [_bounds(colours, look) for look in looks]
    side = int(np.clip(round(np.median([np.prod(image.shape[-2:]) ** 0.5 for image in images]) / ACROSS), *SIDES))
    deep = Deep(NAME, transformer(folder).digest, colours, np.mean(bounds, 0), side, tones)
    viewers = [
        _Viewer(replace(deep, bounds=own), image, scale, folder, threads)
        for image, own in zip(images, bounds, strict=True)
    ]
    tokens = np.hstack([viewer.sample(ceil(SAMPLED_VIEWS / len(viewers))) for viewer in viewers])
    axes = principal_axes(tokens, PLANES)[1].astype(float)
    deep = replace(deep, components=Linear(axes, -axes @ tokens.mean(1, dtype=float)))
    return deep, [viewer.planes(deep.components) for viewer in viewers]


def _false_colours(tones: Array) -> Array:
    """The brightness in all three, with the two main tints as red against blue and green against both."""
    return np.array([[1, 1, -0.5], [1, 0, 1], [1, -1, -0.5]])[:, : len(tones)] @ tones[:3]


def _bounds(colours: Array, look: Look) -> Array:
    black, white = np.quantile(colours @ look.channels, [TAIL, 1 - TAIL])
    return np.array([black, max(white, black + 1e-6)])


class _Viewer:
    """Shows an image to the network, slice by slice, in views of a bounded size."""

    def __init__(self, deep: Deep, image: Image, scale: Scale, folder: str | None, threads: int) -> None:
        self.deep, self.image, self.scale, self.threads, self.network = deep, image, scale, threads, transformer(folder)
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
        black, white = deep.bounds.tolist()
        picture = np.clip((Linear.of(deep.colours)(self.scale.planes(block)) - black) / (white - black), 0, 1)
        if block.valid is not None and block.valid.any():
            picture[:, ~block.valid] = picture[:, block.valid].mean()
        picture = np.moveaxis(picture.reshape(3, *block.shape[-2:]), 0, -1)
        picture = np.pad(picture, [*((0, -size % deep.side) for size in picture.shape[:2]), (0, 0)], "edge")
        size = [length // deep.side * PATCH for length in picture.shape[1::-1]]
        picture = cv2.resize(picture, size, interpolation=cv2.INTER_AREA if deep.side > PATCH else cv2.INTER_CUBIC)
        return self.network(picture, self.threads)[:, *within(view, outer)[-2:]]
