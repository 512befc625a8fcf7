"""The `segclust run` line that stands for what the page shows. The page's results are made from the same words."""

import shlex
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class RunLine:
    inputs: tuple[str, ...]
    out: Path
    reading: tuple[str, ...] = ()  # the options that say how to read the inputs
    method: tuple[str, ...] = ()  # those that say how to label them
    objects: tuple[str, ...] = ()  # those that say what to count
    running: tuple[str, ...] = ()  # those that change no result

    @property
    def words(self) -> list[str]:
        """What follows `segclust run`."""
        options = [*self.reading, *self.method, *self.objects, "-o", str(self.out), *self.running]
        if any(name.startswith("-") for name in self.inputs):
            return [*options, "--", *self.inputs]
        return [*self.inputs, *options]

    def __str__(self) -> str:
        return shlex.join(["segclust", "run", *self.words])
