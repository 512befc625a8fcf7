"""From a cell's features to how strongly it, and its neighbours, speak for each texture."""

from dataclasses import dataclass

import numpy as np

from segclust.clustering.pca import moments
from segclust.core.classwise import softmax
from segclust.core.image import Array
from segclust.features.texture.autocorrelation import whitening
from segclust.features.texture.cells import Cells, bell

TEMPERATURE = 2.5  # neighbouring cells share pixels, so their log-likelihoods overstate what each one knows
CORE = bell(2)  # a cell is in a class's core as far as this window agrees with it


@dataclass(frozen=True)
class Voting:
    """Mean-field sweeps of a Potts model. Widths are standard deviations in cells."""

    narrow: float = 0.5
    first_guess: float = 3.0
    neighbours: float = 2.0
    sweeps: int = 3
    strongest: float = 3.0  # no cell speaks more strongly against a texture, so a blemish cannot push a border
    coupling: float = 9.0  # what unanimous neighbours add

    @property
    def halo(self) -> int:
        return sum(len(bell(width)) // 2 for width in (self.narrow, self.first_guess, *[self.neighbours] * self.sweeps))

    def __call__(self, likelihoods: Cells) -> Array:
        """Each texture's log-odds, (textures, y, x)."""
        weight, own = likelihoods.weight, likelihoods.smoothed(bell(self.narrow)).planes
        own = np.maximum(own - own.max(axis=0), -self.strongest)
        odds = self.coupling / self.strongest * Cells(own, weight).smoothed(bell(self.first_guess)).planes
        for _ in range(self.sweeps):
            odds = own + self.coupling * Cells(softmax(odds), weight).smoothed(bell(self.neighbours)).planes
        return odds


def discriminants(cells: Cells, labels: Array) -> tuple[Array, Array]:
    """The matrix and offsets that give each class's log-likelihood, by linear discriminant analysis.

    Classes with no valid cell are dropped.
    """
    cores = class_cores(labels, cells.weight).reshape(-1, labels.size)
    points = cells.planes.reshape(-1, labels.size)
    sizes = cores.sum(axis=1, dtype=np.float64)
    centre, total = moments(points, cores.sum(axis=0))
    means = cores @ (points - centre[:, None].astype(np.float32)).T / sizes[:, None]
    white = whitening(total - (means.T * sizes) @ means / sizes.sum(), total)
    matrix = means @ white.T @ white
    return matrix / TEMPERATURE, -(matrix * (means / 2 + centre)).sum(axis=1) / TEMPERATURE


def class_cores(labels: Array, weight: Array) -> Array:
    """(classes, y, x) weights that fade towards each class's borders, where a cell's features are a blend."""
    members = (labels == np.unique(labels[weight > 0])[:, None, None]).astype(np.float32)
    agreement = (Cells(members, weight).smoothed(CORE).planes * members).sum(axis=0)
    return members * (weight * np.square(np.square(agreement)))
