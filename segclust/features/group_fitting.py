"""Fitting each group of features to a sample of the images, and counting the kinds of region that they show."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from segclust.clustering.pca import moments
from segclust.core.image import Array, Image
from segclust.features.groups import CellGroup, Group, PixelGroup, StepGroup
from segclust.features.mixer import ChannelMixer
from segclust.features.table import FEATURES, names_in
from segclust.features.texture import discovery
from segclust.features.texture.autocorrelation import LEAST_VARIANCE, SHARED_RIDGE, STEP, WIDE, autocorrelation_factors
from segclust.features.texture.cells import CELL, Cells
from segclust.features.texture.descriptors import CellReader
from segclust.features.texture.voting import Voting
from segclust.features.texture.window_sample import sample_cells, sample_values
from segclust.parallel.workers import Workers

USUAL_FACTORS, MOST_FACTORS = 3, 8
MOST_TEXTURES = 24
SHRINKS = (1, 2, 4)
FEWEST_CELLS = 48  # along each side of a shrunk image
WORTH_SHRINKING = 0.2  # the least rise in the factors' mean log signal-to-noise ratio that pays for coarser borders


@dataclass(frozen=True, eq=False)
class _CellSample:
    cells: Cells
    shrink: int
    shortest_side: float  # of the image, in cells
    ridge: float = SHARED_RIDGE

    @cached_property
    def factor_analysis(self) -> tuple[Array, Array]:
        return autocorrelation_factors(self.cells, self.shortest_side, self.ridge)

    @property
    def factors(self) -> Array:
        return self.factor_analysis[1]

    @property
    def mixable(self) -> Cells:
        """A mix has no ridge but the shared one, so a feature that needs its own is reduced beforehand."""
        return self.cells if self.ridge == SHARED_RIDGE else self.cells.projected(self.factors)


class GroupFitter:
    """Samples the images once for each feature and scale that is asked about."""

    def __init__(self, images: Sequence[Image], workers: Workers, levels_differ: bool = False) -> None:
        """If the images' `levels_differ`, textures are told apart without their mean levels."""
        self._levels_differ = levels_differ
        self._images, self._workers, self._first = images, workers, images[0]
        self._values = sample_values(images, workers)
        self._samples: dict[tuple[str, int], _CellSample] = {}
        self.mixer = ChannelMixer.of(self._values, self._first.colour)

    def count(self, names: Collection[str]) -> dict[str, Any] | None:
        """How many kinds of region these features show, with the evidence; None if pixels must tell instead."""
        if set(names).isdisjoint(names_in("cells")):
            return None
        names = set(names) - set(names_in("steps"))
        if "texture" in names:
            sample = self._texture_sample(None)
        else:
            parts = [self._sample(name) for name in sorted(names)]
            planes = np.concatenate([part.mixable.planes for part in parts])
            sample = _CellSample(Cells(planes, parts[0].cells.weight), 1, parts[0].shortest_side)
        values = discovery.separations(sample.cells, sample.factors)
        chosen = max((count for count, value in values.items() if value >= discovery.DISTINCT), default=1)
        return {"index": "separation", "chosen": chosen, "values": values}

    def group(self, name: str, weight: float, clusters: int | None) -> Group:
        """Fit one feature. With no `clusters`, its group keeps enough planes for any classes."""
        kind = FEATURES[name]
        if kind.group == "pixels":
            planes = np.clip(self.mixer.mix(self.mixer.scale.apply(self._values.T), kind.mixtures), 0, 1)
            variance = float(planes.var(axis=1, dtype=np.float64).sum())
            return PixelGroup(name, _gain(weight, variance) or weight)  # a speck may lie outside the sample
        if kind.group == "steps":
            steps, planes = kind.load()(self.mixer, self._values, self._first)
            return StepGroup(name, _gain(weight, float(planes.var(axis=1, dtype=float).sum())) or weight, tuple(steps))
        if name != "texture":
            return _reduced(name, weight, self._sample(name), clusters)
        sample = self._texture_sample(clusters)
        return _voting(weight, sample, clusters) or _reduced(name, weight, sample, clusters)

    def _sample(self, name: str, shrink: int = 1) -> _CellSample:
        if (name, shrink) not in self._samples:
            descriptor = FEATURES[name].load()
            cells = sample_cells(self._images, CellReader(descriptor, self.mixer, shrink), self._workers)
            if name == "texture" and self._levels_differ:
                cells.planes[: len(self.mixer.mixtures)] = 0
            self._samples[name, shrink] = _CellSample(cells, shrink, self._shortest_side(shrink), descriptor.ridge)
        return self._samples[name, shrink]

    def _shortest_side(self, shrink: int) -> float:
        return min(self._first.shape[-2:]) / (CELL * shrink)

    def _texture_sample(self, clusters: int | None) -> _CellSample:
        """Shrink the images for as long as that sets their regions further apart."""
        leading = max(clusters - 1, 1) if clusters else USUAL_FACTORS
        best_score = last_score = -np.inf
        for shrink in SHRINKS:
            if shrink > 1 and self._shortest_side(shrink) < FEWEST_CELLS:
                break
            sample = self._sample("texture", shrink)
            score = np.log(sample.factor_analysis[0][:leading]).mean()
            if score > best_score + WORTH_SHRINKING:
                best_score, best = score, sample
            if score < last_score:
                break
            last_score = score
        return best


def _voting(weight: float, sample: _CellSample, clusters: int | None) -> CellGroup | None:
    """A plane for each of `clusters` textures, if the sample holds that many."""
    if clusters is None or clusters > MOST_TEXTURES:
        return None
    cells = sample.cells
    matrix, offsets = discovery.find_textures(cells, sample.factors, clusters)
    winners = Voting()(cells.projected(matrix, offsets)).argmax(axis=0)
    shares = np.bincount(winners.ravel(), cells.weight.ravel()) / cells.weight.sum(dtype=np.float64)
    if np.count_nonzero(shares) < clusters:
        return None
    return CellGroup("texture", _gain(weight, 1 - shares @ shares), matrix, offsets, sample.shrink, Voting())


def _reduced(name: str, weight: float, sample: _CellSample, clusters: int | None) -> CellGroup:
    """The most autocorrelated factors of wide windows, which leave all decisions to the method."""
    matrix = sample.factors[: min(clusters or MOST_FACTORS, MOST_FACTORS)]
    mean, covariance = moments(*sample.cells.smoothed(WIDE).points(STEP))
    varies = np.trace(covariance) > LEAST_VARIANCE
    gain = _gain(weight, np.trace(matrix @ covariance @ matrix.T)) if varies else 0.0
    return CellGroup(name, gain, matrix, -matrix @ mean, sample.shrink)


def _gain(weight: float, variance: float) -> float:
    return float(weight / np.sqrt(variance)) if variance > LEAST_VARIANCE else 0.0
