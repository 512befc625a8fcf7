"""Map an image's 2nd and 98th percentiles onto a stored range, as a model of format 2 with `exposure` asks."""

import numpy as np

from segclust.core.image import Array, Image
from segclust.parallel.workers import Workers
from segclust.segmentation.corrections.level_matching import Drift
from segclust.segmentation.excerpt import take_excerpt

TAIL = 0.02  # the share of an image's values that lies beyond each end of its range
PIXELS, VALUES = 2**18, 2**14


def value_range(image: Image) -> Array | None:
    """The ends of the values, (2, channels) in the file's units; None if no pixel is valid."""
    excerpt = take_excerpt([image], Workers(1), most_pixels=PIXELS)
    return np.quantile(excerpt.values(VALUES), [TAIL, 1 - TAIL], axis=0) if excerpt.size else None


def stretch_to(image: Image, usual: Array) -> Drift:
    own = value_range(image)
    own = usual if own is None else own
    spans, wanted = np.ptp(own, axis=0), np.ptp(usual, axis=0)
    gain = np.divide(spans, wanted, out=np.ones(len(spans)), where=spans * wanted > 0)
    return Drift(gain, own[0] - gain * usual[0])
