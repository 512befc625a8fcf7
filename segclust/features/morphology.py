"""Grey-level morphological reconstruction, which is not local."""

import numpy as np

from segclust.image import Array


def levelled(plane: Array, window: int, valid: Array | None = None) -> Array:
    """Open and then close by reconstruction: what is smaller than the window goes, and other edges stay put."""
    from scipy import ndimage
    from skimage.morphology import reconstruction

    def opened(values: Array) -> Array:
        if valid is None:
            return reconstruction(ndimage.minimum_filter(values, window), values)
        eroded = ndimage.minimum_filter(np.where(valid, values, values[valid].max()), window)
        floor = values[valid].min()  # nothing spreads through an invalid pixel
        return reconstruction(np.where(valid, eroded, floor), np.where(valid, values, floor))

    if valid is not None and not valid.any():
        return plane
    values = plane.astype(np.result_type(plane, np.float32))
    return (-opened(-opened(values))).astype(plane.dtype)
