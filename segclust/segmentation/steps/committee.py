"""The step that tells a taught model's classes apart: a few small networks on a bank of filters."""

from dataclasses import dataclass, replace
from functools import cached_property, reduce
from operator import iadd

import numpy as np

from segclust.core.classwise import softmax
from segclust.core.image import Array, Window
from segclust.core.tiles import extent, grown, within
from segclust.features.filter_bank import Bank, Feature, reach
from segclust.features.filters import gaussian, gaussian_halo
from segclust.features.steps import Linear

PLANES_OF_THE_BANK = 36  # generous, so that two threads share even a megapixel
LEAST_CHANCE = np.float32(1e-3)
FARTHEST = 500  # in edges; keeps the guide's variance exact in float32


@dataclass(frozen=True, eq=False)
class Network:
    """One hidden layer of rectified units, on the first of the committee's features."""

    centres: Array  # (features,) a feature x enters as d / (unit + |d|), where d = x - centre
    units: Array
    hidden: Linear
    output: Linear
    share: float = 1.0  # of the vote
    relative: bool = False  # it was taught on images whose exposures had been made equal

    def __call__(self, rows: Array) -> Array:
        """From (features, n) to (classes, n) log-odds."""
        hidden = self.hidden(squashed(rows[: len(self.centres)], self.centres, self.units))
        return self.output(np.maximum(hidden, 0, out=hidden))

    def exposed(self, gains: Array, offsets: Array) -> "Network":
        """For an image whose features are `gains` x those taught + `offsets`."""
        gains, offsets = gains[: len(self.centres)], offsets[: len(self.centres)]
        return replace(self, centres=gains * self.centres + offsets, units=gains * self.units)


def squashed(rows: Array, centres: Array, units: Array) -> Array:
    """Row by row, which stays in cache."""
    inputs = np.empty(rows.shape, np.float32)
    for row, own, centre, unit in zip(rows, inputs, centres.tolist(), units.tolist(), strict=True):
        offsets = row - centre if centre else row
        np.abs(offsets, out=own)
        own += unit
        np.divide(offsets, own, out=own)
    return inputs


@dataclass(frozen=True)
class Guided:
    """Smooths each class's chance within the edges of a guide (He, Sun & Tang 2013), in each slice."""

    sigma: float  # in pixels
    edge: float  # the guide's local standard deviation at which an edge is half kept
    share: float  # of the smoothed chances in the result

    @property
    def halo(self) -> int:
        return 2 * gaussian_halo(self.sigma)

    def __call__(self, odds: Array, guide: Array, valid: Array | None) -> Array:
        def mean(plane: Array) -> Array:
            return gaussian(plane, (0, self.sigma, self.sigma)[-guide.ndim :], valid)

        guide = np.clip(guide / np.float32(self.edge), -FARTHEST, FARTHEST)
        chances, usual = softmax(odds), mean(guide)
        variance = np.maximum(mean(guide * guide) - usual * usual, 0) + 1
        for chance in chances:
            local = mean(chance)
            slope = (mean(chance * guide) - local * usual) / variance
            chance += self.share * (mean(slope) * guide + mean(local - slope * usual) - chance)
        return np.log(np.maximum(chances, LEAST_CHANCE, out=chances), out=chances)


@dataclass(frozen=True, eq=False)
class Committee:
    """The mean of the networks' log-odds, by their shares. The first plane guides the smoothing."""

    grids: Array  # (octaves, axes) of the bank
    features: tuple[Feature, ...]
    networks: tuple[Network, ...]
    smoothing: Guided | None = None
    temperature: float = 0.5  # networks that are taught with soft targets understate their certainty; moves no label

    @cached_property
    def halo(self) -> tuple[int, ...]:
        return tuple(np.add(reach(self.grids), self._margin).tolist())

    @property
    def factors(self) -> Array:
        return np.maximum(self.grids[-1], 1)

    @property
    def held_planes(self) -> int:
        return PLANES_OF_THE_BANK + 3 * len({feature.plane for feature in self.features})

    @property
    def _margin(self) -> tuple[int, ...]:
        margin = self.smoothing.halo if self.smoothing else 0
        return (0, margin, margin)[-self.grids.shape[1] :]

    def plain(self) -> "Committee":
        """For the one image that taught it."""
        kept = [network for network in self.networks if not network.relative]
        total = sum(network.share for network in kept)
        return replace(self, networks=tuple(replace(network, share=network.share / total) for network in kept))

    def __call__(self, planes: Array, valid: Array | None, window: Window | None = None) -> Array:
        """With a `window`, only there."""
        window = window or tuple(slice(0, size) for size in planes.shape[1:])
        outer = grown(window, self._margin, planes.shape[1:])
        bank = Bank(planes, valid, self.grids, self.features[: max(len(each.centres) for each in self.networks)])
        odds = np.zeros((len(self.networks[0].output.offsets), *extent(outer)), np.float32)
        for strip in bank.strips(outer):
            if valid is None or valid[strip].any():
                odds[:, *within(strip, outer)] = self.vote(bank.on(strip)).reshape(-1, *extent(strip))
        if self.smoothing:
            odds = self.smoothing(odds, planes[0][outer], None if valid is None else valid[outer])
        return odds[:, *within(window, outer)] / np.float32(self.temperature)

    def vote(self, rows: Array) -> Array:
        """From (features, n) to (classes, n), before smoothing and temperature."""
        return reduce(iadd, (np.float32(network.share) * network(rows) for network in self.networks))
