"""The step that tells a taught model's classes apart: small networks on a bank of filters."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from math import prod

import numpy as np

from segclust.core.classwise import softmax
from segclust.core.image import Array, Window
from segclust.core.tiles import extent, grown, within
from segclust.features.filter_bank import Feature, FilterBank, reach
from segclust.features.filters import gaussian, gaussian_halo
from segclust.features.steps import Linear

STRIP_PIXELS = 2**16  # whose features are held at once
LEAST_PROBABILITY = np.float32(1e-3)
FARTHEST = 500  # in edges; keeps the guide's variance exact in float32


@dataclass(frozen=True, eq=False)
class Network:
    """A perceptron with one hidden layer of rectified units, on the first of the ensemble's features."""

    centres: Array  # (features,) a feature x enters as d / (unit + |d|), where d = x - centre
    units: Array
    hidden: Linear
    output: Linear
    weight: float = 1.0  # in the ensemble
    relative: bool = False  # only in format 2; see legacy/relative_networks.py

    def inputs(self, rows: Array) -> Array:
        return squashed(rows[: len(self.centres)], self.centres, self.units)

    def activations(self, inputs: Array) -> Array:
        hidden = self.hidden(inputs)
        return np.maximum(hidden, 0, out=hidden)

    def __call__(self, rows: Array) -> Array:
        """Map from (features, n) to (classes, n) logits."""
        return self.output(self.activations(self.inputs(rows)))

    def with_outputs(self, scores: Linear) -> "Network":
        """The network with further outputs, which are linear in its inputs and then its hidden units.

        The inputs' part goes through new hidden units, as one pass over them is faster than two. Inputs lie within -1
        to 1, so an offset keeps those units from being rectified.
        """
        direct, indirect = np.split(scores.matrix, [len(self.centres)], axis=1)
        lift, count = np.abs(direct).sum(axis=1), len(direct)
        hidden = Linear(np.vstack([self.hidden.matrix, direct]), np.hstack([self.hidden.offsets, lift]))
        matrix = np.block([[self.output.matrix, np.zeros((len(self.output.matrix), count))], [indirect, np.eye(count)]])
        return replace(
            self, hidden=hidden, output=Linear(matrix, np.hstack([self.output.offsets, scores.offsets - lift]))
        )


def squashed(rows: Array, centres: Array, units: Array) -> Array:
    """The softsign of each row about its centre. It goes row by row, which stays in cache."""
    inputs = np.empty(rows.shape, np.float32)
    for row, own, centre, unit in zip(rows, inputs, centres.tolist(), units.tolist(), strict=True):
        offsets = row - centre if centre else row
        np.abs(offsets, out=own)
        own += unit
        np.divide(offsets, own, out=own)
    return inputs


@dataclass(frozen=True)
class GuidedFilter:
    """Smooths each class's probability within the edges of a guide (He, Sun & Tang 2013), in each slice."""

    sigma: float  # in pixels
    edge: float  # the guide's local standard deviation at which an edge is half kept
    share: float  # of the smoothed probabilities in the result

    @property
    def halo(self) -> int:
        return 2 * gaussian_halo(self.sigma)

    def __call__(self, logits: Array, guide: Array, valid: Array | None) -> Array:
        def mean(plane: Array) -> Array:
            return gaussian(plane, (0, self.sigma, self.sigma)[-guide.ndim :], valid)

        guide = np.clip(guide / np.float32(self.edge), -FARTHEST, FARTHEST)
        probabilities, usual = softmax(logits), mean(guide)
        variance = np.maximum(mean(guide * guide) - usual * usual, 0) + 1
        for plane in probabilities:
            local = mean(plane)
            slope = (mean(plane * guide) - local * usual) / variance
            plane += self.share * (mean(slope) * guide + mean(local - slope * usual) - plane)
        return np.log(np.maximum(probabilities, LEAST_PROBABILITY, out=probabilities), out=probabilities)


