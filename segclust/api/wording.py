"""Messages are written once, with the command line's options. A caller from Python gets its own parameters instead."""

import re
import warnings
from collections.abc import Callable, Iterable
from functools import wraps
from typing import ParamSpec, TypeVar

from segclust.core.errors import SegclustError, SegclustWarning

Parameters = ParamSpec("Parameters")
Returned = TypeVar("Returned")

# The options that are keywords of the same name, and then those that go by another.
KEYWORDS = (
    *("algo", "axes", "bias", "channel", "diameter", "features", "ignore", "levels", "marks", "mask", "max-iter"),
    *("measure", "min-size", "nodata", "normalize", "outlines", "pixel-size", "roi", "scene", "threshold", "truth"),
)
IN_PYTHON = {f"--{name}": name.replace("-", "_") for name in KEYWORDS}
IN_PYTHON |= {"-c": "clusters", "-j": "jobs", "-m": "m", "--save-model": "Model.save"}
# An option may have a value after it: a number, or letters for axes. --param has a keyword with its value.
OPTION = re.compile(
    r"(?<![^\s(])(?:--param (?P<keyword>\w+=-?\w+(?:\.\d+)?)"
    r"|(?P<option>--[a-z][a-z-]+|-[cjm])(?![\w=/-]|\.\w)(?: (?P<value>\d+|[TCZYX]{2,5})(?=[ .,;)]|$)(?![.,]\d))?)"
)


def in_python_terms(message: str) -> str:
    return OPTION.sub(_respelled, message).replace("folder with -o", "folder")


def _respelled(match: re.Match[str]) -> str:
    if match["keyword"]:
        return f"`{match['keyword']}`"
    name, value = IN_PYTHON.get(match["option"]), match["value"]
    if name is None:
        return f"the command line's {match[0]}"
    if value is None:
        return f"`{name}`"
    return f"`{name}={value}`" if value.isdecimal() else f'`{name}="{value}"`'


def public(function: Callable[Parameters, Returned]) -> Callable[Parameters, Returned]:
    """Decorate a function that users call, so that its errors name its own parameters."""

    @wraps(function)
    def reworded(*arguments: Parameters.args, **keywords: Parameters.kwargs) -> Returned:
        try:
            return function(*arguments, **keywords)
        except SegclustError as error:
            error.args = (in_python_terms(str(error)),)
            raise

    return reworded


def warn_caller(messages: Iterable[str], depth: int = 0) -> None:
    """Warn at the line that called a `public` function, from that function or `depth` calls below it."""
    for message in dict.fromkeys(messages):
        warnings.warn(in_python_terms(message), SegclustWarning, stacklevel=4 + depth)
