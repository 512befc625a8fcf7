"""What a report says of a taught model: how its classes are known, and how far to trust it on one image."""

from math import log2
from typing import Any

from segclust.segmentation.model import Model

UNSURE = 0.5


def class_fields(model: Model, label: int) -> dict[str, Any]:
    fields: dict[str, Any] = {"name": model.names[label]} if label in model.names else {}
    if label in model.colours:
        fields["colour"] = "#" + bytes(model.colours[label]).hex()
    if model.settings.taught:
        fields["held_out_accuracy"] = model.fit.state["held_out"][model.values.searchsorted(label)]
    return fields


def taught_doubts(model: Model, entropy: float) -> dict[str, Any]:
    """`entropy` is the mean of the image's memberships, in bits."""
    doubt = min(entropy / log2(model.clusters), 1.0)
    return {"doubt": doubt, "doubts": ["the model is unsure of much of this image: mark it next."] * (doubt > UNSURE)}
