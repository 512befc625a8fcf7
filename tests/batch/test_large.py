import socket
import sys
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
import tifffile

from segclust import segment
from segclust.batch import many
from segclust.io import output
from segclust.io.formats import tiff, tiff_encoding
from segclust.io.streaming import tiff_segments
from segclust.parallel import machine, processes
from segclust.parallel.workers import workers

only_linux = pytest.mark.skipif(sys.platform != "linux", reason="elsewhere, tiles go to threads")


@pytest.fixture
def mosaic():
    """Several tiles' worth, with a ragged edge."""
    rng = np.random.default_rng(0)
    values = np.kron(rng.integers(1, 4, (7, 11)) * 9000, np.ones((90, 100))) + rng.normal(0, 2500, (630, 1100))
    values = values.clip(0).astype(np.uint16)
    tifffile.imwrite("mosaic.tif", values, tile=(256, 256))
    return values


def test_labels_equal_those_in_memory_whatever_the_budget(run, mosaic):
    expected = segment(mosaic, 3)
    for options in ("--memory 1M -j 2", "--memory 4G -j 2"):
        (report,) = run(f"mosaic.tif -c 3 {options}")
        assert np.array_equal(tifffile.imread("out/mosaic_labels.tif"), expected.labels)
        assert report["psnr_db"] == expected.report["psnr_db"]
        assert bool(report["warnings"]) == ("1M" in options)


@pytest.mark.parametrize(
    ("options", "remedy"), [("-a flicm", "kfcm_s2"), ("-a fcm_s2 --levels 0", "leave out --levels")]
)
def test_what_cannot_be_tiled_is_refused_before_it_is_read(run, options, remedy):
    tifffile.imwrite("huge.tif", shape=(20000, 20000), dtype=np.float32)  # a sparse file
    run("missing.tif", status=1)  # so that the imports are not counted
    tracemalloc.start()
    (report,) = run(f"huge.tif -c 4 --memory 512M {options}", status=1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert all(part in report["error"] for part in ("G of memory", "512M", remedy))
    assert peak < 20e6


def test_a_large_file_among_small_ones_keeps_its_place(run, stripes, monkeypatch):
    monkeypatch.setattr(many, "LARGE", 2000)
    for name, rows in (("a", 24), ("b", 100), ("c", 24)):
        stripes(f"in/{name}.png", shape=(rows, 36))
    assert [report["shape"][0] for report in run("in -c 3 -j 2")] == [24, 100, 24]


@pytest.mark.parametrize(
    ("groups", "files"),
    [
        ("0::/pod/job", {"pod/memory.max": "1000", "pod/job/memory.max": "max", "pod/job/cpu.max": "50000 100000"}),
        (
            "4:memory:/unseen\n3:cpu,cpuacct:/unseen",
            {"memory/memory.limit_in_bytes": "1000", "cpu/cpu.cfs_quota_us": "100", "cpu/cpu.cfs_period_us": "100"},
        ),
    ],
)
def test_a_containers_limits_count(monkeypatch, groups, files):
    for name, text in {"own": groups, **files}.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text + "\n")
    monkeypatch.setattr(machine, "CGROUPS", Path())
    monkeypatch.setattr(machine, "OWN_CGROUPS", Path("own"))
    assert (machine.usable_memory(), machine.usable_cores()) == (1000, 1)


@pytest.fixture
def cluster():
    distributed = pytest.importorskip("distributed")
    options = {"n_workers": 2, "threads_per_worker": 1, "processes": False, "protocol": "tcp://"}
    with distributed.LocalCluster(host="127.0.0.1", dashboard_address=None, **options) as cluster:
        yield cluster


def tasks_done(cluster):
    return sum(worker.state.executed_count for worker in cluster.workers.values())


@pytest.mark.parametrize(("inputs", "least_tasks"), [("mosaic.tif", 6), ("in", 3)])
def test_a_cluster_gives_the_same_files(run, stripes, contents, mosaic, cluster, inputs, least_tasks):
    for number in range(3):
        stripes(f"in/{number}.png", seed=number)
    run(f"{inputs} -c 3 --save regions,segmented --objects 3")
    Path("out").rename("local")
    before = tasks_done(cluster)
    run(f"{inputs} -c 3 --save regions,segmented --objects 3 --scheduler {cluster.scheduler_address}")
    assert tasks_done(cluster) >= before + least_tasks
    assert len(contents("local")) == len(contents("out")) >= 3
    for name, data in contents("local").items():
        assert (
            name.endswith(("report.json", "/objects.csv", "summary.csv", ".html"))
            or data == Path("out", Path(name).name).read_bytes()
        )


