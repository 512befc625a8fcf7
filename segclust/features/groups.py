"""The planes that one name in `--features` stands for, once they have been fitted."""

from dataclasses import dataclass

import numpy as np

from segclust.core.classwise import softmax
from segclust.core.image import Array, Image, Window
from segclust.core.tiles import GRID, extent, grown, within
from segclust.features.mixer import ChannelMixer
from segclust.features.steps import Linear, Step, run_steps, total_halo
from segclust.features.table import FEATURES
from segclust.features.texture.autocorrelation import WIDEST
from segclust.features.texture.cells import CELL, Cells, bell, enlarged
from segclust.features.texture.descriptors import CellReader, Descriptor
from segclust.features.texture.voting import Voting


@dataclass(frozen=True, eq=False)
class PixelGroup:
    """The pixels' own brightness or channels."""

    name: str
    gain: float  # the group's weight, over its standard deviation

    @property
    def reach(self) -> int:
        return 0

    def count(self, channels: int) -> int:
        return FEATURES[self.name].mixtures or channels

    def read(self, image: Image, window: Window, mixer: ChannelMixer) -> tuple[Array, Array | None]:
        planes, valid = mixer.read(image, window, FEATURES[self.name].mixtures)
        return planes * np.float32(self.gain), valid


@dataclass(frozen=True, eq=False)
class StepGroup:
    """What some steps make of the channels. They look along y and x only."""

    name: str
    gain: float
    steps: tuple[Step, ...]

    @property
    def reach(self) -> int:
        return int(np.max(total_halo(self.steps)))

    def count(self, channels: int) -> int:
        return next((len(step.matrix) for step in reversed(self.steps) if isinstance(step, Linear)), channels)

    def read(self, image: Image, window: Window, mixer: ChannelMixer) -> tuple[Array, Array | None]:
        outer = grown(window, (0, self.reach, self.reach)[-len(window) :], image.shape)
        if self.reach:
            outer = (*outer[:-2], *(slice(side.start // GRID * GRID, side.stop) for side in outer[-2:]))
        planes, valid = mixer.read(image, outer, None)
        core = within(window, outer)
        planes = run_steps(self.steps, planes, valid)[:, *core] * np.float32(self.gain)
        return planes, None if valid is None else valid[core]


@dataclass(frozen=True, eq=False)
class CellGroup:
    """A linear map of a descriptor's cells, interpolated to the pixels."""

    name: str
    gain: float
    matrix: Array  # (planes, the descriptor's features)
    offsets: Array  # (planes,)
    shrink: int = 1
    voting: Voting | None = None  # if the map gives the log-likelihoods of textures; the planes are then probabilities
    sigma: float = WIDEST  # otherwise, of the blur that follows the map, in cells
    overshoot: float = CellReader.overshoot

    @property
    def reach(self) -> int:
        """How far away, in y and x, a pixel can affect another's features."""
        descriptor: Descriptor = FEATURES[self.name].load()
        return (descriptor.halo + self._margin + 1) * CELL * self.shrink

    @property
    def _margin(self) -> int:
        """The cells that are needed beyond the descriptor's own halo; the last is for interpolation."""
        return (self.voting.halo if self.voting else len(bell(self.sigma)) // 2) + 1

    def count(self, channels: int) -> int:
        return len(self.matrix)

    def read(self, image: Image, window: Window, mixer: ChannelMixer) -> tuple[Array, Array | None]:
        reader = CellReader(FEATURES[self.name].load(), mixer, self.shrink, self.overshoot)
        outer = reader.surroundings(window, image.shape, self._margin)
        slices, valid = reader.read(image, outer)
        core = within(window, outer)
        planes = np.empty((len(self.matrix), *extent(window)), np.float32)
        for z, cells in zip(np.ndindex(extent(window)[:-2]), slices, strict=True):
            planes[:, *z] = self._pixels(cells.projected(self.matrix, self.offsets), reader.side, core[-2:])
        planes *= np.float32(self.gain)
        return planes, None if valid is None else valid[core]

    def _pixels(self, cells: Cells, side: int, window: Window) -> Array:
        if self.voting:  # probabilities come last, so that a border is sharper than a cell
            return softmax(enlarged(self.voting(cells), side, window))
        return enlarged(cells.smoothed(bell(self.sigma)).planes, side, window)


Group = PixelGroup | StepGroup | CellGroup
