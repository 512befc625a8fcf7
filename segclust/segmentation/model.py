"""The result of a fit: small, and enough to label any image of the same kind."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from segclust.core.errors import SegclustError
from segclust.core.image import Array, Image
from segclust.core.scale import Scale
from segclust.segmentation.corrections.drift import Calibration
from segclust.segmentation.corrections.fill import FillRules
from segclust.segmentation.engine import Fit, Fitted
from segclust.segmentation.settings import Settings

if TYPE_CHECKING:
    from segclust.features.space import FeatureSpace


@dataclass(frozen=True, eq=False)
class Model:
    settings: Settings
    channels: int  # of the images that it fits
    dimensions: int
    centres: Array  # (clusters, channels) in the file's units, in the order of `values`
    labels: Array  # (clusters,) the label of each of the engine's classes
    scale: Scale
    fit: Fit
    features: "FeatureSpace | None" = None
    calibration: Calibration | None = None  # the exposure that other images are matched to
    warnings: tuple[str, ...] = ()
    colours: Mapping[int, tuple[int, ...]] = field(default_factory=dict)  # by label: the marks' own, as 8-bit RGB
    exposure: Array | None = None  # (2, channels): only in format 2; see legacy/range_stretch.py
    fill: FillRules | None = None  # what is left out as never measured
    names: Mapping[int, str] = field(default_factory=dict)  # by label, likewise
    channel_names: tuple[str, ...] = ()  # if the fitted files gave any; another file's channels are matched to them
    crop: str | None = None  # as --crop had it

    @property
    def clusters(self) -> int:
        return len(self.labels)

    @property
    def values(self) -> Array:
        """The labels, rising: 1..c, or the marks' values."""
        return np.sort(self.labels)

    @property
    def fitted(self) -> Fitted:
        parameters = {**self.settings.with_defaults(), **self.fit.parameters}
        marked = tuple(self.values.tolist()) if self.settings.marks else ()
        return Fitted(self.settings.method, parameters, self.scale, self.fit, marked)

    def for_input(self, given: Settings) -> Self:
        """The model with the `roi` and `nodata` of the call that applies it. They describe the input, not the fit."""
        settings = replace(self.settings, roi=given.roi or self.settings.roi)
        return replace(self, settings=settings, fill=None if given.nodata == "none" else self.fill)

    def require_fit(self, image: Image) -> None:
        if image.channels != self.channels:
            raise SegclustError(
                f"the model is for {self.channels} channel(s) but the image has {image.channels}. "
                "Fit a model to images of this kind."
            )
        if len(image.shape) != self.dimensions:
            raise SegclustError(
                f"the model is for {self.dimensions}-D images but this one is {len(image.shape)}-D. "
                "Fit a model to images of this kind."
            )

    def require_portable(self) -> None:
        if not self.settings.method.portable:
            raise SegclustError(
                f"the fit of {self.settings.algo} belongs to its own image and cannot label another. "
                "Segment that image itself."
            )

    def to_dict(self) -> dict[str, Any]:
        """Plain JSON, as `--save-model` writes it. Floats keep every digit, so a stored model gives the same labels."""
        from segclust.segmentation.stored.codec import write_model

        self.require_portable()
        return write_model(self)

    @classmethod
    def from_dict(cls, stored: Any) -> Self:
        """The model that `to_dict` gave, in this release or an earlier one."""
        from segclust.segmentation.stored.codec import read_model

        return cls(**read_model(stored))
