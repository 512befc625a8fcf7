"""Fit a c-means variant: flat, as published, or coarse to fine and finished on a sample of full-size pixels."""

from functools import partial

import numpy as np

from segclust.clustering.acceleration import Anderson, nesterov
from segclust.clustering.cmeans import Solution, Sweep, iterate
from segclust.clustering.distance import separations
from segclust.clustering.samples import Samples
from segclust.core.image import Array, Image, Window
from segclust.core.tiles import read_tile, windows
from segclust.features.lattice import Lattice
from segclust.segmentation.engine import Fit, Job
from segclust.segmentation.excerpt import Excerpt
from segclust.segmentation.methods.cmeans.histogram import histogram
from segclust.segmentation.methods.cmeans.initial_centres import starting_centres
from segclust.segmentation.methods.cmeans.levels import auto_depth, coarse_levels, level_entry, patchwork
from segclust.segmentation.methods.cmeans.variant import Variant

FIRST_PIXELS = 2**14  # of the first sample at full size; each next one is four times as large
SMALL_IMAGE = 300_000  # samples; an image with fewer is finished on every pixel
# Growing the sample of a large image would cost several times the labelling, to move under 0.5% of the labels.
LARGE_IMAGE, LARGE_IMAGE_PIXELS = 2_500_000, 100_000
MOST_VALUES = 21_000_000  # that a sample may take, in values and distances
STILL_LABELS = 0.0035  # the share of labels that may differ between two samples' results
STILL_CENTRES = 0.003  # and how far a centre may, on the 0..1 scale, where samples are cheap
LAST_SLACK = 2  # more, where no comparison of two samples has to be told from a fit that stopped early
SLACK = 600  # times `tol`, over the root of the sample size
ROUGH_COLUMNS = 2**12  # samples at a coarse level
COARSEST_PIXELS = 2**16  # `auto` adds levels until the image is this small
PYRAMID_VALUES = 2**18  # of a larger image, the coarse levels are built from patches
COARSE_ITERATIONS = 5
STRAY = 0.1  # how far a coarse level may move a centre, as a share of the way to the next one


def fit(job: Job) -> Fit:
    assert job.clusters is not None
    variant = Variant(job.method, job.parameters, job.scale)
    start = starting_centres(job.excerpt, job.scale, job.clusters, job.parameters, variant.width)
    levels = []
    if job.levels == 0:
        found = solve_flat(variant, start, job)
    else:
        first, depth = start, job.levels or auto_depth(job.excerpt, COARSEST_PIXELS)
        for level, excerpt in coarse_levels(patchwork(job.excerpt.block, PYRAMID_VALUES, depth), job.scale, depth):
            coarse = _solve_coarse(variant.for_scaled_values(), excerpt, start)
            levels.append(level_entry(level, coarse))
            start = coarse.centres if _stays_near(coarse.centres, first) else start
        found = solve(variant, job.excerpt, start, job)
    levels.append(level_entry(0, found))
    return Fit(found.centres, {}, variant.resolved, found.iterations, found.converged, levels)


def solve_flat(variant: Variant, start: Array, job: Job) -> Solution:
    chunks = [chunk for scene in job.scenes for chunk in _every_pixel(variant, scene.image, len(start), job)]
    return iterate(
        Sweep(chunks, variant.rule, job.workers.local.map), start, job.parameters["max_iter"], job.parameters["tol"]
    )


