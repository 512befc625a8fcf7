"""What a report says of a taught model: how its classes are known, and how far to trust it on one image."""

from typing import Any

from segclust.segmentation.model import Model

UNSURE = 0.5  # the unease at which the doubt is one half
LEAST_BITS = 0.05
STRANGE = 1.5


def class_fields(model: Model, label: int) -> dict[str, Any]:
    fields: dict[str, Any] = {"name": model.names[label]} if label in model.names else {}
    if label in model.colours:
        fields["colour"] = "#" + bytes(model.colours[label]).hex()
    if model.settings.taught:
        fields["held_out_accuracy"] = model.fit.state["held_out"][model.values.searchsorted(label)]
    return fields


def taught_doubts(model: Model, entropy: float, of_shares: float) -> dict[str, Any]:
    """From the mean entropy of an image's memberships and that of its classes' shares, both in bits.

    A small class has few pixels to be unsure of, so the one is measured against the other.
    """
    strangeness = model.fit.state.get("strangeness", 1.0)
    unease = strangeness * entropy / (of_shares + LEAST_BITS)
    doubts = []
    if unease >= UNSURE:
        cause = "It is unlike the marked images" if strangeness > STRANGE else "The model is unsure of its classes"
        doubts.append(f"{cause}: draw strokes on it where the labels are wrong.")
    return {"doubt": round(unease / (unease + UNSURE), 3), "doubts": doubts}
