"""The methods for tables, and the parameters that each takes."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from segclust.core.errors import SegclustWarning, UsageError
from segclust.segmentation import parameters as shared


@dataclass(frozen=True)
class TableMethod:
    summary: str
    paper: str
    takes: tuple[str, ...] = ()


C_MEANS = ("init", "max_iter", "tol", "seed", "c_min", "c_max")
METHODS = {
    "fcm": TableMethod("Fuzzy c-means: round clusters, with memberships", "Bezdek 1981", ("m", *C_MEANS)),
    "hcm": TableMethod("Hard c-means (k-means)", "Lloyd 1982", C_MEANS),
    "kfcm": TableMethod("Kernel fuzzy c-means: outliers move no centre", "Zhang & Chen 2003", ("m", "sigma", *C_MEANS)),
    "svc": TableMethod("Support vector clustering: any shape", "Ben-Hur et al. 2001", ("sigma", "C", "g", "R", "seed")),
    "single": TableMethod("Single linkage, with a dendrogram", "Sneath 1957"),
}
PARAMETERS = {name: shared.PARAMETERS[name] for name in ("m", "sigma", *C_MEANS)} | {
    "C": shared.positive("the most weight that one row may take; below 1, rows may lie outside the sphere"),
    "g": shared.count("degree of the multi-width kernel (K + R)^g; 1 is the plain Gaussian", 1, 50),
    "R": shared.between("offset of the multi-width kernel", 0, 1e6),
}


def checked_parameters(algo: str, given: Mapping[str, Any]) -> dict[str, Any]:
    """Keep the `given` parameters that the method takes, each in its range. The others get a warning."""
    spellings = {name.lower(): name for name in PARAMETERS}
    checked = {}
    for text, value in given.items():
        if (name := spellings.get(text.lower())) is None:
            raise UsageError(f"there is no parameter {text!r} for tables. Choose from: {' '.join(PARAMETERS)}.")
        value = PARAMETERS[name].parse(name, value)
        if name in METHODS[algo].takes:
            checked[name] = value
        else:
            warnings.warn(f"{algo} does not use {name}.", SegclustWarning, stacklevel=2)
    if checked.get("R") and checked.get("g", 1) == 1:
        warnings.warn("R has no effect while g is 1. Add --param g=2.", SegclustWarning, stacklevel=2)
    if checked.get("c_min", 0) > checked.get("c_max", shared.MAX_CLUSTERS):
        raise UsageError("c_min is above c_max. Give the smaller number to c_min.")
    return checked
