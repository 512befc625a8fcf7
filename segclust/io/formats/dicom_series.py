"""The order and spacing of DICOM slices."""

from dataclasses import dataclass

import numpy as np

from segclust.io.raster import BadFile

SAME_PLACE = 1e-4  # mm
EVEN = 0.05  # the share by which gaps may differ, as positions are rounded


@dataclass(frozen=True)
class Placement:
    series: str | None = None
    depth: float | None = None  # mm along the slice's normal
    instance: int | None = None


def in_depth_order(slices: list[Placement]) -> tuple[list[int], float | None, tuple[str, ...]]:
    """The order of `slices`, the step between them in mm if it is known, and any warning."""
    depths = np.array([each.depth for each in slices], float)
    if len(slices) == 1 or np.isnan(depths).any():
        return sorted(range(len(slices)), key=lambda number: slices[number].instance or 0), None, ()
    order = np.argsort(depths)
    gaps = np.diff(depths[order])
    if gaps.min() < SAME_PLACE:
        series = len({each.series for each in slices})
        cause = f"they belong to {series} series" if series > 1 else "they are time points or echoes"
        raise BadFile(
            f"several slices lie at one position: {cause}, not one volume. "
            "Put each volume in a folder of its own, or convert them to NIfTI."
        )
    step = float(f"{np.median(gaps):.6g}")
    uneven = f"slices are {gaps.min():.3g} to {gaps.max():.3g} mm apart, so some may be missing; {step:g} mm is used"
    return order.tolist(), step, (uneven,) if np.ptp(gaps) > EVEN * step else ()
