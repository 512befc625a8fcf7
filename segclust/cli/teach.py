"""segclust teach"""

import html
import json
import os
import tempfile
import threading
import zlib
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from segclust.cli import messages, options, run
from segclust.core.errors import SegclustError, UsageError

if TYPE_CHECKING:
    from segclust.annotation.session import Session
    from segclust.batch.request import Request

READING = ("mask", "channel", "nodata", "roi", "crop", "axes", "pixel_size", "stack", "as_channels", "scene")
OBJECT_RULES = ("diameter", "min_size", "no_split", "drop_edge", "ring", "spots", "positive")
OF_RUN = ("clusters", *READING, "class_field", "objects", *OBJECT_RULES, "param")
LOCK = ".teach.lock"


@click.command("teach")
@click.argument("inputs", metavar="INPUT...", nargs=-1, required=True)
@click.option(
    "--marks", type=options.FOLDER, metavar="DIR", help="Where the strokes are kept.  [default: <input>_marks]"
)
@click.option(
    "--outlines", type=options.FOLDER, metavar="DIR", help="Where outlines are kept.  [default: <input>_outlines]"
)
@click.option("--features", type=click.Choice(["deep"]), help="Also learn from a pretrained network's features.")
@options.out("segclust_out/teach_<input>")
@click.option(
    "--port", type=click.IntRange(0, 65535), default=0, metavar="N", help="Listen here.  [default: any free port]"
)
@click.option("--no-browser", is_flag=True, help="Only print the page's address.")
@options.jobs
@click.option("--json", "as_json", is_flag=True, help="Print the address as 'url' in a line of JSON.")
@options.verbose
def command(inputs: tuple[str, ...], port: int, no_browser: bool, as_json: bool, **given: Any) -> None:
    """Paint a few strokes in the browser, watch the result, and label every INPUT. Ctrl-C ends it.

    \b
      segclust teach images/
      segclust teach images/ --marks marks/ --port 8765 --no-browser
    """
    import asyncio

    if "" in inputs:
        raise UsageError("an INPUT is empty. Check the shell variable that should name it.")
    with open_session(inputs, **given) as session, suppress(KeyboardInterrupt):
        asyncio.run(_serve(session, port, not no_browser, as_json))


command.params += [option for option in run.command.params if option.name in OF_RUN]


@contextmanager
def open_session(
    inputs: Sequence[str], marks: Path | None, outlines: Path | None, out: Path | None, **given: Any
) -> Iterator["Session"]:
    from segclust.annotation.run_line import RunLine
    from segclust.annotation.session import Options, Session
    from segclust.batch.inputs import DEFAULT_OUT
    from segclust.parallel.workers import own_threads_only, usable_cores

    def request_for(words: Sequence[str]) -> "Request":
        return run.request_from(**run.command.make_context("run", list(words)).params)

    name = _name_of(inputs[0])
    marks = marks or Path(f"{name}_marks")
    beside = str(marks if marks.name.strip(".") else marks.resolve())
    parameters = [word for pair in given["parameters"].items() for word in ("--param", "{}={}".format(*pair))]
    line = RunLine(
        tuple(inputs),
        out or Path(DEFAULT_OUT, f"teach_{name}"),
        reading=options.words(given, READING),
        running=options.words(given, ["jobs"]),
    )
    chosen = Options(
        line,
        marks,
        outlines or Path(f"{beside.removesuffix('_marks')}_outlines"),
        untaught=options.words(given, ["clusters"]),
        taught=(*options.words(given, ["features"]), *parameters),
        objects=given["objects"],
        object_rules=options.words(given, OBJECT_RULES),
        class_field=given["class_field"],
        owns_out=out is None,
    )
    jobs = given["jobs"] or usable_cores()
    with _held(marks), own_threads_only(), closing(Session(chosen, request_for, jobs)) as session:
        yield session


def _name_of(argument: str) -> str:
    """A name for what belongs to an input. It differs between folders of one name, whose images may be namesakes."""
    from segclust.batch.inputs import WILDCARD
    from segclust.io.suffixes import stem

    path = Path(os.path.realpath(Path(argument).expanduser()))
    while WILDCARD.search(str(path)) and not path.exists():
        path = path.parent
    name = stem(path.name) if path.is_file() else path.name
    if path.is_relative_to(here := Path.cwd().resolve()):
        return "_".join([*path.relative_to(here).parts[:-1], name])
    return f"{name}_{zlib.crc32(os.fsencode(path)) & 0xFFFFFF:06x}"


@contextmanager
def _held(marks: Path) -> Iterator[None]:
    """Two servers would write over each other's strokes. A folder that was made here and stays empty is removed."""
    from segclust.batch.locks import locked

    with ExitStack() as stack:
        if not marks.exists():
            stack.callback(_remove_if_empty, marks)
        try:
            stack.enter_context(locked(marks / LOCK, wait=False))
        except BlockingIOError as error:
            raise SegclustError(
                f"{marks}: another 'segclust teach' has these marks open. Use its page, or stop it."
            ) from error
        except OSError as error:
            raise SegclustError(
                f"{marks}: cannot be written ({error.strerror}). Choose another folder with --marks."
            ) from error
        yield


def _remove_if_empty(folder: Path) -> None:
    with suppress(OSError):
        folder.rmdir()


async def _serve(session: "Session", port: int, opens_browser: bool, as_json: bool) -> None:
    import asyncio
    import webbrowser

    from segclust.annotation.server import Server

    server, marks = Server(session, port), session.options.marks
    messages.echo(json.dumps({"url": server.url, "marks": str(marks)}) if as_json else server.url)
    messages.note(f"Strokes are saved at once in {click.format_filename(marks)}. Press Ctrl-C to stop.")
    # The browser is given a private file that leads to the page, since other users can read its command line.
    with tempfile.TemporaryDirectory(prefix="segclust-") as folder:
        if opens_browser:
            link, address = Path(folder, "open.html"), html.escape(server.url)
            link.write_text(f'<meta http-equiv="refresh" content="0;url={address}"><a href="{address}">segclust</a>')
            threading.Thread(target=webbrowser.open, args=(link.as_uri(),), daemon=True).start()
        try:
            await asyncio.Event().wait()
        finally:
            await server.close()
