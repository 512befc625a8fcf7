"""The model for blurred borders: filter out the noise, then take the nearest class.

A pixel that mixes two classes goes to the one that fills more of it, so borders fall half-way between their levels.
"""

from dataclasses import replace

import numpy as np

from segclust.clustering.kmeans import nearest
from segclust.core.image import Array
from segclust.features.filters import gaussian, gradient_magnitude
from segclust.features.steps import Step
from segclust.segmentation.methods.auto.noise_models.patches import Patches
from segclust.segmentation.methods.auto.noise_models.points import (
    Start,
    at,
    class_sigmas,
    gaps,
    medians,
    residuals,
    robust_sigma,
    variance_about,
)
from segclust.segmentation.steps.classifiers import Rimless, Vote, bands, nearest_level
from segclust.segmentation.steps.denoising import Diffusion, MixedFilter, details

POINTS = 2**16
ROUNDS = 4
MOST_GROWTH = 1.2  # of a class; unchecked, a small one creeps into the noise of a large one
NARROWEST, WIDEST = 0.7, 3.0  # of the first blur, in pixels
WIDER = 1.6  # the second blur's width, as a multiple of the first
THICKEST_RIM = 2.5  # pixels
UNUSUAL = 5.0  # times a class's median slope
ALONG, ACROSS = 0.3, -0.2  # smoothing along edges and across them, at full strength
QUIET, NOISY = 0.15, 0.35  # white noise as a share of the smallest gap between classes, for strengths of 0 and 1
TEMPERING = 0.6  # smoothing makes pixels look surer than they are; this softens memberships and moves no label
VOTE = 2.0  # nats, when all agree


def fit_graded(patches: Patches, start: Start) -> list[Step]:
    """Learn the linear filter under which the image looks most like its own segmentation (Fisher's criterion)."""
    positions = patches.some(POINTS // len(patches.planes))
    points, classes = at(patches.planes, positions), start.classes.take(positions)
    levels = medians(points, classes, start.centres)
    if robust_sigma(residuals(points, levels, classes)).max() < QUIET * gaps(levels).min():
        start = replace(start, blur=min(start.blur, NARROWEST))  # a wider one would only swell small objects
    blurs = np.clip(start.blur, NARROWEST, WIDEST) * np.array([[1], [WIDER]]) / patches.steps
    added = np.array([[d.take(positions) for d in details(p, patches.valid, blurs)] for p in patches.planes])
    added = added.swapaxes(0, 1)
    terms = np.concatenate([points[None], added]).astype(float)
    terms = (terms - terms.mean(-1, keepdims=True)).reshape(len(terms), -1)
    products = terms @ terms.T
    products += 1e-6 * products[0, 0] * np.eye(len(terms))
    most = MOST_GROWTH * np.bincount(classes, minlength=len(levels)) + 1
    for _ in range(ROUNDS):
        weights = np.linalg.solve(products, terms @ levels.T.take(classes, axis=1).ravel())
        weights = weights[1:] / weights[0]
        filtered = points + np.tensordot(weights.astype(np.float32), added, 1)
        levels = medians(filtered, classes, levels)
        moved = medians(filtered, nearest(filtered, levels), levels)
        found = nearest(filtered, moved)
        if start.blur > NARROWEST and (np.bincount(found, minlength=len(levels)) > most).any():
            break
        levels, classes = moved, found
    bends = class_sigmas(abs(added[-1]).mean(0), classes, len(levels))  # by class: a blank background has no noise
    noise = np.median(bends) / np.sqrt(6) / gaps(levels).min()
    strength = float(np.clip((noise - QUIET) / (NOISY - QUIET), 0, 1))
    steepest = _steepest_slopes(patches, start, levels)
    variance = variance_about(filtered, levels, classes)
    steps: list[Step] = [MixedFilter(blurs, weights)]
    if strength and blurs.shape[1] == 2:
        steps.append(Diffusion(ALONG * strength, ACROSS * strength, variance))
    steps.append(Rimless(levels, variance, steepest) if steepest.any() else nearest_level(levels, variance))
    return [*steps, Vote(VOTE * strength, 1 + TEMPERING * strength)] if strength else steps


def _steepest_slopes(patches: Patches, start: Start, levels: Array) -> Array:
    """For each class, the slope beyond which it is a rim; 0 if it cannot be one, as with several channels.

    A class that really forms thin layers is steep all over, so it keeps them.
    """
    if levels.shape[1] > 1 or len(levels) < 3:
        return np.zeros(len(levels))
    positions, guide = (
        patches.some(POINTS),
        gaussian(patches.planes[0], (max(start.blur, WIDER * NARROWEST) / patches.steps).tolist(), patches.valid),
    )
    slopes = gradient_magnitude(guide, patches.valid).take(positions)
    usual = medians(slopes[None], start.classes.take(positions), np.zeros_like(levels))[:, 0]
    widths = np.diff(bands(levels))[:, 0]
    steepest = np.maximum(widths / THICKEST_RIM, UNUSUAL * usual)
    return np.where(steepest < widths, steepest, 0)
