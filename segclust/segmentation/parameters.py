"""What each parameter of the methods means, and the values that it may take."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

from segclust.core.errors import UsageError

MAX_CLUSTERS = 1000
MAX_WINDOW = 31
STARTS = ("auto", "kmeans++", "random", "subtractive", "pei", "kernel")


@dataclass(frozen=True)
class Parameter:
    meaning: str
    allowed: str  # completes "NAME must be ..."
    accepts: Callable[[float], bool]
    whole: bool = False

    def parse(self, name: str, given: Any) -> Any:
        try:
            value = float(given)
        except (TypeError, ValueError, OverflowError):
            value = math.nan
        if not (math.isfinite(value) and self.accepts(value) and (value.is_integer() or not self.whole)):
            raise UsageError(f"{name} cannot be {given}. Give {self.allowed}.")
        return int(value) if self.whole else value


def positive(meaning: str) -> Parameter:
    return Parameter(meaning, "a number above 0", lambda value: value > 0)


def between(meaning: str, least: float, most: float) -> Parameter:
    return Parameter(meaning, f"a number from {least:g} to {most:g}", lambda value: least <= value <= most)


def count(meaning: str, least: int, most: int) -> Parameter:
    return Parameter(meaning, f"a whole number from {least} to {most}", lambda value: least <= value <= most, True)


class StartParameter(Parameter):
    """The name of a start or, from Python, the centres themselves."""

    def parse(self, name: str, given: Any) -> Any:
        if isinstance(given, str):
            spelling = given.strip().lower().replace("-", "").replace("_", "").removesuffix("density") or "kernel"
            if spelling in STARTS:
                return spelling
        else:
            import numpy as np

            centres = np.asarray(given)
            if centres.dtype.kind in "iuf" and centres.ndim in (1, 2) and centres.size and np.isfinite(centres).all():
                return centres.reshape(len(centres), -1).astype(float).tolist()
        raise UsageError(f"{name} cannot be {given!r}. Choose from: {' '.join(STARTS)}.")


class SideParameter(Parameter):
    def parse(self, name: str, given: Any) -> Any:
        if (side := str(given).strip().lower()) not in ("bright", "dark"):
            raise UsageError(f"{name} cannot be {given}. Give {self.allowed}.")
        return side


class TextParameter(Parameter):
    def parse(self, name: str, given: Any) -> Any:
        if not str(given).strip():
            raise UsageError(f"{name} cannot be empty. Give {self.allowed}.")
        return str(given)


class ThresholdsParameter(Parameter):
    """One number or several, as a list or with commas between them."""

    def parse(self, name: str, given: Any) -> Any:
        items = given.split(",") if isinstance(given, str) else given if isinstance(given, Iterable) else [given]
        values = sorted(Parameter.parse(self, name, item) for item in items)
        if not 0 < len(set(values)) == len(values) < MAX_CLUSTERS:
            raise UsageError(f"{name} cannot be {given}. Give {self.allowed}.")
        return values


THRESHOLDS = ThresholdsParameter("the values to cut at", "numbers that differ, such as 100 or 80,160", math.isfinite)
PARAMETERS: dict[str, Parameter] = {
    "m": Parameter("fuzzifier", "a number above 1 and at most 50, such as 2", lambda value: 1 < value <= 50),
    "alpha": between("weight of the neighbours", 0, 1e6),
    "sigma": positive("kernel width, in the file's units: K = exp(-d^2 / sigma^2)"),
    "window": Parameter(
        "side of the neighbourhood",
        f"an odd number from 3 to {MAX_WINDOW}",
        lambda value: value % 2 == 1 and 3 <= value <= MAX_WINDOW,
        True,
    ),
    "beta": between("sharpening of the memberships", 0, 1),
    "init": StartParameter(f"start: {', '.join(STARTS)}", "", bool),
    "max_iter": count("most iterations at each level", 1, 1_000_000),
    "tol": between("stop when no membership changes by more", 0, 1),
    "seed": count("seed of the kmeans++ and random starts", 0, 2**32 - 1),
    "radius": between("density starts: a bump's radius, as a multiple of the published one", 1e-3, 1e3),
    "wide": between("density starts: how much wider the removed bump is", 1e-3, 1e3),
    "lambda": between("grey-level tolerance on a 0..1 scale; about twice the noise variance", 1e-9, 1e9),
    "threshold": between("a coarse membership above this keeps its label at full size", 0, 1),
    "delta": between("density peaks below this share of the first are no candidates", 0, 1),
    "c_min": count("fewest classes tried", 2, MAX_CLUSTERS),
    "c_max": count("most classes tried", 2, MAX_CLUSTERS),
    "ls": between("spatial scale of the neighbours' weights", 0.05, 1e9),
    "lg": between("grey-level scale of the neighbours' weights", 0.05, 1e9),
    "r1": count("radius of the smallest disc", 1, 50),
    "view": TextParameter("what is divided, as 'segclust try' names it", "the name of a view", bool),
    "cut": TextParameter("the rule that places the borders, likewise", "the name of a cut", bool),
    "foreground": SideParameter("the objects to be counted, as --objects sets it", "bright or dark", bool),
    "blur": between("standard deviation of the blur, in pixels", 0, 32),
    "shift": between("moves each border towards the darker class (-1) or the brighter (1)", -1, 1),
    "detail": between("above 1 gives more regions, below 1 fewer", 0.1, 10),
    "locality": between("0 labels by appearance alone, 1 keeps each class near its marks", 0, 1),
    "weights": TextParameter(
        "with --features deep: a folder that holds the network, in place of the model hub", "a folder", bool
    ),
    "gamma": Parameter("how far marks spread", "a number above 0 and below 1", lambda value: 0 < value < 1),
    "mix": between("weight of the distance graph against the angle graph", 0, 1),
    "neighbours": count("edges of each sample in the graph", 1, 200),
    "sigma_angle": positive("width of the angle kernel, in radians"),
}


def parameter_name(text: str) -> str:
    name = text.strip().lower().replace("-", "_").rstrip("_")  # Python spells one of them `lambda_`
    if name not in PARAMETERS:
        raise UsageError(f"there is no parameter {text!r}. Choose from: {' '.join(PARAMETERS)}.")
    return name


def parse_parameter(algo: str, name: str, given: Any) -> Any:
    """Check one parameter's value.

    `threshold` is a membership for the published method that has one, and values of the image for `auto`.
    """
    return (THRESHOLDS if (algo, name) == ("auto", "threshold") else PARAMETERS[name]).parse(name, given)
