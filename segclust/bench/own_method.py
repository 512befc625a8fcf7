"""A researcher's own method: a function in a Python file, from an image and a count to labels or memberships."""

import hashlib
import inspect
import os
import random
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, redirect_stdout, suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from segclust.core.errors import SegclustError, UsageError, size_text
from segclust.core.image import Array
from segclust.superpixels.adjacency import nearest_valid

EXAMPLE = "-a mine.py:segment"
SUM_TOLERANCE = 0.01  # of a pixel's memberships, which may have been rounded
CONSTANTS = {"true": True, "false": False, "none": None}


def is_own(name: str) -> bool:
    return ".py" in name.lower()


def keyword_value(value: Any) -> Any:
    """Turn the words true, false and none into their values. As text, "False" would count as true."""
    return CONSTANTS.get(str(value).lower(), value)


@dataclass(frozen=True)
class OwnMethod:
    """It travels to workers as a path, and each loads the file for itself."""

    path: Path
    function: str
    digest: str

    @classmethod
    def parse(cls, text: str) -> "OwnMethod":
        file, _, function = text.rpartition(":")
        if not file or not function.isidentifier():
            raise UsageError(f"-a {text}: name the file and the function in it, as in {EXAMPLE}.")
        path = Path(file).expanduser()
        if not path.is_file():
            raise UsageError(f"{file}: no such file. Check the path in -a {text}.")
        method = cls(path.resolve(), function, hashlib.sha256(path.read_bytes()).hexdigest())
        method.load()
        return method

    def load(self) -> Callable[..., Any]:
        function = getattr(_module(self.path, self.digest), self.function, None)
        if not callable(function):
            raise UsageError(
                f"{self.path.name} has no function {self.function}. Define {self.function}(image, clusters)."
            )
        return function

    def mask_argument(self, inside: Array) -> dict[str, Array]:
        """The mask as a keyword, if the function takes one. With nothing to leave out, its own default stands."""
        argument = inspect.signature(self.load()).parameters.get("mask")
        return {"mask": inside.copy()} if argument and (argument.default is argument.empty or not inside.all()) else {}

    def call(self, values: Array, clusters: int, seed: int, keywords: Mapping[str, Any]) -> Any:
        """The function may change `values`. It gets them without a channel axis if they are grey."""
        random.seed(seed)
        np.random.seed(seed)  # noqa: NPY002 - for code that draws from the global generator
        try:
            with _printing_to_stderr():
                return self.load()(values[..., 0] if values.shape[-1] == 1 else values, clusters, **keywords)
        except (Exception, SystemExit) as error:
            raise SegclustError(f"it raised {_described(error, self.path)}") from error


def mirrored(values: Array, inside: Array) -> Array:
    """Fill the outside by reflecting the inside at its border, so that it brings no class or texture of its own."""
    nearest = nearest_valid(inside)
    axes: Any = zip(nearest, np.indices(inside.shape, sparse=True), inside.shape, strict=True)
    return values[nearest][tuple(np.clip(2 * near - here, 0, size - 1) for near, here, size in axes)]


def read_returned(returned: Any, inside: Array) -> tuple[Array, Array | None]:
    """The labels of the pixels inside and, if that is what the function returned, their (clusters, n) memberships."""
    array = np.array(None)
    with suppress(ValueError):  # such as labels together with their centres
        array = np.asarray(returned)
    numeric, shape = array.dtype.kind in "biuf", size_text(inside.shape)
    if numeric and array.shape == inside.shape:
        labels = array[inside]
        if labels.dtype.kind == "f" and not np.all(np.isfinite(labels) & (labels == np.rint(labels))):
            raise SegclustError("it returned fractions or NaN. Return whole labels, or a membership for each class.")
        return labels, None
    layouts = (array, np.moveaxis(array, -1, 0)) if numeric and array.ndim else ()
    fitting = [planes[:, inside] for planes in layouts if planes.shape[1:] == inside.shape]
    for shares in fitting:
        if np.abs(shares.sum(axis=0) - 1).max() <= SUM_TOLERANCE and shares.min() >= -SUM_TOLERANCE:
            return shares.argmax(axis=0), shares
    if fitting:
        raise SegclustError("it returned memberships that are NaN, negative or do not sum to 1. Divide by their sum.")
    kind = "None" if returned is None else f"a {type(returned).__name__}"
    given = f"{array.dtype} of shape ({size_text(array.shape)})" if array.ndim else kind
    raise SegclustError(
        f"it returned {given}. Return only labels of shape ({shape}), or memberships (classes x {shape})."
    )


@contextmanager
def _printing_to_stderr() -> Iterator[None]:
    """Our stdout holds results. The descriptor moves too, for the sake of programs that the method starts."""
    stdout = os.dup(1)
    os.dup2(2, 1)
    try:
        with redirect_stdout(sys.stderr):
            yield
    finally:
        os.dup2(stdout, 1)
        os.close(stdout)


@cache
def _module(path: Path, digest: str) -> ModuleType:
    """Compiled afresh, since cached bytecode can miss a quick edit. The file may import its neighbours."""
    module = ModuleType(f"segclust_own_{digest}")
    module.__file__ = str(path)
    sys.modules[module.__name__] = module
    if str(path.parent) not in sys.path:
        sys.path.append(str(path.parent))
    try:
        with _printing_to_stderr():
            exec(compile(path.read_bytes(), path, "exec", dont_inherit=True), module.__dict__)
    except (Exception, SystemExit) as error:
        raise UsageError(f"{path.name} cannot be loaded: {_described(error, path)}. Mend the file.") from error
    return module


def _described(error: BaseException, path: Path) -> str:
    from traceback import extract_tb

    lines = [frame.lineno for frame in extract_tb(error.__traceback__) if frame.filename == str(path)]
    return f"{type(error).__name__}: {error}" + (f" (line {lines[-1]})" if lines else "")
