"""The table of methods. The choices of `--algo`, the help text and the tests all read it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from importlib import import_module
from typing import Any, Literal

from segclust.core.errors import UsageError

Neighbours = Literal["none", "each", "mean", "median", "similar", "blend", "similar_blend", "distance", "variation"]


@dataclass(frozen=True)
class Method:
    good_for: str
    paper: str
    engine: str  # the module of this package that fits and labels
    defaults: Mapping[str, Any] = field(default_factory=dict)  # None is taken from the image
    kernel: bool = False  # the distance is 1 - K, not Euclidean
    hard: bool = False
    neighbours: Neighbours = "none"  # which weighted samples a pixel brings
    reconstructed: bool = False  # the paper's equations are not available, so ours follow its prose
    whole_image_bytes: tuple[int, int, int] | None = None  # with no bounded halo: a pixel's, + a channel's, + a class's
    picks_count: bool = False  # it has its own way to choose the number of classes
    marks: bool = False  # it needs marks
    portable: bool = True  # its fit means something for other images
    guesses: bool = False  # it leaves out fill and matches exposures unasked, as no published method does
    wide_patches: bool = False  # of a large image it needs a few large patches, and the rare things among them

    @property
    def has_pyramid(self) -> bool:
        return self.engine in ("cmeans", "cmeans.mrkfcm")

    @property
    def histogram_bytes(self) -> int:
        """The widest grey integers for which all that a pixel brings fits in a 16-bit code."""
        return {"none": 2, "median": 1}.get(self.neighbours, 0)

    def load(self) -> Any:
        """The engine's module. `segmentation.engine.Engine` says what it provides."""
        return import_module(f"segclust.segmentation.methods.{self.engine}")


HARD = {"init": "auto", "max_iter": 300, "tol": 1e-4, "seed": 0, "radius": 1.0, "wide": None}
FUZZY = {"m": 2.0, **HARD}
SPATIAL = {"alpha": 3.8, "window": 3}
SHARP = {"beta": 0.9}


def _cmeans(good_for: str, paper: str, *more: Mapping[str, Any], engine: str = "cmeans", **traits: Any) -> Method:
    defaults = {**FUZZY, **({"sigma": None} if traits.get("kernel") else {})}
    for extra in more:
        defaults |= extra
    return Method(good_for, paper, engine, defaults, **traits)


CHEN = "Chen & Zhang 2004"
SHARP_SPATIAL = "after Zhu, Chung & Wang 2009 and Ahmed et al. 2002"

