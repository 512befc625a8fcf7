"""How likely it is that a result needs a look, and why."""

from typing import Any

from segclust.segmentation.model import Model

UNSURE = 0.5  # the uncertainty at which the doubt is one half
LEAST_BITS = 0.05
NOVEL = 1.5
CONTRADICTED = 0.4  # if values predict less of one image's marks, and nearly all of another's, they disagree
FAR_OFF = 2  # times the spread of all that the model was fitted to


def doubts(model: Model, entropy: float, share_entropy: float, mean_square: float | None) -> dict[str, Any]:
    """Rate a result's doubt from 0 to 1, and give the reasons.

    It comes from the mean entropy of the memberships and that of the class shares, in bits, and the mean squared
    distance of the pixels from their centres, if that is known.
    """
    if model.settings.taught:
        return _taught_doubts(model, entropy, share_entropy)
    notes, scale = model.fit.notes or {}, model.scale
    unsure = min(entropy / share_entropy, 1.0) if share_entropy else 0.0
    trust = 1 - unsure if notes.get("doubt") is None else 1 - notes["doubt"]
    reasons = list(notes.get("doubts", []))
    if trust <= 1 - UNSURE and not reasons:
        reasons.append("The classes overlap, so their borders are a matter of judgement.")
    if mean_square and not model.features and mean_square > (FAR_OFF * scale.span) ** 2 * scale.variance > 0:
        trust *= 0.2
        reasons.append("Its values lie far from the classes' centres, as if the model were for other images.")
    return {"doubt": 1 - trust, "doubts": reasons}


def _taught_doubts(model: Model, entropy: float, of_shares: float) -> dict[str, Any]:
    """The doubt and its reasons, from the mean entropy of an image's memberships and that of its classes' shares.

    A small class has few pixels to be unsure of, so the one is measured against the other.
    """
    state = model.fit.state
    novelty = state.get("novelty", 1.0)
    uncertainty = novelty * entropy / (of_shares + LEAST_BITS)
    doubts = []
    if uncertainty >= UNSURE:
        cause = "It is unlike the marked images" if novelty > NOVEL else "The model is unsure of its classes"
        remedy = "outline objects and mark the background" if state["objects"] else "draw strokes"
        doubts.append(f"{cause}: {remedy} on it where the labels are wrong.")
    if "novelty" in state and state["agreement"] < CONTRADICTED:  # an image that follows its own marks has none
        uncertainty = max(uncertainty, UNSURE)
        doubts.append(
            f"The marks disagree: only {state['agreement']:.0%} of one image's have the values that the others teach. "
            "Check that each class has the same value or colour in all of them."
        )
    return {"doubt": round(uncertainty / (uncertainty + UNSURE), 3), "doubts": doubts}