def test_a_worker_that_is_lost_midway_loses_nothing(mosaic, cluster):
    from segclust.batch.call import Call
    from segclust.batch.request import Request
    from segclust.segmentation.settings import Settings

    def stop_a_worker(tiles, count):
        yield next(tiles)
        busiest = max(cluster.workers.values(), key=lambda worker: len(worker.data))
        cluster.sync(busiest.close)  # without handing over what it holds
        yield from tiles

    with workers(scheduler=cluster.scheduler_address) as team:
        ((_, report),) = Call(["mosaic.tif"], Request(Settings.parse("auto", 3), Path("out"))).run(team, stop_a_worker)
    assert len(cluster.scheduler.workers) == 1
    assert np.array_equal(tifffile.imread(report["outputs"]["labels"]), segment(mosaic, 3).labels)


def test_the_loss_of_the_last_worker_is_told_and_not_waited_on_for_ever(monkeypatch, cluster):
    with workers(scheduler=cluster.scheduler_address) as team:
        results = team.map(abs, range(50))
        next(results)
        for worker in cluster.workers.values():
            cluster.sync(worker.close)
        monkeypatch.setattr("segclust.parallel.dask_cluster.PATIENCE", 0.05)
        monkeypatch.setattr("segclust.parallel.dask_cluster.REPLACEMENT_TIME", 0)
        with pytest.warns(UserWarning, match="last worker is lost"), pytest.raises(ValueError, match="--resume"):
            list(results)


def test_an_unreachable_scheduler_or_a_missing_extra_gets_one_line(segclust, stripes, monkeypatch):
    pytest.importorskip("distributed")
    stripes("a.png")
    monkeypatch.setattr("segclust.parallel.dask_cluster.PATIENCE", 0.2)
    with socket.socket() as reserved:  # bound but not listening, so nothing else can be there
        reserved.bind(("127.0.0.1", 0))
        command = f"run a.png --scheduler tcp://127.0.0.1:{reserved.getsockname()[1]}"
        (line,) = segclust(command, status=1).stderr.splitlines()
        assert "no Dask scheduler answers" in line
        monkeypatch.setitem(sys.modules, "distributed", None)
        (line,) = segclust(command, status=1).stderr.splitlines()
        assert ".[dask]" in line


@pytest.mark.parametrize(("algo", "status"), [("fcm", 0), ("fcm_s2", 1)])
def test_levels_0_is_not_refused_where_a_histogram_serves(run, mosaic, algo, status):
    run(f"mosaic.tif -c 3 --levels 0 --memory 20M -a {algo}", status)


@pytest.mark.parametrize(
    ("options", "status"),
    [("-a frfcm --axes TYX", 0), ("-a frfcm --axes ZYX", 1), ("-a fcm_s2 --levels 0 --axes TYX --memory 2M", 1)],
)
def test_depth_and_time_count_towards_the_budget(run, options, status):
    np.save("a.npy", np.random.default_rng(0).random((8, 64, 64), np.float32))
    (report,) = run(f"a.npy -c 2 --memory 10M {options}", status)
    assert ("needs the whole image" in report.get("error", "")) == bool(status)


@pytest.mark.parametrize(("window", "status"), [(3, 0), (31, 1)])
def test_a_wide_window_counts_towards_the_budget(run, stripes, window, status):
    stripes("a.png", shape=(64, 64))
    run(f"a.png -a kwflicm -c 3 --window {window} --memory 10M", status)


