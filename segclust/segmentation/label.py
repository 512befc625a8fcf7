"""Label an image tile by tile. Threads, streaming and clusters of machines all map `Labeller.label` over windows."""

from dataclasses import dataclass, field, replace
from math import ceil, prod

import numpy as np

from segclust.core.image import Array, Block, Window, both
from segclust.core.lookup import look_up
from segclust.core.sampling import spread
from segclust.core.tiles import extent, outer_pixels, read_tile, windows
from segclust.parallel.workers import Workers
from segclust.segmentation.corrections.fill import FillCounts
from segclust.segmentation.engine import Engine, Scene, TaughtEngine
from segclust.segmentation.legacy.fill_values import WithoutValues
from segclust.segmentation.legacy.range_stretch import stretch_to
from segclust.segmentation.model import Model
from segclust.segmentation.views import corrected, described, find_corrections, with_drift

EXACT_ENTROPY_PIXELS = 2**16  # the partition entropy of a larger image comes from a sample
ENTROPY_SAMPLE = 2**14
PLANES_PER_CLASS = 4  # that labelling holds, roughly


@dataclass(frozen=True, eq=False)
class Piece:
    window: Window
    labels: Array  # (*spatial,) unsigned; 0 is not segmented
    block: Block  # the values that the centres stand for: the file's own, with any drift and illumination removed
    entropy: tuple[float, float]  # the memberships' entropy in bits, summed over some pixels, and their number
    memberships: Array | None = None  # (clusters, *spatial) float32 in the order of the labels; 0 where not segmented
    thickness: Array | None = None  # of each slice of the window as a share of the mean, if they differ
    fill: FillCounts = field(default_factory=FillCounts)


class Labeller:
    """A model, prepared for one scene. It can be pickled, and `label` can run in any thread or process.

    Describe the result by its `model`: that of a taught fit is adapted to the scene.
    """

    def __init__(self, model: Model, scene: Scene, workers: Workers, normalize: bool | None = None) -> None:
        model.require_fit(scene.image)
        self.input_dtype = scene.image.dtype
        self._old_fill = None
        if model.fill and model.fill.values:
            self._old_fill = WithoutValues(scene.image, model.fill.values, model.fill.margin)
            scene = Scene(self._old_fill, scene.marks)
        found = find_corrections(scene, model.settings, model.fill, workers)
        if model.exposure is None:
            found = with_drift(scene, found, model.calibration, normalize)
        else:
            found = replace(found, drift=stretch_to(found.applied_to(scene.image), model.exposure))
        self.corrections, lit = found, corrected(scene, found)
        seen = described(lit, model.features, workers)
        self.image, self.seen = lit.image, seen.image  # `image` is in the file's units
        self.model, self.marks = _adapted(model, seen, workers) if model.settings.taught else model, scene.marks
        engine: Engine = model.settings.method.load()
        self._classify = engine.labeller(self.model.fitted, seen)
        self._planes = PLANES_PER_CLASS * model.clusters + getattr(self._classify, "held_planes", 0)
        self.windows = windows(self.seen, self._classify.halo, self._planes // PLANES_PER_CLASS)
        self.dtype = np.dtype(np.min_scalar_type(int(model.labels.max())))

    @property
    def tile_bytes(self) -> int:
        """A generous estimate of the working memory that one call of `label` takes."""
        pixels = outer_pixels(extent(self.windows[0]), self._classify.halo or 0, self.image.shape)
        return pixels * (32 + 24 * max(self.seen.channels, self.image.channels) + 4 * self._planes)

    def label(self, window: Window, memberships: bool = False) -> Piece:
        tile = read_tile(self.seen, window, self._classify.halo or 0)
        block = tile.block[tile.core] if self.seen is self.image else self.image.read(window)
        shape, pixels = block.shape, prod(block.shape)
        fill = self._fill(window, block)
        if block.valid is not None and not block.valid.any():
            nothing = np.zeros((self.model.clusters, *shape), np.float32) if memberships else None
            return Piece(window, np.zeros(shape, self.dtype), block, (0.0, 0.0), nothing, fill=fill)
        sample, weight = self._entropy_sample(pixels, block.valid)
        classes, soft = self._classify(tile, slice(None) if memberships else sample)
        labels = look_up(self.model.labels.astype(self.dtype), classes)
        if block.valid is not None:
            labels *= block.valid
        sampled = soft[:, sample] if memberships else soft
        bits = -float((sampled * np.log2(np.maximum(sampled, 1e-30))).sum(dtype=float))
        planes = None
        if memberships:
            planes = soft[np.argsort(self.model.labels)].reshape(-1, *shape)
            if block.valid is not None:
                planes *= block.valid
        if self.marks is not None:
            self._restore_marks(self.marks.read(window), block.valid, labels, planes)
        return Piece(
            window,
            labels,
            block,
            (bits * weight, len(sample) * weight),
            planes,
            self.thickness(window),
            fill,
        )

    def piece(self, window: Window, labels: Array, entropy: tuple[float, float]) -> Piece:
        """A tile that was labelled earlier."""
        block = self.image.read(window)
        return Piece(window, labels, block, entropy, thickness=self.thickness(window), fill=self._fill(window, block))

    def _fill(self, window: Window, block: Block) -> FillCounts:
        fill = self.corrections.fill
        counts = fill.counts(window, block.valid) if fill else FillCounts()
        return counts | self._old_fill.counts(window) if self._old_fill else counts

    def thickness(self, window: Window) -> Array | None:
        image = self.image
        return None if image.thickness is None or not image.spacing else image.thickness[window[0]] / image.spacing[0]

    def _entropy_sample(self, pixels: int, valid: Array | None) -> tuple[Array, float]:
        """Valid positions in a tile, and how many pixels each stands for."""
        share = 1 if self.image.pixels <= EXACT_ENTROPY_PIXELS else ENTROPY_SAMPLE / self.image.pixels
        inside = None if valid is None else np.flatnonzero(valid)
        total = pixels if inside is None else len(inside)
        chosen = spread(total, ceil(pixels * share))
        return chosen if inside is None else inside[chosen], total / len(chosen)

    def _restore_marks(self, marks: Block, valid: Array | None, labels: Array, memberships: Array | None) -> None:
        marked = both(marks.values[..., 0] != 0, both(marks.valid, valid))
        labels[marked] = marks.values[marked, 0]
        if memberships is not None:
            memberships[:, marked] = self.model.values[:, None] == labels[marked]


def _adapted(model: Model, seen: Scene, workers: Workers) -> Model:
    engine: TaughtEngine = model.settings.method.load()
    fit = seen.once(("adapted", model.fit), lambda: engine.adapt(model.fitted, seen, workers))
    own_centres = seen.marks is not None and model.features is None
    return replace(model, fit=fit, centres=model.scale.to_file(fit.centres) if own_centres else model.centres)
