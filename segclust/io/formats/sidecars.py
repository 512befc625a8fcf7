"""Georeference that lies beside a picture: a world file, a .prj, or GDAL's .aux.xml."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np

from segclust.core.image import Array
from segclust.io.raster import BadFile, Raster

WORLD, PROJECTION, AUXILIARY = "world", ".prj", ".aux.xml"
# The rest of an .aux.xml, such as statistics and nodata, is about the picture's own values.
GEOMETRY = re.compile(r"<(SRS|GeoTransform)\b[^>]*>([^<]*)</\1>")


def with_sidecars(raster: Raster, path: Path) -> Raster:
    """`raster` placed by the files beside `path`, unless it has a place of its own."""
    if raster.affine is not None:
        return raster
    found = {kind: next(filter(Path.is_file, names), None) for kind, names in _names(path).items()}
    files = {kind: file for kind, file in found.items() if file}
    texts = {kind: file.read_text("utf-8-sig", errors="replace") for kind, file in files.items()}
    geometry = {match[1]: match for match in GEOMETRY.finditer(texts.pop(AUXILIARY, ""))}
    if geometry:
        texts[AUXILIARY] = f"<PAMDataset>{''.join(match[0] for match in geometry.values())}</PAMDataset>\n"
    if "GeoTransform" in geometry:
        affine = _six_numbers(geometry["GeoTransform"][2].split(","), files[AUXILIARY]).reshape(2, 3)[:, [1, 2, 0]]
    elif WORLD in texts:
        affine = _six_numbers(texts[WORLD].replace(",", ".").split(), files[WORLD]).reshape(3, 2).T
        affine[:, 2] -= affine[:, :2].sum(axis=1) / 2  # from the first pixel's centre to its corner
    else:
        return raster
    return replace(raster, affine=affine, sidecars=texts, files=(*raster.files, *files.values()))


def sidecars_for(raster: Raster, path: Path) -> dict[Path, str]:
    """The files that put the output `path` where `raster` lies, with their texts."""
    return {_names(path)[kind][0]: text for kind, text in raster.sidecars.items()}


def _names(path: Path) -> dict[str, list[Path]]:
    suffix = path.suffix.lower()
    worlds = (f"{suffix[:2]}{suffix[-1]}w", f"{suffix}w", ".wld")  # .pgw, .pngw
    return {
        WORLD: [path.with_suffix(each) for each in (*worlds, *map(str.upper, worlds))],
        PROJECTION: [path.with_suffix(each) for each in (PROJECTION, PROJECTION.upper())],
        AUXILIARY: [path.with_name(path.name + AUXILIARY)],
    }


def _six_numbers(words: list[str], file: Path) -> Array:
    try:
        return np.array(words[:6], float).reshape(6)
    except ValueError as error:
        raise BadFile(f"{file.name} should place it with six numbers, and does not. Mend or remove that.") from error
