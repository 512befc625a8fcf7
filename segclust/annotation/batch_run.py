"""Labelling all the inputs: the `segclust run` line itself, in a process of its own."""

import json
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable
from dataclasses import replace
from typing import IO, Any

from segclust.annotation.run_line import RunLine

PROGRAM = (sys.executable, "-P", "-m", "segclust")  # -P: a file in the working directory is never taken for a library
MOST_MESSAGES = 50


class BatchRun:
    """Starts at once. `on_change` is called from another thread whenever there is news."""

    def __init__(self, line: RunLine, total: int, on_change: Callable[[], None]) -> None:
        self.line, self.total, self._on_change = line, total, on_change
        self.labelled = self.failed = 0
        self.is_running, self.is_stopped = True, False
        self.messages: list[str] = []
        self._process: subprocess.Popen[bytes] | None = None
        self._starting = threading.Lock()
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    def stop(self) -> None:
        """Stop the run as Ctrl-C does, which clears away unfinished files."""
        with self._starting:
            self.is_stopped = self.is_running
            if self._process:
                self._process.terminate()
        self._thread.join()

    def state(self) -> dict[str, Any]:
        return {
            "line": str(self.line),
            "out": str(self.line.out),
            "isForced": "--force" in self.line.running,
            "total": self.total,
            "labelled": self.labelled,
            "failed": self.failed,
            "isRunning": self.is_running,
            "isStopped": self.is_stopped,
            "messages": self.messages,
            "page": self.labelled > 0 and not (self.is_running or self.is_stopped),
        }

    def _run(self) -> None:
        try:
            with tempfile.TemporaryFile() as messages:
                self._call("run", replace(self.line, running=(*self.line.running, "--json")).words, messages)
                if self.total == 1 and self.labelled:  # one image alone gets no review page
                    self._call("summary", ["--", str(self.line.out)], messages)
                messages.seek(0)
                lines = messages.read().decode(errors="replace").splitlines()
                self.messages = [line for line in lines if line.strip()][:MOST_MESSAGES]
        finally:
            self.is_running = False
            self._on_change()

    def _call(self, command: str, words: list[str], messages: IO[bytes]) -> None:
        with self._starting:
            if self.is_stopped:
                return
            arguments = [*PROGRAM, command, *words]
            self._process = subprocess.Popen(
                arguments, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=messages
            )
        with self._process as process:
            assert process.stdout
            for text in process.stdout:
                if command == "run" and text.endswith(b"\n"):
                    is_failure = json.loads(text)["status"] == "failed"
                    self.failed += is_failure
                    self.labelled += not is_failure
                    self._on_change()
