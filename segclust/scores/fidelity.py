"""Scores that need no truth."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

DIM_SHARE = 0.1  # floats that stay below this are taken to be in small units, not to be a dark picture


@dataclass(frozen=True)
class ValueRange:
    """What an image's values span, which sets the peak of its PSNR. The ranges of its tiles add up to its own."""

    low: float = math.inf
    high: float = -math.inf
    whole: bool = True

    @classmethod
    def of(cls, values: NDArray) -> "ValueRange":
        """Find the range from valid values only, in any shape."""
        if not values.size:
            return cls()
        # The first few values nearly always show that floats are not whole.
        parts = () if values.dtype.kind != "f" else (values.flat[:256], values)
        return cls(float(values.min()), float(values.max()), all(np.all(part == np.rint(part)) for part in parts))

    def __add__(self, other: "ValueRange") -> "ValueRange":
        return ValueRange(min(self.low, other.low), max(self.high, other.high), self.whole and other.whole)

    def nominal(self, dtype: np.dtype) -> tuple[float, float]:
        """Black and white: the bit depth in use for counts, 0 and 1 for floats in that range, else the data's ends."""
        low, high = (self.low, self.high) if self.low <= self.high else (0.0, 0.0)
        if dtype.kind == "u" or (low >= 0 and (dtype.kind == "i" or (high > 1 and self.whole))):
            top = 2 ** max(8, int(high).bit_length()) - 1
            return 0.0, float(min(top, np.iinfo(dtype).max) if dtype.kind in "iu" else top)
        if low >= 0 and DIM_SHARE < high <= 1:
            return 0.0, 1.0
        return (low, high) if low < high else (min(low, 0.0), max(high, 0.0) or 1.0)

    def peak(self, dtype: np.dtype) -> float:
        black, white = self.nominal(dtype)
        return white - black


def psnr(squared_error: float, count: int, peak: float) -> float | None:
    """Peak signal-to-noise ratio in dB, from the squared error summed over `count` values (pixels x channels).

    None where it has no finite value: a perfect match, no values, or no range.
    """
    if squared_error <= 0 or count <= 0 or peak <= 0:
        return None
    return 20 * math.log10(peak) - 10 * math.log10(squared_error / count)


def entropy_bits(counts: ArrayLike) -> float:
    """Shannon entropy of the shares that `counts` make."""
    present = np.asarray(counts, dtype=np.float64)
    present = present[present > 0]
    shares = present / present.sum()
    return float(np.sum(shares * np.log2(1 / shares)))
