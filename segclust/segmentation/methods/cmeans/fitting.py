"""Fit a c-means variant: flat, as published, or coarse to fine and finished on a sample of full-size pixels."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from segclust.clustering.acceleration import Anderson, nesterov
from segclust.clustering.cmeans import Solution, Sweep, iterate
from segclust.clustering.distance import Rule, separations
from segclust.clustering.samples import Samples
from segclust.core.classwise import cheapest
from segclust.core.image import Array, Image, Window
from segclust.core.tiles import read_tile, windows
from segclust.features.lattice import Lattice
from segclust.segmentation.engine import Fit, Job
from segclust.segmentation.excerpt import Excerpt
from segclust.segmentation.methods.cmeans.histogram import histogram
from segclust.segmentation.methods.cmeans.initial_centres import starting_centres
from segclust.segmentation.methods.cmeans.kernel_width import keeping_centres_apart
from segclust.segmentation.methods.cmeans.levels import auto_depth, coarse_first, level_entry, pyramid_levels
from segclust.segmentation.methods.cmeans.variant import Variant

FIRST_PIXELS = 2**14  # of the first sample at full size; each next one is four times as large
SMALL_IMAGE = 300_000  # samples; an image with fewer is finished on every pixel
# Growing the sample of a large image would cost several times the labelling, to move under 0.5% of the labels.
LARGE_IMAGE, LARGE_IMAGE_PIXELS = 2_500_000, 100_000
MOST_VALUES = 21_000_000  # that a sample may hold; and, if it is not among the first two, with its distances
STILL_LABELS = 0.0035  # the share of labels that may differ between two samples' results
STILL_CENTRES = 0.003  # and how far a centre may, on the 0..1 scale, where samples are cheap
LAST_SLACK = 2  # more, where no comparison of two samples has to be told from a fit that stopped early
SLACK = 600  # times `tol`, over the root of the sample size
FEW_CLASSES = 16  # more creep on for hundreds of passes, to gain under 0.1% of the objective
COARSE_SAMPLES = 2**12  # at each coarse level
COARSEST_PIXELS = 2**16  # `auto` adds levels until the image is this small
PYRAMID_VALUES = 2**18  # of a larger image, the coarse levels are built from patches
COARSE_ITERATIONS, COARSE_MOVE = 5, 0.01  # the move at which they stop, in standard deviations of the data
FADED, FEWEST_MEMBERS = 0.5, 8  # a level must show this share of a class's pixels, and this many more, to move it
BLENDED = 1.5  # nor may the class cost this many times more there: smoothing tightens it, unless it blends it


@keeping_centres_apart
def fit(job: Job) -> Fit:
    assert job.clusters is not None
    variant, anderson = Variant(job.method, job.parameters, job.scale), Anderson()
    start = starting_centres(job.excerpt, job.scale, job.clusters, job.parameters, variant.width)
    depth = auto_depth(job.excerpt, COARSEST_PIXELS) if job.levels is None else job.levels
    levels = _coarse_to_fine(variant, job.excerpt, start, depth, anderson) if depth else []
    return finish(variant, levels[-1]["centres"] if levels else start, job, levels, anderson)


def finish(variant: Variant, start: Array, job: Job, levels: list[Any], anderson: Anderson) -> Fit:
    """Iterate at full size, after those coarse `levels`."""
    found = _solve_flat(variant, start, job) if job.levels == 0 else solve(variant, job.excerpt, start, job, anderson)
    levels.append(level_entry(0, start, found))
    return Fit(found.centres, {}, variant.resolved, found.iterations, found.converged, levels)


def _coarse_to_fine(variant: Variant, full: Excerpt, first: Array, depth: int, anderson: Anderson) -> list[Any]:
    """Fit the pyramid's levels in turn. A thin or rare class that smoothing wipes out keeps its centre meanwhile."""
    scaled, clusters, start, entries = variant.for_scaled_values(), len(first), first, []
    pixels = max(COARSE_SAMPLES // variant.columns(len(full.block.shape)), 64 * clusters)
    limits = min(COARSE_ITERATIONS, variant.parameters["max_iter"]), COARSE_MOVE * variant.scale.variance**0.5

    members, costs = _class_costs(variant.rule, sampled(variant, full, pixels, clusters), first)
    for level, excerpt in coarse_first(pyramid_levels(full.block, variant.scale, depth, PYRAMID_VALUES)).items():
        sweep = Sweep(sampled(scaled, excerpt, pixels, clusters), scaled.rule, keep=False)
        shown, shown_costs = _class_costs(variant.rule, sweep.chunks, first)
        faded = shown < FADED * members * (shown.sum() / members.sum()) + FEWEST_MEMBERS
        faded |= shown_costs > BLENDED * costs
        solver = nesterov if faded.any() or variant.rule.hard else anderson.solve
        found = solver(partial(_holding, faded, sweep), start, *limits)
        entries.append(level_entry(level, start, found))
        start = found.centres
    return entries


def _class_costs(rule: Rule, chunks: Sequence[Samples], centres: Array) -> tuple[Array, Array]:
    """How many points each class has, and their mean cost."""
    costs = np.hstack([rule.costs(c, centres)[:, slice(None) if c.counts is None else c.counts > 0] for c in chunks])
    members = np.bincount(classes := cheapest(costs), minlength=len(centres))
    return members, np.bincount(classes, costs.min(0), len(centres)) / np.maximum(members, 1)


def _holding(held: Array, sweep: Sweep, centres: Array) -> tuple[Array, float]:
    moved, change = sweep(centres)
    return (np.where(held[:, None], centres, moved) if moved.shape == centres.shape else centres), change


def _solve_flat(variant: Variant, start: Array, job: Job) -> Solution:
    chunks = [chunk for scene in job.scenes for chunk in _every_pixel(variant, scene.image, len(start), job)]
    sweep = Sweep(chunks, variant.rule, job.workers.local.map)
    return iterate(sweep, start, job.parameters["max_iter"], job.parameters["tol"])


def _every_pixel(variant: Variant, image: Image, clusters: int, job: Job) -> list[Samples]:
    """Samples that stand for all of an image exactly."""

    def lattice(window: Window) -> Lattice:
        tile = read_tile(image, window, variant.window // 2)
        return variant.lattice(tile.block, tile.core)

    tiles = windows(image, variant.window // 2)
    if counted := histogram(variant, image.dtype, image.channels, ((lattice(each), None) for each in tiles), clusters):
        return counted
    parts = job.workers.local.map(lambda window: _dense(variant, lattice(window), None, clusters), tiles)
    return [chunk for part in parts for chunk in part]


def _dense(variant: Variant, lattice: Lattice, counted: Array | None, clusters: int) -> list[Samples]:
    inside = lattice.in_core(counted)
    if variant.columns(len(lattice.shape)) * np.count_nonzero(inside) < len(inside) // 2:
        return list(variant.chunks(lattice, np.flatnonzero(inside), clusters))
    parts = [at for at in variant.cut(lattice, lattice.span, clusters) if inside[at].any()]
    return [variant.samples(lattice, at, None if inside[at].all() else inside[at]) for at in parts]


def sampled(variant: Variant, excerpt: Excerpt, pixels: int, clusters: int) -> list[Samples]:
    lattice = excerpt.lattice(variant.window)
    if pixels >= excerpt.size:
        return _dense(variant, lattice, excerpt.counted, clusters)
    return list(variant.chunks(lattice, lattice.places(excerpt.positions(pixels)), clusters))


def solve(variant: Variant, excerpt: Excerpt, start: Array, job: Job, anderson: Anderson) -> Solution:
    """Iterate until the centres rest: on the histogram where there is one, else on ever larger samples.

    Where classes overlap, a sample's error is magnified many times, so samples grow until the result stands still.
    """
    clusters, channels = start.shape
    lattice, kind = excerpt.lattice(variant.window), excerpt.block.values.dtype
    if counted := histogram(variant, kind, channels, [(lattice, excerpt.counted)], clusters):
        return _settle(variant, counted, start, job, 1, anderson)
    iterations, probe, sizes = 0, None, _sample_sizes(variant, excerpt, clusters)
    for pixels in sizes:
        chunks = sampled(variant, excerpt, pixels, clusters)
        slack = 1 if pixels == excerpt.size else max(1, SLACK / pixels**0.5)  # no finer than the sample can tell
        slack *= LAST_SLACK if len(sizes) == 2 and sizes[-1] < excerpt.size else 1
        found = _settle(variant, chunks, start, job, slack, anderson)
        iterations += found.iterations
        if pixels == sizes[-1] or (probe and _agree(variant, probe, start, found.centres)):
            break
        start, probe = found.centres, probe or chunks
    return Solution(found.centres, iterations, found.converged)


def _sample_sizes(variant: Variant, excerpt: Excerpt, clusters: int) -> list[int]:
    width, channels = variant.columns(len(excerpt.block.shape)), excerpt.block.values.shape[-1]
    room = max(MOST_VALUES // (width * (channels + 3)), 64 * clusters)
    first = min(FIRST_PIXELS, room // 4)
    if excerpt.size <= 2 * first:
        return [excerpt.size]
    if excerpt.size <= min(SMALL_IMAGE / width, room):
        return [first, excerpt.size]
    most = max(MOST_VALUES // (width * (channels + 2 + clusters)), 4 * first)
    if width > 1 and excerpt.size > LARGE_IMAGE:
        return [first, min(LARGE_IMAGE_PIXELS, most)]
    sizes = [first]
    while sizes[-1] < excerpt.size and 4 * sizes[-1] <= most:
        sizes.append(excerpt.size if excerpt.size <= 8 * sizes[-1] else 4 * sizes[-1])
    return sizes


def _settle(
    variant: Variant, chunks: list[Samples], start: Array, job: Job, slack: float, anderson: Anderson
) -> Solution:
    sweep = Sweep(chunks, variant.rule, job.workers.local.map if len(chunks) > 8 else map, keep=False)
    unit = min(job.scale.variance, separations(start).min()) ** 0.5
    slack *= max(1, len(start) / FEW_CLASSES) ** 2
    least_move = max(slack * job.parameters["tol"] * unit, sweep.resolution(start))
    return (nesterov if variant.rule.hard else anderson.solve)(sweep, start, job.parameters["max_iter"], least_move)


def _agree(variant: Variant, probe: list[Samples], before: Array, after: Array) -> bool:
    """Whether two sets of centres give nearly the same labels."""
    if before.shape != after.shape or (variant.window == 1 and np.abs(before - after).max() > STILL_CENTRES):
        return False
    changed = sum(np.count_nonzero(variant.rule.labels(c, before) != variant.rule.labels(c, after)) for c in probe)
    return bool(changed <= STILL_LABELS * sum(chunk.size for chunk in probe))
