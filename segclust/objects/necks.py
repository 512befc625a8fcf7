"""A foreground cut at its necks: a watershed of the distance map, less the cuts at which it hardly narrows."""

from itertools import product

import cv2
import numpy as np
from scipy import ndimage
from skimage.measure import label

from segclust.core.image import Array
from segclust.features.filters import gaussian
from segclust.objects.canvas import beside
from segclust.objects.shapes import runs

NECK = 0.95  # a cut stays if it is narrower than this share of both sides, by some pixels of slack
CRUMB = 0.1  # of its piece: a smaller loose bit that touches nothing is no object
STRIDE = 4  # pixels a step uphill; steps to the next pixel would bend every cut towards the grid's directions


def depth_of(inside: Array, spacing: Array) -> Array:
    """The distance to the background. What lies beyond the array is not background."""
    if inside.all():
        return np.full(inside.shape, max(inside.shape), np.float32)
    if not np.isclose(spacing[-1], spacing[-2], rtol=0.02):
        return ndimage.distance_transform_edt(inside, spacing).astype(np.float32)
    planes = inside.view(np.uint8).reshape(-1, *inside.shape[-2:])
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
        return cv2.connectedComponents(inside.view(np.uint8), connectivity=4)[1]
    return ndimage.label(inside)[0]


def borders(pieces: Array) -> tuple[Array, Array]:
    """The flat positions on the two sides of every pixel face between different numbers."""
    found = []
    for axis, stride in enumerate(_strides(pieces.shape)):
        differs = np.zeros(pieces.shape, bool)
        before, after = ((slice(None),) * axis + (side,) for side in (slice(-1), slice(1, None)))
        np.not_equal(pieces[before], pieces[after], out=differs[before])
        found.append(np.flatnonzero(differs) + np.array([[0], [stride]]))
    one, other = np.hstack(found)
    return one, other


def cut_at_necks(inside: Array, depth: Array, spacing: Array, widest: float, slack: float) -> Array:
    """Numbers for the pieces. No neck counts that is deeper than `widest`."""
    basins, peaks = _basins(inside, depth, spacing)
    one, other = borders(basins)
    flat, depths = basins.ravel(), depth.ravel()
    touching = (flat[one] > 0) & (flat[other] > 0)
    one, other = one[touching], other[touching]
    saddles = np.maximum(depths[one], depths[other])
    order = np.argsort(saddles, kind="stable")
    pairs, saddles = np.array([flat[one[order]], flat[other[order]]]), saddles[order]
    rank = np.argsort(np.argsort(peaks, kind="stable"))
    owner = np.arange(len(peaks))
    while True:
        lower, higher = np.where(rank[pairs[0]] < rank[pairs[1]], pairs, pairs[::-1])
        shallow = np.flatnonzero(saddles + slack > NECK * np.minimum(peaks[lower], widest))
        if not len(shallow):
            break
        widest_neck = np.full(len(peaks), -1)
        np.maximum.at(widest_neck, lower[shallow], shallow)
        into = _ends(np.where(widest_neck < 0, np.arange(len(peaks)), higher[widest_neck]))
        owner, pairs = into[owner], into[pairs]
        apart = pairs[0] != pairs[1]
        pairs, saddles = pairs[:, apart], saddles[apart]
    left = owner == np.arange(len(owner))
    return (np.cumsum(left, dtype=np.int32) - 1)[owner].take(basins)


def grown_over(pieces: Array, left: Array, keep_crumbs: bool = False) -> Array:
    """The pixels that are `left` join the nearest piece that they can reach. So do the loose bits of a piece."""
    parts, count = label(pieces, connectivity=1, return_num=True)
    firsts, lengths = runs(parts)
    sizes, owner = np.bincount(parts.ravel()[firsts], lengths, count + 1), np.zeros(count + 1, int)
    owner[parts.ravel()[firsts]] = pieces.ravel()[firsts]
    largest = np.zeros(owner.max() + 1)
    np.maximum.at(largest, owner, sizes)
    loose = left | (sizes < largest[owner]).take(parts)
    framed, at = np.pad(pieces * ~loose, 1), np.flatnonzero(np.pad(loose, 1))
    flat, strides = framed.ravel(), _strides(framed.shape)
    unreached = pieces[loose] * (keep_crumbs | (sizes > CRUMB * largest[owner]))[parts[loose]]
    while len(at):
        flat[at] = reached = np.max([flat[at + step] for step in (*strides, *-strides)], axis=0)
        if not reached.any():
            flat[at] = unreached
            break
        at, unreached = at[reached == 0], unreached[reached == 0]
    return beside(framed)


def _basins(inside: Array, depth: Array, spacing: Array) -> tuple[Array, Array]:
    """Every pixel walks uphill, and those that reach the same peak are one basin."""
    smooth = np.pad(gaussian(depth, list(1 / spacing)), STRIDE, mode="edge")
    framed = np.pad(inside, STRIDE)
    at, strides = np.flatnonzero(framed), _strides(framed.shape)
    heights, depths = smooth.ravel(), depth[inside]
    slopes = [(heights[at + s] - heights[at - s]) / np.float32(size) for s, size in zip(strides, spacing, strict=True)]
    reach = np.minimum(depths, STRIDE) / np.maximum(np.sqrt(sum(slope * slope for slope in slopes)), 1e-6)
    target = at.copy()
    for slope, stride, size in zip(slopes, strides, spacing, strict=True):
        target += np.rint(slope * reach / np.float32(size)).astype(int) * stride
    heights[~framed.ravel()] = -1
    stuck = np.flatnonzero(heights[target] <= heights[at])
    target[stuck] = _highest_neighbour(heights, at[stuck], strides)

    index = np.empty(framed.size, np.int32)
    index[at] = np.arange(len(at), dtype=np.int32)
    number = np.cumsum(target == at, dtype=np.int32).take(_ends(index[target]))
    basins, peaks = np.zeros(inside.shape, np.int32), np.zeros(number.max(initial=0) + 1, np.float32)
    basins[inside] = number
    np.maximum.at(peaks, number, depths)
    return basins, peaks


def _highest_neighbour(heights: Array, at: Array, strides: Array) -> Array:
    """Of equals the last, so that a plateau drains one way."""
    best, highest = at.copy(), np.full(len(at), -1, np.float32)
    for offset in np.array(list(product((-1, 0, 1), repeat=len(strides)))) @ strides:
        height = heights[at + offset]
        np.copyto(best, at + offset, where=height >= highest)
        np.maximum(highest, height, out=highest)
    return best


def _ends(following: Array) -> Array:
    """Where each chain of pointers ends."""
    while not np.array_equal(further := following.take(following), following):
        following = further
    return following


def _strides(shape: tuple[int, ...]) -> Array:
    return np.cumprod([1, *shape[:0:-1]])[::-1]
