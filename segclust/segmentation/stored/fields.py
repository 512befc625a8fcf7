"""The kinds of field in the schemas of models and reports. Each checks what it reads, and writes plain JSON."""

import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from segclust.core.errors import size_text

Sizes = dict[str, int]  # a length that a shape names is set where it is first met, and must then recur
LARGEST = 1e30


class Damaged(ValueError):
    def __init__(self, path: str, wanted: str) -> None:
        super().__init__(f"{path.lstrip('.')} must be {wanted}")


class Field(Protocol):
    def read(self, stored: Any, sizes: Sizes, path: str) -> Any: ...

    def write(self, value: Any) -> Any: ...


def read_or_none(field: Field, stored: Any) -> Any:
    """The value that `field` reads, or None if it is damaged."""
    try:
        return field.read(stored, {}, "")
    except Damaged:
        return None


class Plain:
    """Any JSON of these types, on which no label depends."""

    def __init__(self, *types: type) -> None:
        self.types = types

    def read(self, stored: Any, sizes: Sizes, path: str) -> Any:
        if not isinstance(stored, self.types):
            raise Damaged(path, f"a {self.types[0].__name__}")
        return stored

    def write(self, value: Any) -> Any:
        if isinstance(value, Mapping):
            return {str(key): self.write(item) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return [self.write(item) for item in value]
        return value.tolist() if isinstance(value, np.ndarray | np.generic) else value


class OneOf(Plain):
    def __init__(self, choices: Collection[Any]) -> None:
        self.choices = list(choices)

    def read(self, stored: Any, sizes: Sizes, path: str) -> Any:
        if stored not in self.choices:
            raise Damaged(path, f"one of {', '.join(map(str, self.choices))}")
        return self.choices[self.choices.index(stored)]


class Matching(Plain):
    """Text that matches a regular expression."""

    def __init__(self, pattern: str) -> None:
        self.pattern = re.compile(pattern)

    def read(self, stored: Any, sizes: Sizes, path: str) -> Any:
        if not (isinstance(stored, str) and self.pattern.fullmatch(stored)):
            raise Damaged(path, f"text of the form {self.pattern.pattern}")
        return stored


class Numbers(Plain):
    """An array of this shape, or without one a single number."""

    def __init__(self, *shape: int | str, least: float = -LARGEST, most: float = LARGEST, whole: bool = False) -> None:
        self.shape, self.least, self.most, self.whole = shape, least, most, whole

    def read(self, stored: Any, sizes: Sizes, path: str) -> Any:
        try:
            values = np.array(stored, float)
        except (TypeError, ValueError, OverflowError):
            values = np.array(np.nan)
        if values.ndim == len(self.shape) and values.size:
            sizes |= {n: size for n, size in zip(self.shape, values.shape, strict=True) if isinstance(n, str)} | sizes
        shape = tuple(sizes.get(str(length), length) for length in self.shape)
        inside = (values >= self.least) & (values <= self.most)
        if values.shape != shape or not inside.all() or (self.whole and (values % 1).any()):
            kind = "whole number" if self.whole else "number"
            limits = f" from {self.least:g} to {self.most:g}" if self.least > -LARGEST else ""
            raise Damaged(path, (f"{size_text(shape)} {kind}s" if shape else f"a {kind}") + limits)
        values = values.astype(int) if self.whole else values
        return values if self.shape else values.item()


@dataclass(frozen=True)
class Maybe:
    field: Field

    def read(self, stored: Any, sizes: Sizes, path: str) -> Any:
        return None if stored is None else self.field.read(stored, sizes, path)

    def write(self, value: Any) -> Any:
        return None if value is None else self.field.write(value)


class Omittable(Plain):
    """A field that its record may lack."""

    def __init__(self, field: Field) -> None:
        self.field = field

    def read(self, stored: Any, sizes: Sizes, path: str) -> Any:
        return self.field.read(stored, sizes, path)


class Values(Plain):
    """An object with any keys, whose values are all of one kind."""

    def __init__(self, field: Field) -> None:
        self.field = field

    def read(self, stored: Any, sizes: Sizes, path: str) -> dict[str, Any]:
        if not isinstance(stored, dict):
            raise Damaged(path, "an object")
        return {key: self.field.read(value, sizes, f"{path}.{key}") for key, value in stored.items()}


@dataclass(frozen=True)
class Items:
    field: Field
    most: int = 64

    def read(self, stored: Any, sizes: Sizes, path: str) -> tuple[Any, ...]:
        if not isinstance(stored, list) or len(stored) > self.most:
            raise Damaged(path, f"a list of at most {self.most}")
        return tuple(self.field.read(item, sizes, f"{path}[{index}]") for index, item in enumerate(stored))

    def write(self, value: Any) -> list[Any]:
        return [self.field.write(item) for item in value]


@dataclass(frozen=True)
class Apart:
    """A field whose lengths are its own, and need not recur in its siblings."""

    field: Field

    def read(self, stored: Any, sizes: Sizes, path: str) -> Any:
        return self.field.read(stored, dict(sizes), path)

    def write(self, value: Any) -> Any:
        return self.field.write(value)


@dataclass(frozen=True)
class Attribute:
    """A field of a record whose name in the code differs from its stored name."""

    name: str
    field: Field


class Record:
    """An object with all of these fields, from which `make` builds a value that has them as attributes or keys.

    The keywords are the stored names, and belong to the format. To rename one in the code, wrap it in `Attribute`.
    """

    def __init__(self, make: Callable[..., Any], /, **fields: Field | Attribute) -> None:
        self.make = make
        self.attributes = {
            stored: field if isinstance(field, Attribute) else Attribute(stored, field)
            for stored, field in fields.items()
        }

    def read(self, stored: Any, sizes: Sizes, path: str) -> Any:
        values = {}
        for name, attribute in self.attributes.items():
            if isinstance(stored, dict) and name in stored:
                values[attribute.name] = attribute.field.read(stored[name], sizes, f"{path}.{name}")
            elif not isinstance(attribute.field, Omittable):
                raise Damaged(f"{path}.{name}", "there")
        return self.make(**values)

    def write(self, value: Any) -> dict[str, Any]:
        get = value.get if isinstance(value, Mapping) else lambda name: getattr(value, name)
        return {name: attribute.field.write(get(attribute.name)) for name, attribute in self.attributes.items()}


@dataclass(frozen=True)
class Tagged:
    """One of several records, named under `key`.

    Each has lengths of its own, but for `axes` and `in`. If `chained`, its `out` is the `in` of the next.
    """

    key: str
    kinds: Mapping[str, Record]
    chained: bool = True

    def read(self, stored: Any, sizes: Sizes, path: str) -> Any:
        name = OneOf(self.kinds).read(
            stored.get(self.key) if isinstance(stored, dict) else None, sizes, f"{path}.{self.key}"
        )
        own = {length: sizes[length] for length in ("axes", "in")}
        value = self.kinds[name].read(stored, own, path)
        if self.chained:
            sizes["in"] = own.get("out", own["in"])
        return value

    def write(self, value: Any) -> dict[str, Any]:
        name = next(name for name, kind in self.kinds.items() if kind.make is type(value))
        return {self.key: name} | self.kinds[name].write(value)
