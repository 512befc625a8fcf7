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
    "run": "Segment files, folders or patterns.",
    "try": "Show different readings of one image, each with the options that give it.",
    "teach": "Paint a few strokes in the browser, and label a folder from them.",
    "methods": "List the methods: what each is good for, its options, its reference.",
    "summary": "Gather a folder's reports into summary.csv and a page for reviewing them.",
    "score": "Compare label maps with a truth.",
    "bench": "Sweep methods over kinds and levels of noise.",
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
    """Segment noisy images by fuzzy clustering.

    \b
      segclust run scan.png                  choose the number of classes too
      segclust run scans/ -c 3 --shared      one fit for a whole folder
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
