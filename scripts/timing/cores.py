"""How much faster whole commands run on more cores."""

from functools import partial

from segclust.parallel.machine import usable_cores
from timing import objects, real
from timing.measure import print_header, print_row, side_by_side

JOBS = (1, 2, 4, 8, 16)
COMMANDS = {
    "a noisy 50-megapixel TIFF, auto": "run @streamed_7072x7072.tif -c 4",
    "a noisy 200-megapixel TIFF, kfcm_s2": "run @streamed_14142x14142.tif -a kfcm_s2 -c 4",
    f"{real.FOLDER_IMAGES} real PNGs, auto": "run @real/folder -c 3",
    f"{objects.FOLDER_IMAGES} real PNGs, --objects": "run @objects --objects bright",
}


def run(bench):
    """There is no target: the figures depend on the machine."""
    counts = [count for count in JOBS if count <= usable_cores()]
    real.prepare(bench)
    objects.prepare(bench)
    print_header("job", "seconds, -j 1", *(f"times faster, -j {count}" for count in counts[1:]))
    for name, command in COMMANDS.items():
        if bench.wants(name):
            one, *more = side_by_side([partial(bench.command, f"{command} -j {count}") for count in counts], 1)
            print_row(name, f"{one.seconds:.3g}", *(f"{one.seconds / cost.seconds:.1f}" for cost in more))
    return True
