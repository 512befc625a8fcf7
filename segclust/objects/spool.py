"""Scratch room for runs of bytes, which any worker can read back."""

import os
import threading
from io import BytesIO
from pathlib import Path
from tempfile import SpooledTemporaryFile

IN_MEMORY = 8 << 20  # bytes, beyond which a spool moves to disk

Span = tuple[int, int]  # offset and length


class Spool:
    """Without a `folder` for its hidden file, it stays in memory."""

    def __init__(self, folder: Path | None) -> None:
        self._file = SpooledTemporaryFile(IN_MEMORY, dir=str(folder), prefix=".") if folder else BytesIO()  # noqa: SIM115
        self._lock = threading.Lock()

    def add(self, data: bytes | bytearray) -> Span:
        with self._lock:
            offset = self._file.seek(0, os.SEEK_END)
            self._file.write(data)
            self._file.flush()
        return offset, len(data)

    def __getitem__(self, span: Span) -> bytes:
        offset, length = span
        with self._lock:
            if getattr(self._file, "name", None) and hasattr(os, "pread"):  # forked workers share a file's position
                return os.pread(self._file.fileno(), length, offset)
            self._file.seek(offset)
            return self._file.read(length)

    def close(self) -> None:
        self._file.close()