def _every_pixel(variant: Variant, image: Image, clusters: int, job: Job) -> list[Samples]:
    """Samples that stand for all of an image exactly."""
    tiles = windows(image, variant.window // 2)
    lattices = (_tile_lattice(variant, image, window) for window in tiles)
    chunks = histogram(variant, image.dtype, image.channels, ((each, None) for each in lattices), clusters)
    if chunks is not None:
        return chunks
    parts = job.workers.local.map(partial(_tile_samples, variant, image, clusters), tiles)
    return [chunk for part in parts for chunk in part]


def _tile_lattice(variant: Variant, image: Image, window: Window) -> Lattice:
    tile = read_tile(image, window, variant.window // 2)
    return variant.lattice(tile.block, tile.core)


def _tile_samples(variant: Variant, image: Image, clusters: int, window: Window) -> list[Samples]:
    return _dense(variant, _tile_lattice(variant, image, window), None, clusters)


def _dense(variant: Variant, lattice: Lattice, counted: Array | None, clusters: int) -> list[Samples]:
    inside = lattice.in_core(counted)
    if variant.columns(len(lattice.shape)) * np.count_nonzero(inside) < len(inside) // 2:
        return [variant.samples(lattice, at) for at in variant.cut(lattice, np.flatnonzero(inside), clusters)]
    parts = [at for at in variant.cut(lattice, lattice.span, clusters) if inside[at].any()]
    return [variant.samples(lattice, at, None if inside[at].all() else inside[at]) for at in parts]


def sampled(variant: Variant, excerpt: Excerpt, pixels: int, clusters: int) -> list[Samples]:
    lattice = excerpt.lattice(variant.window)
    if pixels >= excerpt.size:
        return _dense(variant, lattice, excerpt.counted, clusters)
    return [
        variant.samples(lattice, at) for at in variant.cut(lattice, lattice.places(excerpt.positions(pixels)), clusters)
    ]


def solve(variant: Variant, excerpt: Excerpt, start: Array, job: Job) -> Solution:
    """Iterate until the centres rest: on the histogram where there is one, else on ever larger samples.

    Where classes overlap, a sample's error is magnified many times, so samples grow until the result stands still.
    """
    clusters, channels = start.shape
    lattice, kind = excerpt.lattice(variant.window), excerpt.block.values.dtype
    if (counted := histogram(variant, kind, channels, [(lattice, excerpt.counted)], clusters)) is not None:
        return _settle(variant, counted, start, job, job.parameters["tol"], Anderson())
    iterations, probe, anderson = 0, None, Anderson()
    sizes = _sample_sizes(variant, excerpt, clusters)
    for pixels in sizes:
        chunks = sampled(variant, excerpt, pixels, clusters)
        slack = 1 if pixels == excerpt.size else max(1, SLACK / pixels**0.5)  # no finer than the sample can tell
        slack *= LAST_SLACK if len(sizes) == 2 and sizes[-1] < excerpt.size else 1
        found = _settle(
            variant, chunks, start, job, job.parameters["tol"] * slack, Anderson() if variant.rule.hard else anderson
        )
        iterations += found.iterations
        if pixels == sizes[-1] or (probe and _agree(variant, probe, start, found.centres)):
            break
        start, probe = found.centres, probe or chunks
    return Solution(found.centres, iterations, found.converged)


def _sample_sizes(variant: Variant, excerpt: Excerpt, clusters: int) -> list[int]:
    width, channels = variant.columns(len(excerpt.block.shape)), excerpt.block.values.shape[-1]
    if excerpt.size <= 2 * FIRST_PIXELS:
        return [excerpt.size]
    if excerpt.size <= SMALL_IMAGE / width:
        return [FIRST_PIXELS, excerpt.size]
    most = max(MOST_VALUES // (width * (channels + 2 + clusters)), 4 * FIRST_PIXELS)
    if width > 1 and excerpt.size > LARGE_IMAGE:
        return [FIRST_PIXELS, min(LARGE_IMAGE_PIXELS, most)]
    sizes = [FIRST_PIXELS]
    while sizes[-1] < excerpt.size and 4 * sizes[-1] <= most:
        sizes.append(excerpt.size if excerpt.size <= 8 * sizes[-1] else 4 * sizes[-1])
    return sizes


def _settle(
    variant: Variant, chunks: list[Samples], start: Array, job: Job, tol: float, anderson: Anderson
) -> Solution:
    sweep = Sweep(chunks, variant.rule, job.workers.local.map if len(chunks) > 8 else map, keep=False)
    unit = min(job.scale.variance, separations(start).min()) ** 0.5
    return anderson.solve(sweep, start, job.parameters["max_iter"], max(tol * unit, sweep.resolution(start)))


def _agree(variant: Variant, probe: list[Samples], before: Array, after: Array) -> bool:
    if before.shape != after.shape or (variant.window == 1 and np.abs(before - after).max() > STILL_CENTRES):
        return False
    changed = sum(np.count_nonzero(variant.rule.labels(c, before) != variant.rule.labels(c, after)) for c in probe)
    return bool(changed <= STILL_LABELS * sum(chunk.size for chunk in probe))


def _solve_coarse(variant: Variant, excerpt: Excerpt, start: Array) -> Solution:
    pixels = max(ROUGH_COLUMNS // variant.columns(len(excerpt.block.shape)), 64 * len(start))
    sweep = Sweep(sampled(variant, excerpt, pixels, len(start)), variant.rule, keep=False)
    least_move = 0.01 * variant.scale.variance**0.5
    return nesterov(sweep, start, min(COARSE_ITERATIONS, variant.parameters["max_iter"]), least_move)


def _stays_near(moved: Array, centres: Array) -> bool:
    """Smoothing can wipe out a thin or small class, whose centre then strays into another."""
    if moved.shape != centres.shape:
        return False
    return bool((np.square(moved - centres).sum(1) <= STRAY**2 * separations(centres).min(1)).all())
