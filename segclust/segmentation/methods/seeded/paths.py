"""The cells of a miniature as a graph, in which a step costs more if it crosses an edge."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.sparse import coo_array, csr_array
from scipy.sparse.csgraph import connected_components

from segclust.core.image import Array
from segclust.features.filters import gaussian
from segclust.features.lattice import window_steps

GRAIN_SIGMA = 0.5  # cells
NOISE_SIGMA = 1.3  # cells, for a feature that is all noise
SURROUND_SIGMA = 2.5  # cells
LIE_SIGMA, LIE_POWER = 4, 1.5  # cells over which the lie of rows and edges is judged, and how much it counts
FAINT = 0.3  # of the mean difference; keeps a ripple on flat ground from counting as an edge
SHARPNESS = 4  # a high power, so that one clear edge costs more than a long walk through texture
STEP_COST = 0.3


@dataclass(frozen=True, eq=False)
class Graph:
    """Nodes are the flat indices of cells. Each pair of touching valid cells is listed once."""

    valid: Array  # (*cells,) bool
    pairs: Array  # (2, n)
    lengths: Array  # (n,) in cells
    directions: Array  # (n,) which of the steps to a neighbour each pair is

    @classmethod
    def of(cls, valid: Array) -> "Graph":
        index = np.where(valid, np.arange(valid.size, dtype=np.int32).reshape(valid.shape), -1)
        padded, steps = np.pad(index, 1, constant_values=-1), window_steps(3, valid.ndim)
        steps = steps[len(steps) // 2 + 1 :]
        beside = np.stack([padded[*map(slice, step + 1, step + 1 + valid.shape)] for step in steps], axis=-1)
        beside = beside.reshape(valid.size, -1)
        first, direction = np.nonzero((beside >= 0) & valid.reshape(-1, 1))
        lengths = np.linalg.norm(steps, axis=1).astype(np.float32)
        return cls(valid, np.stack([first, beside[first, direction]]), lengths[direction], direction)

    @cached_property
    def _layout(self) -> Any:
        """A symmetric matrix of each pair's number from 1, so that the entries are sorted only once."""
        numbers = np.tile(np.arange(1, len(self.lengths) + 1, dtype=np.int32), 2)
        ends = self.pairs.astype(np.int32)
        return csr_array((numbers, (ends.ravel(), ends[::-1].ravel())), shape=(self.valid.size,) * 2)

    def matrix(self, weights: Array) -> Any:
        """The symmetric sparse matrix with a weight for each pair."""
        layout = self._layout
        return csr_array((weights[layout.data - 1], layout.indices, layout.indptr), shape=layout.shape)

    def runs(self, labels: Array) -> Array:
        """Number the groups of touching cells that share a label. A cell with a negative label stands alone."""
        first, second = labels[self.pairs]
        ends = self.pairs[:, (first == second) & (first >= 0)]
        joined = coo_array((np.ones(ends.shape[1]), tuple(ends)), shape=(len(labels),) * 2)
        return connected_components(joined, directed=False)[1]

    def blurred(self, rows: Array, sigma: float) -> Array:
        """Each row of (n, cells), blurred over the valid cells."""
        valid = None if self.valid.all() else self.valid
        return np.stack([gaussian(row.reshape(self.valid.shape), sigma, valid).ravel() for row in rows])

    def differences(self, rows: Array, power: int) -> Array:
        """For each pair, the sum over (n, cells) `rows` of its absolute difference to `power`."""
        total = np.zeros(len(self.lengths), np.float32)
        for row in rows:
            total += np.abs(row[self.pairs[0]] - row[self.pairs[1]]) ** power
        return total

    def denoised(self, rows: Array) -> Array:
        """Blur each row of (n, cells) by as much as it is noise, so that faint but broad differences come out."""
        blurred = []
        for row in rows[:, None]:
            noise = self.differences(row, 2).sum() / max(2 * len(self.lengths), 1)
            share = noise / (row[0, self.valid.ravel()].var() + 1e-12)
            blurred.append(self.blurred(row, NOISE_SIGMA * float(np.clip(share, 0.1, 1))))
        return np.concatenate(blurred)

    def contrasts(self, features: Array) -> Array:
        """How much each pair differs, against the pairs round it: about 1 in any even texture, more at an edge."""
        gaps = np.sqrt(self.differences(self.blurred(features, GRAIN_SIGMA), 2))
        if not gaps.any():
            return gaps
        gaps /= gaps.mean()
        ends, size = self.pairs.ravel(), self.valid.size
        usual = np.bincount(ends, np.tile(gaps, 2), size) / np.maximum(np.bincount(ends, minlength=size), 1)
        usual = self.blurred(usual[None], SURROUND_SIGMA)[0]
        return gaps * (1 + FAINT) / (usual[self.pairs].mean(axis=0) + FAINT)

    def aligned(self, contrasts: Array) -> Array:
        """Raise the contrasts across the rows and edges near them, and lower those along. A long faint edge adds up."""
        if not contrasts.any():
            return contrasts
        planes = np.zeros((2, self.directions.max() + 1, self.valid.size), np.float32)
        planes[0, self.directions, self.pairs[0]] = contrasts / self.lengths**0.7  # noise has no length, a slope has
        planes[1, self.directions, self.pairs[0]] = 1
        sums, counts = (
            np.stack([gaussian(row.reshape(self.valid.shape), LIE_SIGMA).ravel() for row in rows]) for rows in planes
        )
        means = sums[self.directions, self.pairs[0]] / counts[self.directions, self.pairs[0]]
        return contrasts * (means / means.mean()) ** LIE_POWER

    def costs(self, contrasts: Array) -> Array:
        return contrasts**SHARPNESS + STEP_COST * self.lengths
