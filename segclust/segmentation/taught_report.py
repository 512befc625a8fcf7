"""What a report says of a taught model: how its classes are known, and how far to trust it on one image."""

from typing import Any

from segclust.segmentation.model import Model

UNSURE = 0.5  # the uncertainty at which the doubt is one half
LEAST_BITS = 0.05
NOVEL = 1.5
CONTRADICTED = 0.7  # a model that gets less of some taught image's marks right could not reconcile them with the others


def class_fields(model: Model, label: int) -> dict[str, Any]:
    fields: dict[str, Any] = {"name": model.names[label]} if label in model.names else {}
    if label in model.colours:
        fields["colour"] = "#" + bytes(model.colours[label]).hex()
    if model.settings.taught:
        fields["held_out_accuracy"] = model.fit.state["held_out"][model.values.searchsorted(label)]
    return fields


def taught_doubts(model: Model, entropy: float, of_shares: float) -> dict[str, Any]:
    """The doubt and its reasons, from the mean entropy of an image's memberships and that of its classes' shares.

    A small class has few pixels to be unsure of, so the one is measured against the other.
    """
    state = model.fit.state
    novelty = state.get("novelty", 1.0)
    uncertainty = novelty * entropy / (of_shares + LEAST_BITS)
    doubts = []
    if uncertainty >= UNSURE:
        cause = "It is unlike the marked images" if novelty > NOVEL else "The model is unsure of its classes"
        doubts.append(f"{cause}: draw strokes on it where the labels are wrong.")
    if "novelty" in state and state["agreement"] < CONTRADICTED:  # an image that follows its own marks has none
        uncertainty = max(uncertainty, UNSURE)
        doubts.append(
            f"The marks disagree: the model gets only {state['agreement']:.0%} of one image's marks right. "
            "Check that each class has the same value or colour in all of them."
        )
    return {"doubt": round(uncertainty / (uncertainty + UNSURE), 3), "doubts": doubts}
