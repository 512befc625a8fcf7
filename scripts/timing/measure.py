"""Every job runs in a process of its own. This one loads no arrays, because a child inherits its peak memory."""

import os
import shlex
import shutil
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).resolve().parent
SEGCLUST = Path(sys.executable).with_name("segclust")
RSS_UNIT = 1 if sys.platform == "darwin" else 1024


@dataclass(frozen=True)
class Cost:
    seconds: float
    megabytes: float


@dataclass(frozen=True)
class Bench:
    inputs: Path
    scratch: Path
    only: str
    pictures: Path | None = None

    def wants(self, name):
        return self.only in name

    def input(self, name):
        """The path of a generated input; see inputs.py for the names."""
        if not (path := self.inputs / name).exists():
            self.inputs.mkdir(parents=True, exist_ok=True)
            self._process([sys.executable, HERE / "inputs.py", path])
        return path

    def command(self, arguments):
        """A whole `segclust` command. A word that starts with @ names an input."""
        words = [self.input(word[1:]) if word.startswith("@") else word for word in shlex.split(arguments)]
        return self._process([SEGCLUST, *words])[0]

    def peer(self, name, source, clusters):
        """The whole script that a user of a peer would write."""
        return self._process([sys.executable, HERE / "peers.py", name, self.input(source), str(clusters), "out"])[0]

    def call(self, expression, source, repeats=1):
        """The best time of a Python expression on `image`, already in memory; see calls.py."""
        cost, printed = self._process([sys.executable, HERE / "calls.py", expression, self.input(source), str(repeats)])
        return Cost(float(printed), cost.megabytes)

    def calls(self, expression, folder, repeats):
        """As `call`, the seconds for each file of a folder, in the order of their names."""
        return list(
            map(float, self._process([sys.executable, HERE / "calls.py", expression, folder, str(repeats)])[1].split())
        )

    def _process(self, words):
        folder = self.scratch / "job"
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()
        # An installed package has its bytecode cached.
        environment = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
        with (self.scratch / "stdout").open("w+") as out, (self.scratch / "stderr").open("w+") as errors:
            started = time.perf_counter()
            child = subprocess.Popen(words, cwd=folder, env=environment, stdout=out, stderr=errors)
            _, status, usage = os.wait4(child.pid, 0)
            seconds, child.returncode = time.perf_counter() - started, status
        if status:
            raise ChildProcessError((self.scratch / "stderr").read_text().strip().rpartition("\n")[2])
        return Cost(seconds, usage.ru_maxrss * RSS_UNIT / 2**20), (self.scratch / "stdout").read_text()


def side_by_side(jobs, rounds):
    """Each job's best time and greatest memory. They take turns, so that a slow spell hits all alike."""
    costs = zip(*([job() for job in jobs] for _ in range(rounds)), strict=True)
    return [Cost(min(c.seconds for c in each), max(c.megabytes for c in each)) for each in costs]


def compared(job, against, ours, peer, least):
    """Print a row of two times, and say whether ours is at least so many times faster."""
    met = peer >= least * ours
    figures = f"{ours:.3g}", against, f"{peer:.3g}", f"{peer / ours:.3g}", f"{least:.3g}"
    print_row(job, *figures, "met" if met else "missed")
    return met


def print_row(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def print_header(*cells):
    print_row(*cells)
    print("|" + "---|" * len(cells))
