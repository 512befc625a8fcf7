"""Other readings of an image than the default's, of which those are kept that really differ."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from segclust.core.image import Array, Image
from segclust.core.sampling import spread
from segclust.parallel.workers import Workers
from segclust.segmentation.label import Labeller

MOST = 8
TILES, PIXELS = 9, 2**14  # of each, on which readings are compared
ALIKE = 0.92  # if every class of a reading has one in another with this Dice score, the two are the same
FEW = 0.01  # and so they are if only this share of the pixels differ


@dataclass(frozen=True)
class Suggestion:
    name: str  # in file names
    title: str
    options: tuple[str, ...] = ()  # of `segclust run`
    channels: str = "any"  # "several" or "colour"

    def suits(self, image: Image) -> bool:
        return {"any": True, "several": image.channels > 1, "colour": image.colour}[self.channels]


# By how often each is the one that is wanted.
SUGGESTIONS = (
    Suggestion("auto", "best guess"),
    Suggestion("chroma", "colour without lightness", ("--features", "chroma"), "several"),
    Suggestion("dark", "dark detail", ("--features", "dark")),
    Suggestion("higher", "a higher threshold", ("--param", "shift=0.4")),
    Suggestion("lower", "a lower threshold", ("--param", "shift=-0.4")),
    Suggestion("bright", "bright detail", ("--features", "bright")),
    Suggestion("smooth", "broad regions", ("--param", "blur=3")),
    Suggestion("texture", "texture", ("--features", "texture")),
    Suggestion("gray", "brightness alone", ("--features", "gray"), "several"),
    Suggestion("stain", "stains", ("--features", "stain"), "colour"),
    Suggestion("log", "ratios of brightness", ("--features", "log")),
    Suggestion("even", "under even light", ("--bias",)),
    Suggestion("broad", "very broad regions", ("--param", "blur=10")),
)


def suggestions(image: Image, found: int | None) -> list[Suggestion]:
    """`found` is the best guess's count of classes, if the user gave none."""
    suitable = [suggestion for suggestion in SUGGESTIONS if suggestion.suits(image)]
    counts = [count for count in (found + 1, found + 2, found - 1) if count > 1] if found else []
    others = [Suggestion(f"c{count}", f"{count} classes", ("-c", str(count))) for count in counts]
    return [suitable[0], *others[:1], *suitable[1:7], *others[1:], *suitable[7:]]


def glimpse(labeller: Labeller, windows: Iterable[tuple[slice, ...]], workers: Workers) -> Array:
    """Some labels of each window."""
    pieces: Iterator[Array] = (piece.labels.ravel() for piece in workers.map(labeller.label, list(windows)))
    return np.concatenate([labels[spread(len(labels), PIXELS)] for labels in pieces])


def differ(one: Array, other: Array) -> bool:
    """Whether two glimpses of an image part it in different ways, whatever their classes are called."""
    size = int(max(one.max(), other.max())) + 1
    shared = np.bincount(one.astype(np.intp) * size + other, minlength=size**2).reshape(size, size)[1:, 1:]
    shared = shared[shared.any(1)][:, shared.any(0)]
    if not shared.size or min(shared.max(0).sum(), shared.max(1).sum()) > (1 - FEW) * shared.sum():
        return False
    dice = 2 * shared / (shared.sum(0) + shared.sum(1)[:, None])
    return bool(min(dice.max(0).min(), dice.max(1).min()) < ALIKE)
