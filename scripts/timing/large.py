"""Files that do not fit the memory budget: peak memory, and time against size."""

from math import prod

from timing.measure import print_header, print_row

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
            tenth, full = (bench.command(f"run @{name} -a {algo} -c 4 --memory {BUDGET}M") for name in names)
            growth = full.seconds / tenth.seconds
            met &= max(tenth.megabytes, full.megabytes) <= BUDGET and growth <= MOST_GROWTH
            print_row(
                kind, algo, prod(shapes[1]) // 10**6, f"{full.seconds:.1f}", f"{full.megabytes:.0f}", f"{growth:.1f}x"
            )
    return met
