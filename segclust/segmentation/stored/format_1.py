"""From format 1 to format 2, JSON to JSON. The numbers here are the constants that format 1 left out."""

from typing import Any

import numpy as np

Json = dict[str, Any]
STATES: dict[str, Json] = {
    "mrkfcm": {"coarse": None},
    "sffcm": {"wild": 2, "radii": 50, "settled": 1e-4, "weakest": 0.05},
    **{name: {"passes": 50, "settled": 1e-4} for name in ("flicm", "kwflicm")},
}
UNNAMED = {"colours": None, "names": None}
VOTING = {"narrow": 0.5, "first_guess": 3, "neighbours": 2, "sweeps": 3, "strongest": 3, "coupling": 9}


def migrated(old: Json) -> Json:
    fit, features = old["fit"] | {"steps": [], "notes": None}, old["features"]
    if old["settings"]["algo"] == "auto":
        fit |= {"steps": _auto_steps(fit["parameters"]["model"], fit["state"], old["dimensions"]), "state": {}}
        fit["parameters"] = {"blur": None, "shift": None} | fit["parameters"]
    else:
        fit["state"] = STATES.get(old["settings"]["algo"], {}) | fit["state"]
    if features:
        features = features | {"groups": [_group(group) for group in features["groups"]]}
    return (
        old
        | {"settings": {"channel": None, "nodata": None} | old["settings"]}
        | {"format": 2, "fill": None, "exposure": None, "fit": fit, "features": features, "drift": old["drift"] or None}
        | UNNAMED
    )


def _group(old: Json) -> Json:
    if "matrix" not in old:
        return old | {"kind": "pixels"}
    return old | {"kind": "cells", "voting": VOTING if old["voting"] else None, "sigma": 2.5, "overshoot": 0.25}


def _auto_steps(model: str, state: Json, ndim: int) -> list[Json]:
    steps = [{"step": "linear", "matrix": state["basis"], "offsets": [0] * len(state["basis"])}]
    if np.abs(state["impulses"]).min() < 1e9:
        steps.append({"step": "despike", "ends": state["impulses"], "window": 5, "sigma": 0.9})
    if np.abs(state["ranges"]).min() < 1e9:
        steps.append({"step": "clip", "bounds": state["ranges"]})
    return steps + {"clean": _clean, "shaded": _shaded, "graded": _graded, "sharp": _sharp}[model](state, ndim)


def _clean(state: Json, ndim: int) -> list[Json]:
    levels = np.array(state["levels"], float)
    matrix = (levels - levels.mean(0)) / state["variance"]
    offsets = -(matrix * (levels + levels.mean(0)) / 2).sum(1)
    return [{"step": "linear", "matrix": matrix.tolist(), "offsets": offsets.tolist()}]


def _shaded(state: Json, ndim: int) -> list[Json]:
    steps = [{"step": "blur", "sigmas": state["blur"]}] if any(state["blur"]) else []
    if not any(state["reach"]):
        return steps + _clean(state, ndim)
    own = {name: state[name] for name in ("levels", "variance", "reach")}
    return [*steps, {"step": "local_levels", **own, "spreads": state["leeway"], "rounds": 2, "inertia": 0.1}]


def _graded(state: Json, ndim: int) -> list[Json]:
    strength, variance = state["strength"], state["variance"]
    steps = [{"step": "mixed_filter", "sigmas": state["blurs"], "weights": state["weights"]}]
    if strength and ndim == 2:
        along, across = 0.3 * strength, -0.2 * strength
        steps.append({"step": "diffusion", "along": along, "across": across, "variance": variance, "sigma": 1.5})
    own = {name: state[name] for name in ("levels", "variance", "steepest")}
    steps += [{"step": "rimless", **own, "halo": 2}] if any(state["steepest"]) else _clean(state, ndim)
    if strength:
        steps.append({"step": "vote", "weight": 2 * strength, "temperature": 1 + 0.6 * strength})
    return steps


def _sharp(state: Json, ndim: int) -> list[Json]:
    noise = {
        name: state[f"noise.{name}"] for name in ("ends", "clipped", "skewed", "means", "sigmas", "piles", "parts")
    }
    prior = {"sigmas": state["prior.sigmas"], "weights": state["prior.weights"], "specks": state["specks"]}
    lines = {"reach": 4 if ndim == 2 else 3, "surprise": 20, "most_say": 4.5, "least_say": 14, "odds": 8}
    return [
        {"step": "likelihood", **noise, "tail": 2, "least": 1e-7},
        {"step": "markov", **prior, "strides": state["grain"], "lines": lines, "blend": 0.45, "floor": 0.02},
    ]
