"""The map from a file's units onto 0..1, which makes every default independent of those units."""

from dataclasses import dataclass

import numpy as np

from segclust.core.image import Array, Block

TAIL = 0.001  # the share of values at each end that does not count towards the range
BULK_TAIL, WILD = 0.02, 8  # nor does a value that lies this many bulks beyond the bulk, such as an unmarked "no data"
FARTHEST = 1e6  # in ranges; keeps the square of a wild value finite in float32


@dataclass(frozen=True, eq=False)
class Scale:
    """The linear map from a file's units to about 0..1.

    Channels share one span, so distances keep their proportions.
    """

    low: Array  # (channels,) float64, which maps to 0
    span: float
    variance: float  # mean squared distance of the scaled values from their mean, tails clipped; 0 if constant

    @classmethod
    def of(cls, values: Array) -> "Scale":
        """Estimate the scale from a sample of valid pixels, (n, channels)."""
        ordered = np.sort(values.T.astype(np.result_type(values, np.float32), order="C"), axis=1)
        bottom, top = _ends(ordered, BULK_TAIL)
        fence = WILD * (top - bottom).max() or np.inf
        for tail in (TAIL, 0):
            low, high = np.clip(_ends(ordered, tail), bottom - fence, top + fence)
            if span := float((high - low).max()):
                clipped = (np.clip(ordered, low[:, None], high[:, None]) - low[:, None]) / span
                return cls(low, span, float(clipped.var(axis=1).sum()))
        return cls(low, float(np.abs(low).max()) or 1.0, 0.0)

    @property
    def common_zero(self) -> Array:
        """Where the lowest of all channels' lows lies in each. Measured from there, hues are kept."""
        return (self.low.min() - self.low) / self.span

    def planes(self, block: Block) -> Array:
        """(channels, *spatial) float32, 0 where invalid."""
        planes = self.apply(np.moveaxis(block.values, -1, 0))
        if block.valid is not None:
            np.copyto(planes, 0, where=~block.valid)
        return planes

    def apply(self, values: Array) -> Array:
        """Scale values of shape (channels, ...) into a new float32 array."""
        low = self.low.reshape(-1, *[1] * (values.ndim - 1))
        if values.dtype.kind in "iu" and values.itemsize <= 2:
            scaled = values.astype(np.float32, order="C")
            scaled -= low.astype(np.float32)
            scaled *= np.float32(1 / self.span)
            return scaled
        with np.errstate(invalid="ignore", over="ignore"):
            wide = np.subtract(values, low, order="C")  # in float64, so that a huge offset costs no digits
            wide *= 1 / self.span
        return np.clip(wide, -FARTHEST, FARTHEST, out=wide).astype(np.float32)

    def to_file(self, centres: Array) -> Array:
        """Convert (c, channels) centres from the 0..1 scale to the file's units."""
        return np.asarray(centres, float) * self.span + self.low

    def from_file(self, centres: Array) -> Array:
        return (np.asarray(centres, float) - self.low) / self.span


def _ends(ordered: Array, tail: float) -> Array:
    """(2, channels): the least and the greatest value once that share is cut from each end."""
    cut = int(tail * ordered.shape[1])
    return ordered[:, [cut, -1 - cut]].T.astype(float)
