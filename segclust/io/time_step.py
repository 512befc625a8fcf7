"""The time between the frames of a series."""

import math
from dataclasses import dataclass
from typing import Any

SPELLINGS = {
    "ns": ("nanosecond",),
    "us": ("\u03bcs", r"\u00b5s", "usec", "microsecond"),
    "ms": ("msec", "millisecond"),
    "s": ("sec", "second"),
    "min": ("minute",),
    "h": ("hr", "hour"),
    "d": ("day",),
}
UNITS = {name + plural: unit for unit, names in SPELLINGS.items() for name in names for plural in ("", "s")}
UNITS |= {unit: unit for unit in SPELLINGS}


@dataclass(frozen=True)
class TimeStep:
    size: float
    unit: str  # a key of SPELLINGS


def time_step_of(size: Any, unit: object) -> TimeStep | None:
    """The step that a file states, or None if its unit is no time or its size is unusable."""
    known = UNITS.get(str(unit).strip().casefold())
    try:
        size = float(f"{float(size):.7g}")  # several formats store float32
    except (TypeError, ValueError):
        return None
    return TimeStep(size, known) if known and 0 < size < math.inf else None
