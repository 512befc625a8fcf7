"""One line for whatever went wrong."""

import errno
import traceback
from pathlib import Path

from segclust.batch.report_file import REPORT_FORMAT, ReportJson
from segclust.core.errors import SegclustError


class NameTaken(SegclustError):
    """A result would replace a file that it must not."""


class SettingsConflict(NameTaken):
    """Earlier results of the same input were made with other settings. They stay, and so do their rows."""


REMEDIES = {
    errno.ENOSPC: "Free some space, or choose another folder with -o.",
    errno.EROFS: "Choose a folder that you can write to with -o.",
    errno.EACCES: "Check its permissions; -o chooses another output folder.",
    errno.ENAMETOOLONG: "Shorten the name.",
}


def explain(error: BaseException) -> str:
    """The cause and the remedy, in the user's terms."""
    if isinstance(error, SegclustError):
        return one_line(str(error))
    if isinstance(error, MemoryError):
        return "out of memory. Use fewer cores with -j, or give --memory a smaller budget."
    if isinstance(error, OSError) and error.strerror:
        where = f"{error.filename}: " if error.filename else ""
        return one_line(f"{where}{error.strerror.lower()}. {REMEDIES.get(error.errno or 0, 'Check the path.')}")
    return one_line(f"unexpected {type(error).__name__}: {error}. Run again with -v, and report what it prints.")


def failed(path: Path, error: Exception) -> ReportJson:
    """The report of an input that failed. `kind` and `traceback` are for the calling process, not for print."""
    text = explain(error)
    return {
        "format": REPORT_FORMAT,
        "input": str(path),
        "status": "failed",
        "error": text if text.startswith(f"{one_line(str(path))}:") else one_line(f"{path}: {text}"),
        "kind": type(error) if isinstance(error, SegclustError) else Exception,
        "traceback": "".join(traceback.format_exception(error)),
    }


def one_line(text: str) -> str:
    return " ".join(text.splitlines())
