"""The class that each feature of a GeoJSON file has."""

import re
from typing import Any

from segclust.io.marks.legend import MAX_VALUE, numbered_names, stated_numbers
from segclust.io.raster import BadFile, ListedClass

USUAL_FIELDS = ("class", "classification")  # the second is QuPath's
NO_CLASS = ("id", "fid", "objecttype", "islocked", "measurements")  # what QGIS and QuPath add by themselves
WHOLE_NUMBER = re.compile(r"-?\d+(\.0*)?")


def shape_classes(
    properties: list[dict[str, Any]], field: str | None, known: dict[str, int], role: str
) -> tuple[list[Any], tuple[ListedClass, ...]]:
    """Each feature's value, or None if it has no class, and the classes. Names without a number go alphabetically."""
    fields = list(dict.fromkeys(name for each in properties for name in each))
    wanted = [
        name for usual in ([field] if field else USUAL_FIELDS) for name in fields if name.casefold() == usual.casefold()
    ]
    entries = [each.get(field if field in fields else wanted[0]) if wanted else None for each in properties]
    names = [_name(entry) for entry in entries]
    telling = [
        name
        for name in fields
        if name.casefold() not in NO_CLASS and len({str(each.get(name)) for each in properties}) > 1
    ]
    if not (any(names) or field or telling) and role == "truth":  # outlines of one kind of thing
        return [1] * len(names), ()
    if properties and not any(names):
        choices = f"Name the one that holds it with --class-field: {', '.join(fields[:12])}" if fields else "Add one"
        raise BadFile(f"none of its shapes has a class in the field {field or USUAL_FIELDS[0]}. {choices}.")
    given = set(filter(None, names))
    stated = stated_numbers((name, _number(entry)) for name, entry in zip(names, entries, strict=True))
    if numbers := not stated and all(WHOLE_NUMBER.fullmatch(name) for name in given):
        values = {name: int(name.partition(".")[0]) for name in given}
    else:
        values = numbered_names(given, known or stated)
    least, most = (0, 2**31 - 1) if role == "truth" else (1, MAX_VALUE)
    if strays := [value for value in values.values() if not least <= value <= most]:
        raise BadFile(f"it has a class {strays[0]}. Number its classes from {least} to {most}, or give them names.")
    colours = {name: _colour(entry) for name, entry in zip(names, entries, strict=True)}
    classes = tuple((values[name], None if numbers else name, colours[name], name in stated) for name in given)
    return [values.get(name) for name in names], classes


def _name(entry: Any) -> str:
    if isinstance(entry, dict):
        entry = entry.get("name") or ": ".join(entry.get("names", ()))
    return "" if entry is None else " ".join(str(entry).split())


def _number(entry: Any) -> int | None:
    number = entry.get("number") if isinstance(entry, dict) else None
    return number if isinstance(number, int) else None


def _colour(entry: Any) -> tuple[int, ...] | None:
    """QuPath lists red, green and blue, and formerly packed them into one number."""
    if not isinstance(entry, dict):
        return None
    if isinstance(packed := entry.get("colorRGB"), int):
        return tuple((packed & 0xFFFFFF).to_bytes(3))
    return tuple(bytes(entry["color"])[:3]) if isinstance(entry.get("color"), list) else None
