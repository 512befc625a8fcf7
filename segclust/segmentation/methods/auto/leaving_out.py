"""Whether fill is left out, or is one of the classes that the user has counted, as blank paper is."""

from collections.abc import Sequence

from segclust.core.image import Image
from segclust.core.sampling import spread
from segclust.parallel.workers import Workers
from segclust.segmentation.corrections.fill import Fill, Unfilled, find_fill
from segclust.segmentation.count import CLEAR, choose_count
from segclust.segmentation.engine import Lazily
from segclust.segmentation.excerpt import Excerpt, take_excerpt
from segclust.segmentation.methods.auto.blank import is_blank
from segclust.segmentation.methods.auto.multiscale import Survey

IMAGES = 4  # whose edges are looked at
PIXELS = 2**20
LEAST_PIXELS = 256


def fill_to_leave_out(images: Sequence[Image], excerpt: Excerpt, clusters: int | None, workers: Workers) -> Fill | None:
    """It is a class if the rest of the image holds just one fewer than were asked for, or only one."""
    if clusters == 1 or not (fill := find_fill(excerpt, [images[index] for index in spread(len(images), IMAGES)])):
        return None
    rest = take_excerpt(Lazily(lambda image: Unfilled(image, fill), images), workers, 3, PIXELS)
    if rest.size < LEAST_PIXELS or not rest.scale.variance or is_blank(Survey(rest, rest.scale)):
        return None
    count = choose_count(rest, rest.scale, only_modes=True)
    modes = sum(height < CLEAR for height in count["values"].values()) + count["small_classes"]
    if modes == 1:  # the rest may be textured objects on a blank ground, or classes that overlap
        valid = rest.block.valid
        return fill if (clusters or 2) > 2 or valid is None or valid.mean() > 0.5 else None
    return None if clusters == modes + 1 else fill
