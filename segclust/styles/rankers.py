"""The two ways to rank schools, each built from a library.

`similarities` gives a set of paintings 0..1 for each school, from its mean kernel value with each of the library's.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from segclust.core.image import Array
from segclust.core.sampling import spread
from segclust.styles import painting_features as descriptors
from segclust.styles.kernels import Standardiser, in_blocks, mean_kernel
from segclust.styles.library import Library
from segclust.styles.paintings import Painting


class SetKernel:
    """The published method: the normalised mean of a colour and texture kernel between two sets."""

    descriptors = (descriptors.palette, descriptors.cooccurrence)

    def __init__(self, library: Library, wc: float = 0.5, tc: float | None = None, tt: float | None = None) -> None:
        colour, texture = (
            Standardiser.of(library.paintings, 0, np.ones_like),
            Standardiser.of(library.paintings, 1, np.copy),
        )
        self._terms = ((colour, wc / (tc or colour.variance)), (texture, (1 - wc) / (tt or texture.variance)))
        self._schools = library.schools
        self._within = np.array(
            [
                mean_kernel(self.kernel, [library.paintings[i] for i in np.flatnonzero(library.schools == school)])
                for school in range(len(library.names))
            ]
        )

    def kernel(self, rows: Sequence[Painting], columns: Sequence[Painting]) -> Array:
        return np.exp(-sum(rate * standardiser.squared_distances(rows, columns) for standardiser, rate in self._terms))

    def similarities(self, members: Sequence[Painting], to_library: Array) -> Array:
        between = np.bincount(self._schools, to_library) / np.bincount(self._schools)
        return np.minimum(between / np.sqrt(mean_kernel(self.kernel, members) * self._within), 1)


class KernelRidge:
    """The default: kernel ridge regression, which learns what tells the library's schools apart."""

    descriptors = (descriptors.strokes, descriptors.grain, descriptors.palette)
    WEIGHTS = (0.4, 0.4, 0.2)  # of the descriptors; a palette says as much about the subject as about the school
    WIDTH = 3.0  # of each kernel, in the library's variances
    RIDGE = 0.2
    SHARPNESS = 6.0  # turns scores into shares that are about as often right as they say
    MOST_PAINTINGS = 3000  # that the regression sees, since its cost is cubic

    def __init__(self, library: Library) -> None:
        self._standardisers = [
            Standardiser.of(library.paintings, index, _half_standardised) for index in range(len(self.WEIGHTS))
        ]
        self._seen = _even_sample(library.schools, self.MOST_PAINTINGS)
        seen = [library.paintings[index] for index in self._seen]
        member = library.schools[self._seen, None] == np.arange(len(library.names))
        size = member @ member.sum(axis=0)  # of each painting's school
        targets = member - 1 / len(library.names)
        # A painting in a small school is held to its target more tightly, so that every school weighs the same.
        gram = np.vstack(list(in_blocks(self.kernel, seen, seen)))
        inverse = np.linalg.inv(gram + np.diag(self.RIDGE * size / member.sum(axis=0).mean()))
        self._coefficients = inverse @ targets
        # Large schools still score higher on unseen paintings. Leave-one-out scores say by how much.
        unseen = targets - self._coefficients / inverse.diagonal()[:, None]
        self._bias = np.average(unseen, axis=0, weights=1 / size)

    def kernel(self, rows: Sequence[Painting], columns: Sequence[Painting]) -> Array:
        each = [
            np.exp(-standardiser.squared_distances(rows, columns) / (self.WIDTH * standardiser.variance))
            for standardiser in self._standardisers
        ]
        return np.average(each, axis=0, weights=self.WEIGHTS)

    def similarities(self, members: Sequence[Painting], to_library: Array) -> Array:
        exponentials = np.exp(self.SHARPNESS * (to_library[self._seen] @ self._coefficients - self._bias))
        return exponentials / exponentials.sum()


def _half_standardised(deviations: Array) -> Array:
    """Divisors between z-scores and a common scale. Z-scores would magnify what hardly varies in a small library."""
    return deviations + np.sqrt(np.square(deviations).mean())


def _even_sample(schools: Array, most: int) -> Array:
    """Indices of all paintings or, if there are too many, of an equal number from each school."""
    if len(schools) <= most:
        return np.arange(len(schools))
    groups = [np.flatnonzero(schools == school) for school in range(schools.max() + 1)]
    return np.concatenate([group[spread(len(group), max(1, most // len(groups)))] for group in groups])


Ranker = KernelRidge | SetKernel
RANKERS: dict[str, Any] = {"auto": KernelRidge, "setkernel": SetKernel}
