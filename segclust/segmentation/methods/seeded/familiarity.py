"""Whether a new image is better read by its own values or by values relative to its mean and spread.

Exposure varies between micrographs, while a CT scan's values are calibrated and its content varies. Each image is read
in the way that makes it look more like those that were taught.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from segclust.clustering.distance import point_distances
from segclust.clustering.kmeans import kmeans
from segclust.core.image import Array, Image
from segclust.core.scale import Scale
from segclust.features.filter_bank import Feature
from segclust.features.lattice import window_steps
from segclust.features.steps import Clip, Linear
from segclust.parallel.workers import Workers
from segclust.segmentation.excerpt import take_excerpt
from segclust.segmentation.steps.committee import Committee

POINTS, PLANES, CODEWORDS = 2000, 3, 16
VALUES = 2**19
TAIL = 0.002  # of the values at each end, which do not count towards the spread
LEAST_GAP = 0.02  # in spreads; a drawing without noise is no more familiar than this
KEENNESS = 6  # a reading's share falls with this power of its strangeness
LEAST_SPREAD = 1e-6
WILD, LEAST_ROOM = 30, 10  # in an image's spreads, and on the 0..1 scale
SAME = 0.05  # in spreads
NEGLIGIBLE = 0.04


@dataclass(frozen=True, eq=False)
class Look:
    """Small squares of an image's planes, from all over it."""

    levels: Array  # (planes, n) their means
    grain: Array  # (n,) their standard deviations in the first plane
    channels: Array  # (channels, n) their middle pixels, on the 0..1 scale

    @classmethod
    def of(cls, image: Image, scale: Scale, tones: Linear, workers: Workers) -> "Look | None":
        """None if the image has no valid pixel."""
        excerpt = take_excerpt([image], workers)
        if not excerpt.size:
            return None
        block = excerpt.block
        places = np.column_stack(
            np.unravel_index(excerpt.positions(min(POINTS, VALUES // image.channels)), block.shape)
        )
        steps = np.pad(window_steps(3, 2), [(0, 0), (len(block.shape) - 2, 0)])
        around = np.clip(places + steps[:, None], 0, np.subtract(block.shape, 1))
        if block.valid is not None:
            around = np.where(block.valid[*around.T].T[..., None], around, places)
        values = scale.apply(block.values[*around.T].T)
        squares = tones(values)
        ends = np.quantile(levels := squares.mean(1), [TAIL, 1 - TAIL], axis=1, keepdims=True)
        return cls(np.clip(levels, *ends), squares[0].std(0), values[:, len(steps) // 2].copy())

    @property
    def means(self) -> Array:
        return self.levels.mean(1, dtype=float)

    @property
    def spread(self) -> float:
        return float(self.levels[0].std()) + LEAST_SPREAD

    @property
    def clip(self) -> Clip:
        """A wild value, such as an unmarked "no data", would swamp the wide blurs."""
        room = np.maximum(WILD * self.levels.std(1), LEAST_ROOM)
        return Clip(np.column_stack([self.means - room, self.means + room]))


@dataclass(frozen=True, eq=False)
class Exposure:
    """That of the taught images."""

    means: Array  # (planes,)
    spread: float
    grain: float  # finer grain is as good as none
    codewords: Array  # (2, codewords, up to 4): typical squares as they are, and with exposures made equal
    gaps: Array  # (2,) the mean distance of the taught squares from the nearest of those

    @classmethod
    def of(cls, looks: Sequence[Look]) -> "Exposure":
        means, spread = np.mean([look.means for look in looks], 0), float(np.mean([look.spread for look in looks]))
        grain = 0.3 * float(np.mean([look.grain.mean() for look in looks])) + 0.01 * spread
        bare = cls(means, spread, grain, np.zeros(0), np.zeros(0))
        readings = [np.hstack([bare._points(look, relative) for look in looks]) for relative in (False, True)]
        codewords = np.array([np.resize(kmeans(points, CODEWORDS), (CODEWORDS, len(points))) for points in readings])
        return replace(bare, codewords=codewords, gaps=np.array(list(map(_gap, readings, codewords))))

    def drift(self, look: Look, features: Sequence[Feature]) -> tuple[Array, Array]:
        """Each feature's gain and offset, which take the taught images' exposure to this one's."""
        gain = look.spread / self.spread
        offsets = look.means - gain * self.means
        gains = np.array([1 if feature.kind == "given" else gain for feature in features])
        return gains, np.array([offsets[feature.plane] if feature.is_level else 0 for feature in features])

    def is_usual(self, look: Look) -> bool:
        return max(abs(look.spread - self.spread), *abs(look.means - self.means)) < SAME * self.spread

    def undone(self, look: Look, features: Sequence[Feature], rows: Array) -> Array:
        """An image's (features, n) as they would be at the taught exposure."""
        gains, offsets = self.drift(look, features)
        return ((rows - offsets[:, None]) / gains[:, None]).astype(np.float32)

    def adapted(self, committee: Committee, look: Look) -> tuple[Committee, float]:
        """With the image's strangeness in its better reading: 1 if it is as familiar as those taught, or more."""
        gaps = [_gap(self._points(look, relative), self.codewords[int(relative)]) for relative in (False, True)]
        if look.spread < 2 * LEAST_SPREAD:  # a constant has no exposure of its own
            gaps[1] = 1e6
        strangeness, drift = np.maximum(gaps / self.gaps, 1), self.drift(look, committee.features)
        trust = (strangeness.min() / strangeness) ** KEENNESS
        shares = np.array([network.share * trust[int(network.relative)] for network in committee.networks])
        # A network that sees the whole bank is dear, so the better of the two readings votes for both.
        sizes = np.array([len(network.centres) for network in committee.networks])
        dear = np.flatnonzero(sizes == sizes.max())
        shares[dear] = shares[dear].sum() * (dear == dear[shares[dear].argmax()])
        shares *= shares >= NEGLIGIBLE * shares.max()
        networks = tuple(
            replace(network.exposed(*drift) if network.relative else network, share=share)
            for network, share in zip(committee.networks, (shares / shares.sum()).tolist(), strict=True)
            if share
        )
        smoothing = committee.smoothing and replace(
            committee.smoothing, edge=committee.smoothing.edge * look.spread / self.spread
        )
        return replace(committee, networks=networks, smoothing=smoothing), float(strangeness.min())

    def _points(self, look: Look, relative: bool) -> Array:
        means, spread = (look.means, look.spread) if relative else (self.means, self.spread)
        levels = (look.levels[:PLANES] - means[:PLANES, None]) / spread
        grain = np.log(look.grain * (self.spread / spread) + self.grain) / 2
        return np.vstack([np.arcsinh(levels), grain])


def _gap(points: Array, codewords: Array) -> float:
    return float(np.sqrt(point_distances(points.T, codewords).min(0).clip(0)).mean()) + LEAST_GAP