METHODS: dict[str, Method] = {
    "auto": Method(
        "Any image: it chooses what to cluster, and smooths to suit", "segclust", "auto",
        dict.fromkeys(("view", "blur", "cut", "shift", "foreground")),
        picks_count=True, guesses=True, wide_patches=True,
    ),
    "photo": Method(
        "The regions that a person would draw in a photograph", "segclust", "photo", {"detail": 1.0},
        picks_count=True, portable=False,
    ),
    "hcm": Method("Plain k-means, for clean images", "MacQueen 1967", "cmeans", HARD, hard=True),
    "fcm": _cmeans("Plain fuzzy c-means, for clean images", "Bezdek 1981"),
    "kfcm": _cmeans("Centres that outliers do not pull", "Zhang & Chen 2003", kernel=True),
    "fcm_s": _cmeans("Mild Gaussian noise", "Ahmed et al. 2002", SPATIAL, neighbours="each"),
    "fcm_s1": _cmeans("Gaussian noise", CHEN, SPATIAL, neighbours="mean"),
    "fcm_s2": _cmeans("Mild noise, with sharp borders", CHEN, SPATIAL, neighbours="median"),
    "kfcm_s": _cmeans("Salt-and-pepper and mild Gaussian noise", CHEN, SPATIAL, neighbours="each", kernel=True),
    "kfcm_s1": _cmeans("Strong Gaussian noise", CHEN, SPATIAL, neighbours="mean", kernel=True),
    "kfcm_s2": _cmeans("Salt-and-pepper and mixed noise", CHEN, SPATIAL, neighbours="median", kernel=True),
    "rfcm": _cmeans("Crisper memberships than fcm", "Zhu, Chung & Wang 2009", SHARP),
    "nrfcm": _cmeans(
        "Gaussian noise, with crisp memberships", SHARP_SPATIAL, SHARP, SPATIAL, neighbours="each", reconstructed=True
    ),
    "kgfcm": _cmeans("Crisper memberships than kfcm", "Zhao, Jiao & Liu 2013", SHARP, kernel=True),
    "snrfcm": _cmeans(
        "Impulses and blocks of noise", SHARP_SPATIAL, SHARP, SPATIAL, {"lambda": 0.02},
        neighbours="similar", reconstructed=True,
    ),
    "ksnrfcm": _cmeans(
        "As snrfcm, with a kernel distance", SHARP_SPATIAL, SHARP, SPATIAL, {"lambda": 0.02},
        neighbours="similar", kernel=True, reconstructed=True,
    ),
    "mrkfcm": _cmeans(
        "Colour images, with its own choice of the count", "after Zhang & Chen 2003 and Chiu 1994",
        {"init": "kernel", "radius": 0.5, "threshold": 0.55, "delta": 0.01, "c_min": 2, "c_max": 12},
        engine="cmeans.mrkfcm", kernel=True, reconstructed=True, picks_count=True,
    ),
    "enfcm": _cmeans("Gaussian noise", "Szilagyi et al. 2003", SPATIAL, neighbours="blend"),
    "fgfcm": _cmeans(
        "Gaussian and mild impulse noise", "Cai, Chen & Zhang 2007", {"window": 3, "ls": 3.0, "lg": 5.0},
        neighbours="similar_blend",
    ),
    "flicm": _cmeans(
        "Gaussian noise, with no weight to set", "Krinidis & Chatzis 2010", {"window": 3},
        engine="cmeans.flicm", neighbours="distance", whole_image_bytes=(32, 12, 12),
    ),
    "kwflicm": _cmeans(
        "Strong noise of most kinds", "Gong et al. 2013", {"window": 3},
        engine="cmeans.flicm", neighbours="variation", kernel=True, whole_image_bytes=(156, 12, 12),
    ),
    "frfcm": _cmeans(
        "Strong noise over large regions", "Lei et al. 2018", {"window": 3},
        engine="cmeans.frfcm", whole_image_bytes=(90, 12, 0),
    ),
    "sffcm": _cmeans(
        "Colour images, by superpixels", "Lei et al. 2019", {"r1": 2},
        engine="cmeans.sffcm", whole_image_bytes=(110, 16, 0),
    ),
    "ssgc": Method(
        "Marks spread by spectrum alone", "Camps-Valls, Bandos & Zhou 2007", "seeded.spreading",
        {"gamma": 0.99, "sigma": None, "neighbours": 30}, marks=True, portable=False,
    ),
    "ssgck": Method(
        "Marks spread by distance and spectral angle", "after Camps-Valls, Bandos & Zhou 2007", "seeded.spreading",
        {"gamma": 0.99, "sigma": None, "sigma_angle": None, "mix": 0.85, "neighbours": 5},
        marks=True, portable=False, reconstructed=True,
    ),
}  # fmt: skip

AUTO_WITH_MARKS = Method(
    "A few strokes or points for each class",
    "segclust",
    "seeded",
    {"locality": None, "weights": None},
    marks=True,
    guesses=True,
)


AUTO_WITH_THRESHOLDS = Method(
    "Values that are known", "segclust", "threshold", {"threshold": None, "blur": None}, picks_count=True, guesses=True
)


def method_name(text: str) -> str:
    """The table's spelling of a name typed in any case, with `-` or `_`."""
    name = text.strip().lower().replace("-", "_")
    if name not in METHODS:
        from difflib import get_close_matches

        hint = "".join(f"Did you mean {close}? " for close in get_close_matches(name, METHODS, 1))
        raise UsageError(f"there is no method {text!r}. {hint}Choose from: {' '.join(METHODS)}.")
    return name


def find_method(name: str, marks: bool, thresholds: bool = False) -> Method:
    if name == "auto" and marks:
        return AUTO_WITH_MARKS
    return AUTO_WITH_THRESHOLDS if name == "auto" and thresholds else METHODS[name]
