"""The start that every c-means variant shares."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from segclust.clustering.small_groups import distinct_group, with_small_groups
from segclust.clustering.starts import completed, start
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


def starting_centres(
    excerpt: Excerpt, scale: Scale, clusters: int, parameters: Mapping[str, Any], width: float | None = None
) -> Array:
    """Centres on the 0..1 scale. The default start sees medians, so that impulses take no class."""
    init, seed = parameters["init"], parameters["seed"]
    if isinstance(init, list):
        return scale.from_file(np.array(init))
    raw = RawSample.of(excerpt, scale)
    if init == "auto":
        centres = completed(start(raw.medians(), clusters, init, seed), raw.points, clusters)
        centres = with_small_groups(centres, raw.points, raw.windows)
    else:
        centres = start(raw.points, clusters, init, seed, width, parameters["radius"], parameters["wide"])
    if len(centres) < clusters and len(raw.points) < excerpt.size:  # a rare value may lie between the samples
        centres = completed(centres, scale.apply(excerpt.values(excerpt.size).T).T, clusters)
    return centres
