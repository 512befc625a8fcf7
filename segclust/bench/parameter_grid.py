"""The methods of a sweep: each name, once for every combination of the values listed for it."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import product
from math import prod
from pathlib import Path
from typing import Any

from segclust.bench.baselines import SOURCES
from segclust.bench.own_method import OwnMethod, is_own
from segclust.core.errors import SegclustWarning, UsageError
from segclust.segmentation.methods.table import METHODS, method_name
from segclust.segmentation.parameters import parameter_name
from segclust.segmentation.settings import Settings

MAX_VARIANTS = 500
SETTINGS = ("clusters", "levels", "features", "bias")  # options of `run` that are not a method's parameters
SWITCH = {"0": False, "no": False, "false": False, "1": True, "yes": True, "true": True}

Lists = Mapping[str, Sequence[Any]]  # NAME for every method that uses it, or METHOD.NAME for one: the values to try


@dataclass(frozen=True)
class Algorithm:
    algo: str
    given: Mapping[str, Any] = field(default_factory=dict)
    variant: str = ""  # the settings that were given for it
    own: OwnMethod | None = None
    title: str = ""  # what the user calls it in tables and figures

    @property
    def label(self) -> str:
        return f"{self.title or self.algo} {self.variant}".strip()

    @property
    def built_in(self) -> bool:
        return self.algo in METHODS

    @property
    def source(self) -> str:
        if self.own:
            return f"{self.algo}, SHA-256 {self.own.digest[:12]}"
        return METHODS[self.algo].paper if self.built_in else SOURCES[self.algo]

    @property
    def reconstructed(self) -> bool:
        return self.built_in and METHODS[self.algo].reconstructed

    def settings(self, clusters: int, seed: int) -> Settings:
        """Make the settings for a built-in method. `clusters` and `seed` count unless others were given."""
        method = METHODS[self.algo]
        # For mrkfcm the pyramid is the published method.
        flat = method.has_pyramid and method.engine == "cmeans"
        parameters = {"seed": seed} if "seed" in method.defaults else {}
        parameters |= {name: value for name, value in self.given.items() if name not in SETTINGS}
        if (bias := SWITCH.get(str(self.given.get("bias", 0)).lower())) is None:
            raise UsageError(f"bias cannot be {self.given['bias']}. Give yes or no.")
        return Settings.parse(
            self.algo,
            self.given.get("clusters", clusters),
            self.given["features"].replace("+", ",") if "features" in self.given else None,
            self.given.get("levels", 0 if flat else None),
            bias,
            parameters=parameters,
        )

    def count(self, clusters: int) -> int:
        """The number of classes for a baseline or a researcher's method, which always gets a number."""
        return Settings.parse(clusters=self.given.get("clusters")).clusters or clusters


def expand_grid(names: Sequence[str], lists: Lists) -> list[Algorithm]:
    """List every method with every combination of values.

    Raises UsageError for whatever is wrong with a method or a value, before anything has run.
    """
    titles = _titles(names)
    algos = list(titles)
    shared = {_setting_name(key): values for key, values in lists.items() if "." not in key}
    personal = _by_method({key: values for key, values in lists.items() if "." in key}, titles)
    for name in (name for name in shared if not any(_uses(algo, name) for algo in algos)):
        warnings.warn(f"no method of this sweep uses {name}, so it is ignored.", SegclustWarning, stacklevel=2)
    algorithms: list[Algorithm] = []
    for algo in algos:
        options = {name: values for name, values in shared.items() if _uses(algo, name)} | personal[algo]
        options = {name: list(dict.fromkeys(values)) for name, values in options.items()}
        if len(algorithms) + prod(map(len, options.values())) > MAX_VARIANTS:
            raise UsageError(f"the lists make more than {MAX_VARIANTS} variants of the methods. Shorten them.")
        # A changed method never goes by its plain name. One class count for all changes no method.
        shown = [name for name in options if name != "clusters" or len(options[name]) > 1 or name in personal[algo]]
        shown.sort(key=lambda name: len(options[name]) == 1)  # what is swept leads, since a heading may be cut short
        own = OwnMethod.parse(algo) if is_own(algo) else None
        if algo not in METHODS and any(
            Settings.parse(clusters=count).clusters is None for count in options.get("clusters", ())
        ):
            raise UsageError(
                f"{algo} is given a number of classes, so it cannot take -c auto. Leave that out, "
                "or give it to the built-in methods alone, as in --param fcm.clusters=auto."
            )
        for values in product(*options.values()):
            given = dict(zip(options, values, strict=True))
            algorithms.append(
                Algorithm(algo, given, " ".join(f"{name}={given[name]}" for name in shown), own, titles[algo])
            )
    for algorithm in algorithms:
        algorithm.settings(2, 0) if algorithm.built_in else algorithm.count(2)
    return algorithms


def _titles(names: Sequence[str]) -> dict[str, str]:
    """Each method in its own spelling, with the title of `TITLE=METHOD` or else none."""
    titles: dict[str, str] = {}
    for text in names:
        titled = "=" in text and not Path(text.rpartition(":")[0]).expanduser().is_file()
        title, _, name = map(str.strip, text.partition("=") if titled else ("", "", text))
        algo = name if is_own(name) else _unsupervised(name)
        if titles.setdefault(algo, title) != title or len({own or key for key, own in titles.items()}) < len(titles):
            raise UsageError(
                f"-a {text}: give each method once, with a name of its own. Sweep its variants with --param."
            )
    return titles


def _unsupervised(name: str) -> str:
    if (baseline := name.lower()) in SOURCES:
        return baseline
    try:
        algo = method_name(name)
    except UsageError as error:
        raise UsageError(f"{str(error).rstrip('.')} {' '.join(SOURCES)}, or your own as FILE.py:FUNCTION.") from None
    if METHODS[algo].marks:
        raise UsageError(f"{algo} needs marks, which bench does not take. Use segclust run --marks --truth.")
    return algo


def _setting_name(text: str) -> str:
    name = text.strip().lower()
    name = "clusters" if name == "c" else name
    return name if name in SETTINGS else parameter_name(text)


def _uses(algo: str, name: str) -> bool:
    if algo not in METHODS:
        return name == "clusters"
    method = METHODS[algo]
    return method.has_pyramid if name == "levels" else name in SETTINGS or name in method.defaults


def _by_method(lists: Lists, algos: Mapping[str, str]) -> dict[str, dict[str, Sequence[Any]]]:
    """A method goes by its name or its title. A researcher's also goes by its function's, and takes any keyword."""
    found: dict[str, dict[str, Sequence[Any]]] = {algo: {} for algo in algos}
    for key, values in lists.items():
        target, _, name = key.rpartition(".")
        chosen = [
            algo
            for algo, title in algos.items()
            if _folded(target) in map(_folded, (algo, algo.split(":")[-1], title or algo))
        ]
        if not chosen:
            raise UsageError(f"--param {key}: {target} is not among the methods ({', '.join(algos)}). Add it with -a.")
        for algo in chosen:
            name = name if is_own(algo) else _setting_name(name)
            if is_own(algo) or _uses(algo, name):
                found[algo][name] = values
            else:
                warnings.warn(f"{algo} does not use {name}, so it is ignored.", SegclustWarning, stacklevel=3)
    return found


def _folded(name: str) -> str:
    return name.lower().replace("-", "_")
