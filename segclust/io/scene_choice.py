"""Choosing one of the several images that a file, or a folder of DICOM series, may hold."""

import re
from collections.abc import Sequence

from segclust.core.errors import list_text
from segclust.io.raster import BadFile

MOST_LISTED = 8


def chosen_scene(names: Sequence[str], scene: str | None, kind: str = "scenes") -> int:
    """The position of `scene`, which is a number from 1 or a name. It may be None if there is no choice."""
    if scene is None and len(names) == 1:
        return 0
    if scene is not None and re.fullmatch("[1-9][0-9]{0,9}", scene) and int(scene) <= len(names):
        return int(scene) - 1
    if scene is not None and names.count(scene) == 1:
        return names.index(scene)
    listed = list_text(
        [f"{number}: {' '.join(name.split())}" for number, name in enumerate(names, 1)], MOST_LISTED, "; "
    )
    if len(names) == 1:
        raise BadFile(f"it holds one image, so --scene {scene} names none. Leave out --scene.")
    wrong = "" if scene is None else f"--scene {scene} names no single one: "
    raise BadFile(f"{wrong}it holds {len(names)} {kind} ({listed}). Choose one by its number, as in --scene 1.")
