"""From format 2 to format 3, JSON to JSON: each field that is new gets the value under which nothing changes."""

from typing import Any

import numpy as np


def migrated(old: dict[str, Any]) -> dict[str, Any]:
    new: dict[str, Any] = old | {"format": 3, "settings": {"roi": None} | old["settings"]}
    new |= {"channel_names": [], "crop": None}
    new["fill"] = old["fill"] and old["fill"] | {"shapes": False}
    new["calibration"] = _calibration(new.pop("drift"))
    if old["settings"]["marks"]:
        new["fit"] = old["fit"] | {"state": _taught_state(dict(old["fit"]["state"]))}
    if old["settings"]["algo"] == "auto" and not old["settings"]["marks"]:
        new["fit"] = old["fit"] | {
            "parameters": {"view": None, "cut": None, "foreground": None} | old["fit"]["parameters"]
        }
    return new


def _taught_state(state: dict[str, Any]) -> dict[str, Any]:
    """Migrate a taught model's state.

    `exposure` held the prototypes of the images as they were, and of them standardised.
    """
    exposure = state.pop("exposure")
    units = {name: exposure[name] for name in ("means", "spread", "grain")}
    plain, relative = (
        units | {"centres": centres, "distance": distance}
        for centres, distance in zip(exposure["codewords"], exposure["gaps"], strict=True)
    )
    new = {"agreement": 1, "adapts": False, "pixel_size": None, "prototypes": plain, "relative_prototypes": relative}
    return state | new | {"objects": None}


def _calibration(drift: dict[str, Any] | None) -> dict[str, Any] | None:
    """The phases of `drift` as levels. Their spreads were those of midmeans of 5 x 5 pixels, a quarter of the noise."""
    if drift is None:
        return None
    means, spreads = np.array(drift["means"], float), np.array(drift["spreads"], float)
    order = np.unique(means.mean(axis=1), return_index=True)[1]
    if len(order) < 2:
        return None
    means, spreads = means[order], spreads[order]
    levels = {"means": means, "spreads": spreads, "noise": 4 * spreads.mean(axis=1), "ground": means[0]}
    return {"levels": {name: values.tolist() for name, values in levels.items()}, "follow": "never"}
