"""The table of outputs. The command's help reads it, so nothing heavy is imported here."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:
    import numpy as np

    from segclust.core.image import Array
    from segclust.segmentation.label import Labeller, Piece
    from segclust.segmentation.model import Model


@dataclass(frozen=True)
class Layer:
    """An output that lies on the input, in its format, and is filled tile by tile."""

    values: Callable[["Piece", "Labeller"], "Array"]  # of one tile, with any channels last
    dtype: Literal["label", "input", "float32"] = "float32"
    channels: Literal["one", "input", "classes"] = "one"
    has_nan: bool = True  # where it is not segmented, if it holds floats; otherwise 0
    needs_memberships: bool = False


@dataclass(frozen=True)
class OutputKind:
    """The file `<stem>_<kind><suffix>`."""

    suffix: str = ""  # a picture takes that of its input's format
    layer: Layer | None = None
    optional: bool = False  # --save asks for it
    needs_bias: bool = False
    from_objects: bool = False  # `ObjectFiles` writes it


def centre_table(model: "Model", dtype: "np.dtype") -> "Array":
    """Each label's centre, in the file's own type. What is not segmented is NaN, or 0 in whole numbers."""
    import numpy as np

    table = np.full((model.values[-1] + 1, model.channels), np.nan if dtype.kind == "f" else 0, dtype)
    limits = np.finfo(dtype) if dtype.kind == "f" else np.iinfo(dtype)
    table[model.values] = (model.centres if dtype.kind == "f" else model.centres.round()).clip(limits.min, limits.max)
    return table


def _centres(piece: "Piece", labeller: "Labeller") -> "Array":
    return centre_table(labeller.model, labeller.input_dtype).take(piece.labels, axis=0)


def _memberships(piece: "Piece", labeller: "Labeller") -> "Array":
    assert piece.memberships is not None
    return piece.memberships.transpose(*range(1, piece.memberships.ndim), 0)


def _uncertainty(piece: "Piece", labeller: "Labeller") -> "Array":
    assert piece.memberships is not None
    return 1 - piece.memberships.max(axis=0)[..., None].clip(max=1)


def _illumination(piece: "Piece", labeller: "Labeller") -> "Array":
    assert labeller.corrections.field
    return labeller.corrections.field.read(piece.window).values


OUTPUTS = {
    "labels": OutputKind(layer=Layer(lambda piece, _: piece.labels, dtype="label")),
    "regions": OutputKind(".csv", optional=True, from_objects=True),
    "polygons": OutputKind(".geojson", optional=True, from_objects=True),
    "segmented": OutputKind(layer=Layer(_centres, dtype="input", channels="input"), optional=True),
    "memberships": OutputKind(
        layer=Layer(_memberships, channels="classes", has_nan=False, needs_memberships=True), optional=True
    ),
    "uncertainty": OutputKind(layer=Layer(_uncertainty, needs_memberships=True), optional=True),
    "field": OutputKind(layer=Layer(_illumination), optional=True, needs_bias=True),
    "corrected": OutputKind(
        layer=Layer(lambda piece, _: piece.block.values, channels="input"), optional=True, needs_bias=True
    ),
    "detail": OutputKind(".js", optional=True),
    "measurements": OutputKind(".csv", from_objects=True),
    "spots": OutputKind(".csv", from_objects=True),
    "objects": OutputKind(),
    "frames": OutputKind(".csv"),
    "timecourse": OutputKind(".png"),
    "preview": OutputKind(".png"),
}
OPTIONAL = tuple(name for name, kind in OUTPUTS.items() if kind.optional)
LAYERS = {name: kind.layer for name, kind in OUTPUTS.items() if kind.layer}
