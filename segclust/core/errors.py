"""What segclust raises, and the wording that its messages share."""

from collections.abc import Iterable, Sequence


class SegclustError(ValueError):
    """A problem that the user can mend. The message is one line: the cause, then the remedy."""


class UsageError(SegclustError):
    """Options that are wrong whatever the input is."""


class SegclustWarning(UserWarning):
    """The job was done, but not quite as asked."""


def size_text(shape: Iterable[int | str]) -> str:
    return " x ".join(map(str, shape))


def list_text(names: Sequence[object], most: int, separator: str = ", ") -> str:
    """The first `most` of `names`, and how many more there are."""
    text = separator.join(map(str, names[:most]))
    return f"{text} and {len(names) - most:,} more" if len(names) > most else text


def shortened(name: str, longest: int) -> str:
    """`name` on one line and without control characters. If it is too long, it loses its middle."""
    name = "".join(letter for letter in " ".join(name.split()) if letter.isprintable())
    kept = (longest - 3) // 2
    return name if len(name) <= longest else f"{name[:kept]}...{name[-kept:]}"
