"""The files beside a picture that may place it on a map, or say more about its values."""

from collections.abc import Collection
from pathlib import Path

WORLD, PROJECTION = "world", ".prj"
APPENDED = (".aux.xml", ".msk", ".ovr")  # to the whole name: they hold for that very file, and overrule it
OTHERS = (".tab", ".rpb", ".rpc", "_rpc.txt")


def has_sidecars(path: Path) -> bool:
    names = [*sidecar_names(path)[WORLD], *_beside(path, OTHERS), *appended_sidecars(path)[:2]]
    return any(map(Path.is_file, names))


def appended_sidecars(path: Path) -> list[Path]:
    return [path.with_name(path.name + ending) for ending in APPENDED]


def sidecar_names(path: Path) -> dict[str, list[Path]]:
    """By kind, with the usual name first."""
    suffix = path.suffix.lower()
    worlds = (f"{suffix[:2]}{suffix[-1:]}w", f"{suffix}w", ".wld")  # .pgw, .pngw
    return {WORLD: _beside(path, worlds), PROJECTION: _beside(path, (PROJECTION,))}


def copied_sidecars(path: Path, used: Collection[Path]) -> dict[str, Path]:
    """The world file of `path`, if it is among those that GDAL `used`, and the .prj that goes with it."""
    found = {kind: next(filter(Path.is_file, names), None) for kind, names in sidecar_names(path).items()}
    return {kind: file for kind, file in found.items() if file} if found[WORLD] in used else {}


def _beside(path: Path, endings: tuple[str, ...]) -> list[Path]:
    return [path.with_name(path.stem + ending) for ending in (*endings, *map(str.upper, endings))]
