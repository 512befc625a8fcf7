"""What each feature says of a cell, and the reading of an image as such cells."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from segclust.core.image import Array, Image, Window
from segclust.features.texture import bank, glcm, hsv, wavelet
from segclust.features.texture.autocorrelation import SHARED_RIDGE
from segclust.features.texture.cells import CELL, WINDOW, Cells, pooled, pooled_valid
from segclust.features.tones import MOST_TINTS, Tones


@dataclass(frozen=True)
class Descriptor:
    describe: Callable[[Array, Array | None], Array]  # (tones, y, x) pixels and their mask to (features, y, x) cells
    tones: int | None  # how many it takes; None for the channels themselves
    halo: int  # in cells
    ridge: float = SHARED_RIDGE  # the share of the total variance that counts as noise in every feature


def _mean_tones(tones: Array, valid: Array | None) -> Array:
    return np.array([pooled(tone, CELL, valid) for tone in tones])


DESCRIPTORS = {
    "gray": Descriptor(_mean_tones, 1, 0),  # these two are features of pixels; their cells serve to count regions
    "color": Descriptor(_mean_tones, 1 + MOST_TINTS, 0),
    # A rare colour is absent from most windows, so it has no noise; it must not outweigh the common ones for that.
    "hsv": Descriptor(hsv.describe, None, WINDOW // 2, ridge=0.05),
    "glcm": Descriptor(glcm.describe, 1, WINDOW // 2 + 1),
    "wavelet": Descriptor(wavelet.describe, 1, wavelet.HALO),
    "texture": Descriptor(bank.describe, 1 + MOST_TINTS, bank.HALO),
}


@dataclass(frozen=True, eq=False)
class CellReader:
    descriptor: Descriptor
    tones: Tones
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
        planes, valid = self.tones.read(image, window, self.descriptor.tones)
        np.clip(planes, -self.overshoot, 1 + self.overshoot, out=planes)
        slices = np.ndindex(planes.shape[1:-2])
        return (self._cells(planes[:, *z], None if valid is None else valid[z]) for z in slices), valid

    def _cells(self, planes: Array, valid: Array | None) -> Cells:
        padding = [(0, -size % self.side) for size in planes.shape[1:]]
        if np.any(padding):  # the image ends inside a cell
            valid = np.pad(np.ones(planes.shape[1:], bool) if valid is None else valid, padding)
            planes = np.pad(planes, [(0, 0), *padding])
        weight = None if valid is None else pooled(valid, self.side)
        if self.shrink > 1:
            planes = np.array([pooled(plane, self.shrink, valid) for plane in planes])
            valid = pooled_valid(valid, self.shrink)
        described = self.descriptor.describe(planes, valid)
        return Cells(described, np.ones_like(described[0]) if weight is None else weight)
