"""Distances, connected parts and borders of masks and label images, in 2-D and 3-D."""

import cv2
import numpy as np
from scipy import ndimage
from skimage.measure import label

from segclust.core.image import Array
from segclust.objects.canvas import beside
from segclust.objects.shapes import runs
from segclust.superpixels.watershed import strides_of


def distance_map(inside: Array, spacing: Array) -> Array:
    """The Euclidean distance to the background. What lies beyond the array is not background."""
    if inside.all():
        return np.full(inside.shape, max(inside.shape), np.float32)
    if not np.isclose(spacing[-1], spacing[-2], rtol=0.02):
        return ndimage.distance_transform_edt(inside, spacing).astype(np.float32)
    planes = np.ascontiguousarray(inside).view(np.uint8).reshape(-1, *inside.shape[-2:])
    flat = np.stack([cv2.distanceTransform(plane, cv2.DIST_L2, cv2.DIST_MASK_PRECISE) for plane in planes])
    # The squares are whole numbers. OpenCV's last digit varies from call to call.
    flat = np.rint(np.square(np.minimum(flat, 1e6))) * np.float32(spacing[-1] ** 2)
    squares = flat.copy()
    for apart in range(1, len(flat)):  # several times faster than SciPy
        if (rise := np.float32(apart * spacing[0]) ** 2) >= squares.max():
            break
        np.minimum(squares[apart:], flat[:-apart] + rise, out=squares[apart:])
        np.minimum(squares[:-apart], flat[apart:] + rise, out=squares[:-apart])
    return np.sqrt(squares).reshape(inside.shape)


def connected(inside: Array) -> Array:
    """Numbers for the parts that hang together through the pixels' sides."""
    if inside.ndim == 2:
        return cv2.connectedComponents(np.ascontiguousarray(inside).view(np.uint8), connectivity=4)[1]
    return ndimage.label(inside)[0]


def faces(pieces: Array, spacing: Array) -> tuple[Array, Array, Array]:
    """Every pixel face between different numbers: the flat positions on its two sides, and its length or area."""
    ones, others, sizes = [], [], []
    for axis, stride in enumerate(strides_of(pieces.shape)):
        differs = np.zeros(pieces.shape, bool)
        before, after = ((slice(None),) * axis + (side,) for side in (slice(-1), slice(1, None)))
        np.not_equal(pieces[before], pieces[after], out=differs[before])
        ones.append(np.flatnonzero(differs))
        others.append(ones[-1] + stride)
        sizes.append(np.full(len(ones[-1]), spacing.prod() / spacing[axis]))
    return np.hstack(ones), np.hstack(others), np.hstack(sizes)


def grown_over(pieces: Array, left: Array) -> Array:
    """The pixels that are `left` join the nearest piece that they can reach through each other, if there is one."""
    framed, is_left = np.pad(pieces * ~left, 1), np.pad(left, 1).ravel()
    flat, strides = framed.ravel(), strides_of(framed.shape)
    steps, front = np.hstack([strides, -strides]), np.flatnonzero(is_left)
    while len(front):
        reached = np.max([flat[front + step] for step in steps], axis=0)
        front = front[reached > 0]
        flat[front], is_left[front] = reached[reached > 0], False
        around = (front[:, None] + steps).ravel()
        front = np.unique(around[is_left[around]])
    return np.ascontiguousarray(beside(framed))


def made_connected(pieces: Array) -> Array:
    """Make every piece connected.

    Each piece keeps its largest part. Its other parts join their neighbours, or else become pieces of their own.
    """
    parts, count = label(pieces, connectivity=1, return_num=True)
    firsts, lengths = runs(parts)
    sizes, owner = np.bincount(parts.ravel()[firsts], lengths, count + 1), np.zeros(count + 1, int)
    owner[parts.ravel()[firsts]] = pieces.ravel()[firsts]
    largest = np.zeros(owner.max() + 1)
    np.maximum.at(largest, owner, sizes)
    if not (is_loose := sizes < largest[owner]).any():
        return pieces
    return covering(pieces, is_loose.take(parts))


def covering(pieces: Array, left: Array) -> Array:
    """As `grown_over`, and each connected part that reaches no piece becomes one."""
    grown = grown_over(pieces, left)
    if (alone := left & (grown == 0)).any():
        grown[alone] = connected(alone)[alone] + grown.max()
    return grown
