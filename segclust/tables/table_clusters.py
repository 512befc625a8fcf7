"""From a table's measurements to its clusters and their report."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from segclust.core.errors import SegclustError, SegclustWarning, list_text
from segclust.core.image import Array
from segclust.io.sheets.reading import CsvTable
from segclust.tables.measurements import Measurements
from segclust.tables.partition import TablePartition
from segclust.tables.row_cmeans import cmeans_clusters
from segclust.tables.scaling import Scaling, in_unlike_units

MOST_VARIABLES = 2000
LARGEST_VALUE = 1e150  # its square is still a number
NAMED_ROWS = 5
JUDGED_ROWS = 10  # fewer say too little of what is usual
WILD = 50  # spreads from the median: more likely a slip, or a code for a missing value, than a measurement


@dataclass(frozen=True, eq=False)
class ClusteredTable:
    report: dict[str, Any]
    partition: TablePartition  # of the complete rows, or of the varying columns
    values: Array  # (complete rows, columns) in the file's units
    scaling: Scaling
    clustered: Array  # True for each row, or column, that is in the grouping


def cluster_rows(
    table: CsvTable,
    data: Measurements,
    algo: str,
    count: int | None,
    parameters: Mapping[str, Any],
    centres: Array | None = None,
    scale: bool | None = None,
) -> ClusteredTable:
    """Cluster a table's rows.

    `scale` standardises the columns. Left open, it is done where the result would otherwise hang on their units.
    """
    complete = _complete_rows(table, data, count or 1)
    values = data.values[complete]
    if scale is None:
        scale = "sigma" not in parameters and (algo == "svc" or in_unlike_units(values))
    scaling = Scaling.standard(values) if scale else Scaling.none(values)
    found = _group(algo, scaling.apply(values), count, parameters, None if centres is None else scaling.apply(centres))
    if found.centres is not None:
        found = replace(found, centres=scaling.undo(found.centres))
    report = _report(table, data, algo, count, found, complete, complete) | {"scaled": scale}
    if found.centres is not None and found.memberships is not None:
        memberships = np.full((len(found.centres), len(complete)), np.nan)
        memberships[:, complete] = found.memberships
        report |= {"centres": found.centres, "memberships": memberships}
    if found.support is not None and found.bounded is not None:
        places = np.flatnonzero(complete) + 1
        report |= {"support_vectors": places[found.support], "bounded_vectors": places[found.bounded]}
    return ClusteredTable(report, found, values, scaling, complete)


def cluster_variables(table: CsvTable, data: Measurements, count: int | None) -> ClusteredTable:
    """Single linkage of the z-scored columns, over the complete rows. A constant column gets label 0."""
    from segclust.tables.hierarchy import linked_clusters, merge_table, z_scores

    complete = _complete_rows(table, data, 3)
    values = data.values[complete]
    varying = np.ptp(values, axis=0) > 0
    names = [name for name, varies in zip(data.names, varying, strict=True) if varies]
    if not max(2, count or 0) <= len(names) <= MOST_VARIABLES:
        raise SegclustError(
            f"{len(names)} column(s) vary, and this needs from {max(2, count or 0)} to {MOST_VARIABLES}. "
            "Check --columns and -c."
        )
    if constant := [name for name, varies in zip(data.names, varying, strict=True) if not varies]:
        warnings.warn(f"{table.path}: constant, and so given label 0: {', '.join(constant)}.", SegclustWarning, 2)
    found = linked_clusters(z_scores(values[:, varying]).T, count)
    assert found.merges is not None
    report = _report(table, data, "single", count, found, complete, varying)
    report |= {"variables": True, "merges": merge_table(found.merges, names, len(values))}
    return ClusteredTable(report, found, values, Scaling.none(values), varying)


def _group(
    algo: str, points: Array, count: int | None, parameters: Mapping[str, Any], centres: Array | None
) -> TablePartition:
    if algo == "single":
        from segclust.tables.hierarchy import linked_clusters

        return linked_clusters(points, count)
    if algo == "svc":
        from segclust.tables.support_vectors import support_vector_clusters

        return support_vector_clusters(points, count, **parameters)
    return cmeans_clusters(points, count, centres=centres, hard=algo == "hcm", kernel=algo == "kfcm", **parameters)


def _complete_rows(table: CsvTable, data: Measurements, least: int) -> Array:
    missing = np.isnan(data.values)
    complete = missing.sum(axis=1) == 0
    worst = data.names[missing.sum(axis=0).argmax()]
    if complete.sum() < least:
        remedy = "Add rows, or lower -c." if complete.all() else f"Most gaps are in {worst!r}: fill them, or --drop it."
        raise SegclustError(f"{complete.sum()} row(s) have all their values, and {least} are needed. {remedy}")
    if np.abs(data.values[complete]).max() > LARGEST_VALUE:
        raise SegclustError(f"a value is beyond {LARGEST_VALUE:g}. If it stands for a missing one, empty its cell.")
    if gaps := [str(table.rows[k].number) for k in np.flatnonzero(~complete)]:
        named = list_text(gaps, NAMED_ROWS)
        warnings.warn(
            f"{table.path}: {len(gaps)} row(s) with a missing value are not clustered (row {named}). "
            f"Most gaps are in {worst!r}.",
            SegclustWarning,
            stacklevel=3,
        )
    _warn_of_wild_cell(table, data, complete)
    return complete


def _warn_of_wild_cell(table: CsvTable, data: Measurements, complete: Array) -> None:
    values = data.values[complete]
    scores = np.abs(Scaling.standard(values).apply(values))
    row, column = np.unravel_index(scores.argmax(), scores.shape)
    if scores[row, column] > WILD and len(values) >= JUDGED_ROWS:
        warnings.warn(
            f"{table.path}: {values[row, column]:g}, in row {table.rows[np.flatnonzero(complete)[row]].number} of "
            f"{data.names[column]!r}, is far from the other values. If it stands for a missing one, empty its cell.",
            SegclustWarning,
            stacklevel=4,
        )


def _report(
    table: CsvTable,
    data: Measurements,
    algo: str,
    count: int | None,
    found: TablePartition,
    complete: Array,
    clustered: Array,
) -> dict[str, Any]:
    labels = np.zeros(len(clustered), int)
    labels[clustered] = found.labels + 1
    clusters = int(labels.max()) if found.centres is None else len(found.centres)
    if count and clusters < count:
        warnings.warn(
            f"{table.path}: {count} clusters were asked for, but {algo} finds {clusters}.", SegclustWarning, 3
        )
    return {
        "format": 1,
        "input": table.path,
        "status": "ok",
        "algo": algo,
        "parameters": found.parameters,
        "columns": data.names,
        "unused_columns": data.unused,
        "rows": len(complete),
        "missing_rows": int((~complete).sum()),
        "rows_passed_over": table.passed_over,
        "clusters": clusters,
        "sizes": np.bincount(labels, minlength=clusters + 1)[1:],
        **found.details,
        "labels": labels,
    }
