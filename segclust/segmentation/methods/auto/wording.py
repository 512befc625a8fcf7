"""What `auto` chose and how far to trust it, in the user's words."""

from math import exp
from typing import Any

from segclust.segmentation.methods.auto.candidate import Reading, sigma_of

VIEWS = {
    "chroma": "colour without lightness",
    "stain": "the haematoxylin stain",
    "log": "the logarithm of the values",
    "balanced": "the channels, each on its own scale",
}
MODELS = {
    "blank": "nothing but noise was found, so all is one class",
    "clean": "with no smoothing",
    "sharp": "as flat regions with sharp borders under noise",
    "graded": "as flat regions with blurred borders under noise",
}
EVEN_ODDS = 3.3  # the risk at which the doubt is one half; a quarter of real images lie above it
RIVAL = 1.3  # times the risk


def notes(model: str, reading: Reading | None, texture: float, features: bool) -> dict[str, Any]:
    """`texture` is the correlation within the classes."""
    if model == "blank":
        return {"reading": MODELS[model], "doubt": 0.5, "doubts": ["It seems to be empty."]}
    how = MODELS.get(model) or f"smoothed over {sigma_of(reading.blur) if reading else 0:.2g} px"
    found: dict[str, Any] = {
        "reading": f"{'the features' if features else subject(reading)}, {how}",
        "doubt": None,
        "doubts": [],
    }
    if model != "smooth" or reading is None:
        return found
    # A high valley leaves the threshold little to rest on, and structure within a class may be one that was missed.
    risk = float(reading.partition.valleys.max()) * exp(texture)
    if reading.rival:
        risk *= RIVAL
        found["doubts"] = [
            f"{subject(reading.rival).capitalize()} gives other classes that are as distinct: see 'segclust try'."
        ]
    return found | {"doubt": risk / (risk + EVEN_ODDS)}


def subject(reading: Reading | None) -> str:
    if reading is None:
        return "the values"
    plain = (
        "colour" if reading.survey.excerpt.colour else "brightness" if reading.survey.channels == 1 else "all channels"
    )
    seen = VIEWS.get(reading.view, plain)
    return f"{seen}, against the local background" if reading.top_hat else seen
