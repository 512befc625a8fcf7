"""Whether two datasets lie on one grid, and how to turn one so that they do."""

from itertools import product

import numpy as np

from segclust.io.dataset import Dataset, Turn

ALIGNED = 0.1  # pixels by which two grids may differ, as headers round their numbers
SAME_SIZE = 0.01  # the share by which pixel sizes may differ


def misalignment(one: Dataset, other: Dataset) -> float:
    """How far apart the two grids' corners lie, in pixels. A file that is placed nowhere fits anywhere."""
    own, wanted = one.affine, other.affine
    if own is None or wanted is None or len(own) != len(wanted):
        return 0
    if len(own) == 2:  # a map has no depth, so only rows and columns are placed
        own, wanted = own[:, -3:], wanted[:, -3:]
    if own.shape != wanted.shape:
        return 0
    corners = np.array(list(product(*((-0.5, length - 0.5) for length in other.shape[1 - own.shape[1] :]), [1]))).T
    return float(np.abs(np.linalg.pinv(wanted[:, :-1]) @ (own - wanted) @ corners).max())


def same_pixel_size(one: Dataset, other: Dataset) -> bool:
    if one.scale is None or other.scale is None or one.scale == other.scale:
        return True
    sizes = one.scale.to(other.scale.unit).sizes
    return all(abs(sizes[axis] / other.scale.sizes[axis] - 1) <= SAME_SIZE for axis in "XY")


def turn_onto(one: Dataset, other: Dataset) -> Turn | None:
    """The swaps and flips that give the axes of `one` the directions of those of `other`, if both lie in space."""
    if one.affine is None or other.affine is None or len(one.affine) < 3 or one.affine.shape != other.affine.shape:
        return None
    steps = np.rint(np.linalg.pinv(other.affine[:, :-1]) @ one.affine[:, :-1])
    if not np.array_equal(steps @ steps.T, np.eye(len(steps))):
        return None
    return tuple((int(np.abs(row).argmax()), bool(row.sum() < 0)) for row in steps)
