"""How likely it is that a result needs a look, and why."""

from typing import Any

from segclust.segmentation.model import Model
from segclust.segmentation.taught_report import taught_doubts

UNSURE = 0.5
FAR_OFF = 2  # times the spread of all that the model was fitted to


def doubts(model: Model, entropy: float, share_entropy: float, mean_square: float | None) -> dict[str, Any]:
    """From the mean entropy of the memberships and that of the class shares, in bits, and the mean squared distance of
    the pixels from their centres, if that is known.
    """
    if model.settings.taught:
        return taught_doubts(model, entropy, share_entropy)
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
