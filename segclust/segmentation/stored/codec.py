"""Between a model's parts and its JSON, with the checks that span several fields."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from segclust.core.errors import SegclustError
from segclust.core.image import Array, ArrayImage
from segclust.features.steps import Linear, Step, run_steps
from segclust.segmentation.engine import Fit
from segclust.segmentation.novelty import PLANES
from segclust.segmentation.parameters import MAX_CLUSTERS, parse_parameter
from segclust.segmentation.settings import Settings
from segclust.segmentation.steps.ensemble import Ensemble
from segclust.segmentation.stored import format_1, format_2, schema
from segclust.segmentation.stored.fields import Damaged, Field, Items, Maybe, Numbers, Plain, Record, Sizes

TRIAL_SIDE = 4
MIGRATIONS = {1: format_1.migrated, 2: format_2.migrated}  # each to the next format


def write_model(model: Any) -> dict[str, Any]:
    parameters, settings = model.fitted.parameters, model.settings
    if parameters.get("weights") and Path(parameters["weights"]).is_absolute():  # people share models
        parameters = {**parameters, "weights": None}
        settings = replace(settings, parameters={k: v for k, v in settings.parameters.items() if k != "weights"})
    fit = replace(model.fit, parameters=parameters, state=_state(settings).write(model.fit.state))
    return {
        "format": schema.FORMAT,
        "kind": schema.KIND,
        "settings": schema.SETTINGS.write(settings),
        **schema.IMAGE.write(model),
        **schema.CLASSES.write(model),
        "colours": _per_class(model.colours, model.labels),
        "names": _per_class(model.names, model.labels),
        **schema.INPUT.write(model),
        "features": Maybe(schema.FEATURES).write(model.features),
        "scale": schema.SCALE.write(model.scale),
        "fit": schema.FIT.write(fit),
        "exposure": Maybe(schema.EXPOSURE).write(model.exposure),
        "fill": Maybe(schema.FILL).write(model.fill),
        "calibration": Maybe(schema.CALIBRATION).write(model.calibration),
    }


def _per_class(by_label: Mapping[int, Any], labels: Array) -> list[Any] | None:
    return Plain().write([by_label.get(label) for label in labels.tolist()]) if by_label else None


def read_model(stored: Any) -> dict[str, Any]:
    """The fields of a Model."""
    if not isinstance(stored, dict) or stored.get("kind") != schema.KIND:
        raise SegclustError("this is not a segclust model. Make one with --save-model.")
    if stored.get("format") not in (*MIGRATIONS, schema.FORMAT):
        raise SegclustError(f"the model has format {stored.get('format')}, not {schema.FORMAT}. Upgrade segclust.")
    try:
        while stored["format"] in MIGRATIONS:
            stored = MIGRATIONS[stored["format"]](stored)
        return _parts(stored)
    except (LookupError, TypeError, ValueError, AttributeError, ArithmeticError) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else str(error).split(". ")[0].rstrip(".")
        raise SegclustError(f"the model is damaged ({cause}). Make it again with --save-model.") from error


def _parts(stored: dict[str, Any]) -> dict[str, Any]:
    settings, image = schema.SETTINGS.read(stored["settings"], {}, "settings"), schema.IMAGE.read(stored, {}, "")
    sizes = {"channels": image["channels"], "in": image["channels"], "axes": image["dimensions"]}
    classes = schema.CLASSES.read(stored, sizes, "")
    ranks = np.unique(classes["labels"])
    if len(ranks) < sizes["classes"] or not (settings.marks or ranks[-1] == len(ranks)):
        raise Damaged("labels", f"1 to {sizes['classes']}, each once")
    if settings.marks and not (settings.taught and np.array_equal(ranks, classes["labels"])):
        raise Damaged("labels", "rising, and taught by auto")
    features, planes = Maybe(schema.FEATURES).read(stored["features"], sizes, "features"), image["channels"]
    if features:
        planes = (
            features.view(ArrayImage(np.zeros((TRIAL_SIDE,) * sizes["axes"] + (planes,)))).read_all().values.shape[-1]
        )
    sizes |= {"planes": planes, "in": planes}
    return {
        "settings": settings,
        **image,
        **classes,
        "colours": {label: tuple(rgb.tolist()) for label, rgb in _by_label(stored, "colours", schema.COLOUR).items()},
        "names": _by_label(stored, "names", Plain(str)),
        **schema.INPUT.read(stored, sizes, ""),
        "features": features,
        "scale": schema.SCALE.read(stored["scale"], sizes, "scale"),
        "fit": _fit(stored["fit"], sizes, settings),
        "exposure": Maybe(schema.EXPOSURE).read(stored["exposure"], sizes, "exposure"),
        "fill": Maybe(schema.FILL).read(stored["fill"], sizes, "fill"),
        "calibration": _calibration(stored["calibration"], sizes),
    }


def _calibration(stored: Any, sizes: Sizes) -> Any:
    calibration = Maybe(schema.CALIBRATION).read(stored, sizes, "calibration")
    if calibration and not (sizes["levels"] > 1 and calibration.levels.step > 0):
        raise Damaged("calibration.levels.means", "two or more different levels")
    return calibration


def _by_label(stored: dict[str, Any], name: str, field: Field) -> dict[int, Any]:
    items = Maybe(Items(Maybe(field), MAX_CLUSTERS)).read(stored[name], {}, name)
    if items and len(items) != len(stored["labels"]):
        raise Damaged(name, "a list with an item for each class")
    return {int(label): item for label, item in zip(stored["labels"], items or (), strict=False) if item is not None}


def _fit(stored: Any, sizes: Sizes, settings: Settings) -> Fit:
    fit: Fit = schema.FIT.read(stored, sizes, "fit")
    if settings.algo == "auto" and not settings.marks:
        _try_steps(fit.steps, sizes["planes"], sizes)
    parameters = dict(fit.parameters)
    for name, default in settings.method.defaults.items():
        if parameters[name] is not None or default is not None:
            parameters[name] = parse_parameter(settings.algo, name, parameters[name])
    for level in fit.levels:
        for name in {"centres", "start"} & set(level) | {"centres"}:
            Numbers("any", "planes").read(level[name], dict(sizes), f"fit.levels.{name}")
    sizes["in"] = sizes["planes"]  # a state may have steps of its own
    fit = replace(fit, parameters=parameters, state=_state(settings).read(fit.state, sizes, "fit.state"))
    if settings.marks:
        _check_taught(fit, sizes)
    return fit


def _try_steps(steps: Sequence[Step], planes: int, sizes: Sizes) -> None:
    trial = run_steps(steps, np.ones((planes, *(TRIAL_SIDE,) * sizes["axes"]), np.float32), None)
    if not steps or len(trial) != sizes["classes"] or not np.isfinite(trial).all():
        raise Damaged("fit.steps", "a list that ends in a score for each class")


def _check_taught_steps(steps: Sequence[Step], deep: Any, sizes: Sizes, path: str) -> tuple[Linear, Ensemble]:
    match steps:
        case (Linear() as mixing, Ensemble() as ensemble):
            planes = len(mixing.matrix) + (len(deep.components.matrix) if deep else 0)
            _try_steps([ensemble], planes, sizes | {"classes": ensemble.classes})
            return mixing, ensemble
    raise Damaged(path, "linear and then committee")


def _check_taught(fit: Fit, sizes: Sizes) -> None:
    mixing, ensemble = _check_taught_steps(fit.steps, fit.state["deep"], sizes, "fit.steps")
    if ensemble.classes != sizes["classes"]:
        raise Damaged("fit.steps", "a list that ends in a score for each class")
    objects = fit.state["objects"]
    if objects and objects["way"] == "cores":
        cores = objects["cores"] or {"steps": ()}
        _check_taught_steps(cores["steps"], cores.get("deep"), sizes, "fit.state.objects.cores.steps")
        if cores["core"] >= cores["steps"][-1].classes or len(cores["steps"][0].matrix) != len(mixing.matrix):
            raise Damaged("fit.state.objects.cores", "of the model's planes, with a class that is the core")
    if len(fit.state["held_out"]) != sizes["classes"]:
        raise Damaged("fit.state.held_out", "a list with an item for each class")
    if sizes["taught planes"] != len(mixing.matrix) or sizes["traits"] != min(len(mixing.matrix), PLANES) + 1:
        raise Damaged("fit.state.prototypes", "of as many planes as the first step gives")


def _state(settings: Settings) -> Record:
    return schema.STATES.get(settings.method.engine, Record(dict))
