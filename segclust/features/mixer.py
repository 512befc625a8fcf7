"""A file's channels on a 0..1 scale, and the few mixtures of them in which texture is looked for."""

from dataclasses import dataclass
from math import prod

import numpy as np

from segclust.clustering.pca import principal_axes
from segclust.core.image import LUMA, Array, Image, Window
from segclust.core.scale import Scale
from segclust.core.tiles import extent

MOST_CHROMAS = 2
FAINTEST_CHROMA = 1e-3  # a standard deviation, on the 0..1 scale
VALUES_AT_ONCE = 2**22


@dataclass(frozen=True, eq=False)
class ChannelMixer:
    """Scales the channels, and mixes them into luminance and the principal axes of chroma."""

    low: float  # the file's values `low` and `low + span` map to 0 and 1, in every channel, which keeps hues
    span: float
    mixtures: Array  # (mixtures, channels): the brightness, then the main ways in which the channels depart from it

    @classmethod
    def of(cls, values: Array, colour: bool) -> "ChannelMixer":
        """Fit to a sample of valid pixels, (n, channels)."""
        scale, channels = Scale.of(values.reshape(-1, 1)), values.shape[1]
        brightness = LUMA.astype(float) if colour else np.full(channels, 1 / channels)
        scaled = np.clip(scale.apply(values.T), 0, 1)
        variances, axes = principal_axes(scaled - brightness @ scaled, MOST_CHROMAS)
        main = axes[variances > FAINTEST_CHROMA**2]
        return cls(
            float(scale.low[0]), scale.span, np.vstack([brightness, main - main.sum(1, keepdims=True) * brightness])
        )

    @property
    def scale(self) -> Scale:
        return Scale(np.array([self.low]), self.span, 0)

    def mix(self, scaled: Array, count: int | None) -> Array:
        """The first `count` mixtures of (channels, ...) values on the 0..1 scale; None keeps the channels."""
        if count is None or len(scaled) == 1:
            return scaled
        return np.tensordot(self.mixtures[:count].astype(np.float32), scaled, 1)

    def read(self, image: Image, window: Window, count: int | None) -> tuple[Array, Array | None]:
        """A new (mixtures, *spatial) array as `mix` gives it, 0 where invalid, and the valid pixels."""
        # In strips, so that the hundreds of bands of a cube are never all held for a window and its halo.
        *slices, rows, columns = window
        height = max(1, VALUES_AT_ONCE // (image.channels * prod(extent((*slices, columns)))))
        strips, masks = [], []
        for top in range(rows.start, rows.stop, height):
            block = image.read((*slices, slice(top, min(top + height, rows.stop)), columns))
            strips.append(self.mix(self.scale.planes(block), count))
            masks.append(np.ones(block.shape, bool) if block.valid is None else block.valid)
        valid = np.concatenate(masks, axis=-2)
        return np.concatenate(strips, axis=-2), None if valid.all() else valid
