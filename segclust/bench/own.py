"""A researcher's own method: a function in a Python file, from an image and a class count to labels."""

import hashlib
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

EXAMPLE = "-a mine.py:segment"
CONSTANTS = {"true": True, "false": False, "none": None}


def is_own(name: str) -> bool:
    return ".py" in name.lower()


def keyword_value(value: Any) -> Any:
    """As text, "False" would count as true."""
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

    def label(self, values: Array, clusters: int, seed: int, keywords: Mapping[str, Any]) -> Array:
        """The function's labels as it numbers them. It gets a copy of the image, without a channel axis if grey."""
        random.seed(seed)
        np.random.seed(seed)  # noqa: NPY002 - for code that draws from the global generator
        image = (values[..., 0] if values.shape[-1] == 1 else values).copy()
        try:
            with _printing_to_stderr():
                returned = self.load()(image, clusters, **keywords)
        except (Exception, SystemExit) as error:
            raise SegclustError(f"it raised {_described(error, self.path)}") from error
        return _as_labels(returned, values.shape[:-1])


def _as_labels(returned: Any, shape: tuple[int, ...]) -> Array:
    given = "None" if returned is None else f"a {type(returned).__name__}"
    with suppress(ValueError):  # such as labels together with their centres
        labels = np.asarray(returned)
        if labels.dtype.kind in "biuf" and labels.shape == shape:
            return labels
        given = f"{labels.dtype} of shape ({size_text(labels.shape)})" if labels.ndim else given
    raise SegclustError(f"it returned {given}. Return only the labels: whole numbers of shape ({size_text(shape)}).")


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
