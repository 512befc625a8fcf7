"""The result of a fit: small, and enough to label any image of the same kind."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from segclust.core.errors import SegclustError
from segclust.core.image import Array, Image
from segclust.core.scale import Scale
from segclust.segmentation.engine import Fit, Fitted
from segclust.segmentation.settings import Settings

if TYPE_CHECKING:
    from segclust.features.space import FeatureSpace

FORMAT = 1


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
    drift: Mapping[str, Array] = field(default_factory=dict)  # what `normalize` matches an image to
    warnings: tuple[str, ...] = ()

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
            what = "a fit to marks" if self.settings.marks else f"the fit of {self.settings.algo}"
            raise SegclustError(f"{what} belongs to its own image and cannot label another. Segment that image itself.")

    def to_dict(self) -> dict[str, Any]:
        """Plain JSON. Floats keep every digit, so a stored model gives the labels that this one gives."""
        return _plain(
            {
                "format": FORMAT,
                "kind": "segclust model",
                "settings": asdict(self.settings),
                "channels": self.channels,
                "dimensions": self.dimensions,
                "centres": self.centres,
                "labels": self.labels,
                "scale": asdict(self.scale),
                "fit": {**asdict(self.fit), "parameters": self.fitted.parameters},
                "features": None if self.features is None else self.features.to_dict(),
                "drift": self.drift,
            }
        )

    @classmethod
    def from_dict(cls, stored: Any) -> "Model":
        if not isinstance(stored, dict) or stored.get("kind") != "segclust model":
            raise SegclustError("this is not a segclust model. Make one with --save-model.")
        if stored.get("format") != FORMAT:
            raise SegclustError(f"the model has format {stored.get('format')}, not {FORMAT}. Upgrade segclust.")
        try:
            return cls._read(stored)
        except (KeyError, TypeError, ValueError, AttributeError) as error:
            raise SegclustError(f"the model is damaged ({error!r}). Make it again with --save-model.") from error

    @classmethod
    def _read(cls, stored: dict[str, Any]) -> "Model":
        fit, scale, features = stored["fit"], stored["scale"], None
        if stored["features"] is not None:
            from segclust.features.space import FeatureSpace

            features = FeatureSpace.from_dict(stored["features"])
        labels, low = np.array(stored["labels"], int), _finite(scale["low"])
        centres = _finite(fit["centres"]).reshape(len(labels), len(low))
        return cls(
            Settings.parse(**stored["settings"]),
            stored["channels"],
            stored["dimensions"],
            _finite(stored["centres"]).reshape(len(labels), stored["channels"]),
            labels,
            Scale(low, float(scale["span"]), float(scale["variance"])),
            Fit(**{**fit, "centres": centres, "state": {name: _finite(v) for name, v in fit["state"].items()}}),
            features,
            {name: _finite(values) for name, values in stored["drift"].items()},
        )


def _finite(values: Any) -> Array:
    return np.asarray_chkfinite(values, float)


def _plain(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else value
