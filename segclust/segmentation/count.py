"""Choose the number of classes.

Noise merges the modes of a histogram, so pixels are first averaged with their neighbours, and those on borders are
given little weight. Each clear mode of what remains is a class. Where values run on without a gap, as in a photograph,
classes are added until they explain most of the image.
"""

from typing import Any

import numpy as np

from segclust.clustering.distance import squared_distances
from segclust.clustering.modes import valley_heights
from segclust.clustering.samples import Samples
from segclust.clustering.starts import start
from segclust.image import Array
from segclust.scale import Scale
from segclust.segmentation.excerpt import Excerpt

PIXELS = 6000
DIMENSIONS = 4  # principal components that are kept
WINDOWS = {2: (3, 5, 7), 3: (3, 5)}
CLEAN = 0.012  # noise that may be left after averaging, on the 0..1 scale
BANDWIDTH = 0.015
CLEAR = 0.7  # the highest valley between two classes, as a share of the lower peak
UNEXPLAINED = 0.1  # the share of the image's structure that the classes may leave
MOST_MODES = 16
MOST_WITHOUT_MODES = 8


def choose_count(excerpt: Excerpt, scale: Scale) -> dict[str, Any]:
    """The count, with the evidence for each one tried."""
    overlap, unexplained, count = {1: 0.0}, {}, 1
    if scale.variance:
        points, weights, noise, structure = _cleaned(excerpt, scale)
        heights = valley_heights(points, weights, max(BANDWIDTH, 0.7 * noise)).tolist()
        count += min(sum(height < CLEAR for height in heights), MOST_MODES - 1)
        while structure:
            unexplained[count] = _unexplained(points, count, noise, structure)
            if unexplained[count] <= UNEXPLAINED or count >= MOST_WITHOUT_MODES:
                break
            count += 1
        heights += [1.0] * (count + 2)
        overlap |= dict(enumerate(heights[: count + 1], 2))
    return {"index": "overlap", "chosen": count, "values": overlap, "unexplained": unexplained}


def _cleaned(excerpt: Excerpt, scale: Scale) -> tuple[Array, Array, float, float]:
    """Window means (n, dimensions), their weights, the noise left in each dimension, and the variance beyond that."""
    positions = excerpt.positions(PIXELS)
    axes = _principal_axes(scale.apply(excerpt.values(PIXELS).T))
    for window in WINDOWS[len(excerpt.block.shape)]:
        lattice = excerpt.lattice(window)
        places = lattice.places(positions)
        rows = np.array([axes @ scale.apply(row.T) for row in lattice.around(lattice.values, places)])
        if lattice.valid is not None:
            rows = np.where(np.array(lattice.around(lattice.valid, places))[:, None], rows, rows[len(rows) // 2])
        grain = float(np.median(np.abs(rows[len(rows) // 2] - rows[len(rows) // 2 + 1])[0])) * 1.05
        if grain / len(rows) ** 0.5 <= CLEAN:
            break
    middle = np.sort(rows.transpose(1, 2, 0).copy())[..., len(rows) // 2]
    offsets = rows - middle
    limit = 2.5 * np.maximum(grain, np.sort(np.abs(offsets).transpose(1, 2, 0).copy())[..., len(rows) // 3] * 2.3)
    kept = offsets.clip(-limit, limit)
    points = middle + kept.mean(0)
    halves = (kept[::2].mean(0) - kept[1::2].mean(0)) / 2
    noise = float(np.sqrt(np.square(halves[0]).mean()))
    slopes = np.tensordot((lattice.steps / np.linalg.norm(lattice.steps, axis=0)).T.astype(np.float32), kept, 1)
    steepness = np.square(slopes).sum((0, 1)) / len(rows)
    usual = max(2 * noise**2 * slopes.shape[0] * slopes.shape[1] ** 0.5, (BANDWIDTH / 2) ** 2)
    structure = float(points.var(1).sum() - np.square(halves).mean(1).sum())
    return points.T, 1 / (1 + (steepness / usual) ** 2), noise, structure if structure > noise**2 * len(points) else 0.0


def _principal_axes(values: Array) -> Array:
    centred = values - values.mean(1, keepdims=True)
    centred = centred.clip(-1, 1)
    axes = np.linalg.eigh(centred @ centred.T)[1][:, ::-1][:, :DIMENSIONS].T
    return axes * np.abs(axes[0]).max()  # so that the first component spans about 1, however many channels share it


def _unexplained(points: Array, count: int, noise: float, structure: float) -> float:
    centres = start(points, count)
    left = squared_distances(Samples.of([points.T], [], len(points)), centres).min(0).mean()
    return max(0.0, float(left - (points.var(0).sum() - structure)) / structure)
