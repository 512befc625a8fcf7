"""What every method on a table returns."""

from dataclasses import dataclass, field
from typing import Any

from segclust.core.image import Array


@dataclass(frozen=True, eq=False)
class TablePartition:
    labels: Array  # (points,) from 0
    parameters: dict[str, Any] = field(default_factory=dict)  # as resolved
    details: dict[str, Any] = field(default_factory=dict)  # whatever else goes in the report
    centres: Array | None = None  # (clusters, columns)
    memberships: Array | None = None  # (clusters, points)
    support: Array | None = None  # (points,) True for support vectors
    bounded: Array | None = None  # (points,) True for bounded ones
    merges: Array | None = None  # (points - 1, 4), as scipy.cluster.hierarchy has them
