"""Time segclust beside its peers, in one run. Needs Linux or macOS, and `pip install ".[peers]"`.

    python scripts/benchmark.py                 the speed and memory targets
    python scripts/benchmark.py real            the default method, counting and `try` on real pictures
    python scripts/benchmark.py cores           the speed-up on up to 16 cores
    python scripts/benchmark.py share           the work on a large image that other cores cannot take; needs Linux
    python scripts/benchmark.py sweep           every command, method, feature, format and output, worst first
    python scripts/benchmark.py large           600-megapixel files in a 512 MB budget; needs 6 GB of disk
    python scripts/benchmark.py sweep -k glcm   only the rows whose name holds this text

The exit status is 1 if a target is missed or a job fails.
"""

import argparse
import sys
import tempfile
from pathlib import Path

from timing import caller_share, cores, large, objects, painting, real, sweep, targets, teaching
from timing.measure import Bench

SUITES = {
    "targets": [targets.run, teaching.run, painting.run, objects.run],
    "real": [real.run, objects.run_folder],
    "cores": [cores.run],
    "share": [caller_share.run],
    "sweep": [sweep.run],
    "large": [large.run],
}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("suite", nargs="?", choices=SUITES, default="targets")
    parser.add_argument("-k", default="", metavar="TEXT", help="only rows whose name holds TEXT")
    parser.add_argument("--inputs", type=Path, metavar="DIR", help="keep the generated inputs here, and reuse them")
    parser.add_argument("--pictures", type=Path, metavar="DIR", help="real, cores: take one from each DIR/*/images")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench((arguments.inputs or Path(scratch)).resolve(), Path(scratch), arguments.k, arguments.pictures)
        met = [run(bench) for run in SUITES[arguments.suite]]
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
