"""Scores that need no truth."""

import math

import numpy as np
from numpy.typing import ArrayLike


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
