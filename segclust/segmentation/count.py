"""Choose the number of classes.

Noise merges the modes of a histogram, so pixels are first averaged with their neighbours, and those on borders are
given little weight. Each clear mode of what remains is a class. Where values run on without a gap, as in a photograph,
classes are added until they explain most of the image.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from segclust.clustering.kmeans import kmeans
from segclust.clustering.kmeans import nearest as nearest_centre
from segclust.clustering.modes import valley_heights
from segclust.clustering.pca import principal_axes
from segclust.core.image import Array
from segclust.core.scale import Scale
from segclust.segmentation.excerpt import Excerpt
from segclust.segmentation.raw_sample import RawSample

PIXELS = 6000
DIMENSIONS = 4  # principal components that are kept
WINDOWS = {2: (3, 5, 7), 3: (3, 5)}
CLEAN = 0.012  # noise that may be left after averaging, on the 0..1 scale
BANDWIDTH = 0.015
CLEAR = 0.7  # the highest valley between two classes, as a share of the lower peak
UNEXPLAINED = 0.12  # the share of the image's structure that the classes may leave
MOST_MODES = 16
MOST_WITHOUT_MODES = 8
MOST_SMALL_CLASSES = 3
LEAST_WINDOWS = 16  # with fewer, noise cannot be told from structure


@dataclass(frozen=True, eq=False)
class WindowMeans:
    own: Array  # (n, channels) the pixels themselves
    points: Array  # (n, dimensions) robust window means
    weights: Array  # near 0 on a border
    noise: Array  # (dimensions,) the variance that noise leaves in the points
    structured: bool  # neighbours are more alike than chance would make them


def choose_count(excerpt: Excerpt, scale: Scale) -> dict[str, Any]:
    """The count, with the evidence for each one tried."""
    overlap, unexplained, count, small = {1: 0.0}, {}, 1, 0
    if scale.variance:
        averaged = _window_means(excerpt, scale)
        heights = valley_heights(
            averaged.points, averaged.weights, max(BANDWIDTH, 0.7 * averaged.noise[0] ** 0.5)
        ).tolist()
        nearest = np.zeros(len(averaged.points), int)
        if averaged.structured:
            modes = min(1 + sum(height < CLEAR for height in heights), MOST_MODES)
            for count in range(max(modes, 2), max(modes, MOST_WITHOUT_MODES) + 1):
                nearest, unexplained[count] = _partition(averaged, count)
                if unexplained[count] <= UNEXPLAINED:
                    break
        small = _small_classes(RawSample.of(excerpt, scale), averaged.own, nearest)
        overlap |= dict(enumerate((heights + [1.0] * (count + 1))[: count + 1], 2))
    evidence = {"values": overlap, "unexplained": unexplained, "small_classes": small}
    return {"index": "overlap", "chosen": count + small, **evidence}


def _window_means(excerpt: Excerpt, scale: Scale) -> WindowMeans:
    own = scale.apply(excerpt.values(PIXELS).T)
    rows, steps, grain = _windows(excerpt, scale, _principal_axes(own))
    middle = _ranked(rows, len(rows) // 2)
    limit = 2.5 * np.maximum(grain, 2.3 * _ranked(np.abs(rows - middle), len(rows) // 3))  # 2.5 standard deviations
    kept = (rows - middle).clip(-limit, limit)  # so that impulses and the far side of a border pull little
    noise = np.square(kept[::2].mean(0) - kept[1::2].mean(0)).mean(1) / 4
    slopes = np.tensordot((steps / np.linalg.norm(steps, axis=0)).T.astype(np.float32), kept, 1)
    steepness = np.square(slopes).sum((0, 1)) / len(rows)
    usual = max(2 * noise[0] * slopes.shape[0] * slopes.shape[1] ** 0.5, (BANDWIDTH / 2) ** 2)
    # The black and the white squares of a window share no noise, so any correlation between them is the image's own.
    black, white = (np.clip(half, -2, 2).mean(0) for half in (rows[::2], rows[1::2]))
    black, white = black - black.mean(1, keepdims=True), white - white.mean(1, keepdims=True)
    independent = min(len(middle[0]), excerpt.size / len(rows))
    chance = max(4 / independent**0.5, 0.1) * np.linalg.norm(black, axis=1) * np.linalg.norm(white, axis=1)
    structured = independent < LEAST_WINDOWS or bool((np.abs((black * white).sum(1)) > chance).any())
    return WindowMeans(own.T, (middle + kept.mean(0)).T, 1 / (1 + (steepness / usual) ** 2), noise, structured)


def _windows(excerpt: Excerpt, scale: Scale, axes: Array) -> tuple[Array, Array, float]:
    """The smallest windows that average the noise away, (pixels of one, dimensions, n); their steps; the noise."""
    positions = excerpt.positions(PIXELS)
    grain = 0.0
    for window in WINDOWS[len(excerpt.block.shape)]:
        if grain > CLEAN * window ** (len(excerpt.block.shape) / 2) and window < WINDOWS[len(excerpt.block.shape)][-1]:
            continue
        lattice = excerpt.lattice(window)
        places = lattice.places(positions)
        rows = np.array([axes @ scale.apply(row.T) for row in lattice.windows(places)])
        centre = len(rows) // 2
        grain = 1.05 * float(np.sort(np.abs(rows[centre, 0] - rows[centre + 1, 0]))[len(places) // 2])
        if grain <= CLEAN * len(rows) ** 0.5:
            break
    return rows, lattice.steps, grain


def _ranked(rows: Array, rank: int) -> Array:
    ordered = np.moveaxis(rows, 0, -1).copy()
    ordered.sort()
    return ordered[..., rank]


def _principal_axes(values: Array) -> Array:
    axes = principal_axes(values.clip(-1, 2), DIMENSIONS)[1]
    return axes * np.abs(axes[0]).max()  # so that the first component spans about 1, however many channels share it


def _partition(averaged: WindowMeans, count: int) -> tuple[Array, float]:
    """Each point's class, and the share of the variance beyond the noise that is left inside the classes."""
    points, weights = averaged.points, averaged.weights.astype(float) + 1e-12
    nearest = nearest_centre(points.T, kmeans(points.T, count))
    mass = np.maximum(np.bincount(nearest, weights), 1e-30)
    means = np.column_stack([np.bincount(nearest, weights * column) / mass for column in points.T])
    inside = np.bincount(nearest, weights * np.square(points - means[nearest]).sum(1)) / mass
    left, noise = inside @ np.bincount(nearest) / len(points), averaged.noise.sum()
    return nearest, float(max(left - noise, 0) / max(points.var(0).sum() - noise, 1e-12))


def _small_classes(raw: RawSample, own: Array, nearest: Array) -> int:
    """Distinct classes too small or too thin to show among the window means."""
    members = [own[nearest == index] for index in np.flatnonzero(np.bincount(nearest))]
    centres = np.array([np.sort(values, axis=0)[len(values) // 2] for values in members], float)
    found = 0
    while found < MOST_SMALL_CLASSES and (group := raw.distinct_group(centres)) is not None:
        centres, found = np.vstack([centres, raw.points[group].mean(0)]), found + 1
    return found
