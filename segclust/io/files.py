"""Output files appear whole or not at all."""

import os
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from segclust.core.errors import SegclustError


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Turn the system's refusal to write `path` into a line for the user."""
    try:
        yield
    except OSError as error:
        raise SegclustError(
            f"{path}: cannot be written ({error.strerror or error}). "
            "Check the folder's permissions and free space, or choose another folder with -o."
        ) from error


@contextmanager
def whole_file(path: Path) -> Iterator[Path]:
    """Yield a hidden path to write to, which takes the name `path` only if the block ends well.

    Missing folders are made. The hidden path keeps the last suffix, for libraries that choose a format by it.
    """
    draft = path.with_name(f"{_draft_prefix(path)}{os.urandom(8).hex()}.part{path.suffix}")
    with writing(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield draft
            draft.replace(path)
        except BaseException:
            draft.unlink(missing_ok=True)
            raise


def remove_drafts(path: Path) -> None:
    """Clear away what a killed process left of `path`. The caller must know that nobody is writing it now."""
    for draft in path.parent.glob(f"{_draft_prefix(path)}*.part*"):
        draft.unlink(missing_ok=True)


def _draft_prefix(path: Path) -> str:
    return f".segclust-{zlib.crc32(os.fsencode(path.name)):08x}-"


def write_bytes(path: Path, data: bytes | memoryview) -> None:
    with whole_file(path) as draft:
        draft.write_bytes(data)


def write_text(path: Path, text: str, encoding: str = "utf-8") -> None:
    # A file name that is not valid Unicode must not lose the report that mentions it.
    write_bytes(path, text.encode(encoding, errors="backslashreplace"))
