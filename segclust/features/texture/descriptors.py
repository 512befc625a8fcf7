"""What each feature says of a cell, and the reading of an image as such cells."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from segclust.core.image import Array, Image, Window
from segclust.features.filters import shrunk, shrunk_valid
from segclust.features.mixer import MOST_CHROMAS, ChannelMixer
from segclust.features.texture.autocorrelation import SHARED_RIDGE
from segclust.features.texture.cells import CELL, Cells


@dataclass(frozen=True)
class Descriptor:
    describe: Callable[[Array, Array | None], Array]  # (n, y, x) pixels and their mask to (features, y, x) cells
    mixtures: int | None  # how many mixtures of the channels it takes; None for the channels themselves
    halo: int  # in cells
    ridge: float = SHARED_RIDGE  # the share of the total variance that counts as noise in every feature


def cell_means(planes: Array, valid: Array | None) -> Array:
    """The mean of each of (n, y, x) planes in each cell."""
    return np.array([shrunk(plane, (CELL, CELL), valid) for plane in planes])


MEAN_BRIGHTNESS = Descriptor(cell_means, mixtures=1, halo=0)
MEAN_COLOUR = Descriptor(cell_means, mixtures=1 + MOST_CHROMAS, halo=0)


@dataclass(frozen=True, eq=False)
class CellReader:
    descriptor: Descriptor
    mixer: ChannelMixer
    shrink: int = 1  # the image is first made this many times smaller
    overshoot: float = 0.25  # of the range; a value further out is a hot pixel, which must not swamp its window

    @property
    def side(self) -> int:
        """A cell's side in the image's pixels."""
        return CELL * self.shrink

    def surroundings(self, window: Window, shape: tuple[int, ...], margin: int = 0) -> Window:
        """The whole cells that `window` touches in y and x, with the descriptor's halo and `margin` more."""
        side, halo = self.side, self.descriptor.halo + margin
        return window[:-2] + tuple(
            slice(max(s.start // side - halo, 0) * side, min(((s.stop - 1) // side + 1 + halo) * side, size))
            for s, size in zip(window[-2:], shape[-2:], strict=True)
        )

    def read(self, image: Image, window: Window) -> tuple[Iterator[Cells], Array | None]:
        """The cells of each slice of a window that starts on a cell's corner, and its valid pixels."""
        planes, valid = self.mixer.read(image, window, self.descriptor.mixtures)
        np.clip(planes, -self.overshoot, 1 + self.overshoot, out=planes)
        slices = np.ndindex(planes.shape[1:-2])
        return (self._cells(planes[:, *z], None if valid is None else valid[z]) for z in slices), valid

    def _cells(self, planes: Array, valid: Array | None) -> Cells:
        padding = [(0, -size % self.side) for size in planes.shape[1:]]
        if np.any(padding):  # the image ends inside a cell
            valid = np.pad(np.ones(planes.shape[1:], bool) if valid is None else valid, padding)
            planes = np.pad(planes, [(0, 0), *padding])
        weight = None if valid is None else shrunk(valid, (self.side, self.side))
        if self.shrink > 1:
            planes = np.array([shrunk(plane, [self.shrink] * 2, valid) for plane in planes])
            valid = shrunk_valid(valid, [self.shrink] * 2)
        described = self.descriptor.describe(planes, valid)
        return Cells(described, np.ones_like(described[0]) if weight is None else weight)
