"""Which scenes have marks, and of which classes."""

from collections.abc import Sequence

import numpy as np

from segclust.core.errors import SegclustError
from segclust.core.image import both, require_shape
from segclust.core.tiles import windows
from segclust.segmentation.engine import LazySequence, Scene
from segclust.segmentation.parameters import MAX_CLUSTERS


def marked_scenes(scenes: Sequence[Scene]) -> tuple[Sequence[Scene], tuple[int, ...]]:
    """The scenes that have marks, and all their values, rising."""
    each = [marked_values(scene) for scene in scenes]
    values = tuple(sorted(set().union(*each)))
    if not 2 <= len(values) <= MAX_CLUSTERS:
        raise SegclustError(
            f"the marks show {len(values)} class(es) on valid pixels. "
            f"Mark from 2 to {MAX_CLUSTERS} classes, the background included, each in its own value or colour."
        )
    return LazySequence(scenes.__getitem__, [index for index, own in enumerate(each) if own]), values


def marked_values(scene: Scene) -> tuple[int, ...]:
    """The marks' values that lie on valid pixels, rising."""
    return scene.once("marked values", lambda: _scan(scene))


def _scan(scene: Scene) -> tuple[int, ...]:
    if scene.marks is None:
        return ()
    require_shape("the picture of marks", scene.marks.shape, scene.image.shape)
    values: set[int] = set()
    for window in windows(scene.image):
        marks = scene.marks.read(window)
        if (marked := marks.values[..., 0] != 0).any():
            counted = both(marked, both(marks.valid, scene.image.read(window).valid))
            values.update(np.unique(marks.values[counted]).tolist())
    return tuple(sorted(values))
