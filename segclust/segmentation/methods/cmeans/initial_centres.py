"""The start that every c-means variant shares."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from segclust.clustering.small_groups import with_small_groups
from segclust.clustering.starts import completed, start
from segclust.core.image import Array
from segclust.core.scale import Scale
from segclust.segmentation.excerpt import Excerpt
from segclust.segmentation.raw_sample import RawSample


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
