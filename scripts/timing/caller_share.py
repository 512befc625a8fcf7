"""Whether one large image could keep many cores busy, as judged on a few: the calling process must do little."""

import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

MOST_SHARE = 0.1  # of the CPU time, for the calling process
MOST_SLOWDOWN = 1.05  # of -j 16 against -j 2; two runs of the same job differ by about as much
ROUNDS = 2
TILED, VOLUME = "streamed_14142x14142.tif", "streamed_400x707x707.tif"


def run(bench):
    from timing.measure import print_header, print_row

    print_header("200-megapixel file", "method", "CPU seconds", "caller's share", "seconds, -j 2", "-j 16", "")
    met = []
    for kind in ("tiled TIFF", "striped TIFF", "volume"):
        for algo in ("kfcm_s2", "auto"):
            if not bench.wants(f"{kind} {algo}"):
                continue
            path = bench.input(VOLUME if kind == "volume" else TILED)
            path = _striped(path) if kind == "striped TIFF" else path
            costs = [[_cost(path, algo, jobs, bench.scratch / "out") for jobs in (2, 16)] for _ in range(ROUNDS)]
            (few, own, cpu), (many, _, _) = map(min, zip(*costs, strict=True))
            met.append(own <= MOST_SHARE * cpu and many <= MOST_SLOWDOWN * few)
            figures = f"{cpu:.1f}", f"{own / cpu:.1%}", f"{few:.1f}", f"{many:.1f}"
            print_row(kind, algo, *figures, "met" if met[-1] else "missed")
    return all(met)


def _striped(tiled):
    """The same pixels in compressed strips, as a scanner saves them."""
    if not (path := tiled.with_name(f"striped_{tiled.name}")).exists():
        subprocess.run([sys.executable, "-P", __file__, tiled, path], check=True)
    return path


def _cost(path, algo, jobs, out):
    """Seconds by the clock, then of CPU for the calling process and for all. The split needs Linux."""
    from timing.measure import SEGCLUST

    shutil.rmtree(out, ignore_errors=True)
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
    words, started = [SEGCLUST, "run", path, "-a", algo, "-c", "4", "-j", str(jobs), "-o", out], time.perf_counter()
    with subprocess.Popen(words, env=environment, stdout=subprocess.DEVNULL) as job:
        os.waitid(os.P_PID, job.pid, os.WEXITED | os.WNOWAIT)  # which leaves its figures to be read
        seconds = time.perf_counter() - started
        ticks = Path(f"/proc/{job.pid}/stat").read_text().rpartition(")")[2].split()[11:15]
    if job.returncode:
        raise ChildProcessError(f"{path.name} with {algo} failed")
    times = [int(count) / os.sysconf("SC_CLK_TCK") for count in ticks]  # its own user and system, then its children's
    return seconds, sum(times[:2]), sum(times)


if __name__ == "__main__":
    import tifffile

    values = tifffile.imread(sys.argv[1])
    tifffile.imwrite(sys.argv[2], values, compression="zlib", compressionargs={"level": 1}, rowsperstrip=8)
