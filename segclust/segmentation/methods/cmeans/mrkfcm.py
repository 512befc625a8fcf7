"""Multiresolution kernel fuzzy c-means.

The count is chosen on the coarsest level of the 9/7 pyramid. Each finer level starts from the interpolated memberships
of the one above. At full size a pixel keeps a confident coarse label, and otherwise takes the nearest centre.
"""

from dataclasses import dataclass, replace
from itertools import islice, takewhile
from typing import Any

import numpy as np

from segclust.clustering.acceleration import Anderson, nesterov
from segclust.clustering.cmeans import Solution, Sweep
from segclust.clustering.density import MOST_POINTS, WIDE, density_peaks
from segclust.clustering.kmeans import class_means
from segclust.clustering.samples import plain
from segclust.clustering.starts import completed
from segclust.clustering.validity import xie_beni
from segclust.core.classwise import largest
from segclust.core.image import Array, Block, both
from segclust.core.sampling import spread
from segclust.core.scale import Scale
from segclust.core.tiles import Tile
from segclust.features import pyramid
from segclust.segmentation.engine import Fit, Fitted, Job, Positions, Scene
from segclust.segmentation.excerpt import Excerpt
from segclust.segmentation.methods.cmeans.fitting import finish, solve
from segclust.segmentation.methods.cmeans.initial_centres import starting_centres
from segclust.segmentation.methods.cmeans.kernel_width import keeping_centres_apart
from segclust.segmentation.methods.cmeans.labelling import WindowLabeller
from segclust.segmentation.methods.cmeans.levels import auto_depth, coarse_first, level_entry, pyramid_levels
from segclust.segmentation.methods.cmeans.variant import Variant

COARSEST_PIXELS = 2**14
LEAST_PIXELS = 64  # a smaller level has lost the classes
PYRAMID_VALUES = 2**20
INDEX_PIXELS = 2**13
SMOOTH_SHARE = 0.7
CHOICE_MOVE = 1e-3


@keeping_centres_apart
def fit(job: Job) -> Fit:
    variant = Variant(job.method, job.parameters, job.scale)
    scaled = variant.for_scaled_values()
    depth = auto_depth(job.excerpt, COARSEST_PIXELS) if job.levels is None else job.levels
    levels = pyramid_levels(job.excerpt.block, job.scale, depth, PYRAMID_VALUES) if depth else []
    if not (coarse := coarse_first(levels, LEAST_PIXELS)):
        start, count = _start(job, variant, job.excerpt)
        return replace(finish(variant, start, job, [], Anderson()), count=count)
    (centres, count), entries = _start(job, scaled, coarse[max(coarse)]), []
    for level, excerpt in coarse.items():
        found, below = solve(scaled, excerpt, centres, job, Anderson()), levels[level - 1]
        entries.append(level_entry(level, centres, found))
        memberships = _handed_down(scaled, found.centres, excerpt.block, below.shape)
        kept = both(memberships.max(0) > 0, below.valid)
        centres = class_means(below.values[kept].T, largest(memberships)[kept], found.centres)
    entries.append(level_entry(0, centres, Solution(centres, 0, True)))
    return Fit(centres, {"coarse": found.centres}, variant.resolved, found.iterations, found.converged, entries, count)


def _start(job: Job, variant: Variant, excerpt: Excerpt) -> tuple[Array, dict[str, Any] | None]:
    """The first centres; without a count, those of the count with the best kernel Xie-Beni index."""
    given = job.parameters
    if isinstance(given["init"], list):
        return job.scale.from_file(np.array(given["init"])), None
    if job.clusters:
        centres = starting_centres(excerpt, variant.scale, job.clusters, given, variant.width)
        return completed(centres, job.scale.apply(job.excerpt.values(INDEX_PIXELS).T).T, job.clusters), None
    points = _away_from_borders(excerpt, variant.scale)
    few = points[spread(len(points), MOST_POINTS)]
    kind = given["init"] if given["init"] in WIDE else "kernel"
    peaks = islice(density_peaks(few, kind, variant.width, given["radius"], given["wide"]), given["c_max"])
    candidates = few[[row for row, _ in takewhile(lambda peak: peak[1] >= given["delta"], peaks)]]
    candidates = completed(candidates, points, given["c_min"] if job.scale.variance else 1)
    fits, values = {}, {}
    for count in range(min(given["c_min"], len(candidates)), len(candidates) + 1):
        chunks = plain(points, count)
        fits[count] = nesterov(
            Sweep(chunks, variant.rule, keep=False), candidates[:count], given["max_iter"], CHOICE_MOVE
        )
        values[count] = xie_beni(chunks, variant.rule, fits[count].centres)
    chosen = min(values, key=values.__getitem__)
    finite = {count: value if np.isfinite(value) else None for count, value in values.items()}
    return fits[chosen].centres, {"index": "kernel Xie-Beni", "chosen": chosen, "values": finite}


def _away_from_borders(excerpt: Excerpt, scale: Scale) -> Array:
    """A sample without its roughest pixels. The pyramid mixes classes there, which would blunt the index."""
    lattice = excerpt.lattice(3)
    rows = [scale.apply(row.T) for row in lattice.windows(lattice.places(excerpt.positions(INDEX_PIXELS)))]
    own = rows[len(rows) // 2]
    roughness = np.sum([np.square(row - own).sum(0) for row in rows], axis=0)
    return own.T[roughness <= np.quantile(roughness, SMOOTH_SHARE)]


def _handed_down(scaled: Variant, centres: Array, coarse: Block, shape: tuple[int, ...]) -> Array:
    """A level's memberships, interpolated to the next finer level; they sum to less than 1 beside a mask."""
    planes = WindowLabeller(scaled, centres).planes(coarse)
    return pyramid.expand(planes if coarse.valid is None else planes * coarse.valid, shape)


@dataclass(frozen=True, eq=False)
class TwoLevelLabeller:
    fine: WindowLabeller
    coarse: Array  # the centres of level 1
    halo: int = pyramid.HALO + 2  # even, as tiles are, so that every tile keeps the same pixels

    def __call__(self, tile: Tile, soft: Positions) -> tuple[Array, Array]:
        variant, clusters = self.fine.variant, len(self.coarse)
        planes, valid = pyramid.reduce(variant.scale.planes(tile.block), tile.block.valid)
        level = Block(np.moveaxis(planes, 0, -1), valid)
        handed = _handed_down(variant.for_scaled_values(), self.coarse, level, tile.block.shape)
        handed = handed[:, *tile.core].reshape(clusters, -1)
        handed /= np.maximum(handed.sum(0), np.float32(1e-30))
        confident = handed.max(0) > variant.parameters["threshold"]
        nearest, own = self.fine(tile, soft)
        classes = np.where(confident.reshape(nearest.shape), largest(handed).reshape(nearest.shape), nearest)
        return classes, np.where(confident[soft], handed[:, soft], own)


def labeller(fitted: Fitted, scene: Scene) -> WindowLabeller | TwoLevelLabeller:
    fine = WindowLabeller(Variant(fitted.method, fitted.parameters, fitted.scale), fitted.fit.centres)
    coarse = fitted.fit.state.get("coarse")  # a small image has no coarse level
    return fine if coarse is None else TwoLevelLabeller(fine, coarse)
