"""What segclust raises, and the wording that its messages share."""

from collections.abc import Iterable


class SegclustError(ValueError):
    """A problem that the user can mend. The message is one line: the cause, then the remedy."""


class UsageError(SegclustError):
    """Options that are wrong whatever the input is."""


class SegclustWarning(UserWarning):
    """The job was done, but not quite as asked."""


def size_text(shape: Iterable[int | str]) -> str:
    return " x ".join(map(str, shape))
