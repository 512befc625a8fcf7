"""A line of text on a picture. OpenCV draws ASCII, since Pillow takes longer to load than a small job to run."""

from contextlib import suppress
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from segclust.core.image import Array

HEIGHT, BASELINE, FONT_SIZE = 22, 16, 13
FACE, SCALE = cv2.FONT_HERSHEY_SIMPLEX, 0.42 if cv2.__version__.startswith("4.") else 0.5  # 4's letters are wider
LONGEST = 200  # letters
FIRST_EAST_ASIAN = "\u2e80"
EAST_ASIAN_FONTS = ("NotoSansCJK-Regular.ttc", "wqy-microhei.ttc", "msyh.ttc", "Hiragino Sans GB.ttc")


def write(page: Array, text: str, left: int, top: int, colour: tuple[int, ...], room: int | None = None) -> int:
    """Draw in the HEIGHT rows from `top`, and return where the text ends. One too long for `room` loses its middle."""
    text = shown = "".join(letter if letter.isprintable() else "?" for letter in text)
    for keep in range(min(len(text), LONGEST) // 2, 0, -1):
        if room is None or width(shown) <= room:
            break
        shown = f"{text[: keep - 1]}...{text[-keep:]}"
    if shown.isascii():
        cv2.putText(page, shown, (left, top + BASELINE), FACE, SCALE, colour, 1, cv2.LINE_AA)
    else:
        _write_any(page[top : top + HEIGHT, left:], shown, colour)
    return left + width(shown)


def width(text: str) -> int:
    return cv2.getTextSize(text, FACE, SCALE, 1)[0][0] if text.isascii() else round(_font_for(text).getlength(text))


def _write_any(strip: Array, text: str, colour: tuple[int, ...]) -> None:
    from PIL import Image, ImageDraw

    picture = Image.fromarray(strip)
    ImageDraw.Draw(picture).text((0, BASELINE), text, colour, _font_for(text), anchor="ls")
    strip[:] = np.asarray(picture)


def _font_for(text: str) -> Any:
    return _font(EAST_ASIAN_FONTS if max(text) >= FIRST_EAST_ASIAN else ())


@cache
def _font(system_fonts: tuple[str, ...]) -> Any:
    """The first of these that is installed, or else matplotlib's DejaVu: Latin, Greek, Cyrillic, Hebrew, Arabic."""
    from PIL import ImageFont

    for name in system_fonts:
        with suppress(OSError):
            return ImageFont.truetype(name, FONT_SIZE)
    matplotlib: Any = find_spec("matplotlib")
    return ImageFont.truetype(Path(matplotlib.origin).parent / "mpl-data/fonts/ttf/DejaVuSans.ttf", FONT_SIZE)
