"""Statistics of the grey-level co-occurrence matrix (Haralick 1973): 16 levels, distance 1, four angles."""

import numpy as np

from segclust.image import Array

LEVELS = 16
OFFSETS = ((0, 1), (-1, 1), (-1, 0), (-1, -1))
STATISTICS = ("contrast", "energy", "entropy", "correlation")  # energy is the angular second moment
LUMA = np.array([0.299, 0.587, 0.114], np.float32)

_PAIRS = LEVELS * LEVELS  # also the code of "no pair here"


def grey_levels(grey: Array) -> Array:
    """Grey values on 0..255 as uint8 levels 0..15."""
    # The margin keeps a value that lies on an edge from falling a level through float32 rounding.
    return np.clip(grey * np.float32(LEVELS / 256) + np.float32(1e-5), 0, LEVELS - 1).astype(np.uint8)


def picture_statistics(levels: Array, valid: Array | None = None) -> Array:
    """(OFFSETS, STATISTICS) of a whole 2-D picture of levels, over its pairs of valid pixels. Entropy is in bits."""
    counts = [np.bincount(_pair_codes(levels, valid, offset).ravel(), minlength=_PAIRS)[:_PAIRS] for offset in OFFSETS]
    return _statistics(np.array(counts, np.float64), np.arange(_PAIRS))


def _pair_codes(levels: Array, valid: Array | None, offset: tuple[int, ...]) -> Array:
    """At each pixel, the code of the unordered pair of its level and that of the pixel `offset` away."""
    here = tuple(slice(max(-step, 0), size - max(step, 0)) for step, size in zip(offset, levels.shape, strict=True))
    there = tuple(slice(max(step, 0), size - max(-step, 0)) for step, size in zip(offset, levels.shape, strict=True))
    codes = np.full(levels.shape, _PAIRS, np.uint16)
    codes[here] = np.minimum(levels[here], levels[there]) * LEVELS + np.maximum(levels[here], levels[there])
    if valid is not None:
        codes[here][~(valid[here] & valid[there])] = _PAIRS
    return codes


def _statistics(counts: Array, pairs: Array) -> Array:
    """(..., STATISTICS) from (..., pairs) counts of the unordered pairs whose codes are `pairs`."""
    low, high = np.array(np.divmod(pairs, LEVELS), counts.dtype)
    cells = np.where(low == high, 1, 2).astype(counts.dtype)  # of the symmetric matrix, which share a pair's count
    shares = counts / np.maximum(counts.sum(axis=-1, keepdims=True), 1)
    contrast = shares @ (high - low) ** 2
    variance = shares @ ((low**2 + high**2) / 2) - (shares @ ((low + high) / 2)) ** 2
    correlation = 1 - contrast / np.maximum(2 * variance, contrast / 2 + 1e-12)
    entropy = shares @ np.log2(cells) - (shares * np.log2(np.maximum(shares, 1e-12))).sum(axis=-1)
    return np.stack([contrast, shares**2 @ (1 / cells), entropy, correlation], axis=-1)
