"""What the page shows of a session: its state as plain JSON, and the tiles of what is drawn and labelled."""

from dataclasses import asdict
from typing import Any

import numpy as np

from segclust.annotation.engine import Recipe
from segclust.annotation.label_files import ORIGINALS
from segclust.annotation.live_result import LiveResult
from segclust.annotation.pictures import TilePlace, clear_png
from segclust.annotation.session import Session
from segclust.annotation.small_pictures import default_bands
from segclust.annotation.sparse_labels import SparseLabels
from segclust.annotation.updater import Focus
from segclust.io.class_colours import label_colours
from segclust.io.selected import channel_names
from segclust.plots.detail import objects_png

UNSURE_COLOURS = {level: bytes([255, 0, 200, level * 7 // 8]) for level in range(256)}  # from clear to magenta
OUTLINE_COLOURS = ("ffdd00", "ff6ec7", "6ef3ff", "a8ff60", "ff5050", "c9a0ff", "ffffff")


def state(session: Session, focus: Focus, since: int) -> dict[str, Any]:
    """All that can change. Of the strip, only the images that are new `since` that version."""
    updater = session.updater
    with updater.lock:
        alternatives = updater.alternatives.get(focus.image, ())
        data: dict[str, Any] = {
            "version": updater.version,
            "result": _result(session, updater.results.get(focus.key)),
            "alternatives": [{"title": each.title, "options": each.options} for each in alternatives],
            "isSearching": bool(updater.searches.get(focus.image, True)),
            "batch": session.batch.state() if session.batch else None,
        }
        data |= _annotations(session) | _strip(session, since)
    if not since:
        tasks = session.inputs.tasks
        data["names"] = [
            str(task.path) if name == "." else name for name, task in zip(session.names, tasks, strict=True)
        ]
        data["start"] = next((image for image, task in enumerate(tasks) if not task.problem), 0)
        data["marks"] = str(session.options.marks)
    return data


def _annotations(session: Session) -> dict[str, Any]:
    store, now = session.store, session.store.now
    drawn = {"strokes": list(now.painted), "outlines": list(now.outlined)}
    return {
        "revision": store.revision,
        "classes": [asdict(each) | {"isMarked": each.number in now.marked_classes} for each in now.classes],
        "drawn": drawn,
        "marked": sorted({*drawn["strokes"], *drawn["outlines"]}),
        "canUndo": bool(store.done),
        "canRedo": bool(store.undone),
        "originals": [str(files.folder / ORIGINALS) for files in (store.marks, store.outlines) if files.foreign],
        "isTaught": session.is_taught,
        "objects": session.objects,
        "options": store.choices.get("options", ()),
        "line": str(session.line),
    }


def _strip(session: Session, since: int) -> dict[str, Any]:
    samples = session.updater.samples
    fresh = [sample.version for sample in samples.values() if sample.recipe is session.updater.recipe]
    news = {
        image: _figures(session, sample.figures, sample.recipe)
        | {"error": sample.error, "changed": sample.changed, "version": sample.version}
        for image, sample in samples.items()
        if sample.version > since
    }
    return {"samples": news, "sampled": len(fresh), "freshSince": min(fresh, default=None)}


def _result(session: Session, result: LiveResult | None) -> dict[str, Any] | None:
    if not result or not result.recipe:
        return None
    recipe, rules = session.updater.recipe, session.updater.rules
    return _figures(session, result.figures, result.recipe) | {
        "revision": result.revision,
        "isCurrent": result.recipe is recipe,
        "isDraft": result.is_draft,
        "progress": result.progress,
        "error": result.error,
        "count": result.count if result.counted and result.counted[1] == rules else None,
        "isCounted": not rules or result.counted == (recipe, rules),
    }


def _figures(session: Session, figures: dict[str, Any], recipe: Recipe) -> dict[str, Any]:
    """The figures of a result, with the classes' names and colours as they are now."""
    shares = {row["label"]: row["share"] for row in figures.get("classes", [])}
    looks = {label: (f"class {label}", f"#{bytes(colour).hex()}") for label, colour in label_colours(shares).items()}
    if recipe.is_taught:
        looks |= {each.number: (each.name, each.colour) for each in session.store.now.classes}
    classes = [
        {"label": label, "share": share, "name": looks[label][0], "colour": looks[label][1]}
        for label, share in shares.items()
    ]
    return figures | {"classes": classes}


def header(session: Session, image: int) -> dict[str, Any]:
    """What the page must know of an input before it can show it."""
    own = session.inputs.open(image)
    source, (slices, height, width) = own.source, own.orientation.shape
    own.pictures.display(default_bands(own))  # damage shows only once the file is decoded
    spacing = dict(zip(source.axes, source.spacing or [1] * len(source.axes), strict=True))
    return {
        "size": {"width": width, "height": height, "aspect": spacing["Y"] / spacing["X"]},
        "slices": slices,
        "frames": own.frames,
        "channels": list(channel_names(source)) or [f"channel {number + 1}" for number in range(source.channels)],
        "bands": default_bands(own),
        "warnings": source.warnings,
    }


def drawn_tile(session: Session, layer: str, image: int, place: TilePlace) -> bytes:
    """A PNG of the "strokes" or the "outlines"."""
    now, orientation = session.store.now, session.inputs.open(image).orientation
    labels = (now.strokes if layer == "strokes" else now.outlines).get(image) or SparseLabels(orientation)
    values = labels.reduced(place.frame, place.z, *place.window(orientation.shape), place.step)
    if layer == "strokes":
        return clear_png(values, {each.number: bytes.fromhex(f"{each.colour[1:]}ff") for each in now.classes})
    colours = {index: bytes.fromhex(f"{colour}90") for index, colour in enumerate(OUTLINE_COLOURS, 1)}
    return clear_png(np.where(values > 0, 1 + values % len(colours), 0), colours)


def result_tile(session: Session, layer: str, image: int, place: TilePlace) -> bytes:
    """A PNG of the "classes", the "objects" or what is "unsure". It is blank until there is a result."""
    with session.updater.lock:
        result = session.updater.results.get((image, place.frame))
        layers = {"classes": result.labels, "objects": result.objects, "unsure": result.uncertainty} if result else {}
        if not result or not result.recipe or (values := layers[layer]) is None:
            return clear_png(np.zeros((1, 1)), {})
        classes = _figures(session, result.figures, result.recipe)["classes"]
    orientation = result.input.orientation
    tile = orientation.upright(values)[place.z, *place.window(orientation.shape)][:: place.step, :: place.step]
    if layer == "objects":
        return objects_png(tile)
    colours = {row["label"]: bytes.fromhex(f"{row['colour'][1:]}ff") for row in classes}
    return clear_png(tile, colours if layer == "classes" else UNSURE_COLOURS)
