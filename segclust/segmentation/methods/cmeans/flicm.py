"""FLICM (Krinidis & Chatzis 2010) and KWFLICM (Gong et al. 2013).

A pixel's cost grows with its neighbours' distances, weighted by how little they belonged to the class in the last pass.
So a label can depend on pixels one window farther away with every pass, and the whole image is one tile.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from segclust.clustering.cmeans import Sweep, iterate
from segclust.clustering.samples import Samples, Tap, gather
from segclust.core.classwise import exp, largest
from segclust.core.image import Array, Block
from segclust.core.tiles import Tile
from segclust.features.filters import box
from segclust.features.lattice import Lattice
from segclust.parallel.workers import Map
from segclust.segmentation.engine import Fit, Fitted, Job, Positions, Scene
from segclust.segmentation.excerpt import whole
from segclust.segmentation.methods.cmeans.initial_centres import starting_centres
from segclust.segmentation.methods.cmeans.kernel_width import keeping_centres_apart
from segclust.segmentation.methods.cmeans.levels import level_entry
from segclust.segmentation.methods.cmeans.variant import Neighbourhoods, Variant

WIDTH_PIXELS = 2**16
LABELLING = {"passes": 50, "settled": 1e-4}  # the most passes, and the share of labels that may still change in one


class CoupledSweep(Sweep):
    """Adds the neighbours' term to the costs. The centres' update ignores it, as published."""

    def __init__(self, variant: Variant, block: Block, counted: Array | None, clusters: int, spread_over: Map) -> None:
        self.lattice = lattice = variant.lattice(block)
        self.parts = variant.cut(lattice, lattice.span, clusters)
        inside = lattice.in_core(counted)
        variation = _variation(variant, block) if variant.method.neighbours == "variation" else None
        chunks, self._couplings = [], []
        for at in self.parts:
            assert isinstance(at, slice)
            windows = Neighbourhoods(lattice, at, variant.scale)
            chunks.append(Samples.of([windows.values], [(windows.centre, 1.0)], windows.size, inside[at]))
            self._couplings.append(_couplings(windows, lattice, at, variation))
        super().__init__(chunks, variant.rule, spread_over)
        self._spread = variant.scale.variance**0.5 or 1.0
        self._complements: Array | None = None  # (1 - u)^m at every place of the lattice

    def __call__(self, centres: Array) -> tuple[Array, float]:
        if self._complements is not None and len(self._complements) != len(centres):
            self._complements = None
        moved, change = super().__call__(centres)
        if self._complements is not None and change < np.inf:
            # No objective falls here, and a few memberships can swing for ever, so centres at rest end it too.
            change = min(change, float(np.abs(moved - centres).max()) / self._spread)
        if self._complements is None:
            self._complements = np.empty((len(centres), len(self.lattice.values)), np.float32)
        for index, at in enumerate(self.parts):
            complements = np.subtract(1, self.memberships[index], out=self._complements[:, at])
            np.square(complements, out=complements) if self.rule.m == 2 else np.power(
                complements, self.rule.m, out=complements
            )
        self.lattice.fill_rim(self._complements)
        return moved, change

    def costs(self, index: int, gaps: Array) -> Array:
        own, at, reach = super().costs(index, gaps), self.parts[index], self.lattice.offsets[-1]
        if self._complements is None:
            return own
        assert isinstance(at, slice)
        weighted = gaps * self._complements[:, at.start - reach : at.stop + reach]
        return own + gather(weighted, self._couplings[index], self.chunks[index].size)

    def parts_in_order(self) -> list[Array]:
        """The last pass's memberships over the lattice's span."""
        return [self.memberships[index] for index in range(len(self.parts))]


def _couplings(windows: Neighbourhoods, lattice: Lattice, at: slice, variation: Array | None) -> Sequence[Tap]:
    weights: list[Any] = (1 / (1 + np.linalg.norm(windows.steps, axis=1))).tolist()
    if variation is not None:
        around = np.array(lattice.around(variation, at))
        valid = np.ones_like(around) if lattice.valid is None else np.array(lattice.around(lattice.valid, at))
        excess = around - (around * valid).sum(0) / np.maximum(valid.sum(0, dtype=np.float32), 1)
        eta = exp(np.minimum(around.min(0) - around, 0).clip(-50)) * valid
        eta /= np.maximum(eta.sum(0), 1e-30)
        factors = np.delete(np.where(excess < 0, 2 + eta, 2 - eta), len(around) // 2, axis=0)
        weights = [weight * factor for weight, factor in zip(weights, factors, strict=True)]
    if windows.valid is not None:
        restore = np.float32(len(weights)) / np.maximum(np.sum(windows.valid, axis=0, dtype=np.float32), 1)
        weights = [weight * (valid * restore) for weight, valid in zip(weights, windows.valid, strict=True)]
    taps = list(zip(windows.others, weights, strict=True))
    return sorted(taps, key=lambda tap: tap[1]) if isinstance(weights[0], float) else taps


def _variation(variant: Variant, block: Block) -> Array:
    """Each window's variance over its squared mean, at every place of the lattice."""
    spread = level = np.zeros(block.shape, np.float32)
    for plane in variant.scale.planes(block):
        mean = np.square(box(plane, variant.window, block.valid))
        spread, level = spread + box(plane * plane, variant.window, block.valid) - mean, level + mean
    ratio = np.where(spread > 1e-6 * level, spread / np.maximum(level, 1e-12), 0)
    return variant.lattice(Block(ratio[..., None])).values[:, 0]


