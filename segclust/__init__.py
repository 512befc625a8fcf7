"""Segment images by fuzzy clustering."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from segclust.core.errors import SegclustError, SegclustWarning

if TYPE_CHECKING:
    from segclust.api import ImageData, Model, Result, read, score, segment, teach
    from segclust.estimator import FuzzyCMeans

__version__ = "0.3.0"
__all__ = [
    "FuzzyCMeans",
    "ImageData",
    "Model",
    "Result",
    "SegclustError",
    "SegclustWarning",
    "read",
    "score",
    "segment",
    "teach",
]

# Resolved on first use, so that `segclust --help` does not wait for NumPy.
_HOMES = dict.fromkeys(("ImageData", "Model", "Result", "read", "score", "segment", "teach"), "api")
_HOMES["FuzzyCMeans"] = "estimator"


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'segclust' has no attribute {name!r}")
    return getattr(import_module(f"segclust.{_HOMES[name]}"), name)
