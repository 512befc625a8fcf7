"""Options that several commands share, so that a flag has one spelling and one meaning."""

import math
import re
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any, TypeVar

import click

from segclust.segmentation.settings import FEATURES

F = TypeVar("F", bound=Callable[..., Any])

EXISTING_PATH = click.Path(exists=True, path_type=Path)
FOLDER = click.Path(file_okay=False, path_type=Path)


class Grouped(click.Command):
    """A command whose help shows its options under the headings of `section`. With `help_all`, only the first."""

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        sections: dict[str, list[tuple[str, str]]] = {}
        heading, is_brief = "Options", False
        for parameter in self.get_params(ctx):
            heading = getattr(parameter, "heading", heading)
            is_brief |= parameter.name == "help_all" and not ctx.meta.get("help_all")
            if isinstance(parameter, click.Option) and (record := parameter.get_help_record(ctx)):
                sections.setdefault(heading, []).append(record)
        for heading, records in list(sections.items())[: 1 if is_brief else None]:
            with formatter.section(heading):
                formatter.write_dl(records, col_max=24)


def _show_all_help(ctx: click.Context, option: click.Parameter, wanted: bool) -> None:
    if wanted:
        ctx.meta["help_all"] = True
        click.echo(ctx.get_help())
        ctx.exit()


def section(heading: str) -> Callable[[F], F]:
    """Start a section of the help at the option below."""

    def mark(command: F) -> F:
        command.__click_params__[-1].heading = heading  # type: ignore[attr-defined]
        return command

    return mark


class CountOrAuto(click.ParamType):
    name = "N|auto"

    def __init__(self, least: int) -> None:
        self.least = least

    def get_metavar(self, param: click.Parameter, ctx: click.Context) -> str:
        return self.name

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> int | str:
        text = str(value).strip().lower()
        if text == "auto":
            return text
        if not text.isdecimal() or int(text) < self.least:
            self.fail(f"{value!r} will not do. Give a whole number from {self.least} up, or auto.", param, ctx)
        return int(text)


class MemorySize(click.ParamType):
    name = "SIZE"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> int:
        match = re.fullmatch(r"\s*(\d{1,9}(?:\.\d*)?|\.\d+)\s*([KMGT])(?:I?B)?\s*", str(value).upper())
        if not match or not float(match[1]):
            self.fail(f"{value!r} is not a size. Give a number with K, M, G or T, such as 512M.", param, ctx)
        return math.ceil(float(match[1]) * 1024 ** (1 + "KMGT".index(match[2])))


def parameter_value(text: str) -> int | float | str:
    """A number if `text` spells one. The method that takes it checks its range."""
    try:
        number = float(text)
    except ValueError:
        return text.strip()
    return int(number) if math.isfinite(number) and text.strip().lstrip("+-").isdecimal() else number


def words(given: Mapping[str, Any], names: Iterable[str]) -> tuple[str, ...]:
    """Those of the options `names` that were given, as they would be typed."""
    typed = []
    for name in names:
        value, flag = given.get(name), "-c" if name == "clusters" else "--" + name.replace("_", "-")
        if value is True:
            typed.append(flag)
        elif value is not None and value is not False and (name, value) != ("clusters", "auto"):
            typed += [flag, str(value)]
    return tuple(typed)


def _keep_parameter(ctx: click.Context, option: click.Parameter, value: Any) -> None:
    _keep(ctx, {} if value is None else {str(option.name): value})


def _keep_pairs(ctx: click.Context, option: click.Parameter, pairs: tuple[str, ...]) -> None:
    _keep(ctx, {})
    for pair in pairs:
        name, _, value = pair.partition("=")
        if not name.strip() or not value.strip():
            raise click.BadParameter(f"{pair!r} is not NAME=VALUE. 'segclust methods' lists the names.")
        _keep(ctx, {name.strip().replace("-", "_"): parameter_value(value)})


def _keep(ctx: click.Context, given: dict[str, Any]) -> None:
    kept = ctx.params.setdefault("parameters", {})
    for name, value in given.items():
        if name in kept and kept[name] != value:
            raise click.BadParameter(f"{name} is given twice, as {kept[name]} and {value}. Keep one.")
        kept[name] = value


