"""Fit a c-means variant: flat, as published, or coarse to fine and finished on a sample of full-size pixels."""

from functools import partial
from math import ceil

import numpy as np

from segclust.clustering.cmeans import Solution, Sweep, hasten, iterate
from segclust.clustering.distance import separations
from segclust.clustering.samples import Samples
from segclust.features.lattice import Lattice
from segclust.image import Array, Image, Window
from segclust.segmentation.cmeans.histogram import histogram
from segclust.segmentation.cmeans.levels import auto_depth, coarse_levels, level_entry, patchwork
from segclust.segmentation.cmeans.start import starting_centres
from segclust.segmentation.cmeans.variant import Variant
from segclust.segmentation.engine import Fit, Job
from segclust.segmentation.excerpt import Excerpt
from segclust.tiles import read_tile, windows

FINAL_COLUMNS = 2**18  # samples at full size, over all taps; an image with fewer is fitted on every pixel
LEAST_FINAL_PIXELS = 2**15
ROUGH_COLUMNS = 2**12  # samples that the many cheap iterations see
COARSEST_PIXELS = 2**16  # `auto` adds levels until the image is this small
PYRAMID_VALUES = 2**18  # of a larger image, the coarse levels are built from patches
COARSE_ITERATIONS = 5
STRAY = 0.25  # how far a coarse level may move a centre, as a share of the way to the next one


def fit(job: Job) -> Fit:
    assert job.clusters is not None
    variant = Variant(job.method, job.parameters, job.scale)
    start = starting_centres(job.excerpt, job.scale, job.clusters, job.parameters, variant.width)
    levels = []
    if job.levels == 0:
        found = solve_flat(variant, start, job)
    else:
        depth = job.levels or auto_depth(job.excerpt, COARSEST_PIXELS)
        for level, excerpt in coarse_levels(patchwork(job.excerpt.block, PYRAMID_VALUES, depth), job.scale, depth):
            coarse = _solve_coarse(variant.for_scaled_values(), excerpt, start)
            levels.append(level_entry(level, coarse))
            start = coarse.centres if _stays_near(coarse.centres, start) else start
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
    if (
        chunks := histogram(variant, image.dtype, image.channels, ((each, None) for each in lattices), clusters)
    ) is not None:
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
    """Iterate until the centres rest, on the histogram where there is one, else on a large sample."""
    clusters = len(start)
    ndim, channels, kind = len(excerpt.block.shape), start.shape[1], excerpt.block.values.dtype
    chunks = histogram(variant, kind, channels, [(excerpt.lattice(variant.window), excerpt.counted)], clusters)
    if chunks is None:
        pixels = max(FINAL_COLUMNS // (variant.columns(ndim) * ceil(channels / 8)), LEAST_FINAL_PIXELS)
        chunks = sampled(variant, excerpt, excerpt.size if excerpt.size <= 2 * pixels else pixels, clusters)
    sweep = Sweep(chunks, variant.rule, job.workers.local.map if len(chunks) > 4 else map, keep=False)
    least_move = max(job.parameters["tol"] * job.scale.variance**0.5, sweep.resolution(start))
    return hasten(sweep, start, job.parameters["max_iter"], least_move)


def _solve_coarse(variant: Variant, excerpt: Excerpt, start: Array) -> Solution:
    pixels = max(ROUGH_COLUMNS // variant.columns(len(excerpt.block.shape)), 64 * len(start))
    sweep = Sweep(sampled(variant, excerpt, pixels, len(start)), variant.rule, keep=False)
    least_move = 0.01 * variant.scale.variance**0.5
    return hasten(sweep, start, min(COARSE_ITERATIONS, variant.parameters["max_iter"]), least_move)


def _stays_near(moved: Array, centres: Array) -> bool:
    """Smoothing can wipe out a thin or small class, whose centre then strays into another."""
    if moved.shape != centres.shape:
        return False
    return bool((np.square(moved - centres).sum(1) <= STRAY**2 * separations(centres).min(1)).all())
