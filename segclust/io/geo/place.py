"""Where a raster lies on a map, and how large its pixels are on the ground."""

from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from rasterio.crs import CRS
from rasterio.errors import CRSError
from rasterio.transform import GCPTransformer, RPCTransformer
from rasterio.warp import transform

from segclust.core.image import Array
from segclust.io.pixel_size import METRES, PixelSize, grid_sizes, scale_of
from segclust.io.raster import Raster
from segclust.io.sidecars import copied_sidecars

STRETCHED = ("merc", "webmerc", "eqc")  # projections whose metres are true along one parallel only
TRUE_ENOUGH = 0.05  # the share by which a pixel's area may differ from the one that is reported
EARTH_CENTRED = "EPSG:4978"


@dataclass(frozen=True, eq=False)
class Place:
    profile: dict[str, Any]  # rasterio's keywords for writing: crs, transform, gcps, rpcs
    system: Any  # the CRS of the transform, which a .prj may state where GDAL finds none
    tiled: bool = False
    sidecars: dict[str, Path] = field(default_factory=dict)  # by kind, those that outputs get a copy of

    @cached_property
    def crs(self) -> str | None:
        return _crs_name(self.system) if self.system else None

    @cached_property
    def warped_crs(self) -> str | None:
        """The CRS that `warped` leads to, if the raster is placed by control points or RPCs and not by a grid."""
        if "gcps" in self.profile and self.profile["crs"]:
            return _crs_name(self.profile["crs"])
        return "EPSG:4326" if "rpcs" in self.profile and "transform" not in self.profile else None

    def warped(self, corners: Array) -> Array:
        """The x and y at which GDAL shows pixel corners, given as (n, 2) rows and columns."""
        by_points = "gcps" in self.profile and self.profile["crs"]
        with GCPTransformer(self.profile["gcps"]) if by_points else RPCTransformer(self.profile["rpcs"]) as transformer:
            return np.column_stack(transformer.xy(*corners.T.astype(float), offset="ul"))


def _crs_name(crs: Any) -> str:
    code = crs.to_authority(confidence_threshold=90)
    return ":".join(code) if code else crs.to_wkt()


def placed(raster: Raster, file: Any, path: Path) -> Raster:
    """`raster` with the georeference that GDAL finds for it, if there is any."""
    (gcps, gcp_crs), on_grid = file.gcps, not file.transform.is_identity
    beside = (path.with_name(Path(name).name) for name in file.files if Path(name).parent == Path(file.files[0]).parent)
    files = (*raster.files, *filter(Path.is_file, beside))
    if not (on_grid or gcps or file.rpcs or file.crs):
        return replace(raster, files=files)
    profile = {"crs": file.crs, "transform": file.transform} if on_grid else {"crs": file.crs}
    if gcps and not on_grid:
        profile = {"crs": gcp_crs or CRS(), "gcps": gcps}
    if file.rpcs:
        profile["rpcs"] = file.rpcs
    sidecars = copied_sidecars(path, files)
    system = (file.crs or _prj(sidecars.get(".prj"))) if on_grid else None
    place = Place(profile, system, file.block_shapes[0][1] != file.width and file.driver == "GTiff", sidecars)
    raster = replace(raster, place=place, files=(*files, *sidecars.values()))
    if not on_grid:
        return raster
    affine = np.reshape(file.transform[:6], (2, 3))
    scale, notes = _scale(system, affine, file.shape)
    return replace(raster, affine=affine, scale=scale, warnings=raster.warnings + notes)


def _prj(path: Path | None) -> Any:
    with suppress(CRSError):  # ArcInfo's older kind is no WKT
        return CRS.from_wkt(path.read_text("utf-8-sig", errors="replace")) if path else None
    return None


def _scale(crs: Any, affine: Array, shape: tuple[int, int]) -> tuple[PixelSize | None, tuple[str, ...]]:
    if not crs or crs.is_geographic or crs.units_factor[0] == "unknown":  # degrees are no length
        return None, ()
    metres = crs.units_factor[1]
    unit = next((name for name, size in METRES.items() if np.isclose(size, metres, 1e-5, 0)), None)  # survey feet too
    width, height = (float(f"{size * (1 if unit else metres):.12g}") for size in grid_sizes(affine[:, :2]))
    projection = crs.to_dict()
    if projection.get("proj") not in STRETCHED or abs(projection.get("R", projection.get("a", 6.37e6)) - 6.37e6) > 1e5:
        return scale_of(unit or "m", width, height), ()
    top, middle, bottom = (_on_the_ground(crs, affine, shape[1] / 2, shape[0] * share) for share in (0, 0.5, 1))
    if not np.allclose([np.prod(top), np.prod(bottom)], np.prod(middle), TRUE_ENOUGH, 0):
        return None, ("its projection is stretched unevenly, so sizes are in pixels. Reproject it for areas",)
    if np.isclose(np.prod(middle), width * height * (METRES[unit or "m"]) ** 2, TRUE_ENOUGH / 5):
        return scale_of(unit or "m", width, height), ()
    return scale_of("m", *(float(f"{size:.5g}") for size in middle)), ()


def _on_the_ground(crs: Any, affine: Array, column: float, row: float) -> list[float]:
    """The sides of one pixel, in metres."""
    east, north = affine @ [[column, column + 1, column], [row, row, row + 1], [1, 1, 1]]
    corners = np.array(transform(crs, EARTH_CENTRED, east, north, np.zeros(3)))
    return grid_sizes(corners[:, 1:] - corners[:, :1])
