"""The files of --keep: exactly what each method was given, what it returned, and what that was scored against."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import quote

import imagecodecs
import numpy as np

from segclust.bench.noise import Noise
from segclust.bench.subjects import Picture
from segclust.core.image import Array
from segclust.io.files import whole_file, write_bytes

FOLDER = "kept"
PATTERNS = ("clean.*", "mask.*", "truth.*", "truth_[0-9]*", "*_repeat*/noisy.*", "*_repeat*/*_labels.*")


@dataclass(frozen=True)
class Draw:
    root: Path
    image: str
    noise: Noise
    repeat: int

    @property
    def folder(self) -> Path:
        return self.root / self.image / f"{self.noise.name}_{self.noise.level}_repeat{self.repeat}"

    def save_input(self, noisy: Array, picture: Picture) -> None:
        _save(self.folder / "noisy", noisy, picture.colour)

    def save_labels(self, method: str, labels: Array) -> None:
        name = quote(method.replace(" ", "_").replace(":", "_"), safe="=+", errors="backslashreplace")
        _save(self.folder / f"{name}_labels", labels[..., None])


def save_subject(folder: Path, picture: Picture) -> None:
    _save(folder / "clean", picture.clean.values, picture.colour)
    if picture.clean.valid is not None:
        _save(folder / "mask", picture.clean.valid[..., None].astype(np.uint8))
    for number, truth in enumerate(picture.truths, 1):
        narrowest = np.result_type(np.min_scalar_type(truth.min()), np.min_scalar_type(truth.max()))
        _save(folder / ("truth" if number == 1 else f"truth_{number}"), truth[..., None].astype(narrowest))


def kept_files(root: Path) -> list[Path]:
    return sorted({path for pattern in PATTERNS for path in root.rglob(pattern) if path.suffix in (".png", ".tif")})


def _save(base: Path, values: Array, colour: bool = False) -> None:
    """(*spatial, channels) as PNG where that holds it, and else as TIFF."""
    grey = values.shape[-1] == 1
    pixels = np.ascontiguousarray(values[..., 0] if grey else values)
    if values.ndim == 3 and values.dtype in (np.uint8, np.uint16) and (grey or colour):
        write_bytes(base.with_name(f"{base.name}.png"), bytes(imagecodecs.png_encode(pixels)))
        return
    import tifffile

    axes = "ZYX"[4 - values.ndim :] + ("" if grey else "S")
    layout: dict[str, Any] = {
        "photometric": "rgb" if colour else "minisblack",
        "planarconfig": None if grey else "contig",
    }
    with whole_file(base.with_name(f"{base.name}.tif")) as draft:
        tifffile.imwrite(draft, pixels, compression="zlib", metadata={"axes": axes}, **layout)
