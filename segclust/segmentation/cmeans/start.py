"""The start that every c-means variant shares."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np

from segclust.clustering.starts import completed, start, with_small_groups
from segclust.features.lattice import Lattice
from segclust.image import Array
from segclust.sampling import spread
from segclust.scale import Scale
from segclust.segmentation.excerpt import Excerpt

CLEANED_PIXELS = 4096
SEARCHED_VALUES = 2**16  # in which a small class is looked for


def starting_centres(
    excerpt: Excerpt, scale: Scale, clusters: int, parameters: Mapping[str, Any], width: float | None = None
) -> Array:
    """Centres on the 0..1 scale. The default start sees medians, so that impulses take no class."""
    init = parameters["init"]
    if isinstance(init, list):
        return scale.from_file(np.array(init))
    lattice = excerpt.lattice(3)
    positions = excerpt.positions(max(CLEANED_PIXELS, SEARCHED_VALUES // max(len(scale.low), 2)))
    places = lattice.places(positions)
    raw = scale.apply(lattice.values.take(places, axis=0).T).T
    if init == "auto":
        cleaned = scale.apply(lattice.median(places[spread(len(places), CLEANED_PIXELS)]).T).T
        centres = completed(start(cleaned, clusters, init, parameters["seed"]), raw, clusters)
        centres = with_small_groups(centres, raw, partial(_is_connected, lattice, scale, places, centres))
    else:
        centres = start(raw, clusters, init, parameters["seed"], width, parameters["radius"], parameters["wide"])
    if len(centres) < clusters and len(raw) < excerpt.size:  # a rare value may lie between the samples
        centres = completed(centres, scale.apply(excerpt.values(excerpt.size).T).T, clusters)
    return centres


def _is_connected(lattice: Lattice, scale: Scale, places: Array, centres: Array, group: Array) -> bool:
    """Whether most of these pixels have two neighbours like them, as those of a line do and impulses do not."""
    at = places[group[spread(len(group), 256)]]
    windows = np.array([scale.apply(values.T).T for values in lattice.around(lattice.values, at)])
    own = windows[len(windows) // 2]
    reach = np.square(centres - own.mean(0)).sum(1).min() / 4
    alike = np.square(windows - own).sum(-1) < reach
    return bool(np.mean(alike.sum(0) > len(windows) // 4) > 0.6)
