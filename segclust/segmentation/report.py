"""The figures that describe a segmentation, summed tile by tile."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from math import prod
from typing import Any, TypedDict

import cv2
import numpy as np

from segclust.core.image import Array, Block, Image, both
from segclust.core.lookup import look_up
from segclust.scores.fidelity import ValueRange, entropy_bits, psnr
from segclust.segmentation.doubt import doubts
from segclust.segmentation.label import Piece
from segclust.segmentation.model import Model

FORMAT = 1


class Report(TypedDict, total=False):
    """What is known of one segmented image. docs/run.md explains the fields."""

    format: int
    status: str
    algo: str
    parameters: dict[str, Any]
    clusters: int
    count_choice: Any
    centres: list[list[float]]
    classes: list[dict[str, Any]]
    psnr_db: float | None
    psnr_reference: str
    psnr_peak: float
    entropy_bits: float
    partition_entropy_bits: float
    fill: list[dict[str, Any]]
    reading: str
    doubt: float
    doubts: list[str]
    iterations: int
    converged: bool
    levels: list[dict[str, Any]]
    channels: list[int]
    drift: dict[str, Any] | list[dict[str, Any]]
    roi: dict[str, Any] | list[dict[str, Any]]
    left_out: float
    axes: str
    shape: list[int]
    time_points: int
    pixel_size: Sequence[float] | None
    unit: str | None
    warnings: list[str]
    seconds: float
    # Only from the command line:
    input: str
    scene: str
    marked: bool
    model: str | None
    scores: dict[str, Any]
    objects: dict[str, Any]
    measured: list[str]
    preview_views: dict[str, list[int]]
    outputs: dict[str, str]
    origin: dict[str, Any]


@dataclass(frozen=True, eq=False)
class Tally:
    pixels: Array  # (clusters,) in the order of the labels
    squared_error: float  # between the image of centres and the reference, over all channels
    compared: int  # the number of values in that sum
    entropy: tuple[float, float]
    range: ValueRange  # of the values that were compared
    sizes: Array  # (clusters,) as `pixels`, but each slice counts with its thickness, as a share of the mean
    fill: Counter[tuple[float, ...]]

    @classmethod
    def of(cls, piece: Piece, model: Model, reference: Block | None = None) -> "Tally":
        """Tally one tile. `reference` is the same window of the clean image; without it, PSNR is against the input."""
        rows = _rows(piece.labels, model)
        against = reference or piece.block
        kept = both(piece.block.valid, against.valid)
        compared = (rows.size if kept is None else int(np.count_nonzero(kept))) * model.channels
        centres = np.vstack([np.zeros(model.channels), model.centres])
        pixels = sizes = _counts(rows, len(centres))[1:]
        if piece.thickness is not None:
            sizes = piece.thickness @ np.array([_counts(part, len(centres))[1:] for part in rows])
        values = against.values if kept is None or against.values.dtype == np.uint8 else against.values[kept]
        return cls(
            pixels,
            _squared_error(rows, centres, against.values, kept),
            compared,
            piece.entropy,
            ValueRange(0, 255) if values.dtype == np.uint8 else ValueRange.of(values),
            sizes,
            piece.fill,
        )

    def __add__(self, other: "Tally") -> "Tally":
        entropy = (self.entropy[0] + other.entropy[0], self.entropy[1] + other.entropy[1])
        error = self.squared_error + other.squared_error
        pixels, compared = self.pixels + other.pixels, self.compared + other.compared
        return Tally(
            pixels, error, compared, entropy, self.range + other.range, self.sizes + other.sizes, self.fill + other.fill
        )


def describe(model: Model, tally: Tally, image: Image, reference: Image | None = None) -> Report:
    """The part of a report that does not depend on files. Areas and volumes are in the unit of `image.spacing`."""
    total, fit, settings = max(int(tally.pixels.sum()), 1), model.fit, model.settings
    classes = [
        {"label": label, "pixels": pixels, "share": pixels / total, **_class_fields(model, label)}
        for label, pixels in zip(model.values.tolist(), tally.pixels.tolist(), strict=True)
    ]
    if image.spacing:
        for row, size in zip(classes, tally.sizes.tolist(), strict=True):
            row["area" if len(image.shape) == 2 else "volume"] = size * prod(image.spacing)
    entropy = max(tally.entropy[0], 0.0) / max(tally.entropy[1], 1)
    peak = tally.range.peak((reference or image).dtype)
    doubt = doubts(model, entropy, entropy_bits(tally.pixels), None if reference else tally.squared_error / total)
    report: Report = {
        "format": FORMAT,
        "status": "ok",
        "algo": settings.algo,
        "parameters": {**model.fitted.parameters, "features": settings.features, "bias": settings.bias},
        "clusters": model.clusters,
        "count_choice": fit.count,
        "centres": model.centres.tolist(),
        "classes": classes,
        "psnr_db": psnr(tally.squared_error, tally.compared, peak),
        "psnr_reference": "input" if reference is None else "reference",
        "psnr_peak": peak,
        "entropy_bits": entropy_bits(tally.pixels),
        "partition_entropy_bits": entropy,
        "fill": [{"value": value[0] if len(value) == 1 else value, "pixels": n} for value, n in tally.fill.items()],
        "doubt": doubt["doubt"],
        "doubts": doubt["doubts"],
        "iterations": fit.iterations,
        "converged": fit.converged,
        "levels": [
            {
                name: _level_centres(model, value) if name in ("centres", "start") else value
                for name, value in level.items()
            }
            for level in fit.levels
        ],
    }
    if fit.notes:
        report["reading"] = fit.notes["reading"]
    return report


def _level_centres(model: Model, centres: Any) -> list[list[float]]:
    """Each level's centres, in the units of what was clustered, and in the order of the labels."""
    ordered = np.asarray(centres)[np.argsort(model.labels)] if len(centres) == model.clusters else centres
    return model.scale.to_file(ordered).tolist()


def _rows(labels: Array, model: Model) -> Array:
    """0 where not segmented, and elsewhere the label's rank from 1."""
    return np.searchsorted(model.values, labels, "right").astype(labels.dtype) if model.settings.marks else labels


def _counts(rows: Array, size: int) -> Array:
    if size <= 8:
        return np.array([np.count_nonzero(rows == row) for row in range(size)])
    return np.bincount(rows.reshape(-1), minlength=size)


def _squared_error(rows: Array, centres: Array, values: Array, kept: Array | None) -> float:
    narrow = values.dtype.kind in "iu" and values.itemsize <= 2
    kind: Any = np.float32 if narrow else np.float64
    if kept is not None:
        rows, values = rows[kept], values[kept]
    if not rows.size:
        return 0.0
    drawn = look_up(centres[:, 0].astype(kind) if centres.shape[1] == 1 else centres.astype(kind), rows)
    return float(cv2.norm(drawn.reshape(1, -1), values.astype(kind).reshape(1, -1), cv2.NORM_L2SQR))


def _class_fields(model: Model, label: int) -> dict[str, Any]:
    """Give a class's name, colour and held-out accuracy, where the model has them."""
    fields: dict[str, Any] = {"name": model.names[label]} if label in model.names else {}
    if label in model.colours:
        fields["colour"] = "#" + bytes(model.colours[label]).hex()
    if model.settings.taught:
        fields["held_out_accuracy"] = model.fit.state["held_out"][model.values.searchsorted(label)]
    return fields
