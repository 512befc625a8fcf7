"""One c-means variant of the method table: its distance, and the weighted samples that each pixel contributes."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from segclust.clustering.distance import Rule
from segclust.clustering.samples import Samples, Tap, chunk_size, gather, stretches
from segclust.core.classwise import exp
from segclust.core.image import Array, Block, Window
from segclust.core.scale import Scale
from segclust.features.lattice import Lattice, Places, pick
from segclust.segmentation.methods.table import Method

SIGMAS = (1e-10, 1e10)  # on the 0..1 scale; beyond these float32 cannot tell one kernel from another
LEAST_WEIGHT = 1e-12
WINDOW_VALUES = 2**21  # pixels x neighbours x channels at a time, whatever the window


@dataclass(frozen=True, eq=False)
class Variant:
    method: Method
    parameters: Mapping[str, Any]
    scale: Scale

    @cached_property
    def rule(self) -> Rule:
        given, width = self.parameters, self.width if self.method.kernel else None
        return Rule(given.get("m", 2.0), width, given.get("beta", 0.0), self.method.hard)

    @property
    def width(self) -> float:
        """The kernel's s on the 0..1 scale."""
        return min(max(self.sigma / self.scale.span, SIGMAS[0]), SIGMAS[1]) ** 2

    @property
    def sigma(self) -> float:
        return float(self.parameters.get("sigma") or self.scale.span * (self.scale.variance or 1) ** 0.5)

    @property
    def resolved(self) -> dict[str, Any]:
        """The parameters that may have been taken from the image."""
        return {"sigma": self.sigma} if self.method.kernel else {}

    @property
    def window(self) -> int:
        return 1 if self.method.neighbours == "none" else int(self.parameters["window"])

    def for_scaled_values(self) -> "Variant":
        """The same variant for values that are on the 0..1 scale already, as the pyramid's are."""
        scale = Scale(np.zeros_like(self.scale.low), 1.0, self.scale.variance)
        return Variant(self.method, {**self.parameters, "sigma": self.width**0.5}, scale)

    def lattice(self, block: Block, core: Window | None = None) -> Lattice:
        return Lattice(block, self.window, core)

    def cut(self, lattice: Lattice, at: Places, clusters: int) -> list[Places]:
        """`at` in chunks whose distances stay in cache, and whose neighbours' weights stay within bounds."""
        channels, kind = lattice.values.shape[1], self.method.neighbours
        most = max(WINDOW_VALUES // (len(lattice.offsets) * channels), 64)
        if not isinstance(at, slice):
            step = chunk_size(clusters, channels, self.columns(len(lattice.shape)))
            return [at[part] for part in stretches(len(at), step if kind in ("none", "median") else min(step, most))]
        step = chunk_size(clusters, channels, 1 if kind == "none" else 2)
        if kind not in ("none", "median"):
            step = max(step, 2 * lattice.offsets[-1])  # a chunk's neighbours are computed with it
            if kind in ("similar", "similar_blend", "variation") or lattice.valid is not None:
                step = min(step, 4 * most * channels)
        return [slice(at.start + part.start, at.start + part.stop) for part in stretches(at.stop - at.start, step)]

    def chunks(self, lattice: Lattice, at: Places, clusters: int) -> Iterator[Samples]:
        return (self.samples(lattice, part) for part in self.cut(lattice, at, clusters))

    def columns(self, ndim: int) -> int:
        """How many samples a pixel brings."""
        kind = self.method.neighbours
        return self.window**ndim if kind in ("each", "similar") else 2 if kind in ("mean", "median") else 1

    def paired(self, own: Array, guide: Array | None = None, counts: Array | None = None) -> Samples:
        """Scaled (channels, n) values, each with one filtered value beside it if there is a `guide`."""
        if guide is None:
            return Samples.of([own], [(0, 1.0)], own.shape[1], counts)
        return Samples.of([own, guide], [(0, 1.0), (own.shape[1], self.parameters["alpha"])], own.shape[1], counts)

    def samples(self, lattice: Lattice, at: Places, counts: Array | None = None) -> Samples:
        kind = self.method.neighbours
        if kind in ("none", "median"):
            guide = self.scale.apply(lattice.median(at).T) if kind == "median" else None
            return self.paired(self.scale.apply(pick(lattice.values, at).T), guide, counts)
        windows = Neighbourhoods(lattice, at, self.scale)
        if kind == "mean":
            return self.paired(windows.own, windows.mean(own=1.0), counts)
        if kind in ("blend", "similar_blend"):
            return self.paired(self._blend(windows), None, counts)
        own_weight, weights = (1.0, None) if kind == "each" else self._similarity(windows, lattice, at)
        alpha = self.parameters["alpha"]
        taps: list[Tap] = [(start, alpha * share) for start, share in windows.shares(weights)]
        return Samples.of([windows.values], [(windows.centre, own_weight), *taps], windows.size, counts)

    def _similarity(self, windows: "Neighbourhoods", lattice: Lattice, at: Places) -> tuple[Array, list[Any]]:
        """SNRFCM: a pixel counts for less the farther it is from the window's median."""
        median = self.scale.apply(lattice.median(at).T)
        factor = -1 / (len(median) * self.parameters["lambda"])

        def similarity(values: Array) -> Array:
            return exp(np.maximum(_squares(values - median) * factor, -50))

        weights = [
            similarity(windows.at(start)) / (1 + length) + LEAST_WEIGHT
            for start, length in zip(windows.others, np.linalg.norm(windows.steps, axis=1).tolist(), strict=True)
        ]
        return similarity(windows.own), weights

    def _blend(self, windows: "Neighbourhoods") -> Array:
        """The filtered image that EnFCM or FGFCM clusters."""
        if self.method.neighbours == "blend":
            alpha = self.parameters["alpha"]
            return (windows.own + alpha * windows.mean()) / (1 + alpha)
        squares = [_squares(windows.at(start) - windows.own) for start in windows.others]
        usual = sum(share * square for (_, share), square in zip(windows.shares(), squares, strict=False))
        factor = -1 / np.maximum(self.parameters["lg"] * usual, np.float32(1e-20))
        weights = [
            exp(np.maximum(square * factor - (chessboard - 1) / self.parameters["ls"], -50))
            for square, chessboard in zip(squares, np.abs(windows.steps).max(1).tolist(), strict=True)
        ]
        return windows.mean(weights)


class Neighbourhoods:
    """The scaled values of the windows round some pixels, as stretches of one (channels, columns) array."""

    def __init__(self, lattice: Lattice, at: Places, scale: Scale) -> None:
        if isinstance(at, slice):
            reach, self.size = lattice.offsets[-1], at.stop - at.start
            self.values = scale.apply(lattice.values[at.start - reach : at.stop + reach].T)
            starts = [reach + offset for offset in lattice.offsets]
        else:
            self.size = len(at)
            self.values = scale.apply(np.concatenate(lattice.around(lattice.values, at)).T)
            starts = list(range(0, self.values.shape[1], self.size))
        half = len(starts) // 2
        self.centre, self.others = starts[half], starts[:half] + starts[half + 1 :]
        self.steps = np.delete(lattice.steps, half, axis=0)
        valid = [] if lattice.valid is None else lattice.around(lattice.valid, at)
        self.valid = None if all(row.all() for row in valid) else valid[:half] + valid[half + 1 :]

    def at(self, start: int) -> Array:
        return self.values[:, start : start + self.size]

    @property
    def own(self) -> Array:
        return self.at(self.centre)

    def shares(self, weights: list[Any] | None = None, own: float = 0.0) -> list[Tap]:
        """The valid neighbours' weights and the centre's, scaled to sum to 1. A lone pixel is its own neighbour."""
        centre: Any = own
        weights = weights or [1.0] * len(self.others)
        if self.valid is not None:
            weights = [np.multiply(w, valid, dtype=np.float32) for w, valid in zip(weights, self.valid, strict=True)]
            centre = np.float32(own) + ~np.any(self.valid, axis=0)
        inverse = 1 / (sum(weights) + centre)
        taps = [(start, weight * inverse) for start, weight in zip(self.others, weights, strict=True)]
        return [*taps, (self.centre, centre * inverse)] if np.any(centre) else taps

    def mean(self, weights: list[Any] | None = None, own: float = 0.0) -> Array:
        return gather(self.values, self.shares(weights, own), self.size)


def _squares(differences: Array) -> Array:
    return np.einsum("pn,pn->n", differences, differences)
