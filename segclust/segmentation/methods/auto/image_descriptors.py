"""What the score knows of an image as a whole: its noise, and whether anything stands out from that."""

import cv2
import numpy as np

from segclust.core.image import Array
from segclust.features.filters import minimum, shrunk
from segclust.segmentation.methods.auto.sample import COARSEST, RADIUS
from segclust.segmentation.methods.auto.views import Viewer

TINY = 1e-9


def describe_image(viewer: Viewer) -> Array:
    """Its kind and size, how its noise is shared between neighbours, and how its contrast lasts under a blur."""
    sample, weights = viewer.sample, viewer.sample.weights
    side = 2 * RADIUS + 1
    windows = viewer.fine_windows.reshape(-1, side, side, len(weights))
    windows = windows[len(windows) // 2]
    steps = [
        np.concatenate([windows[lag:, RADIUS] - windows[:-lag, RADIUS], windows[RADIUS, lag:] - windows[RADIUS, :-lag]])
        for lag in (1, 2, 3)
    ]
    variogram = np.array([np.square(each).mean(0) @ weights for each in steps]) + TINY
    roots = np.array([np.sqrt(np.abs(each)).mean(0) @ weights for each in steps]) ** 4 + TINY
    greys = np.array([viewer.mixed(blur)[0][0, 0] for blur in (0, 1.1, 2, 4, 8)], float)
    greys -= (greys @ weights)[:, None]
    variances = np.square(greys) @ weights + TINY
    details = np.square(np.diff(greys, axis=0)) @ weights + TINY
    standard = greys[1] / np.sqrt(variances[1])
    noise = windows[RADIUS, RADIUS] - viewer.mixed(1.1)[0][0, 0]
    noise_variance = np.square(noise) @ weights + TINY
    raw = windows[RADIUS, RADIUS]
    chroma = viewer.mixed(1.1, "chroma", 0)[0][0, 0] if "chroma" in viewer.mixes else 0 * raw
    ratios = [
        variogram[0] / variances[0] + 1e-3,
        variogram[1] / variogram[0],
        variogram[2] / variogram[1],
        roots[0] / variogram[0] + 1e-3,
        (roots[1] + 1e-3 * variogram[1]) / (roots[0] + 1e-3 * variogram[1]),
        (roots[2] + 1e-3 * variogram[1]) / (roots[1] + 1e-3 * variogram[1]),
        *(variances[1:] / variances[:-1]),
        *(details[1:] / details[:-1]),
        standard**4 @ weights + 0.5,
        np.abs(standard).max() + 1,
        np.square(np.square(noise)) @ weights / noise_variance**2 + 1,
        (np.square(chroma) @ weights - (chroma @ weights) ** 2) / variances[1] + 1e-3,
        ((raw == raw.min()) | (raw == raw.max())) @ weights + 0.003,
    ]
    return np.r_[
        np.log(np.clip(ratios, 1e-4, 1e4)),
        np.clip((variogram[2] - variogram[1]) / (variogram[1] - variogram[0] + 0.003 * variogram[1]), -0.5, 2.5),
        np.arcsinh(standard**3 @ weights),
        np.arcsinh(noise**3 @ weights / noise_variance**1.5),
        sample.ndim - 2,
        viewer.channels > 1,
    ]


def describe_detail(viewer: Viewer) -> Array:
    """On each level of the pyramid, how strong the detail is, and how far from normal. Noise alone fades evenly."""
    sample, weights = viewer.sample, viewer.sample.weights
    finer = np.sqrt(np.square(viewer.mixed(0)[0][0, 0] - viewer.mixed(1.1)[0][0, 0]) @ weights) + TINY
    found, noise = [], finer
    for level in range(1, COARSEST + 1):
        sizes, inside = viewer.roughness(level).planes[0], _whole_cells(viewer, level)
        rows, mask = (
            sizes.reshape(-1, sizes.shape[-1]),
            inside if inside is None else inside.reshape(-1, sizes.shape[-1]),
        )
        mean, deviation = (each.item() + TINY for each in cv2.meanStdDev(rows, mask=mask))
        spread, count = np.hypot(mean, deviation), sizes.size if inside is None else np.count_nonzero(inside)
        wildest = cv2.minMaxLoc(rows, mask)[1] / spread / np.sqrt(2 * np.log(count + 2))
        thinning = np.prod(sample.halving(level)) ** 0.5
        found += [thinning * spread / finer, spread / mean - 1, wildest + 0.1]
        finer = spread
    gain = np.prod(sample.factors[3]) ** 0.5
    found.append(gain * _unlike_light(viewer, 3) / noise if sample.excerpt.whole else 1)
    # Colours may differ where brightness does not.
    fine, coarse = (planes - planes.mean(0) for planes in (sample.blurred(blur)[:, 0] for blur in (0, 2)))
    scatter = [np.square(each - (each @ weights)[:, None]).sum(0) @ weights for each in (fine, coarse)]
    found += [(scatter[1] + 0.002 * noise**2) / (scatter[0] + 0.1 * noise**2), min(sample.excerpt.size / 2**16, 4)]
    grey_level = 1 / sample.scale.span if sample.excerpt.block.values.dtype.kind in "iu" else 0
    return np.log(np.clip([*found, grey_level / noise + 0.05], 1e-2, 1e2))


def _whole_cells(viewer: Viewer, level: int) -> Array | None:
    """As a mask for OpenCV, the pixels of a level that lie well within what counts; None if all do."""
    counted = viewer.sample.excerpt.counted
    if counted is None:
        return None
    inside = (shrunk(counted, viewer.sample.factors[level].tolist()) > 0.99).view(np.uint8)
    return inside if level < COARSEST or viewer.sample.excerpt.whole else minimum(inside, 3)


def _unlike_light(viewer: Viewer, level: int) -> float:
    """The spread of a level about the nearest quadratic surface."""
    plane, inside = viewer.grey(level).planes[0], _whole_cells(viewer, level)
    step = 1 + plane.size // 2048 | 1
    chosen = np.arange(0, plane.size, step) if inside is None or not inside.any() else np.flatnonzero(inside)[::step]
    places = np.array(np.unravel_index(chosen, plane.shape)) / np.array(plane.shape)[:, None] - 0.5
    terms = np.array([np.ones(len(chosen)), *places, *places**2, places[-1] * places[-2]])
    values = plane.take(chosen).astype(float)
    light = np.linalg.solve(terms @ terms.T + 1e-9 * np.eye(len(terms)), terms @ values) @ terms
    return float((values - light).std())
