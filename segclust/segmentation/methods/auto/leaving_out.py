"""Whether fill is left out, or is one of the classes that the user has counted, as blank paper is."""

from collections.abc import Sequence

from segclust.core.image import Image
from segclust.core.sampling import spread
from segclust.parallel.workers import Workers
from segclust.segmentation.corrections.fill import ONLY_BARS, Fill, Unfilled, data_bars, find_fill, share_of
from segclust.segmentation.count import CLEAR, choose_count
from segclust.segmentation.engine import Lazily
from segclust.segmentation.excerpt import Excerpt, take_excerpt
from segclust.segmentation.methods.auto.blank import is_blank
from segclust.segmentation.methods.auto.multiscale import Survey

IMAGES = 4  # whose edges are looked at
LEAST_PIXELS = 256


def leave_out_fill(
    images: Sequence[Image], excerpt: Excerpt, clusters: int | None, workers: Workers
) -> tuple[Fill | None, Excerpt]:
    """The fill, and the excerpt without it. A data bar is never a class, and any later image may have one."""
    if clusters == 1:
        return None, excerpt
    some = [images[index] for index in spread(len(images), IMAGES)]
    if (fill := find_fill(excerpt, some)).values:
        rest = _without(fill, images, workers)
        if not _is_a_class(rest, 1 - share_of(fill, excerpt), clusters):
            return fill, rest
    has_bars = len(images) > IMAGES or any(map(data_bars, some))
    return ONLY_BARS, _without(ONLY_BARS, images, workers) if has_bars else excerpt


def _without(fill: Fill, images: Sequence[Image], workers: Workers) -> Excerpt:
    return take_excerpt(Lazily(lambda image: Unfilled(image, fill), images), workers)


def _is_a_class(rest: Excerpt, share: float, clusters: int | None) -> bool:
    """It is if the `rest`, which has this share of the image, holds just one fewer than were asked for, or only one."""
    if rest.size < LEAST_PIXELS or not rest.scale.variance:
        return True
    count = choose_count(rest, rest.scale, only_modes=True)
    modes = sum(height < CLEAR for height in count["values"].values()) + count["small_classes"]
    if modes > 1:
        return clusters == modes + 1
    # The rest may be textured objects on a blank ground, or hold classes that overlap.
    return ((clusters or 2) == 2 and share < 0.5) or is_blank(Survey(rest, rest.scale))
