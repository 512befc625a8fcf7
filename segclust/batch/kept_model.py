"""A fit that serves many inputs, and the file that keeps it."""

import json
import zlib
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from segclust.batch.report_file import parsed, report_text
from segclust.core.errors import SegclustError
from segclust.io.files import write_text
from segclust.segmentation.model import Model

if TYPE_CHECKING:
    from segclust.io import Legend


@dataclass(frozen=True, eq=False)
class KeptModel:
    model: Model

    @property
    def legend(self) -> "Legend | None":
        """The classes' names and colours, by which a truth's named shapes are matched to labels."""
        if not self.model.names:
            return None
        from segclust.io import Legend

        return Legend(tuple(self.model.values.tolist()), dict(self.model.colours), dict(self.model.names))

    @cached_property
    def digest(self) -> str:
        """A checksum of the fit. It is equal in the reports whose class numbers mean the same."""
        stored = self.model.to_dict()
        del stored["settings"]["normalize"], stored["calibration"]  # a fit is the same whether or not it is kept
        return f"{zlib.crc32(json.dumps(stored, sort_keys=True).encode()):08x}"


def with_legend(model: Model, legend: "Legend | None") -> Model:
    if legend is None:
        return model
    labels = model.values.tolist()
    colours = {label: legend.colours[label] for label in labels if label in legend.colours}
    return replace(
        model, colours=colours, names={label: legend.names[label] for label in labels if label in legend.names}
    )


def check_model_path(path: Path, origin: dict[str, Any], inputs: Iterable[Path], force: bool) -> None:
    """Refuse to save a model over an input, or without `force` over anything but that of the same call."""
    if not path.exists():
        return
    if any(file.exists() and path.samefile(file) for file in inputs):
        raise SegclustError(f"{path}: the model would overwrite an input. Give --save-model another name.")
    from segclust.api.result import LARGEST_MODEL

    stored = parsed(path.read_bytes()) if path.stat().st_size <= LARGEST_MODEL else None
    if not force and not (isinstance(stored, dict) and stored.get("origin") in (origin, _without_folders(origin))):
        raise SegclustError(
            f"{path}: it is there already, and is not the model of these inputs and settings. "
            "Give --save-model another name, or add --force to replace it."
        )


def save_model(path: Path, kept: KeptModel, origin: dict[str, Any]) -> None:
    write_text(path, report_text(kept.model.to_dict() | {"origin": _without_folders(origin)}))


def _without_folders(origin: dict[str, Any]) -> dict[str, Any]:
    """A model's origin with file names in place of paths, as people share models. A checksum tells namesakes apart."""
    settings = dict(origin["settings"])
    for name, value in settings.items():
        if isinstance(value, str) and Path(value).is_absolute():
            settings[name] = Path(value).name
    return {
        "sources": [Path(source).name for source in origin["sources"]],
        "settings": settings,
        "checksum": f"{zlib.crc32(json.dumps(origin, sort_keys=True).encode()):08x}",
    }
