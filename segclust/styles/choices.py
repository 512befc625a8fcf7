"""The methods of `segclust styles` and their parameters. It imports nothing heavy, so help text can read it."""

import math
import warnings
from collections.abc import Mapping
from typing import Any

from segclust.core.errors import SegclustWarning, UsageError
from segclust.segmentation.parameters import Parameter, between

METHODS = {
    "auto": "Strokes, grain and palette; it learns what tells the library's schools apart",
    "setkernel": "The published kernel between sets of HSV-72 and GLCM descriptors",
}
PARAMETERS: dict[str, Parameter] = {  # of setkernel
    "wc": between("weight of colour; default 0.5", 0, 1),
    "wt": between("weight of texture; always 1 - wc", 0, 1),
    "tc": between("width of the colour kernel; default half the library's mean squared distance", 1e-9, 1e9),
    "tt": between("width of the texture kernel; default as for tc", 1e-9, 1e9),
}


def checked_parameters(algo: str, given: Mapping[str, Any]) -> dict[str, float]:
    """What `algo`'s ranker takes, from parameters as typed."""
    values = {}
    for name, value in given.items():
        if name.lower() not in PARAMETERS:
            raise UsageError(f"styles has no parameter {name!r}. Choose from: {' '.join(PARAMETERS)}.")
        values[name.lower()] = PARAMETERS[name.lower()].parse(name, value)
    if algo != "setkernel":
        for name in values:
            warnings.warn(f"{algo} does not use {name}, so it is ignored. Add -a setkernel.", SegclustWarning, 2)
        return {}
    if "wt" in values:
        rest = 1 - values.pop("wt")
        if not math.isclose(values.setdefault("wc", rest), rest, abs_tol=1e-6):
            raise UsageError("wc and wt must add up to 1. Give only one of them.")
    return values
