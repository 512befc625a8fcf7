"""Single pixels of an excerpt with their neighbours, in which small classes are sought."""

from dataclasses import dataclass

import numpy as np

from segclust.clustering.small_groups import distinct_group
from segclust.core.image import Array
from segclust.core.sampling import spread
from segclust.core.scale import Scale
from segclust.features.lattice import Lattice
from segclust.segmentation.excerpt import Excerpt

CLEANED_PIXELS = 4096
SEARCHED_VALUES = 2**16  # in which a small class is looked for


@dataclass(frozen=True, eq=False)
class RawSample:
    """Pixels as they are, in which a class that is small or thin still shows."""

    lattice: Lattice
    scale: Scale
    places: Array
    points: Array  # (n, channels) on the 0..1 scale

    @classmethod
    def of(cls, excerpt: Excerpt, scale: Scale) -> "RawSample":
        lattice = excerpt.lattice(3)
        places = lattice.places(excerpt.positions(max(2 * CLEANED_PIXELS, SEARCHED_VALUES // max(len(scale.low), 4))))
        return cls(lattice, scale, places, scale.apply(lattice.values.take(places, axis=0).T).T)

    def medians(self) -> Array:
        return self.scale.apply(self.lattice.median(self.places[spread(len(self.places), CLEANED_PIXELS)]).T).T

    def distinct_group(self, centres: Array) -> Array | None:
        return distinct_group(self.points, centres, self.windows)

    def windows(self, rows: Array) -> Array:
        """The pixels round some of the points, (window, rows, channels)."""
        return np.array([self.scale.apply(values.T).T for values in self.lattice.windows(self.places[rows])])
