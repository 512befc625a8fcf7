"""Grey integer images have few distinct samples: counting them makes a fit exact and labelling a look-up."""

from collections.abc import Iterable

import cv2
import numpy as np

from segclust.clustering.samples import Samples, chunk_size, stretches
from segclust.core.image import Array
from segclust.features.lattice import Lattice
from segclust.segmentation.methods.cmeans.variant import Variant

EXACT_COUNT = 2**23  # OpenCV counts in float32


def code_count(variant: Variant, kind: np.dtype, channels: int) -> int:
    """How many codes there are for all that a pixel brings; 0 if there are too many."""
    fits = channels == 1 and kind.kind in "iu" and kind.itemsize <= variant.method.histogram_bytes
    return 256 ** (kind.itemsize * variant.columns(2)) if fits else 0


def codes(variant: Variant, lattice: Lattice) -> Array:
    """For each place of the lattice's span: the bytes of its value, and of its median if the variant has one."""
    own = lattice.values[lattice.span].reshape(1, -1)
    if variant.method.neighbours == "none":
        return own[0].view(f"u{own.itemsize}")
    return cv2.merge([own, lattice.median(lattice.span).reshape(1, -1)]).reshape(-1).view(np.uint16)


def decoded(
    variant: Variant, kind: np.dtype, found: Array, clusters: int, counts: Array | None = None
) -> list[Samples]:
    """The samples that some codes stand for."""
    width = variant.columns(2)
    values = variant.scale.apply(found.astype(f"u{kind.itemsize * width}").view(kind).reshape(1, -1, width))
    own, guide = values[..., 0], values[..., -1]
    return [
        variant.paired(own[:, part], guide[:, part] if width > 1 else None, None if counts is None else counts[part])
        for part in stretches(len(found), chunk_size(clusters, 1, width))
    ]


def histogram(
    variant: Variant, kind: np.dtype, channels: int, lattices: Iterable[tuple[Lattice, Array | None]], clusters: int
) -> list[Samples]:
    """The distinct samples of some lattices' counted pixels, with their counts; none if codes do not apply."""
    if not (size := code_count(variant, kind, channels)):
        return []
    counts = np.zeros(size)
    for lattice, counted in lattices:
        found, inside = codes(variant, lattice), lattice.in_core(counted)[lattice.span].view(np.uint8)
        for part in stretches(len(found), EXACT_COUNT):
            counts += cv2.calcHist([found[None, part]], [0], inside[None, part], [size], [0, size]).reshape(-1)
    present = np.flatnonzero(counts)
    return decoded(variant, kind, present, clusters, counts[present])
