"""The one matplotlib set-up. It uses no pyplot, so it opens no window and keeps no figure alive."""

from __future__ import annotations

import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from segclust.io.files import whole_file

if TYPE_CHECKING:
    from matplotlib.figure import Figure

DPI = 150
COLUMN_WIDTH = 3.5  # inches, in a two-column journal
STYLE: dict[Any, Any] = {
    "text.parse_math": False,  # a "$" in a file's or a column's name is a dollar sign
    "font.size": 9,
    "axes.titlesize": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "grid.color": "0.9",
    "legend.frameon": False,
}
# A PDF is for print. Publishers refuse matplotlib's default Type 3 fonts.
PRINT: dict[Any, Any] = {"font.size": 7, "axes.titlesize": 7, "pdf.fonttype": 42}
_drawing = threading.RLock()  # matplotlib's settings are global to the process


@contextmanager
def figure(path: Path, width: float, height: float, arranged: bool = True) -> Iterator[Figure]:
    """Yield a figure, sized in inches, and save it to `path` afterwards. If `arranged`, its axes fit themselves.

    Draw inside the block, where text is plain text. Give `legend` its handles and labels outright, because
    matplotlib passes over collected labels that start with "_". A log axis needs a plain tick formatter.
    """
    import matplotlib.style
    from matplotlib.figure import Figure

    styles: Any = ["default", STYLE, PRINT if path.suffix == ".pdf" else {}]
    with _drawing, matplotlib.style.context(styles), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        canvas = Figure(figsize=(width, height), dpi=DPI, layout="constrained" if arranged else None)
        yield canvas
        with whole_file(path) as draft:
            canvas.savefig(draft)