def _with_published_width(job: Job) -> Variant:
    """KWFLICM's kernel width is the standard deviation of the squared distances from the mean."""
    parameters = dict(job.parameters)
    if job.method.kernel and parameters["sigma"] is None:
        values = job.scale.apply(job.excerpt.values(WIDTH_PIXELS).T).clip(0, 1).astype(float)
        width = np.square(values - values.mean(1, keepdims=True)).sum(0).std()
        parameters["sigma"] = job.scale.span * width**0.5 if width > 1e-6 * job.scale.variance else None
    return Variant(job.method, parameters, job.scale)


@keeping_centres_apart
def fit(job: Job) -> Fit:
    assert job.clusters is not None
    variant = _with_published_width(job)
    start = starting_centres(job.excerpt, job.scale, job.clusters, job.parameters, variant.width)
    excerpt = whole(job.scenes[0].image) if len(job.scenes) == 1 else job.excerpt
    sweep = CoupledSweep(variant, excerpt.block, excerpt.counted, len(start), job.workers.local.map)
    found = iterate(sweep, start, job.parameters["max_iter"], job.parameters["tol"])
    levels = [level_entry(0, start, found)]
    return Fit(found.centres, LABELLING, variant.resolved, found.iterations, found.converged, levels)


@dataclass(frozen=True, eq=False)
class CoupledLabeller:
    variant: Variant
    centres: Array
    passes: int
    settled: float
    halo: None = None

    def __call__(self, tile: Tile, soft: Positions) -> tuple[Array, Array]:
        sweep = CoupledSweep(self.variant, tile.block, None, len(self.centres), map)
        classes = np.zeros(0)
        for _ in range(self.passes):
            sweep(self.centres)
            before, classes = classes, np.hstack([largest(part) for part in sweep.parts_in_order()])
            if len(before) and np.count_nonzero(before != classes) <= self.settled * len(classes):
                break
        memberships = sweep.lattice.unflatten(np.hstack(sweep.parts_in_order())).reshape(len(self.centres), -1)
        return sweep.lattice.unflatten(classes), memberships[:, soft]


def labeller(fitted: Fitted, scene: Scene) -> CoupledLabeller:
    variant, state = Variant(fitted.method, fitted.parameters, fitted.scale), fitted.fit.state
    return CoupledLabeller(variant, fitted.fit.centres, int(state["passes"]), float(state["settled"]))
