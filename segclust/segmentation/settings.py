"""Everything that a user chooses and that can change a label, checked once."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from segclust.core.errors import UsageError
from segclust.features.table import FEATURES, NAMES, SPELLINGS
from segclust.segmentation.methods.table import Method, find_method, method_name
from segclust.segmentation.parameters import MAX_CLUSTERS, Parameter, between, count, parameter_name, parse_parameter

MAX_LEVELS = 12


@dataclass(frozen=True)
class Settings:
    """As given, not as resolved: None is `auto`, and `parameters` holds no defaults. `asdict` gives plain JSON."""

    algo: str = "auto"
    clusters: int | None = None
    features: Mapping[str, float] | None = None  # name to weight
    levels: int | None = None
    bias: bool = False
    marks: bool = False
    normalize: bool | None = None  # None lets `auto` judge whether exposures differ
    parameters: Mapping[str, Any] = field(default_factory=dict)
    channel: tuple[int | str, ...] | None = None  # those to cluster, by number from 1 or by the file's own names
    nodata: float | str | None = None  # a value to leave out; "none" keeps every pixel, and None lets `auto` judge
    roi: str | None = None  # "disc", or "none" to overrule a model's

    @classmethod
    def parse(
        cls,
        algo: str = "auto",
        clusters: int | str | None = None,
        features: str | Iterable[str] | Mapping[str, float] | None = None,
        levels: int | str | None = None,
        bias: bool = False,
        marks: bool = False,
        normalize: bool | None = None,
        parameters: Mapping[str, Any] | None = None,
        channel: str | Iterable[int | str] | None = None,
        nodata: float | str | None = None,
        roi: str | None = None,
    ) -> "Settings":
        """Check options as typed or passed. A parameter that is None was not given. Raises UsageError."""
        given = {parameter_name(name): value for name, value in (parameters or {}).items() if value is not None}
        algo = method_name(algo)
        if "threshold" in given and "threshold" not in find_method(algo, marks, thresholds=True).defaults:
            other = "--marks" if marks else "--algo"
            raise UsageError(f"--threshold fits nothing, so it cannot go with {other}. Leave one of them out.")
        settings = cls(
            algo=algo,
            clusters=_number_or_auto("the number of classes", clusters, count("", 1, MAX_CLUSTERS)),
            features=None if features is None else _feature_weights(features),
            levels=_number_or_auto("levels", levels, count("", 0, MAX_LEVELS)),
            bias=bias,
            marks=marks,
            normalize=normalize,
            parameters={name: parse_parameter(algo, name, value) for name, value in sorted(given.items())},
            channel=None if channel is None else _channels(channel),
            nodata=None if nodata is None else _nodata(nodata),
            roi=None if roi is None else _roi(roi),
        )
        if settings.method.marks and not marks:
            raise UsageError(f"{settings.algo} spreads marks, and there are none. Give --marks.")
        if marks and not settings.method.marks:
            raise UsageError(f"{settings.algo} cannot use marks. Leave out --algo, or choose ssgc or ssgck.")
        if settings.deep and not settings.taught:
            raise UsageError("the feature deep helps auto to learn from marks. Give --marks, or leave out deep.")
        return _checked_thresholds(settings) if settings.thresholds else settings

    @property
    def thresholds(self) -> list[float]:
        """The values at which the user wants the image cut, if any."""
        return self.parameters.get("threshold", []) if self.algo == "auto" else []

    @property
    def method(self) -> Method:
        return find_method(self.algo, self.marks, bool(self.thresholds))

    @property
    def taught(self) -> bool:
        """Marks teach a model that also labels images which have none."""
        return self.marks and self.method.portable

    @property
    def deep(self) -> bool:
        return "deep" in (self.features or ())

    @property
    def space_features(self) -> dict[str, float]:
        """The features that take the place of the channels; `deep` only adds to what a taught model sees."""
        return {name: weight for name, weight in (self.features or {}).items() if name in NAMES}

    def with_defaults(self) -> dict[str, Any]:
        """The parameters that the method uses."""
        return {name: self.parameters.get(name, default) for name, default in self.method.defaults.items()}

    def warnings(self) -> list[str]:
        unused = [name for name in self.parameters if name not in self.method.defaults]
        if self.levels and not self.method.has_pyramid:
            unused.append("levels")
        return [f"{self.algo} does not use {name}, so it is ignored." for name in unused]


def _checked_thresholds(settings: Settings) -> Settings:
    """Values are cut as they were recorded, so exposures are matched only on request."""
    classes = len(settings.thresholds) + 1
    if settings.clusters not in (None, classes):
        raise UsageError(f"the thresholds give {classes} classes, not {settings.clusters}. Leave out -c.")
    names = list(settings.features or ())
    if len(names) > 1 or not all(FEATURES[name].has_unit for name in names):
        raise UsageError("a threshold is in the file's units, or a density with --features dab. Leave out the others.")
    return replace(settings, clusters=classes, normalize=bool(settings.normalize))


def _number_or_auto(name: str, given: int | str | None, rule: Parameter) -> int | None:
    if given is None or str(given).strip().lower() == "auto":
        return None
    try:
        return int(rule.parse(name, given))
    except UsageError:
        raise UsageError(f"{name} cannot be {given}. Give auto or {rule.allowed}.") from None


def _channels(given: str | Iterable[int | str]) -> tuple[int | str, ...]:
    names = [str(name).strip() for name in (given.split(",") if isinstance(given, str) else given)]
    channels = tuple(int(name) if name.isdecimal() else name for name in names)
    if not (channels and all(channels)) or len(set(channels)) < len(channels):
        raise UsageError(f"the channels cannot be {given}. Name each once, by its number from 1 or its name: 1,DAPI.")
    return channels


def _nodata(given: float | str) -> float | str | None:
    text = str(given).strip().lower()
    if text in ("none", "nan"):  # NaN is always left out
        return text if text == "none" else None
    return float(Parameter("", "a number, or none", lambda value: True).parse("nodata", given))


def _roi(given: str) -> str:
    name = str(given).strip().lower().replace("disk", "disc")
    if name not in ("disc", "none"):
        raise UsageError(f"roi cannot be {given}. Give disc or none; any other region is given as a mask.")
    return name


def _feature_weights(given: str | Iterable[str] | Mapping[str, float]) -> dict[str, float]:
    """Parse the weights from `color,glcm:0.5`, a list of such items, or a mapping.

    The names are judged against each image.
    """
    if isinstance(given, Mapping):
        given = [f"{name}:{weight}" for name, weight in given.items()]
    weights = {}
    for item in filter(str.strip, given.split(",") if isinstance(given, str) else given):
        name, colon, weight = (part.strip().lower() for part in item.partition(":"))
        name = SPELLINGS.get(name, name)
        try:
            if name not in FEATURES:
                raise UsageError(f"there is no feature {name!r}.")
            weights[name] = between("", 0, 1e6).parse(f"the weight of {name}", weight) if colon else 1.0
        except UsageError as error:
            raise UsageError(f"{error} {_what_fits()}") from None
    if not any(weights.values()):
        raise UsageError(f"no feature has a weight above 0. {_what_fits()}")
    return {name: weights[name] for name in FEATURES if weights.get(name)}


def _what_fits() -> str:
    *plain, last_plain = (name for name in NAMES if not FEATURES[name].needs)
    *coloured, last_coloured = (name for name in NAMES if FEATURES[name].needs)
    return (
        f"Any image takes {', '.join(plain)} and {last_plain}, "
        f"and an RGB one also {', '.join(coloured)} and {last_coloured}. Try gray,glcm:0.5."
    )
