"""GDAL's virtual rasters, of local files only."""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

from segclust.io.geo.bands import read_bands
from segclust.io.geo.gdal import gdal_file
from segclust.io.raster import BadFile, Raster
from segclust.io.suffixes import HEADER_START, gdal_driver, start_of, suffix

SOURCES = ("sourcefilename", "sourcedataset", "dempath", "filename")  # GDAL ignores letter case
LOCAL_DRIVERS = ["HFA", "ENVI", "EHdr", "AAIGrid", "netCDF", "GPKG", "AIG", "SRTMHGT", "DTED", "USGSDEM", "GRIB"]
LOCAL_DRIVERS += ["SAGA", "RST", "GSAG", "GSBG", "GS7BG", "XYZ", "GTiff"]
VARIABLE = re.compile(r'NETCDF:"?(.+?)"?:[\w/]+', re.IGNORECASE)  # one variable of a file
LONGEST = 64 << 20  # bytes


def read(path: Path) -> Raster:
    files: dict[Path, None] = {}
    _collect(path, files, ())
    with gdal_file(path, "VRT") as file:
        raster = read_bands(file, path)
    return replace(raster, files=(*files, *raster.files))


def _collect(path: Path, files: dict[Path, None], above: tuple[Path, ...]) -> None:
    """Add all that the VRT `path` reads to `files`, after making sure that each is a raster on this machine."""
    if path.resolve() in above or path.stat().st_size > LONGEST:
        raise BadFile(f"{path.name} is among its own sources, or larger than {LONGEST >> 20} MB. Build it again.")
    for source, raw in _sources(path):
        if source in files:
            continue
        files[source] = None
        if b"<VRTDataset" in start_of(source, HEADER_START):  # that, and not the suffix, is what GDAL goes by
            _collect(source, files, (*above, path.resolve()))
        elif not raw:
            files |= dict.fromkeys(_raster_files(source))


def _raster_files(source: Path) -> list[Path]:
    """The files of a source, which must be in a format that cannot name further rasters or a server."""
    drivers = [gdal_driver(source)] if suffix(source) else LOCAL_DRIVERS
    for driver in drivers:
        try:
            with gdal_file(source, driver) as file:
                return list(map(Path, file.files))
        except BadFile as error:
            if len(drivers) == 1:
                raise BadFile(f"its source {source.name} is {error}") from error
    raise BadFile(f"its source {source.name} is damaged, or in a format that is not read. Save it as GeoTIFF.")


def _sources(path: Path) -> Iterator[tuple[Path, bool]]:
    """Each file that is named, and whether it holds bare samples."""
    for parent in ElementTree.parse(path).iter():
        raw = _lowered(parent.attrib).get("subclass", "").lower() == "vrtrawrasterband"
        named = [(text, "0") for key, text in _lowered(parent.attrib).items() if key in SOURCES]
        for element in parent:
            attributes = _lowered(element.attrib)
            key = attributes.get("key") or attributes.get("name") or ""
            if element.tag.rpartition("}")[2].lower() in SOURCES or key.lower().endswith(("_dataset", "filename")):
                named.append((element.text or "", attributes.get("relativetovrt", "1" if raw else "0")))
        for name, relative in named:
            name = match[1] if (match := VARIABLE.fullmatch(name)) else name
            source = path.parent / name if relative == "1" else Path(name)
            if "://" in name or name.startswith("/vsi") or not source.is_file():
                raise BadFile(
                    f"its source {' '.join(name.split())[:200]} is not a file on this machine. "
                    "Copy the source here and build the VRT again."
                )
            yield source, raw


def _lowered(attributes: dict[str, str]) -> dict[str, str]:
    return {name.lower(): text for name, text in attributes.items()}
