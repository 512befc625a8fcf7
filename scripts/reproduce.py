"""Measure the published claims about the methods, and print each beside its result as Markdown.

With no COMMAND, every group of claims that needs no data of yours is run.
"""

import pkgutil
from importlib import import_module

import claims
import click

from segclust import SegclustError


@click.group(help=__doc__, invoke_without_command=True)
@click.pass_context
def reproduce(context: click.Context) -> None:
    if context.invoked_subcommand:
        return
    for name, command in reproduce.commands.items():
        click.echo(f"## {command.get_short_help_str(limit=120)}\n")
        if any(parameter.required for parameter in command.params):
            click.echo(f"This needs your data: see `python scripts/reproduce.py {name} --help`.\n")
        else:
            context.invoke(command)


for module in pkgutil.iter_modules(claims.__path__):
    if command := getattr(import_module(f"claims.{module.name}"), "command", None):
        reproduce.add_command(command, module.name)

if __name__ == "__main__":
    try:
        reproduce()
    except SegclustError as error:
        raise SystemExit(f"Error: {error}") from None