def _parameter(*flags: str, **settings: Any) -> Callable[[F], F]:
    return click.option(*flags, expose_value=False, callback=_keep_parameter, **settings)


def _remembered(ctx: click.Context, option: click.Parameter, value: bool) -> None:
    ctx.meta[str(option.name)] = value


# These fill one argument of the command, `parameters`: a dict of only those that were given, by their Python names.
fuzzifier = _parameter("-m", "m", type=float, metavar="M", help="Fuzzifier, above 1. Larger is softer.")
threshold = _parameter("--threshold", metavar="V[,V]", help="Cut at these values, and fit nothing.")
alpha = _parameter("--alpha", type=float, metavar="A", help="Weight of the neighbours.")
sigma = _parameter("--sigma", type=float, metavar="S", help="Kernel width in the file's units: K = exp(-d^2 / S^2).")
window = _parameter("--window", type=int, metavar="N", help="Side of the neighbourhood in pixels; odd.")
beta = _parameter("--beta", type=float, metavar="B", help="Sharpening of the memberships.")
init = _parameter("--init", metavar="NAME", help="How the first centres are chosen; see 'segclust methods'.")
max_iter = _parameter("--max-iter", type=int, metavar="N", help="Most iterations.")
tol = _parameter("--tol", type=float, metavar="T", help="Stop when an iteration changes less than this.")
seed = _parameter("--seed", type=click.IntRange(0), metavar="N", help="Seed of every random draw.")
param = click.option(
    "--param",
    multiple=True,
    metavar="NAME=VALUE",
    expose_value=False,
    callback=_keep_pairs,
    help="Any other parameter; 'segclust methods' lists them. May be repeated.",
)


def method_parameters(command: F) -> F:
    """Every flag above."""
    for option in reversed((fuzzifier, alpha, sigma, window, beta, init, max_iter, tol, seed, param)):
        command = option(command)
    return command


def clusters(default: str | None = "auto") -> Callable[[F], F]:
    return click.option(
        "-c", "--clusters", type=CountOrAuto(1), default=default, show_default=True, help="Number of classes."
    )


def levels(default: str | int = "auto") -> Callable[[F], F]:
    description = "Depth of the wavelet pyramid. 0 iterates on every pixel at full size, as published."
    return click.option("--levels", type=CountOrAuto(0), default=default, show_default=True, help=description)


def out(default_text: str) -> Callable[[F], F]:
    """-o, which is None unless given."""
    return click.option("-o", "--out", type=FOLDER, metavar="DIR", help=f"Output folder.  [default: {default_text}]")


features = click.option(
    "--features",
    metavar="LIST",
    help=f"What to cluster: {', '.join(FEATURES)}; with optional weights, as in color,glcm:0.5.",
)
bias = click.option("--bias", is_flag=True, help="Estimate and remove uneven illumination while clustering.")
class_field = click.option(
    "--class-field", metavar="NAME", help="The property of GeoJSON shapes that holds their class."
)
ignore = click.option(
    "--ignore", type=int, multiple=True, metavar="V", help="Leave this truth value out of the scores. May be repeated."
)
groups = click.option(
    "--groups",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    metavar="LAYOUT.csv",
    help="A sheet with a column 'image' (names or patterns); its other columns join summary.csv.",
)
by = click.option(
    "--by", multiple=True, metavar="COLUMN", help="Compare the groups that this column makes, in groups.csv and a plot."
)
jobs = click.option("-j", "--jobs", type=click.IntRange(1), metavar="N", help="Cores to use.  [default: all]")
scheduler = click.option("--scheduler", metavar="ADDRESS", help="Spread the work over this Dask scheduler's workers.")
as_json = click.option("--json", "as_json", is_flag=True, help="Print strict JSON, one line per input.")
force = click.option("--force", is_flag=True, help="Replace results of another source or of other settings.")

help_all = click.option(
    "--help-all", is_flag=True, is_eager=True, expose_value=False, callback=_show_all_help, help="Show every option."
)

# These two reach `messages` through the context, so a command has no argument for them.
quiet = click.option(
    "-q", "--quiet", is_flag=True, expose_value=False, callback=_remembered, help="Print only warnings and errors."
)
verbose = click.option(
    "-v", "--verbose", is_flag=True, expose_value=False, callback=_remembered, help="Show tracebacks of errors."
)
