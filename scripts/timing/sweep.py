"""Everything that a user can ask for, on a small and a large input of odd size, worst first."""

import sys
from dataclasses import dataclass
from math import prod

from segclust.features.table import NAMES
from segclust.segmentation.methods.table import METHODS
from timing.measure import print_header, print_row

PICTURES = ("301x407", "1531x2053")
VOLUMES = ("23x67x79", "101x167x187")
CUBES = ("61x73", "331x409")


@dataclass(frozen=True)
class Case:
    name: str
    source: str  # with {} for the size
    options: str  # of `segclust run`, or a whole command if it holds the source
    call: str | None = None
    sizes: tuple[str, str] = PICTURES

    def command(self, size):
        text = self.options if self.source in self.options else f"run @{self.source} {self.options}"
        return text.replace("{}", size)


def _segment(name, source, algo="auto", clusters=4, sizes=PICTURES, **options):
    flags = "".join(f" --{key}" if value is True else f" --{key} {value}" for key, value in options.items())
    call = f"segment({clusters!r}, {algo!r}, **{options})"
    return Case(name, source, f"-a {algo} -c {clusters}{flags}", call, sizes)


def _cases():
    for algo, method in METHODS.items():
        if not method.marks:
            yield _segment(f"{algo}, RGB", "photo_{}.png", algo)
    for algo in ("auto", "ssgc", "ssgck"):
        call = f"segment(algo={algo!r}, marks=peers.strokes(image.shape))"
        yield Case(f"{algo} with marks, RGB", "photo_{}.png", f"-a {algo} --marks @marks_{{}}.png", call)
        yield Case(f"{algo} with marks, 200 bands", "cube_{}.tif", f"-a {algo} --marks @marks_{{}}.png", call, CUBES)
    for algo in ("auto", "kfcm_s2"):
        for kind, source in {"8-bit": "grey_{}.png", "16-bit": "deep_{}.png", "float": "float_{}.tif"}.items():
            yield _segment(f"{algo}, {kind} grey", source, algo)
        yield _segment(f"{algo}, 200 bands", "cube_{}.tif", algo, sizes=CUBES)
        yield _segment(f"{algo}, 3-D", "deep_{}.tif", algo, sizes=VOLUMES)
        yield _segment(f"{algo}, 20 classes", "photo_{}.png", algo, 20)
        yield _segment(f"{algo}, -c auto", "colour_{}.png", algo, "auto")
        yield _segment(f"{algo}, --bias", "grey_{}.png", algo, bias=True)
        masked = f"segment(4, {algo!r}, mask=np.indices(image.shape[:2]).sum(0) % 150 > 40)"
        yield Case(f"{algo}, masked", "photo_{}.png", f"-a {algo} -c 4 --mask @mask_{{}}.png", masked)
    yield _segment("kfcm_s2, --levels 0", "photo_{}.png", "kfcm_s2", levels=0)
    for feature in NAMES:
        yield _segment(f"--features {feature}", "photo_{}.png", features=feature)
    for suffix in ("jpg", "bmp", "gif", "webp", "ppm"):
        yield Case(f"format {suffix}", f"photo_{{}}.{suffix}", "-a fcm -c 4")
    for suffix in ("png", "tif", "hdr", "nii", "nii.gz", "dcm", "npy", "nrrd", "mrc", "jp2", "geo.tif", "zarr"):
        yield Case(f"format {suffix}, 16-bit", f"deep_{{}}.{suffix}", "-a fcm -c 4")
    for output in ("segmented", "memberships", "uncertainty", "regions", "polygons"):
        call = "segment(4, 'kfcm_s2').memberships" if output == "memberships" else None
        yield Case(f"--save {output}", "grey_{}.png", f"-a kfcm_s2 -c 4 --save {output}", call)
    yield Case("try", "photo_{}.png", "try @photo_{}.png -c 3")
    for source, sizes in (("coins_{}.png", PICTURES), ("deep_{}.tif", VOLUMES)):
        call = "segment(2).objects('bright').table"
        yield Case(f"--objects, {sizes[0].count('x') + 1}-D", source, "--objects bright", call, sizes)
    for flag, option in (("--ring 4", "ring=4"), ("--spots 1", "spots=1"), ("--diameter 30-70", "diameter='30-70'")):
        call = f"segment(2).objects('bright', {option}).table"
        yield Case(f"--objects {flag}", "coins_{}.png", f"--objects bright {flag}", call)
    yield Case(
        "--objects, 3-D balls", "balls_{}.tif", "--objects bright", "segment(2).objects('bright').table", VOLUMES
    )
    yield Case("--objects-from", "balls_{}.png", "--objects-from @numbers_{}.png")
    yield Case("--outlines", "balls_{}.png", "--outlines @outlines_{}.png --objects 2")
    yield Case("--roi disc", "dish_{}.png", "-c 2 --roi disc", "segment(2, roi='disc')")
    yield Case("--threshold", "grey_{}.png", "--threshold 100,150", "segment(threshold=[100, 150])")
    yield Case("--truth", "grey_{}.png", "-a kfcm_s2 -c 4 --truth @labels_{}.png")
    yield Case("score", "labels_{}.png", "score @labels_{}.png @mask_{}.png")
    yield Case("bench, one case", "grey_{}.png", "bench @grey_{}.png -c 4 -a kfcm_s2 --noise gaussian:0.01 --repeats 1")
    folders = ("3x301x407", "30x301x407")
    yield Case("folder, auto", "folder_{}", "-c 4", sizes=folders)
    yield Case("folder, --shared --normalize", "folder_{}", "-c 4 --shared --normalize", sizes=folders)
    yield Case("folder, --groups", "folder_{}", "-c 4 --groups @layout_{}.csv --by treatment", sizes=folders)
    yield Case("folder, with its page", "folder_{}", "-c 4 -a hcm", sizes=("100x64x64", "1000x64x64"))
    yield Case("styles", "library_{}", "styles @library_{} @photo_301x407.png", sizes=("30x224x224", "300x224x224"))
    for algo in ("fcm", "svc", "single"):
        name = f"cluster {algo} (per million cells)"
        yield Case(
            name,
            "table_{}.csv",
            f"cluster @table_{{}}.csv -a {algo}",
            sizes=("500x4", "40000x4" if algo == "single" else "100000x4"),
        )


def run(bench):
    rows, failed = [], False
    for case in filter(lambda case: bench.wants(case.name), _cases()):
        print(case.name, file=sys.stderr)
        try:
            commands = [bench.command(case.command(size)) for size in case.sizes]
            calls = [bench.call(case.call, case.source.format(size)) for size in case.sizes] if case.call else []
        except ChildProcessError as error:
            print(f"  failed: {error}", file=sys.stderr)
            failed = True
            continue
        megapixels = prod(map(int, case.sizes[1].split("x"))) / 1e6
        small, large = (f"{c.seconds:.2f}" for c in commands)
        in_python = [f"{c.seconds:.3f}" for c in calls] or ["", ""]
        rate, memory = commands[1].seconds / megapixels, commands[1].megabytes
        cells = small, large, *in_python, f"{rate:.2f}", f"{memory:.0f}", f"{memory / megapixels:.0f}"
        rows.append((rate, case.name, *cells))
    print_header("job", "command, small (s)", "large", "Python, small", "large", "s/MP", "peak MB", "MB/MP")
    for row in sorted(rows, reverse=True):
        print_row(*row[1:])
    return not failed