@pytest.fixture
def forking(monkeypatch):
    """Treat small files as huge ones are treated. Gives the number of times that processes were started."""
    for module in (tiff, output):
        monkeypatch.setattr(module, "SMALL", 0)
    monkeypatch.setattr(tiff_segments, "CHUNK", 50_000)
    monkeypatch.setattr(tiff_encoding, "TILE", 128)
    for name in ("FORKED_VALUES", "WORTH_FORKING", "RUN_SECONDS"):
        monkeypatch.setattr(f"segclust.parallel.workers.{name}", 0)
    pools, real = [], processes.map_in_processes
    monkeypatch.setattr(processes, "map_in_processes", lambda *given: pools.append(given[2]) or real(*given))
    return pools


@only_linux
@pytest.mark.parametrize(
    ("storage", "options"),
    [
        ({"compression": "zlib", "rowsperstrip": 7}, "--save memberships,regions --objects 3"),
        ({"tile": (64, 64), "extratags": [(33550, "d", 3, (2, 2, 0)), (33922, "d", 6, (0,) * 6)]}, "--crop 9:,20:"),
    ],
)
def test_processes_give_the_files_that_one_core_gives(run, mosaic, contents, forking, storage, options):
    tifffile.imwrite("mosaic.tif", mosaic, **storage)
    (alone,) = run(f"mosaic.tif -c 3 {options}")
    Path("out").rename("alone")
    assert not forking
    (shared,) = run(f"mosaic.tif -c 3 {options} -j 3")
    assert set(forking) <= {2, 3} and len(forking) > 1
    assert alone | {"seconds": 0} == shared | {"seconds": 0}
    assert len(contents("alone")) == len(contents("out")) >= 3
    for name, data in contents("alone").items():
        assert name.endswith("report.json") or data == Path("out", Path(name).name).read_bytes()


@only_linux
def test_the_time_points_of_a_long_series_go_to_processes(run, mosaic, contents, forking, monkeypatch):
    monkeypatch.setattr("segclust.parallel.workers.FORKED_VALUES", mosaic.size)
    np.save("series.npy", mosaic.reshape(7, 90, -1) // np.arange(4, 11, dtype=np.uint16)[:, None, None])
    reports = [run(f"series.npy --axes TYX -c 3 --shared --normalize -o {jobs} -j {jobs}")[0] for jobs in (1, 2)]
    assert forking == [2]
    assert reports[0]["classes"] == reports[1]["classes"] and reports[0]["drift"] == reports[1]["drift"]
    assert len(contents("1")) == len(contents("2")) >= 4
    for name, data in contents("1").items():
        assert name.endswith("report.json") or data == Path("2", Path(name).name).read_bytes()


@only_linux
def test_processes_read_a_zarr_store_whose_threads_have_started(run, mosaic, forking, monkeypatch):
    zarr = pytest.importorskip("zarr")
    monkeypatch.setattr("segclust.io.microscopy.chunked.SMALL", 0)
    monkeypatch.setattr("segclust.io.microscopy.ome_zarr.CHUNK", 1)
    group = zarr.open_group("a.zarr", mode="w", zarr_format=2)
    group.create_array("0", data=mosaic, chunks=(128, 128))
    group.attrs["multiscales"] = [{"axes": ["y", "x"], "datasets": [{"path": "0"}]}]
    run("mosaic.tif -a fcm -c 3 --save-model model.json -o first")
    (report,) = run("a.zarr --model model.json -j 2")
    assert forking
    assert np.array_equal(tifffile.imread(report["outputs"]["labels"]), tifffile.imread("first/mosaic_labels.tif"))


@only_linux
def test_the_budget_counts_every_process(run, mosaic, forking, monkeypatch):
    monkeypatch.setattr("os.cpu_count", lambda: 16)
    run("mosaic.tif -c 3 -j 16 --memory 512M")
    assert max(forking) == 3  # of 130 MB each, beside the program


@only_linux
def test_damage_that_a_worker_meets_gets_one_line_and_leaves_nothing(run, mosaic, forking):
    run("mosaic.tif -a fcm_s2 -c 3 --save-model model.json -o first")  # which reads nothing before the workers do
    tifffile.imwrite("mosaic.tif", mosaic, compression="zlib", tile=(64, 64))
    with Path("mosaic.tif").open("r+b") as file:
        file.seek(-300, 2)
        file.write(bytes(300))
    (report,) = run("mosaic.tif --model model.json -j 2", status=1)
    assert forking and "damaged" in report["error"]
    assert not list(Path("out").iterdir())
