"""An image at the pixel size that a model was taught at, and the way back to its own pixels."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import ceil, floor

import numpy as np

from segclust.core.errors import SegclustError
from segclust.core.image import Array, Block, Image, View, Window
from segclust.core.number_text import METRES

SAME = 1.1  # pixel sizes within this factor count as equal
FARTHEST = 8  # beyond this factor, an image cannot show what the model knows


@dataclass(frozen=True, eq=False)
class Resolution:
    """The size of a pixel along each axis."""

    sizes: Array
    unit: str | None

    @classmethod
    def of(cls, image: Image) -> "Resolution | None":
        return cls(np.array(image.spacing, float), image.unit) if image.spacing else None

    def __str__(self) -> str:
        return " x ".join(f"{size:.4g}" for size in self.sizes[::-1]) + (f" {self.unit}" if self.unit else "")


def at_resolution(image: Image, wanted: Resolution | None) -> Image:
    """The image itself, unless both pixel sizes are stated and they differ."""
    own = Resolution.of(image)
    if own is None or wanted is None or (own.unit is None) != (wanted.unit is None):
        return image
    steps = wanted.sizes / own.sizes
    if wanted.unit and own.unit:
        steps = steps * METRES[wanted.unit] / METRES[own.unit]
    factors = np.maximum(steps, 1 / steps)
    if factors.max() > FARTHEST:
        raise SegclustError(
            f"its pixel size is {own} and the model's is {wanted}, which differ more than {FARTHEST} times along an "
            "axis. Teach at this pixel size, or state the true one with --pixel-size."
        )
    return image if factors.max() < SAME else Resampled(image, np.where(factors < SAME, 1, steps))


class Resampled(View):
    """Linear interpolation, whose triangle widens to average the source's pixels where those are the finer."""

    def __init__(self, source: Image, steps: Array) -> None:
        """`steps` is the size of a new pixel along each axis, in the source's pixels."""
        super().__init__(source)
        self.steps, self.dtype, self.thickness = steps, np.result_type(source.dtype, np.float32), None
        self.shape = tuple(np.maximum(np.rint(source.shape / steps), 1).astype(int).tolist())
        self.spacing = tuple(np.multiply(source.spacing, steps).tolist()) if source.spacing else None

    @property
    def warning(self) -> str:
        own, wanted = (Resolution.of(image) for image in (self.source, self))
        risk = " It may lack the fine detail that the model knows: check the preview." if self.steps.min() < 1 else ""
        return f"its pixel size is {own}, so the model saw it resampled to {wanted}, as it was taught.{risk}"

    def read(self, window: Window) -> Block:
        under = _under(window, self.steps, self.source.shape)
        block = self.source.read(under)
        values = np.moveaxis(block.values, -1, 0).astype(self.dtype)
        values, valid = _resampled(values, block.valid, under, window, self.steps)
        return Block.of(np.moveaxis(values, 0, -1), valid)

    def places(self, source_places: Array) -> Array:
        """The pixels that hold (n, axes) pixels of the source."""
        return np.minimum(((source_places + 0.5) / self.steps).astype(int), np.subtract(self.shape, 1))

    def window_for(self, source_window: Window, multiples: Array) -> Window:
        """The window from which `restored` makes one of the source. It starts on `multiples` along each axis."""
        under = _under(source_window, 1 / self.steps, self.shape)
        return tuple(slice(s.start // n * n, s.stop) for s, n in zip(under, multiples.tolist(), strict=True))

    def restored(self, planes: Array, valid: Array | None, window: Window, source_window: Window) -> Array:
        """Resample from (n, *window) planes of this image to those of a window of the source."""
        return _resampled(planes, valid, window, source_window, 1 / self.steps)[0]


def _under(window: Window, steps: Array, shape: Sequence[int]) -> Window:
    """The old pixels from which a window of new ones is made."""
    return tuple(
        slice(min(max(floor((s.start - 1) * step) - 1, 0), size - 1), min(ceil((s.stop + 1) * step) + 1, size))
        for s, step, size in zip(window, steps.tolist(), shape, strict=True)
    )


def _resampled(
    planes: Array, valid: Array | None, old: Window, new: Window, steps: Array
) -> tuple[Array, Array | None]:
    """(n, *old) planes on the `new` window, as weighted means of their valid pixels; and where there were any."""
    from scipy.sparse import csr_array

    if valid is not None:
        planes = np.concatenate([np.where(valid, planes, 0), valid[None]], dtype=planes.dtype)
    for axis, (have, wanted, step) in enumerate(zip(old, new, steps.tolist(), strict=True), 1):
        centres = np.clip((np.arange(wanted.start, wanted.stop) + 0.5) * step - 0.5, have.start, have.stop - 1)
        weights = np.maximum(max(step, 1) - np.abs(centres[:, None] - np.arange(have.start, have.stop)), 0)
        matrix = csr_array((weights / weights.sum(axis=1, keepdims=True)).astype(planes.dtype))
        rows = np.moveaxis(planes, axis, 0)
        planes = np.moveaxis((matrix @ rows.reshape(len(rows), -1)).reshape(-1, *rows.shape[1:]), 0, axis)
    if valid is None:
        return planes, None
    return planes[:-1] / np.maximum(planes[-1], 1e-30), planes[-1] > 0
