"""The length and width of objects: between calipers if they are straight, and along their middle line if not."""

from itertools import product

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import dijkstra

from segclust.core.image import Array
from segclust.objects.geometry import Geometry
from segclust.objects.hulls import counted_up, group_starts

CONVEX, CONVEX_GAP = 0.95, 0.3  # an object fills this share of its hull, or all but a layer of so many pixels
BENT = 0.8  # with less solidity, the calipers may fall short of the middle line by more than a few percent
CELLS_ACROSS, MOST_CELLS = 4, 100_000  # the middle line is traced on a coarser grid for each object


def lengths_and_widths(
    geometry: Geometry, hull: Array, runs: Array, axes: Array, size: Array, boundary: Array, solidity: Array
) -> tuple[Array, Array]:
    """Measure each object's length and width.

    `hull` and `runs` have rows that begin with an object's index. `axes` has its principal directions as columns.
    """
    spacing, ndim = np.array(geometry.spacing), len(geometry.spacing)
    along = np.einsum("pa,pab->pb", geometry.positions(hull[:, 1:]), axes[hull[:, 0]])
    starts = group_starts(hull[:, 0])
    calipers = np.maximum.reduceat(along, starts) - np.minimum.reduceat(along, starts)
    calipers += np.linalg.norm(axes * spacing[:, None], axis=1)
    length, across = calipers.max(axis=1), calipers.min(axis=1)
    convex = (solidity >= CONVEX) | (size * (1 / solidity - 1) < CONVEX_GAP * boundary * spacing.min())
    bent = runs[(~convex & (solidity < BENT))[runs[:, 0]]]
    if len(bent):
        thickness = (2 * ndim - 2) * size / boundary  # of a long ribbon or tube
        sides = np.maximum(thickness / CELLS_ACROSS, (size / MOST_CELLS) ** (1 / ndim))
        owners, lines = _middle_lines(bent, np.maximum(sides[:, None] // spacing, 1).astype(int), thickness, geometry)
        length[owners] = np.maximum(length[owners], lines)
    return length, np.where(convex, across, np.minimum(across, _rod_width(size, length, ndim)))


def _rod_width(size: Array, length: Array, ndim: int) -> Array:
    """The width of the rod with round ends that has this length and this area or volume."""
    width = np.zeros(len(size))
    for _ in range(8):
        if ndim == 2:
            width = size / (length - (1 - np.pi / 4) * width)
        else:
            width = np.sqrt(size / (np.pi / 4 * (length - width / 3)))
        width = np.minimum(width, length)
    return width


def _middle_lines(runs: Array, steps: Array, thickness: Array, geometry: Geometry) -> tuple[Array, Array]:
    """The objects that have `runs`, and the length of each one's middle line.

    Its ends are the two points that lie farthest apart within it. It joins the centres of the slices across the way
    from one to the other (the level sets of the geodesic distance; Verroust and Lazarus 2000).
    """
    owner, places, graph = _cell_graph(runs, steps, geometry)
    starts = group_starts(owner)
    owners, index = owner[starts], np.repeat(np.arange(len(starts)), np.diff(starts, append=len(owner)))
    ends, distances = [starts], []
    for _ in range(3):
        distances.append(np.nan_to_num(dijkstra(graph, directed=False, indices=ends[-1], min_only=True), posinf=-1))
        ends.append(np.lexsort((-distances[-1], index))[starts])
    _, from_first, from_last = distances
    way, cell = from_first[ends[2]].clip(min=1e-30), (steps[owners] * geometry.spacing).max(axis=1)
    thickness = np.maximum(thickness[owners], 3 * cell)
    slices = np.maximum(np.rint(way / thickness), 2).astype(int)
    on_way = (from_first >= 0) & (from_first + from_last <= (way + 2 * thickness)[index])  # and in no side branch
    share = ((from_first - from_last) / way[index] + 1) / 2
    place = (np.cumsum(slices) - slices)[index] + (share * slices[index]).astype(int).clip(0, slices[index] - 1)
    filled, place = np.unique(place[on_way], return_inverse=True)
    centres = np.column_stack([np.bincount(place, axis) for axis in places[on_way].T]) / np.bincount(place)[:, None]
    line = np.repeat(np.arange(len(slices)), slices)[filled]
    moves = np.diff(centres, axis=0, append=centres[-1:]) * (np.diff(line, append=-1) == 0)[:, None]
    sizes, firsts = np.linalg.norm(moves, axis=1), group_starts(line)
    lasts = np.append(firsts[1:], len(line)) - 1
    total = np.add.reduceat(sizes, firsts) + (steps[owners] * geometry.spacing).min(axis=1)
    for tip, centre, move in ((ends[1], firsts, firsts), (ends[2], lasts, np.maximum(lasts - 1, firsts))):
        total += np.abs(np.sum((places[tip] - centres[centre]) * moves[move], axis=1)) / sizes[move].clip(min=1e-30)
    return owners, total


def _cell_graph(runs: Array, steps: Array, geometry: Geometry) -> tuple[Array, Array, csr_array]:
    """The cells of each object's coarse grid that it covers: their owners and places, and the steps between them."""
    own = steps[runs[:, 0]]
    heads = runs[:, 1:-1] // own
    counts = (runs[:, -2] + runs[:, -1] - 1) // own[:, -1] - heads[:, -1] + 1
    shape = (int(runs[:, 0].max()) + 1, *(heads[:, :-1].max(axis=0) + 3), int((heads[:, -1] + counts).max()) + 2)
    keys = np.sort(counted_up(np.ravel_multi_index((runs[:, 0], *(heads + 1).T), shape), counts))
    keys = keys[group_starts(keys)]
    owner, *cells = np.unravel_index(keys, shape)
    places = geometry.positions((np.column_stack(cells) - 0.5) * steps[owner] - 0.5)
    ones, others = [], []
    strides = np.cumprod([1, *shape[:1:-1]])[::-1]
    for offset in np.array(list(product((-1, 0, 1), repeat=len(cells)))) @ strides:
        if offset > 0:
            found = np.searchsorted(keys, keys + offset).clip(max=len(keys) - 1)
            ones.append(np.flatnonzero(keys[found] == keys + offset))
            others.append(found[ones[-1]])
    one, other = np.hstack(ones), np.hstack(others)
    sizes = np.linalg.norm(places[one] - places[other], axis=1)
    return owner, places, csr_array((sizes, (one, other)), shape=(len(keys), len(keys)))
