"""The table of features. `--features`, its help, the fit and stored models all read it. It imports no NumPy."""

from dataclasses import dataclass
from importlib import import_module
from typing import Any, Literal

Group = Literal["pixels", "steps", "cells", "network"]


@dataclass(frozen=True)
class FeatureKind:
    """One name in `--features`.

    `group` says how its planes are made (see groups.py), and `source` names the object in this package that does it:
    for "steps" a function that fits them, and for "cells" a `Descriptor`. That of "pixels" serves only to count
    regions. A "network" takes no channel's place: it adds to what a taught model sees.
    """

    group: Group
    source: str
    needs: Literal["bands", "rgb"] | None = None  # several channels, or exactly red, green and blue
    mixtures: int | None = None  # for "pixels": how many mixtures of the channels; None is the channels themselves
    has_unit: bool = False  # alone, it is not scaled, so that a threshold can be given in its unit

    def load(self) -> Any:
        """Import the object that `source` names."""
        module, _, name = self.source.rpartition(".")
        return getattr(import_module(f"segclust.features.{module}"), name)


FEATURES = {
    "gray": FeatureKind("pixels", "texture.descriptors.MEAN_BRIGHTNESS", mixtures=1),
    "color": FeatureKind("pixels", "texture.descriptors.MEAN_COLOUR"),
    "chroma": FeatureKind("steps", "transforms.fit_chroma", needs="bands"),
    "log": FeatureKind("steps", "transforms.fit_log"),
    "dark": FeatureKind("steps", "transforms.fit_dark"),
    "bright": FeatureKind("steps", "transforms.fit_bright"),
    "lines": FeatureKind("steps", "transforms.fit_lines"),
    "stain": FeatureKind("steps", "transforms.fit_stain", needs="rgb"),
    "dab": FeatureKind("steps", "transforms.fit_dab", needs="rgb", has_unit=True),
    "hsv": FeatureKind("cells", "texture.hsv.DESCRIPTOR", needs="rgb"),
    "glcm": FeatureKind("cells", "texture.glcm.DESCRIPTOR"),
    "wavelet": FeatureKind("cells", "texture.wavelet.DESCRIPTOR"),
    "texture": FeatureKind("cells", "texture.bank.DESCRIPTOR"),
    "deep": FeatureKind("network", "pretrained.transformer"),
}
SPELLINGS = {"grey": "gray", "colour": "color"}


def names_in(*groups: Group) -> list[str]:
    """List the features of these groups, in the table's order."""
    return [name for name, kind in FEATURES.items() if kind.group in groups]


NAMES = names_in("pixels", "steps", "cells")  # those that take the place of the channels
