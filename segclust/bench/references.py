"""The clean images of a sweep, and the truths that results are scored against."""

import hashlib
import zlib
from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from segclust import io
from segclust.api import Result
from segclust.bench.noise import NO_NOISE, Noise
from segclust.bench.phantoms import PHANTOMS
from segclust.core.errors import SegclustError, UsageError, size_text
from segclust.core.image import Array, ArrayImage, Block, Masked, both
from segclust.io.masks import open_truths
from segclust.parallel.workers import Workers
from segclust.scores.fidelity import ValueRange
from segclust.segmentation.engine import Scene
from segclust.segmentation.fit import fit
from segclust.segmentation.parameters import MAX_CLUSTERS
from segclust.segmentation.settings import Settings

MAX_VALUES = 2**27  # pixels x channels: the published methods hold the whole image, once for each class
STAND_IN = "fcm"  # segments a clean image that has no truth


@dataclass(frozen=True, eq=False)
class Reference:
    """An item's pixels."""

    clean: Block
    truths: list[Block]  # one for each person; invalid where the class is not known
    ignore: Collection[int] = ()
    colour: bool = False
    spacing: tuple[float, ...] | None = None
    black: float = 0.0  # the values that 0 and 1 on the scale of the noise stand for
    white: float = 255.0

    @property
    def inside(self) -> Array:
        return np.ones(self.clean.shape, bool) if self.clean.valid is None else self.clean.valid

    def scored(self, truth: Block) -> Array:
        return self.inside & both(~np.isin(truth.values[..., 0], list(self.ignore)), truth.valid)

    @property
    def classes(self) -> int:
        """How many the truth has; of several truths, the median."""
        counts = sorted(len(np.unique(truth.values[self.scored(truth)])) for truth in self.truths)
        return counts[len(counts) // 2]

    def shares(self, values: Array) -> Array:
        """Put `values` on the 0..1 scale."""
        shares = (values.astype(np.float64) - self.black) / (self.white - self.black)
        return shares if self.clean.valid is None else np.where(self.clean.valid[..., None], shares, 0)

    def segment(self, values: Array, settings: Settings) -> Result:
        """Segment this image or a noisy copy, on one thread."""
        scene = Scene(ArrayImage(values, self.clean.valid, colour=self.colour, spacing=self.spacing))
        return Result(fit([scene], settings, Workers()), scene, Workers(), started=0)

    def digest(self) -> str:
        digest = hashlib.sha256()
        for array in (array for block in (self.clean, *self.truths) for array in (block.values, block.valid)):
            digest.update(b"" if array is None else np.ascontiguousarray(array).data)
        return digest.hexdigest()


@dataclass(frozen=True)
class BenchImage:
    """Says where an image is, so that a sweep holds only those that it is working on."""

    name: str
    path: Path | None = None  # None for the phantom of this name
    ignore: tuple[int, ...] = ()
    axes: str | None = None
    clusters: int | None = None  # of the stand-in for a missing truth; None chooses the count
    class_field: str | None = None  # of a truth in GeoJSON
    truth: Path | None = None
    mask: Path | None = None

    @property
    def has_truth(self) -> bool:
        return self.path is None or self.truth is not None

    def load(self) -> Reference:
        if self.path is None:
            values, classes = PHANTOMS[self.name]()
            return Reference(Block(values), [Block(classes[..., None])], self.ignore, colour=values.shape[-1] == 3)
        source = io.open_source(self.path, self.axes)
        if len(source.frames) > 1:
            raise SegclustError(f"{self.path}: this is a time series. Save one time point, and give that.")
        image = Masked(source.frames[0], io.open_mask(self.mask, source)[0]) if self.mask else source.frames[0]
        if image.pixels * image.channels > MAX_VALUES:
            shape = size_text((*image.shape, image.channels))
            raise SegclustError(f"{self.path}: it is {shape}, and bench takes up to {MAX_VALUES:,} values. Crop it.")
        clean = image.read_all()
        inside = clean.values if clean.valid is None else clean.values[clean.valid]
        if not inside.size:
            raise SegclustError(f"{self.path}: every pixel is masked or without a value. Check the mask and the file.")
        black, white = ValueRange.of(inside).nominal(inside.dtype)
        reference = Reference(clean, [], self.ignore, image.colour, image.spacing, black, white)
        if self.truth:
            return replace(
                reference, truths=[page.read_all() for (page,) in open_truths(self.truth, source, self.class_field)]
            )
        labels = reference.segment(clean.values, Settings(STAND_IN, self.clusters)).labels
        return replace(reference, truths=[Block(labels[..., None])])

    def noisy(self, reference: Reference, noise: Noise, seed: int, repeat: int) -> Array:
        """One draw, in the image's own type. It depends on nothing else that the sweep holds."""
        if noise == NO_NOISE:
            return reference.clean.values
        rng = np.random.default_rng([seed, repeat, zlib.crc32(ascii((self.name, str(noise))).encode())])
        clean = reference.clean.values
        values = noise.add(reference.shares(clean), rng) * (reference.white - reference.black) + reference.black
        return (values if clean.dtype.kind == "f" else np.rint(values)).astype(clean.dtype)


def phantom(name: str, ignore: tuple[int, ...] = ()) -> BenchImage:
    if name.lower() not in PHANTOMS:
        raise UsageError(f"there is no phantom {name!r}. Choose from: {' '.join(PHANTOMS)}.")
    return BenchImage(name.lower(), ignore=ignore)


@dataclass(frozen=True)
class ImageSummary:
    """What the summary says of an item, and what tells it from another."""

    size: str
    classes: int
    truths: int
    scale: str
    digest: str

    @classmethod
    def of(cls, item: BenchImage) -> "ImageSummary":
        reference = item.load()
        if not 1 <= (classes := reference.classes) <= MAX_CLUSTERS:
            raise SegclustError(
                f"{item.truth or item.name}: the truth has {classes} classes to score, and bench takes 1 to "
                f"{MAX_CLUSTERS}. Check --truth and --ignore."
            )
        channels = reference.clean.values.shape[-1]
        size = size_text(reference.clean.shape) + (f", {channels} channels" if channels > 1 else "")
        return cls(
            size, classes, len(reference.truths), f"{reference.black:g} to {reference.white:g}", reference.digest()
        )
