"""Statistics of the grey-level co-occurrence matrix (Haralick 1973): 16 levels, distance 1, four angles."""

import numpy as np

from segclust.core.image import Array
from segclust.features.reconstruction import overlap
from segclust.features.texture.cells import WINDOW, window_counts
from segclust.features.texture.descriptors import Descriptor

LEVELS = 16
OFFSETS = ((0, 1), (-1, 1), (-1, 0), (-1, -1))
STATISTICS = ("contrast", "energy", "entropy", "correlation")  # energy is the angular second moment

_PAIRS = LEVELS * LEVELS  # also the code of "no pair here"


def grey_levels(grey: Array) -> Array:
    """Grey values on 0..255 as uint8 levels 0..15."""
    # The margin keeps a value that lies on an edge from falling a level through float32 rounding.
    return np.clip(grey * np.float32(LEVELS / 256) + np.float32(1e-5), 0, LEVELS - 1).astype(np.uint8)


def picture_statistics(levels: Array, valid: Array | None = None) -> Array:
    """(OFFSETS, STATISTICS) of a whole 2-D picture of levels, over its pairs of valid pixels. Entropy is in bits."""
    counts = [np.bincount(_pair_codes(levels, valid, offset).ravel(), minlength=_PAIRS)[:_PAIRS] for offset in OFFSETS]
    return _statistics(np.array(counts, np.float64).T, np.arange(_PAIRS)).T


def window_statistics(levels: Array, valid: Array | None = None) -> Array:
    """(OFFSETS, STATISTICS, y, x) for the window round each cell, over the pairs that start in that window."""
    statistics = []
    for offset in OFFSETS:
        pairs, counts = window_counts(_pair_codes(levels, valid, offset), _PAIRS)
        statistics.append(_statistics(counts, pairs))
    return np.array(statistics, np.float32)


def describe(planes: Array, valid: Array | None) -> Array:
    """The window statistics of the brightness, bent so that all have about the same spread at any value."""
    contrast, energy, entropy, correlation = window_statistics(grey_levels(255 * planes[0]), valid).swapaxes(0, 1)
    return np.concatenate([contrast**0.25, np.sqrt(energy), entropy / 4, correlation])


def _pair_codes(levels: Array, valid: Array | None, offset: tuple[int, ...]) -> Array:
    """At each pixel, the code of the unordered pair of its level and that of the pixel `offset` away."""
    here, there = overlap(levels.shape, offset)
    codes = np.full(levels.shape, _PAIRS, np.uint16)
    codes[here] = np.minimum(levels[here], levels[there]) * LEVELS + np.maximum(levels[here], levels[there])
    if valid is not None:
        codes[here][~(valid[here] & valid[there])] = _PAIRS
    return codes


def _statistics(counts: Array, pairs: Array) -> Array:
    """(STATISTICS, ...) from (pairs, ...) counts of the unordered pairs whose codes are `pairs`."""
    low, high = np.divmod(pairs, LEVELS)
    mirrored = low != high  # such a pair's count is split between two entries of the symmetric matrix
    terms = np.array([np.ones_like(low), (high - low) ** 2, low + high, low**2 + high**2, mirrored], counts.dtype)
    # A window's sums are whole numbers, exact in float32; the variance then needs float64.
    sums = np.tensordot(terms, counts, 1).astype(np.float64)
    total = np.maximum(sums[0], 1)
    contrast, both_levels, both_squares, mirrored_share = sums[1:] / total
    variance = both_squares / 2 - (both_levels / 2) ** 2
    correlation = 1 - contrast / np.maximum(2 * variance, 1e-12)
    energy = np.tensordot(1 - terms[-1] / 2, counts**2, 1) / total**2
    entropy = np.log2(total) - (counts * np.log2(np.maximum(counts, 1))).sum(axis=0) / total + mirrored_share
    return np.array([contrast, energy, entropy, correlation])


DESCRIPTOR = Descriptor(describe, mixtures=1, halo=WINDOW // 2 + 1)
