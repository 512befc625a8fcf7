"""Convex hulls of many objects at once. As in scikit-image, a hull passes through the middles of the pixels' sides."""

import numpy as np

from segclust.core.image import Array

FACETS_AT_ONCE = 1 << 20  # times the rows of voxels that are tested against them


def group_starts(*keys: Array) -> Array:
    """Where each stretch of equal keys begins."""
    new = np.zeros(len(keys[0]), bool)
    new[:1] = True
    for key in keys:
        new[1:] |= key[1:] != key[:-1]
    return np.flatnonzero(new)


def counted_up(starts: Array, lengths: Array) -> Array:
    """The ranges that begin at `starts`, one after the other."""
    return np.repeat(starts - np.cumsum(lengths) + lengths, lengths) + np.arange(lengths.sum())


def hull_pixels(runs: Array, lengths: Array) -> Array:
    """The pixels that may span a hull, from runs (number, *position of the first pixel) in rising order."""
    lines = group_starts(*runs.T[:-1])
    left, right = runs[lines], runs[lines]
    right[:, -1] = np.maximum.reduceat(runs[:, -1] + lengths - 1, lines)
    plane = np.zeros(len(lines), int)
    plane[group_starts(*left.T[:-2])] = 1
    plane = plane.cumsum()
    return np.vstack([left[_chain(plane, *left.T[-2:])], right[_chain(plane, right[:, -2], -right[:, -1])]])


def hull_sizes(pixels: Array) -> Array:
    """How many pixels each object's hull holds, from rows of (number, *position) in the order of the numbers."""
    starts = group_starts(pixels[:, 0])
    if pixels.shape[1] == 4:
        return np.array([_voxels_in_hull(own) for own in np.split(pixels[:, 1:], starts[1:])])
    y = pixels[:, 1].astype(np.int64)
    top = np.minimum.reduceat(y, starts)
    heights = np.maximum.reduceat(y, starts) - top + 1
    # In half pixels, with the objects stacked below each other and a row between them.
    origins = np.cumsum(heights + 1) - heights
    owner = np.repeat(np.arange(len(starts)), np.diff(starts, append=len(y)))
    y = (2 * (y + (origins - top)[owner])[:, None] + [-1, 0, 1]).ravel()
    order = np.argsort(y, kind="stable")
    lines = group_starts(y[order])
    y, owner, rows = y[order[lines]], owner[order[lines] // 3], 2 * counted_up(origins, heights)
    widths = np.ones(len(rows))
    for sign in (2, -2):
        x = np.minimum.reduceat((sign * pixels[:, 2:] - [0, 1, 0]).ravel()[order], lines)
        chain = _chain(owner, y, x)
        widths -= np.ceil(np.interp(rows, y[chain], x[chain]) / 2 - 1e-7)
    return np.add.reduceat(widths, np.cumsum(heights) - heights)


def _chain(group: Array, y: Array, x: Array) -> Array:
    """Which points make the left side of their group's hull. `y` rises within a group."""
    kept, active = np.ones(len(y), bool), np.arange(len(y))
    while len(active) > 2:
        own, down, right = group[active], np.diff(y[active]).astype(np.int64), np.diff(x[active])
        hollow = np.flatnonzero((own[:-2] == own[2:]) & (right[:-1] * down[1:] >= right[1:] * down[:-1])) + 1
        kept[active[hollow]] = False
        changed = np.zeros(own[-1] + 1, bool)
        changed[own[hollow]] = True
        active = active[changed[own] & kept[active]]
    return np.flatnonzero(kept)


def _voxels_in_hull(voxels: Array) -> int:
    from scipy.spatial import ConvexHull

    voxels = voxels - voxels.min(axis=0)
    faces = (voxels[:, None] + np.vstack([np.eye(3), -np.eye(3)]) / 2).reshape(-1, 3)
    facets = ConvexHull(faces).equations
    slope = np.where(np.abs(facets[:, 2]) < 1e-12, 1e-12, facets[:, 2])
    rows = np.indices(voxels.max(axis=0)[:2] + 1).reshape(2, -1).T
    count = 0
    for some in np.array_split(rows, 1 + len(rows) * len(facets) // FACETS_AT_ONCE):
        crossing = (1e-7 - facets[:, 3] - some @ facets[:, :2].T) / slope
        widths = np.floor(crossing[:, slope > 0].min(axis=1)) - np.ceil(crossing[:, slope < 0].max(axis=1)) + 1
        count += int(widths.clip(min=0).sum())
    return count
