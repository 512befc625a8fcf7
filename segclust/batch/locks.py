"""Locks, so that several segclust processes can share an output folder. A lock ends with its process."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TextIO


@contextmanager
def locked(path: Path, wait: bool = True) -> Iterator[TextIO]:
    """Wait for the file `path`, made if need be, and hold it. It is removed afterwards if it is then empty.

    Without `wait`, a file that somebody else holds raises BlockingIOError.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    while True:
        file = path.open("a+", encoding="utf-8")
        if sys.platform != "win32":
            import fcntl

            try:
                fcntl.flock(file, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
            except BlockingIOError:
                file.close()
                raise
            except OSError:  # some network file systems have no locks
                pass
        with suppress(FileNotFoundError):  # its last holder removed it while we waited
            if os.path.samestat(os.fstat(file.fileno()), path.stat()):
                break
        file.close()
    with file:
        try:
            file.seek(0)
            yield file
        finally:
            if os.fstat(file.fileno()).st_size == 0:
                if sys.platform == "win32":  # where an open file cannot be removed
                    file.close()
                path.unlink(missing_ok=True)
