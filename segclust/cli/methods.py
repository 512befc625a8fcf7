"""segclust methods"""

import json
from typing import Any

import click

from segclust.cli import run
from segclust.segmentation.methods.table import METHODS, Method, method_name
from segclust.segmentation.parameters import PARAMETERS
from segclust.styles import choices as styles
from segclust.tables import algorithms as tables

ITERATION = ("init", "max_iter", "tol", "seed", "radius", "wide")  # most methods share these; a list gives them once


@click.command()
@click.argument("names", metavar="[NAME]...", nargs=-1)
@click.option("--json", "as_json", is_flag=True, help="Print strict JSON, one line per method.")
def command(names: tuple[str, ...], as_json: bool) -> None:
    """List the methods, or only those named: what each is good for, its options, its reference."""
    chosen = {name: METHODS[name] for name in map(method_name, names or METHODS)}
    if as_json:
        for name, method in chosen.items():
            facts = {"good_for": method.good_for, "reference": method.paper, "parameters": method.defaults}
            click.echo(json.dumps({"algo": name, **facts, "notes": _notes(method)}))
        return
    usual = {} if names else {name: METHODS["fcm"].defaults[name] for name in ITERATION}
    page = click.HelpFormatter(max_width=120)
    with page.section("Methods (--algo)"):
        page.write_dl([row for name, method in chosen.items() for row in _rows(name, method, usual)])
    if usual:
        page.write_paragraph()
        page.write_text(f"Every c-means method also takes {_defaults(usual)}. 'auto' values come from the image.")
    used = [name for name in PARAMETERS if any(name in method.defaults for method in chosen.values())]
    flags = {option.name: option.opts[0] for option in run.command.params}
    del flags["threshold"]  # that option cuts at known values; the parameter here is mrkfcm's
    if used:
        with page.section("Parameters"):
            page.write_dl([(flags.get(name, f"--param {name}="), PARAMETERS[name].meaning) for name in used])
    if not names:
        _other_commands(page)
    click.echo(page.getvalue(), nl=False)


def _other_commands(page: click.HelpFormatter) -> None:
    with page.section("For tables (segclust cluster --algo)"):
        for_tables = tables.METHODS.items()
        page.write_dl(
            [
                (name, f"{m.summary} ({m.paper})" + (". Takes " if m.takes else "") + ", ".join(m.takes))
                for name, m in for_tables
            ]
        )
        page.write_paragraph()
        page.write_dl([(f"--param {n}=", rule.meaning) for n, rule in tables.PARAMETERS.items() if n not in PARAMETERS])
    with page.section("For paintings (segclust styles --algo)"):
        page.write_dl(list(styles.METHODS.items()))
        page.write_paragraph()
        page.write_dl([(f"--param {name}=", rule.meaning) for name, rule in styles.PARAMETERS.items()])


def _rows(algo: str, method: Method, usual: dict[str, Any]) -> list[tuple[str, str]]:
    own = {name: value for name, value in method.defaults.items() if name not in usual or usual[name] != value}
    notes = "".join(f"; {note}" for note in _notes(method))
    return [(algo, f"{method.good_for} ({method.paper}{notes})"), *([("", f"  {_defaults(own)}")] if own else [])]


def _defaults(defaults: dict[str, Any]) -> str:
    return " ".join(f"{name}={'auto' if value is None else value}" for name, value in defaults.items())


def _notes(method: Method) -> list[str]:
    notes = {
        "needs --marks": method.marks,
        "holds the whole image in memory": method.whole_image_bytes,
        "reconstructed from its description": method.reconstructed,
    }
    return [note for note, applies in notes.items() if applies]
