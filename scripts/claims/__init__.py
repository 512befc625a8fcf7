"""Published claims beside what segclust measures. Each module holds one click `command`, which prints Markdown."""

from collections.abc import Iterable, Sequence

import click

from segclust.io.text import markdown_table, markdown_text


def show_table(title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    cells = [[markdown_text(cell) for cell in row] for row in rows]
    click.echo(f"### {markdown_text(title)}\n\n{markdown_table(header, cells)}")


def show_claim(claim: str, measured: str, holds: bool) -> None:
    """`holds` must be worked out from the measurement."""
    verdict = "Holds" if holds else "Does not hold"
    click.echo(f"- {markdown_text(claim)} **{verdict}:** {markdown_text(measured)}\n")
