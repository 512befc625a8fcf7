"""`ssgc` and `ssgck`: marks spread over a graph of spectra, with no regard to position. See docs/methods.md."""

from dataclasses import dataclass
from math import sqrt

import numpy as np
from scipy.spatial import KDTree

from segclust.clustering.graphs import TREE_DIMENSIONS, Matrix, Neighbours, composite, spread_marks
from segclust.clustering.pca import principal_axes
from segclust.core.image import Array
from segclust.core.scale import Scale
from segclust.core.tiles import Tile, extent
from segclust.segmentation.engine import Fit, Fitted, Job, Positions, Scene, TileLabeller, class_type
from segclust.segmentation.methods.seeded.marked_pixels import MarkedPixels, sample_pixels

UNMARKED, MARKED = 25_000, 10_000  # the most pixels in the graph
SSGC_SIGMA = 0.01  # as published, for exp(-d^2 / (2 sigma^2)) on the 0..1 scale
VOTERS = 5  # pixels of the graph that label a pixel outside it
SEARCH_SLACK = 0.5  # a voter may be this much farther than the true neighbour, which makes the search far shorter


def fit(job: Job) -> Fit:
    sample = sample_pixels(job, job.scenes[0], MARKED, UNMARKED)
    points = sample.values.astype(float)
    affinities, widths = _affinities(job, points, sample.classes)
    shares = spread_marks(affinities, points, sample.classes, job.parameters["gamma"])
    state = {"labeller": NeighbourMean.of(job.scale, sample, shares)}
    return Fit(sample.centres(shares.argmax(axis=1)), state, widths)


def labeller(fitted: Fitted, scene: Scene) -> TileLabeller:
    return fitted.fit.state["labeller"]


def _affinities(job: Job, points: Array, classes: Array) -> tuple[Matrix, dict[str, float]]:
    """The graph, and the kernel widths that it was made with."""
    parameters, span, threads = job.parameters, job.scale.span, job.workers.local.map
    near = Neighbours.by_distance(points, parameters["neighbours"], threads)
    if "mix" not in parameters:
        sigma = parameters["sigma"] or sqrt(2) * SSGC_SIGMA * span
        return near.affinities(sigma / span), {"sigma": sigma}
    sigma = parameters["sigma"] or sqrt(2) * near.usual_gap() * span
    spectra = points + job.scale.low / span  # an angle is taken at the file's own zero
    aligned = Neighbours.by_angle(spectra, parameters["neighbours"] if points.shape[1] > 1 else 0, threads)
    angle = parameters["sigma_angle"] or sqrt(2) * aligned.usual_gap()
    affinities = composite(near.affinities(sigma / span), aligned.affinities(angle), classes, parameters["mix"])
    return affinities, {"sigma": sigma, "sigma_angle": angle}


@dataclass(frozen=True, eq=False)
class NeighbourMean:
    """A pixel of the graph keeps its own shares, and any other gets the weighted mean of its neighbours'."""

    scale: Scale
    places: Array  # (n, axes) of the graph's pixels
    shares: Array  # (n, classes)
    axes: Array  # (channels, few): the leading principal components, in which neighbours are sought
    tree: KDTree
    voters: Array  # the rows of `shares` that are in the tree
    halo: int = 0

    @classmethod
    def of(cls, scale: Scale, sample: MarkedPixels, shares: Array) -> "NeighbourMean":
        axes = principal_axes(sample.values.T, TREE_DIMENSIONS)[1].T
        distinct, voters = np.unique(sample.values @ axes, axis=0, return_index=True)
        return cls(scale, sample.places, shares.astype(np.float32), axes, KDTree(distinct), voters)

    def __call__(self, tile: Tile, soft: Positions) -> tuple[Array, Array]:
        shape = extent(tile.window)
        places = self.places - [axis.start for axis in tile.window]
        here = ((places >= 0) & (places < shape)).all(axis=1)
        shares = np.full((*shape, self.shares.shape[1]), 1 / self.shares.shape[1], np.float32)
        outside = np.ones(shape, bool) if tile.block.valid is None else tile.block.valid.copy()
        shares[*places[here].T], outside[*places[here].T] = self.shares[here], False
        if outside.any():
            shares[outside] = self._voted(self.scale.apply(tile.block.values[outside].T).T @ self.axes)
        count = shares.shape[-1]
        return shares.argmax(axis=-1).astype(class_type(count)), shares.reshape(-1, count)[soft].T

    def _voted(self, points: Array) -> Array:
        keys = np.ascontiguousarray(points).view(f"V{points.shape[1] * points.itemsize}").ravel()
        _, firsts, repeats = np.unique(keys, return_index=True, return_inverse=True)  # photographs repeat colours
        gaps, found = self.tree.query(points[firsts], range(1, min(VOTERS, self.tree.n) + 1), eps=SEARCH_SLACK)
        weights = 1 / (np.square(gaps) + 1e-12)
        weights /= weights.sum(axis=1, keepdims=True)
        votes = np.zeros((len(firsts), self.shares.shape[1]), np.float32)
        for weight, voter in zip(weights.T, self.voters[found.T], strict=True):
            votes += weight[:, None] * self.shares[voter]
        return votes[repeats]
