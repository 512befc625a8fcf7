"""Files that do not fit the memory budget: peak memory, and time against size."""

import os
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from math import prod
from pathlib import Path

from timing.measure import Cost, print_header, print_row

BUDGET = 512
MOST_GROWTH = 11  # in time, for ten times the pixels
SHAPES = {"tiled TIFF": [(7750, 7750), (24500, 24500)], "stack": [(278, 464, 464), (600, 1000, 1000)]}


def run(bench):
    print_header("file", "method", "MP", "seconds", "peak MB", "time against a tenth of the size")
    met = True
    for kind, shapes in SHAPES.items():
        for algo in ("kfcm_s2", "auto"):
            if not bench.wants(f"{kind} {algo}"):
                continue
            names = [f"streamed_{'x'.join(map(str, shape))}.tif" for shape in shapes]
            tenth, full = (_cost(bench, name, algo) for name in names)
            growth = full.seconds / tenth.seconds
            met &= max(tenth.megabytes, full.megabytes) <= BUDGET and growth <= MOST_GROWTH
            print_row(
                kind, algo, prod(shapes[1]) // 10**6, f"{full.seconds:.1f}", f"{full.megabytes:.0f}", f"{growth:.1f}x"
            )
    return met


def _cost(bench, name, algo):
    """With the resident memory of all its processes added up, so that a page which they share counts in each."""
    bench.input(name)
    with ThreadPoolExecutor(1) as pool:
        job, peak = pool.submit(bench.command, f"run @{name} -a {algo} -c 4 --memory {BUDGET}M"), 0
        while not wait([job], timeout=0.02).done:
            with suppress(OSError):  # one has just ended
                peak = max(peak, _pages_below(os.getpid()) * os.sysconf("SC_PAGE_SIZE") / 2**20)
    return Cost(job.result().seconds, max(job.result().megabytes, peak))


def _pages_below(process):
    """0 where there is no /proc, and there a job has only one process."""
    children = [
        child for path in Path(f"/proc/{process}/task").glob("*/children") for child in path.read_text().split()
    ]
    return sum(int(Path(f"/proc/{child}/statm").read_text().split()[1]) + _pages_below(child) for child in children)