@dataclass(frozen=True, eq=False)
class Discriminant:
    """A classifier that is fitted to one image and never stored. Its scores are further outputs of the last network."""

    classes: Array  # those between which it decides
    weight: float


def shared_out(probabilities: Array, classes: Array, second_opinion: Array, weight: float) -> Array:
    """Divide the probability of `classes` among them again, by `weight` as `second_opinion` does. In place."""
    own = probabilities[classes]
    probabilities[classes] = np.float32(1 - weight) * own + np.float32(weight) * own.sum(axis=0) * second_opinion
    return probabilities


@dataclass(frozen=True, eq=False)
class Ensemble:
    """The weighted mean of the networks' logits. The first plane guides the smoothing."""

    grids: Array  # (octaves, axes) of the bank
    features: tuple[Feature, ...]
    networks: tuple[Network, ...]
    smoothing: GuidedFilter | None = None
    temperature: float = 0.5  # networks that are taught with soft targets understate their certainty
    discriminant: Discriminant | None = None

    @property
    def classes(self) -> int:
        return len(self.networks[0].output.offsets)

    @property
    def used_features(self) -> tuple[Feature, ...]:
        return self.features[: max(len(network.centres) for network in self.networks)]

    @property
    def is_local(self) -> bool:
        """Whether a pixel's label depends on nothing but its nearest neighbours."""
        return all(feature.is_local for feature in self.used_features)

    @cached_property
    def halo(self) -> tuple[int, ...]:
        return tuple(np.add(reach(self.grids), self._margin).tolist())

    @property
    def factors(self) -> Array:
        return np.maximum(self.grids[-1], 1)

    @property
    def _margin(self) -> tuple[int, ...]:
        margin = self.smoothing.halo if self.smoothing else 0
        return (0, margin, margin)[-self.grids.shape[1] :]

    def __call__(self, planes: Array, valid: Array | None) -> Array:
        bank = FilterBank(planes, valid, self.grids, self.used_features)
        return self.logits_on(bank, tuple(slice(0, size) for size in planes.shape[1:]))

    def logits_on(self, bank: FilterBank, window: Window, given: Callable[[Window], Array] | None = None) -> Array:
        """The (classes, *window) logits. `given` reads the features that follow those of the bank."""
        outer, valid = grown(window, self._margin, bank.first_plane.shape), bank.valid
        logits = np.zeros((self.classes, *extent(outer)), np.float32)
        for strip in _strips(outer):
            if valid is None or valid[strip].any():
                rows = bank.on(strip, out=np.empty((len(self.used_features), prod(extent(strip))), np.float32))
                if given:
                    rows[len(bank) :] = given(strip).reshape(len(rows) - len(bank), -1)
                logits[:, *within(strip, outer)] = self.logits(rows).reshape(-1, *extent(strip))
        if self.smoothing:
            logits = self.smoothing(logits, bank.first_plane[outer], None if valid is None else valid[outer])
        return logits[:, *within(window, outer)] / np.float32(self.temperature)

    def logits(self, rows: Array) -> Array:
        """Map from (features, n) to (classes, n), before smoothing and temperature."""
        logits: Array = np.zeros((self.classes, rows.shape[1]), np.float32)
        for network in self.networks:
            outputs = network(rows)
            logits += np.float32(network.weight) * outputs[: self.classes]
        if not (own := self.discriminant):
            return logits
        probabilities = softmax(logits / np.float32(self.temperature))
        shared_out(probabilities, own.classes, softmax(outputs[self.classes :]), own.weight)
        return np.float32(self.temperature) * np.log(probabilities)


def _strips(window: Window) -> Iterator[Window]:
    height = max(1, STRIP_PIXELS // prod(extent(window)[1:]))
    for top in range(window[0].start, window[0].stop, height):
        yield slice(top, min(top + height, window[0].stop)), *window[1:]
