"""Everything that is not a result: errors, warnings, notes and progress, all on stderr."""

import sys
import traceback
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, nullcontext
from typing import Any, TypeVar

import click

from segclust.batch.failures import explain, one_line

T = TypeVar("T")


class Failure(click.ClickException):
    """Ends the program with one line and exit status 1."""

    def show(self, file: Any = None) -> None:
        error(self.message)


class WrongUsage(Failure):
    exit_code = 2


def failure(cause: Exception) -> Failure:
    if is_set("verbose"):
        traceback.print_exception(cause)
    return Failure(explain(cause))


def is_set(flag: str) -> bool:
    """Whether the running command was given --quiet or --verbose."""
    context = click.get_current_context(silent=True)
    return bool(context and context.meta.get(flag))


def error(text: str) -> None:
    echo(click.style("Error: ", fg="red") + one_line(text), err=True)


def warn(text: str) -> None:
    echo(click.style("Warning: ", fg="yellow") + one_line(text), err=True)


def note(text: str) -> None:
    if not is_set("quiet"):
        echo(text, err=True)


def show_warning(message: Warning | str, *_: Any, **__: Any) -> None:
    """Stands in for `warnings.showwarning`, whose file and line mean nothing to a user."""
    warn(str(message))


def echo(text: str, err: bool = False) -> None:
    """Print a line without tearing a progress bar."""
    with _bar_cleared():
        click.echo(text, err=err)


def progress(items: Iterable[T], total: int | None = None, unit: str = "image", delay: float = 0) -> Iterator[T]:
    """Pass `items` through, with a bar if stderr is a terminal.

    Print nothing during a `delay` (in seconds): that would draw the bar early, and tqdm would then leave it behind.
    """
    if not sys.stderr.isatty() or is_set("quiet"):
        return iter(items)
    from tqdm import tqdm

    return iter(tqdm(items, total=total, unit=unit, leave=False, delay=delay))


def _bar_cleared() -> AbstractContextManager[Any]:
    return sys.modules["tqdm"].tqdm.external_write_mode() if "tqdm" in sys.modules else nullcontext()
