"""The methods of a sweep: each name, once for every combination of the values listed for it."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import product
from math import prod
from typing import Any

from segclust.bench.own import OwnMethod, is_own
from segclust.core.errors import SegclustWarning, UsageError
from segclust.segmentation.methods.table import METHODS, method_name
from segclust.segmentation.parameters import parameter_name
from segclust.segmentation.settings import Settings

MAX_ENTRANTS = 500
SETTINGS = ("clusters", "levels", "features", "bias")  # options of `run` that are not a method's parameters
SWITCH = {"0": False, "no": False, "false": False, "1": True, "yes": True, "true": True}

Lists = Mapping[str, Sequence[Any]]  # NAME for every method that uses it, or METHOD.NAME for one: the values to try


@dataclass(frozen=True)
class Entrant:
    algo: str
    given: Mapping[str, Any] = field(default_factory=dict)
    variant: str = ""  # the settings that were given for it
    own: OwnMethod | None = None

    @property
    def label(self) -> str:
        return f"{self.algo} {self.variant}".strip()

    def settings(self, clusters: int, seed: int) -> Settings:
        """For a built-in method. `clusters` and `seed` count unless others were given."""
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

    def own_count(self, clusters: int) -> int:
        """For a researcher's method, which always gets a number."""
        return Settings.parse(clusters=self.given.get("clusters")).clusters or clusters


def plan_entrants(names: Sequence[str], lists: Lists) -> list[Entrant]:
    """Raises UsageError for whatever is wrong with a method or a value, before anything has run."""
    algos = list(dict.fromkeys(name if is_own(name) else _unsupervised(name) for name in names))
    shared = {_setting_name(key): values for key, values in lists.items() if "." not in key}
    personal = _by_method({key: values for key, values in lists.items() if "." in key}, algos)
    for name in (name for name in shared if not any(_uses(algo, name) for algo in algos)):
        warnings.warn(f"no method of this sweep uses {name}, so it is ignored.", SegclustWarning, stacklevel=2)
    entrants: list[Entrant] = []
    for algo in algos:
        options = {name: values for name, values in shared.items() if _uses(algo, name)} | personal[algo]
        options = {name: list(dict.fromkeys(values)) for name, values in options.items()}
        if len(entrants) + prod(map(len, options.values())) > MAX_ENTRANTS:
            raise UsageError(f"the lists make more than {MAX_ENTRANTS} variants of the methods. Shorten them.")
        # A changed method never goes by its plain name. One class count for all changes no method.
        shown = [name for name in options if name != "clusters" or len(options[name]) > 1 or name in personal[algo]]
        shown.sort(key=lambda name: len(options[name]) == 1)  # what is swept leads, since a heading may be cut short
        own = OwnMethod.parse(algo) if is_own(algo) else None
        if own and any(Settings.parse(clusters=count).clusters is None for count in options.get("clusters", ())):
            raise UsageError(
                f"{algo} is given a number of classes, so it cannot take -c auto. Leave that out, "
                "or give it to the built-in methods alone, as in --param fcm.clusters=auto."
            )
        for values in product(*options.values()):
            given = dict(zip(options, values, strict=True))
            entrants.append(Entrant(algo, given, " ".join(f"{name}={given[name]}" for name in shown), own))
    for entrant in entrants:
        entrant.own_count(2) if entrant.own else entrant.settings(2, 0)
    return entrants


def _unsupervised(name: str) -> str:
    algo = method_name(name)
    if METHODS[algo].marks:
        raise UsageError(f"{algo} needs marks, which bench does not take. Use segclust run --marks --truth.")
    return algo


def _setting_name(text: str) -> str:
    name = text.strip().lower()
    name = "clusters" if name == "c" else name
    return name if name in SETTINGS else parameter_name(text)


def _uses(algo: str, name: str) -> bool:
    if is_own(algo):
        return name == "clusters"
    method = METHODS[algo]
    return method.has_pyramid if name == "levels" else name in SETTINGS or name in method.defaults


def _by_method(lists: Lists, algos: Sequence[str]) -> dict[str, dict[str, Sequence[Any]]]:
    """A researcher's method goes by its whole name or by its function's, and takes any keyword."""
    found: dict[str, dict[str, Sequence[Any]]] = {algo: {} for algo in algos}
    for key, values in lists.items():
        target, _, name = key.rpartition(".")
        chosen = [algo for algo in algos if _folded(target) in (_folded(algo), _folded(algo).rpartition(":")[2])]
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
