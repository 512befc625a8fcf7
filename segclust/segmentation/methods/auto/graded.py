"""The model for blurred borders: filter out the noise, then take the nearest class.

A pixel that mixes two classes goes to the one that fills more of it, so borders fall half-way between their levels.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from segclust.core.classwise import soften
from segclust.core.image import Array
from segclust.features.filters import gaussian, gaussian_halo
from segclust.segmentation.methods.auto.first_classes import Start
from segclust.segmentation.methods.auto.patches import Sample, at, pairs
from segclust.segmentation.methods.auto.points import class_sigmas, closeness, gaps, medians, nearest, variance_about
from segclust.segmentation.methods.auto.rims import RIM_HALO, bar_passing_classes, steepest_slopes

POINTS = 2**16
ROUNDS = 4
MOST_GROWTH = 1.2  # of a class; unchecked, a small one creeps into the noise of a large one
NARROWEST, WIDER = 0.7, 1.6  # the first blur's least width in pixels, and the second's as a multiple of the first
EDGE_BLUR = 1.5  # over which the direction of an edge is measured
ALONG, ACROSS = 0.3, -0.2  # smoothing along edges and across them, at full strength
QUIET, NOISY = 0.15, 0.35  # white noise as a share of the smallest gap between classes, for strengths of 0 and 1
DOUBT = 0.6  # smoothing makes pixels look surer than they are; this softens memberships and moves no label
NEIGHBOURS_SAY = 2.0  # nats, when all agree


@dataclass(frozen=True, eq=False)
class Graded:
    levels: Array  # (c, channels)
    variance: Array  # () of the filtered pixels about their levels, along one channel
    blurs: Array  # (2, axes): standard deviations in pixels
    weights: Array  # of each of `_details`
    strength: Array  # () from 0 for a quiet image to 1 for a noisy one: of the steps that follow the filter
    steepest: Array  # (c,) see `rims`; all 0 for none

    @property
    def halo(self) -> int:
        steering = gaussian_halo(EDGE_BLUR) + gaussian_halo(1) + 1 if self.blurs.shape[1] == 2 else 0
        return (
            gaussian_halo(self.blurs.max())
            + (steering + 1 if self.strength else 0)
            + RIM_HALO * bool(self.steepest.any())
        )

    def scores(self, planes: Array, valid: Array | None) -> Array:
        planes = np.array([_filtered(p, _details(p, valid, self.blurs), self.weights) for p in planes])
        if self.strength and planes.ndim == 3:
            planes = np.array([_steered(plane, valid, self.strength, self.variance) for plane in planes])
        scores = closeness(planes, self.levels)
        scores *= np.float32(1 / self.variance)
        if self.steepest.any():
            bar_passing_classes(scores, planes[0], valid, self.levels[:, 0], self.steepest)
        if self.strength:
            for score, share in zip(scores, soften(scores, np.empty_like(scores)), strict=True):
                bends = sum(_bends(share, valid, axis) for axis in range(share.ndim))
                score += float(NEIGHBOURS_SAY * self.strength) * (share + bends / (2 * share.ndim))
            scores *= np.float32(1 / (1 + DOUBT * self.strength))
        return scores


def fit_graded(sample: Sample, start: Start) -> Graded:
    """Learn the linear filter under which the image looks most like its own segmentation (Fisher's criterion)."""
    positions = sample.some(POINTS // len(sample.planes))
    blurs = max(start.blur, NARROWEST) * np.array([[1], [WIDER]]) / sample.steps
    points, classes = at(sample.planes, positions), start.classes.take(positions)
    details = np.array([[d.take(positions) for d in _details(p, sample.valid, blurs)] for p in sample.planes])
    details = details.swapaxes(0, 1)
    terms = np.concatenate([points[None], details]).astype(float)
    terms = (terms - terms.mean(-1, keepdims=True)).reshape(len(terms), -1)
    products = terms @ terms.T
    products += 1e-6 * products[0, 0] * np.eye(len(terms))
    levels = medians(points, classes, start.centres)
    most = MOST_GROWTH * np.bincount(classes, minlength=len(levels)) + 1
    for _ in range(ROUNDS):
        weights = np.linalg.solve(products, terms @ levels.T.take(classes, axis=1).ravel())
        weights = weights[1:] / weights[0]
        filtered = _filtered(points, list(details), weights)
        levels = medians(filtered, classes, levels)
        moved = medians(filtered, nearest(filtered, levels), levels)
        found = nearest(filtered, moved)
        if start.blur and (np.bincount(found, minlength=len(levels)) > most).any():
            break
        levels, classes = moved, found
    bends = class_sigmas(abs(details[-1]).mean(0), classes, len(levels))  # by class: a blank background has no noise
    noise = np.median(bends) / np.sqrt(6) / gaps(levels).min()
    strength = np.clip((noise - QUIET) / (NOISY - QUIET), 0, 1)
    steepest = steepest_slopes(sample, start, levels)
    return Graded(levels, variance_about(filtered, levels, classes), blurs, weights, np.array(strength), steepest)


def _details(plane: Array, valid: Array | None, blurs: Array) -> list[Array]:
    """What two blurs, and the neighbours along each axis, would add to each pixel."""
    blurred = [gaussian(plane, sigmas, valid) - plane for sigmas in blurs]
    return blurred + [_bends(plane, valid, axis) for axis in range(plane.ndim)]


def _bends(plane: Array, valid: Array | None, axis: int) -> Array:
    """Second differences, to which a missing neighbour adds nothing."""
    before, after = pairs(axis, 1)
    rises = plane[after] - plane[before]
    if valid is not None:
        rises *= valid[after] & valid[before]
    bends = np.zeros_like(plane)
    bends[before] = rises
    bends[after] -= rises
    return bends


def _filtered(values: Array, details: list[Array], weights: Array) -> Array:
    filtered = values.copy()
    for detail, weight in zip(details, weights.tolist(), strict=True):
        filtered += weight * detail
    return filtered


def _steered(plane: Array, valid: Array | None, strength: Array, variance: Array) -> Array:
    """One step of diffusion that smooths along edges and sharpens across them."""
    if valid is not None:
        plane = np.where(valid, plane, gaussian(plane, 1, valid))

    def derivative(x: int, y: int) -> Array:
        return cv2.Sobel(plane, -1, x, y, ksize=3 if x and y else 1, borderType=cv2.BORDER_REPLICATE)

    by_x, by_y = derivative(1, 0), derivative(0, 1)
    xx, xy, yy = (gaussian(product, EDGE_BLUR) for product in (by_x * by_x, by_x * by_y, by_y * by_y))
    bend_x, bend_y = derivative(2, 0), derivative(0, 2)
    change = (ALONG * yy + ACROSS * xx) * bend_x + (ALONG * xx + ACROSS * yy) * bend_y
    change += (ACROSS - ALONG) / 2 * xy * derivative(1, 1)
    return plane + float(strength) * change / (xx + yy + float(variance))
