"""The files beside a picture that may place it on a map, or say more about its values."""

import os
from collections.abc import Collection
from pathlib import Path

WORLD, PROJECTION = "world", ".prj"
APPENDED = (".aux.xml", ".msk", ".ovr")  # to the whole name: they hold for that very file, and overrule it
OTHERS = (".tab", ".rpb", ".rpc", "_rpc.txt")


def has_sidecars(path: Path) -> bool:
    """Whether any file that GDAL would use lies beside `path`. Strings are much quicker to try than paths."""
    whole, endings = str(path), (*_world_endings(path), *OTHERS)
    base = whole.removesuffix(path.suffix)
    names = [*(base + ending for ending in _either_case(endings)), *(whole + ending for ending in APPENDED[:2])]
    return any(os.access(name, os.F_OK) and Path(name).is_file() for name in names)


def appended_sidecars(path: Path) -> list[Path]:
    return [path.with_name(path.name + ending) for ending in APPENDED]


def sidecar_names(path: Path) -> dict[str, list[Path]]:
    """List the possible sidecars by kind, with the usual name first."""
    return {WORLD: _beside(path, _world_endings(path)), PROJECTION: _beside(path, (PROJECTION,))}


def copied_sidecars(path: Path, used: Collection[Path]) -> dict[str, Path]:
    """The world file of `path`, if it is among those that GDAL `used`, and the .prj that goes with it."""
    found = {kind: next(filter(Path.is_file, names), None) for kind, names in sidecar_names(path).items()}
    return {kind: file for kind, file in found.items() if file} if found[WORLD] in used else {}


def _beside(path: Path, endings: tuple[str, ...]) -> list[Path]:
    return [path.with_name(path.stem + ending) for ending in _either_case(endings)]


def _either_case(endings: tuple[str, ...]) -> tuple[str, ...]:
    return (*endings, *map(str.upper, endings))


def _world_endings(path: Path) -> tuple[str, ...]:
    suffix = path.suffix.lower()
    return f"{suffix[:2]}{suffix[-1:]}w", f"{suffix}w", ".wld"  # .pgw, .pngw
