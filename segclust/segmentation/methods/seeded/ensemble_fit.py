"""Fit the simplest ensemble that explains the strokes, as judged on strokes that were held out."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from segclust.core.classwise import largest
from segclust.core.image import Array
from segclust.features.filter_bank import Feature
from segclust.segmentation.methods.seeded.training import ENOUGH, Hyperparameters, train
from segclust.segmentation.steps.ensemble import Ensemble, GuidedFilter, Network

# One network sees a pixel and its nearest neighbours. Its inputs are hardly squashed, so that it parts two levels half
# way, and draws sharp borders. The other sees the whole bank.
LOCAL = Hyperparameters(hidden=12, steps=100, rate=0.1, decay=2e-4, unit=50, noise=0.15, borders=0.6, unmarked=48)
WIDE = Hyperparameters(hidden=24, steps=200, rate=0.025, decay=3e-3, unit=10, noise=0.4, unmarked=140, relevance=0.3)
EXPLAINED = 0.005  # the share of the marks that a network may get wrong and still explain them
WIDE_GAIN = 0.8  # if values explain the marks, wide filters count only if they cut the held-out error to this share
LOCAL_WEIGHT = 0.6  # against the other's 1, if both do equally well
SLACK = 0.05  # a network's weight falls with the square of this plus its error on held-out strokes
# Probabilities are smoothed as far as even the better network fails on held-out strokes; fully from this error on.
NOISY, FEWEST_TESTED = 0.1, 200
SMOOTHING_SIGMA, EDGE = 1.5, 0.1  # in pixels, and as a share of the images' spread
FAINT = 0.3  # a plane whose spread is under this share of the widest counts for less in a pixel's own colour
DEEP_EMPHASIS = 1.5  # of the strongest deep plane, against a filter; the others count by the root of their spread
PREDICTED = 0.9
LONG_STROKE = 600  # a stroke counts by the root of its pixels, up to this many


@dataclass(frozen=True, eq=False)
class TrainingSet:
    marked: Array  # (features, n)
    classes: Array  # (n,)
    images: Array  # (n,) the number of each pixel's image
    strokes: Array  # (n,) and of its stroke, among those of all the images
    unmarked: Array  # (features, m)
    spreads: Array  # (planes,) the usual standard deviation of each plane within an image

    @cached_property
    def weights(self) -> Array:
        """Classes count alike, and so do the images that mark a class. A short stroke counts for more than its size."""
        sizes = np.bincount(self.strokes)[self.strokes]
        weights = np.sqrt(np.minimum(sizes, LONG_STROKE)) / sizes
        groups = self.classes * (self.images.max() + 1) + self.images
        weights /= np.bincount(groups, weights)[groups]
        return weights / np.bincount(self.classes, weights)[self.classes]

    @cached_property
    def folds(self) -> Array:
        """0 or 1: each class's strokes in turn from the longest, or the halves of its only one. -1 for a lone pixel."""
        folds = np.full(len(self.classes), -1)
        for members in self.classes == np.unique(self.classes)[:, None]:
            _, own, sizes = np.unique(self.strokes[members], return_inverse=True, return_counts=True)
            if len(sizes) > 1:
                folds[members] = (np.argsort(-sizes, kind="stable").argsort()[own] + 1) // 2 % 2
            elif len(own) > 1:
                folds[members] = np.arange(len(own)) * 2 // len(own)
        return folds

    @property
    def strokes_per_class(self) -> Array:
        return np.bincount(self.classes[np.unique(self.strokes, return_index=True)[1]])

    def accuracy(self, held_out_logits: Array) -> Array:
        """That of each class; NaN for a class of one pixel."""
        tested = self.weights * (self.folds >= 0)
        hits = np.bincount(self.classes, tested * (largest(held_out_logits) == self.classes))
        totals = np.bincount(self.classes, tested)
        return np.divide(hits, totals, out=np.full(len(totals), np.nan), where=totals > 0)

    def agreement(self, local: Network) -> float:
        """The least share of one image's marks that values predict, if they predict another's well; otherwise 1.

        The wide network is no judge of this, as it can tell the images apart and learn each by heart.
        """
        right = largest(local(self.marked)) == self.classes
        shares = [
            np.average(right[own], weights=self.weights[own])
            for own in self.images == np.unique(self.images)[:, None]
            if np.ptp(self.classes[own])
        ]
        return float(min(*shares, 1)) if max(shares, default=0) > PREDICTED else 1.0


def fit_ensemble(examples: TrainingSet, grids: Array, features: Sequence[Feature]) -> tuple[Ensemble, Array]:
    """The ensemble, and each class's accuracy in two-fold cross-validation. The local features come first."""
    classes, weights, folds = examples.classes, examples.weights, examples.folds
    tested = weights * (folds >= 0)

    def trained(settings: Hyperparameters, emphasis: Array) -> tuple[Network, Array, float]:
        """A network on the first features, its logits of the marks when they are held out, and their error."""
        marked, unmarked = examples.marked[: len(emphasis)], examples.unmarked[: len(emphasis)]
        draws = np.array([weights, weights * (folds != 0), weights * (folds != 1)])
        whole, first, second = train(marked, classes, draws, unmarked, features[: len(emphasis)], emphasis, settings)
        logits = np.where(folds == 0, first(marked), second(marked))
        return whole, logits, float(tested @ (largest(logits) != classes) / (tested.sum() or 1))

    # A few points cannot tell a faint tint, or a pixel's surroundings, from chance.
    plenty = min(len(classes) / (ENOUGH * (classes.max() + 1)), 1)
    chromas = np.minimum(examples.spreads / (FAINT**plenty * examples.spreads.max()), 1)
    local, logits, error = trained(LOCAL, chromas[[feature.plane for feature in features if feature.is_local]])
    ensemble = Ensemble(grids[:1], tuple(features[: len(local.centres)]), (local,))
    if error <= EXPLAINED:
        return ensemble, examples.accuracy(logits)
    wide, wide_logits, wide_error = trained(WIDE, _emphasis(examples.unmarked, features))
    # A correction shows what no other stroke does, so both networks fail it when it is held out.
    fits = weights @ (largest(local(examples.marked)) != classes) <= EXPLAINED * weights.sum()
    if not fits or wide_error < WIDE_GAIN * error:
        votes = np.array([LOCAL_WEIGHT / (error + SLACK) ** 2, plenty**2 / (wide_error + SLACK) ** 2])
        local_weight, wide_weight = (votes / votes.sum()).tolist()
        logits = local_weight * logits + wide_weight * wide_logits
        noisiness = min(error, wide_error, NOISY) / NOISY if len(classes) >= FEWEST_TESTED else 0
        smoothing = GuidedFilter(SMOOTHING_SIGMA, EDGE * float(examples.spreads[0]), noisiness)
        networks = replace(local, weight=local_weight), replace(wide, weight=wide_weight)
        ensemble = Ensemble(grids, tuple(features), networks, smoothing if noisiness > 0.1 else None)
    return ensemble, examples.accuracy(logits)


def _emphasis(rows: Array, features: Sequence[Feature]) -> Array:
    emphasis, deep = np.ones(len(features)), np.array([feature.kind == "given" for feature in features])
    if deep.any():
        spreads = rows[deep].std(axis=1) + 1e-6
        emphasis[deep] = DEEP_EMPHASIS * np.sqrt(spreads / spreads.max())
    return emphasis
