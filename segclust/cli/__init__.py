"""The `segclust` program: a group that loads one command on demand and turns every error into one line."""

import atexit
import codecs
import gc
import io
import os
import signal
import sys
import warnings
from importlib import import_module
from keyword import iskeyword
from typing import Any

import click

from segclust import __version__
from segclust.cli import messages
from segclust.core.errors import SegclustWarning, UsageError
from segclust.core.number_text import IN_ASCII
from segclust.parallel.threads import BLAS_THREAD_VARIABLES

SPELL_OUT = "segclust.spell_out"
# Each name is a module here that defines `command`. The summaries let `--help` answer without loading any of them.
COMMANDS = {
    "run": "Segment and measure files, folders or patterns.",
    "try": "Show several results for one image, and the options that give them.",
    "teach": "Paint a few strokes in the browser, and label a folder from them.",
    "summary": "Gather a folder's results into summary.csv and a review page.",
    "score": "Compare label maps with a truth.",
    "methods": "List the methods, with their options and papers.",
    "bench": "Compare methods on the same images, with or without added noise.",
    "cluster": "Cluster the rows or the variables of a CSV table.",
    "styles": "Match paintings to the schools in a library.",
}


class Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command:
        if cmd_name not in COMMANDS:
            raise messages.WrongUsage(
                f"there is no command {cmd_name!r}. Use one of: {', '.join(COMMANDS)}; "
                "to segment an image, segclust run IMAGE."
            )
        return import_module(f"segclust.cli.{cmd_name}" + "_" * iskeyword(cmd_name)).command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(COMMANDS.items()))

    def invoke(self, ctx: click.Context) -> Any:
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("default", SegclustWarning)
                warnings.showwarning = messages.show_warning
                return super().invoke(ctx)
        except click.UsageError as error:
            hint = f"See '{(error.ctx or ctx).command_path} --help'."
            raise messages.WrongUsage(f"{error.format_message()} {hint}") from error
        except UsageError as error:
            raise messages.WrongUsage(str(error)) from error
        except (click.ClickException, click.Abort, click.exceptions.Exit, BrokenPipeError):
            raise
        except Exception as error:
            raise messages.failure(error) from error


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(__version__, prog_name="segclust")
def cli() -> None:
    """Get a count, an area or a fraction from scans, micrographs or satellite scenes, with no training set.

    \b
    Three ways in:
      segclust run images/        let it choose; add --objects bright to count
      segclust try image.tif      not what you meant? Pick from several results
      segclust teach images/      or show it, with a few strokes in the browser
    """


def _spelled_out(error: Any) -> tuple[str, int]:
    """What stands for letters that the console's encoding lacks: um^2 for a unit, and otherwise their codes."""
    letters = error.object[error.start : error.end].translate(IN_ASCII)
    return letters.encode("ascii", "backslashreplace").decode(), error.end


def main() -> None:
    # We split the work ourselves. Said before NumPy loads, this also spares it starting a pool of its own.
    os.environ.update(dict.fromkeys(BLAS_THREAD_VARIABLES, "1"))
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # as Ctrl-C does, clear away unfinished files
    codecs.register_error(SPELL_OUT, _spelled_out)
    if isinstance(sys.stdout, io.TextIOWrapper):  # as on stderr, a name that the console cannot show stops nothing
        sys.stdout.reconfigure(errors=SPELL_OUT)
    gc.set_threshold(100_000)  # loading the libraries makes many objects and little garbage
    atexit.register(gc.freeze)  # nothing is gained by collecting garbage on the way out
    cli(prog_name="segclust", windows_expand_args=False)
