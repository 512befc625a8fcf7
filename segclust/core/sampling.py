"""Even samples that need no random numbers."""

from functools import lru_cache

import numpy as np

from segclust.core.image import Array

GOLDEN = (5**0.5 - 1) / 2


@lru_cache(maxsize=16)
def spread(total: int, count: int, draw: int = 0) -> Array:
    """`count` of range(total), one from each equal stretch, placed so that no stripe pattern can line up with them.

    Each `draw` gives other places.
    """
    chosen = np.arange(min(total, count))
    if total > count:
        edges = np.arange(count + 1) * total // count
        turns = chosen * GOLDEN + draw * 2**0.5
        chosen = edges[:-1] + ((turns - np.floor(turns)) * np.diff(edges)).astype(int)
    chosen.flags.writeable = False
    return chosen
