"""table.tex: the averaged table as a booktabs tabular."""

import re
from collections.abc import Iterator
from textwrap import wrap

from segclust.bench.averages import Averages, TableCell, capitalised

MOST_COLUMNS = 9  # fill a page's width; further methods continue below
HEADING_LETTERS = 10
ESCAPES = str.maketrans(
    {letter: f"\\{letter}" for letter in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", '"': "''", "`": r"\textasciigrave{}", "[": "{[}", "*": "{*}"}
)
UNSETTABLE = re.compile(r"[^ -~À-ÏÑ-ÖØ-Ýß-ïñ-öø-ýÿ]")  # by pdfLaTeX with no package


def latex_text(text: str) -> str:
    return UNSETTABLE.sub(lambda found: f"U+{ord(found[0]):04X}", text).translate(ESCAPES).replace("--", "-{}-")


def latex_table(table: Averages, notes: list[str]) -> str:
    width = min(len(table.algorithms), MOST_COLUMNS)
    lines = [r"% Needs \usepackage{booktabs}. Put \input{table} in a table or table* environment."]
    lines += [f"% {note}" for note in notes]
    lines += [r"{\footnotesize\setlength{\tabcolsep}{4pt}", rf"\begin{{tabular}}{{l{'r' * width}}}"]
    for start in range(0, len(table.algorithms), width):
        lines += _part(table, slice(start, start + width), width)
    return "\n".join([*lines, r"\bottomrule", r"\end{tabular}}", ""])


def _part(table: Averages, columns: slice, width: int) -> Iterator[str]:
    yield r"\toprule"
    yield _row("", [_heading(algorithm.label) for algorithm in table.algorithms[columns]])
    for heading, rows in table.blocks.items():
        yield r"\midrule"
        yield rf"\multicolumn{{{1 + width}}}{{l}}{{\emph{{{latex_text(capitalised(heading))}}}}} \\"
        yield from (_row(latex_text(name), list(map(_figure, cells[columns]))) for name, cells in rows.items())


def _row(name: str, cells: list[str]) -> str:
    return " & ".join([name, *cells]) + r" \\"


def _heading(label: str) -> str:
    lines = list(map(latex_text, wrap(label, HEADING_LETTERS, break_long_words=False, break_on_hyphens=False)))
    return lines[0] if len(lines) == 1 else r"\shortstack[r]{" + r"\\".join(lines) + "}"


def _figure(cell: TableCell) -> str:
    text = "--" if cell.text == "-" else re.sub("^-", "$-$", cell.text)
    return rf"\textbf{{{text}}}" if cell.best else text
