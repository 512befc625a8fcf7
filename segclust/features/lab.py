"""CIE Lab from RGB in any units."""

import cv2
import numpy as np

from segclust.core.image import Array
from segclust.core.scale import Scale

WHITE = 100  # Lab's lightness


def lab_colours(values: Array, scale: Scale) -> Array:
    """Convert to CIELAB from (..., 3) float32 on the 0..1 scale.

    The channels get one black and one white again, which keeps hues.
    """
    offsets = ((scale.low - scale.low.min()) / scale.span).astype(np.float32)
    rgb = np.clip((values + offsets) / (1 + offsets.max()), 0, 1)
    return cv2.cvtColor(rgb.reshape(-1, values.shape[-2], 3), cv2.COLOR_RGB2Lab).reshape(values.shape)
