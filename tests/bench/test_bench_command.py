import csv
import json
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import tifffile
from click.testing import CliRunner
from PIL import Image
from skimage.filters import threshold_multiotsu
from skimage.metrics import peak_signal_noise_ratio
from sklearn import metrics
from sklearn.mixture import GaussianMixture

import segclust
from segclust.batch.locks import locked
from segclust.bench import folder
from segclust.bench.noise import parse_noise
from segclust.bench.parameter_grid import expand_grid
from segclust.bench.phantoms import disc
from segclust.bench.references import phantom
from segclust.bench.sweep import NoiseSweep
from segclust.cli import cli
from segclust.parallel.workers import Workers

SMALL = ("--noise", "gaussian:0.02", "--repeats", "1", "-j", "1", "-o", "out")
AS_IT_IS = ("--noise", "none", "-j", "1", "-o", "out")
CLEAN, TRUTH = disc()[0][..., 0], disc()[1]
OWN = """
import numpy as np

def cut(image, clusters, top=166):
    print("chatter")
    labels = 7 - np.digitize(image, [90, top])
    image[:] = 0
    return labels

def fussy(image, clusters):
    if (image == 255).mean() > 0.1:
        raise SystemExit("too salty")
    return cut(image, clusters)

def flat(image, clusters):
    return np.zeros(image.size)

def halves(image, clusters, mask=None):
    return image > (image if mask is None else image[mask]).mean()

def blind(image, clusters):
    return halves(image, clusters)

def needy(image, clusters, mask):
    return image > image[mask].mean()

def fuzzy(image, clusters, axis):
    weights = 1 / (1 + (image - np.array([205.0, 51, 128])[:, None, None]) ** 2)
    return np.moveaxis(weights / weights.sum(0), 0, axis)

def interrupted(image, clusters):
    if (image == 255).mean() > 0.1:
        raise KeyboardInterrupt
    return cut(image, clusters)
"""
DRAWING = {"draw_curves": folder.draw_curves, "draw_montage": folder.draw_montage}


@pytest.fixture(autouse=True)
def workplace(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Image.fromarray(CLEAN).save("scan.png")
    Image.fromarray(TRUTH).save("truth.png")
    Path("mine.py").write_text(OWN)
    for name in DRAWING:  # drawing is most of the time of a small sweep
        monkeypatch.setattr(folder, name, lambda *_: None)


@pytest.fixture
def with_pictures(workplace, monkeypatch):
    for name, draw in DRAWING.items():
        monkeypatch.setattr(folder, name, draw)


def bench(*arguments, status=0, small=SMALL):
    result = CliRunner().invoke(cli, ["bench", *small, *arguments])
    assert result.exit_code == status, result.output
    return result


def rows(out="out", name="results.csv"):
    with Path(out, name).open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def column(name, out="out"):
    return [row[name] for row in rows(out)]


def picture(path):
    return np.asarray(Image.open(path))


def test_a_sweep_writes_its_table_summary_and_pictures(with_pictures):
    Path("scan.png").rename("$a|b_{$.png")
    noises = ("--noise", "gaussian:0+saltpepper:0,0.3", "--repeats", "2")
    result = bench("$a|b_{$.png", "--truth", "truth.png", "-a", "FCM,ksnrfcm,mine.py:fussy", *noises, status=1)
    header = "image algo noise level repeat accuracy psnr_db entropy_bits iterations seconds"
    assert " ".join(list(rows()[0])[:10]) == header
    assert len(rows()) == 3 * 3 * 2
    assert [line.split()[0] for line in result.stdout.splitlines()[2:]] == ["ksnrfcm", "fcm", "mine.py:fussy"]
    assert "mine.py:fussy failed on 2 of 6 cases" in result.stderr
    assert "SystemExit: too salty (line 12)" in result.stderr
    assert column("status").count("failed") == 2

    summary = Path("out/summary.md").read_text(encoding="utf-8")
    sharp = [100 * float(row["accuracy"]) for row in rows()[:6] if row["algo"] == "ksnrfcm"]
    assert f"**{np.mean(sharp):.2f}** ± {np.std(sharp, ddof=1):.2f}" in summary
    assert "ksnrfcm †" in summary
    assert r"| \$a\|b" in summary
    assert all(picture(f"out/{name}.png").std() > 10 for name in ("curves", "montage"))
    assert all(b"/MediaBox [ 0 0 252 " in Path(f"out/{name}.pdf").read_bytes() for name in ("curves", "montage"))


def test_the_figures_are_those_of_the_kept_files():
    bench("scan.png", "--truth", "truth.png", "-a", "kfcm_s2", "--keep", "--seed", "4")
    (row,), draw = rows(), "out/kept/scan/gaussian_0.02_repeat1"
    again = segclust.segment(picture(f"{draw}/noisy.png"), 3, "kfcm_s2", levels=0, seed=4)
    np.testing.assert_array_equal(picture(f"{draw}/kfcm_s2_labels.png"), again.labels)
    np.testing.assert_array_equal(picture("out/kept/scan/truth.png"), TRUTH)
    assert float(row["accuracy"]) == pytest.approx(np.mean(again.labels == TRUTH))
    expected = peak_signal_noise_ratio(CLEAN.astype(float), again.centres[again.labels - 1, 0], data_range=255)
    assert float(row["psnr_db"]) == pytest.approx(expected)
    assert json.loads(row["parameters"]).items() >= {"levels": 0, "alpha": 3.8, "seed": 4}.items()
    assert (row["seed"], row["version"]) == ("4", segclust.__version__)


def test_a_draw_depends_on_the_seed_but_not_on_the_workers_or_the_rest_of_the_sweep():
    bench("--phantom", "disc", "-a", "fcm", "--repeats", "2")
    others = ("--noise", "gaussian:0.01", "-a", "mine.py:cut,fcm", "--phantom", "rings,disc", "--repeats", "2")
    bench(*others, "-j", "2", "-o", "more", status=1)  # `cut` fails on colour
    bench("--phantom", "disc", "-a", "fcm", "--repeats", "2", "--seed", "1", "-o", "reseeded")
    same = [row for row in rows("more") if (row["image"], row["algo"], row["level"]) == ("disc", "fcm", "0.02")]
    assert [row["psnr_db"] for row in same] == column("psnr_db")
    assert len({*column("psnr_db"), *column("psnr_db", "reseeded")}) == 4


def test_parameters_are_swept_or_set_for_one_method():
    lists = ("--alpha", "1,4", "--param", "KFCM-S2.sigma=150", "--param", "cut.top=150,180", "--param", "fcm.c=2")
    result = bench("--phantom", "disc", "-a", "fcm,kfcm_s2,mine.py:cut", *lists, "--beta", "0.5", "--json")
    lines = [json.loads(line) for line in result.stdout.splitlines()]
    variants = ["clusters=2", "alpha=1 sigma=150", "alpha=4 sigma=150", "top=150", "top=180"]
    assert [line["variant"] for line in lines] == variants
    assert [line["parameters"].get("alpha") for line in lines] == [None, 1, 4, None, None]
    assert [line["clusters"] for line in lines] == [2, 3, 3, 3, 3]
    assert len({line["accuracy"] for line in lines}) == 5
    assert "no method of this sweep uses beta" in result.stderr


def test_an_own_method_may_number_its_classes_freely_and_change_its_image():
    bench("--phantom", "disc", "-a", "mine.py:cut,fcm", "--noise", "gaussian:0")
    assert column("accuracy")[2:] == ["1.0", "1.0"]
    assert column("psnr_db")[2] == "inf"
    assert "| gaussian 0 | **60.00** | **60.00** |" in Path("out/summary.md").read_text(encoding="utf-8")


def test_the_documented_own_method_runs():
    page = (Path(__file__).parents[2] / "docs" / "bench.md").read_text(encoding="utf-8")
    Path("example.py").write_text(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1])
    bench("--phantom", "disc,rings", "-a", "example.py:segment", "--param", "segment.blur=1")
    assert min(map(float, column("accuracy"))) > 0.9


def test_without_a_truth_it_says_what_accuracy_means():
    assert "labels that fcm gives the clean image" in bench("scan.png", "-a", "fcm", "-c", "3").stdout
    assert "labels that fcm gives the clean image" in Path("out/summary.md").read_text(encoding="utf-8")
    bench("scan.png", "--truth", "truth.png", "-a", "fcm", "-o", "known")
    assert column("accuracy") == column("accuracy", "known")
    assert column("accuracy_against") == ["fcm of the clean image"]


def test_bit_depth_does_not_change_the_result():
    copies = {"deep": CLEAN.astype(np.uint16) * 257, "twelve": CLEAN.astype(np.uint16) * 16, "real": CLEAN / 255}
    for name, values in copies.items():
        tifffile.imwrite(f"{name}.tif", values)
    bench("scan.png", *(f"{name}.tif" for name in copies), "--truth", "truth.png", "-a", "fcm")
    assert np.ptp(np.array(column("accuracy"), float)) < 0.03
    assert np.ptp(np.array(column("psnr_db"), float)) < 0.5


def test_a_volume_with_missing_and_ignored_pixels():
    volume, truth = np.stack([CLEAN / 255] * 5).astype(np.float32), np.stack([TRUTH] * 5)
    volume[:, :10], truth[:, -10:] = np.nan, 9
    for name, values in (("volume", volume), ("known", truth)):
        tifffile.imwrite(f"{name}.tif", values, imagej=True, metadata={"axes": "ZYX"})
    bench("volume.tif", "--truth", "known.tif", "--ignore", "9", "-a", "kfcm_s2,mine.py:flat", "--keep", status=1)
    labels = tifffile.imread("out/kept/volume/gaussian_0.02_repeat1/kfcm_s2_labels.tif")
    assert float(column("accuracy")[0]) == pytest.approx(np.mean(labels[:, 10:-10] == truth[:, 10:-10]))
    assert float(column("psnr_db")[0]) > 25
    assert "shape (5 x 80 x 80)" in column("error")[1]


def test_a_different_sweep_is_replaced_only_with_force():
    first = ("scan.png", "--truth", "truth.png", "-a", "fcm,mine.py:cut")
    bench(*first, "--keep")
    bench(*first, "-j", "2")
    before = Path("out/results.csv").read_bytes()
    assert "different sweep (other seed)" in bench(*first, "--seed", "1", status=1).stderr
    Path("mine.py").write_text(OWN + "# edited")
    assert "other methods" in bench(*first, status=1).stderr
    Image.fromarray(CLEAN.T).save("scan.png")
    assert "other images" in bench(*first, status=1).stderr
    assert "input would be replaced" in bench("out/kept/scan/clean.png", "-c", "3", "--force", status=1).stderr
    assert Path("out/results.csv").read_bytes() == before

    Path("out/notes.txt").touch()
    bench(*first, "--force")
    assert sorted(path.name for path in Path("out").iterdir()) == [
        "notes.txt",
        "ranking.csv",
        "results.csv",
        "summary.md",
        "sweep.json",
        "table.tex",
    ]


def test_another_programs_results_are_not_overwritten():
    Path("out").mkdir()
    Path("out/results.csv").write_text("precious")
    bench("--phantom", "disc", status=1)
    assert Path("out/results.csv").read_text() == "precious"


def test_an_interrupted_sweep_keeps_its_finished_draws():
    result = bench("--phantom", "disc", "-a", "mine.py:interrupted", "--noise", "saltpepper:0.5", status=1)
    assert "stopped after 1 of 2 draws" in result.stderr
    assert [row["noise"] for row in rows(name="results_unfinished.csv")] == ["gaussian"]


def test_a_bad_image_does_not_lose_the_others():
    Image.fromarray(CLEAN[:50]).save("short.png")
    result = bench("short.png", "absent.png", "scan.png", "--truth", "truth.png", "-a", "fcm", status=1)
    assert re.search("80 x 80.*50 x 80", result.stderr)
    assert "absent.png: no such file" in result.stderr
    assert column("image") == ["scan"]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("--noise gaussian=0.1", "--noise gaussian:0.01,0.05"),
        ("-a fcmm", "Did you mean fcm?"),
        ("-a ssgc", "needs marks"),
        ("-a fcm,A=fcm", "each method once"),
        ("-a fcm,fcm=hcm", "each method once"),
        ("-a otsu -c auto", "cannot take -c auto"),
        ("--score f1", "Choose from: accuracy dice"),
        ("scan.png --noise none:1", "--noise none"),
        ("-a mine.py", "mine.py:segment"),
        ("-a mine.py:absent", "no function absent"),
        ("-a absent.py:cut", "no such file"),
        ("-m 2,1", "m cannot be 1"),
        ("-a fcm,mine.py:cut -c auto", "--param fcm.clusters=auto"),
        ("scan.png --ignore 0", "Add --truth"),
        ("-c 0", "cannot be 0"),
        ("-a fcm --param flicm.m=2", "flicm is not among the methods"),
        ("--phantom lena", "disc ellipses rings"),
        ("--truth truth.png", "Name the clean image"),
        ("--repeats 99999999", "more than 1,000,000"),
    ],
)
def test_wrong_usage_is_one_line_and_writes_nothing(arguments, cause):
    (line,) = bench(*arguments.split(), status=2).stderr.splitlines()
    assert cause in line
    assert not Path("out").exists()


def test_threads_of_one_worker_do_not_mix_up_an_own_methods_random_draws():
    Path("dice.py").write_text(
        "import time, numpy as np\n"
        "def roll(image, clusters):\n"
        "    time.sleep(0.02)\n"
        "    return np.random.randint(clusters, size=image.shape)\n"
    )
    sweep = NoiseSweep([phantom("disc")], parse_noise("gaussian"), expand_grid(["dice.py:roll"], {}), repeats=4)
    alone, together = ([trials[0].figures["accuracy"] for trials, _ in sweep.run(Workers(jobs))] for jobs in (1, 4))
    assert together == alone
    assert len(set(alone)) == 4


def test_an_own_method_gets_false_as_false_and_not_as_text():
    Path("switch.py").write_text("def cut(image, clusters, on): return image > (90 if on else 255)")
    bench("--phantom", "disc", "-a", "switch.py:cut", "--param", "cut.on=True,False,false,None")
    assert column("clusters") == ["2", "1", "1", "1"]


@pytest.mark.parametrize(
    ("returned", "named"),
    [("image, [1, 2]", "a tuple"), ("", "None"), ("image / 7", "fractions"), ("[image] * 3", "memberships that")],
)
def test_what_an_own_method_returned_in_place_of_labels_is_named(returned, named):
    Path("odd.py").write_text(f"def cut(image, clusters): return {returned}")
    assert f"it returned {named}" in bench("--phantom", "disc", "-a", "odd.py:cut", status=1).stderr


def test_a_program_that_an_own_method_starts_does_not_print_among_the_results(capfd):
    Path("wrap.py").write_text(
        "import os\ndef cut(image, clusters):\n    os.system('echo chatter')\n    return image > 90"
    )
    bench("--phantom", "disc", "-a", "wrap.py:cut", "--json")
    printed = capfd.readouterr()
    assert "chatter" in printed.err
    assert not printed.out


def test_an_own_method_is_warmed_up_like_the_others():
    Path("lazy.py").write_text("def cut(image, clusters):\n    print(image.shape)\n    return image > 90")
    printed = bench("--phantom", "disc", "-a", "lazy.py:cut", "--repeats", "2").stderr
    assert printed.splitlines()[:3] == ["(24, 24)", "(80, 80)", "(80, 80)"]


def test_a_sweep_whose_process_dies_keeps_its_finished_draws():
    Path("fatal.py").write_text(OWN.replace("raise KeyboardInterrupt", "import os; os._exit(9)"))
    sweep = ("--phantom", "disc", "-a", "fatal.py:interrupted", "--noise", "saltpepper:0.5")
    assert subprocess.run([sys.executable, "-m", "segclust", "bench", *SMALL, *sweep], check=False).returncode == 9
    assert [row["noise"] for row in rows(name="results_unfinished.csv")] == ["gaussian"]


def test_a_changed_method_does_not_go_by_its_published_name():
    result = bench("--phantom", "disc", "-a", "fcm,fcm_s2", "--alpha", "8", "-c", "3")
    assert column("variant") == ["", "alpha=8"]
    assert "fcm_s2 alpha=8" in result.stdout
    assert "| fcm_s2 |" not in Path("out/summary.md").read_text(encoding="utf-8")


def test_a_truth_of_many_values_needs_a_count():
    Image.fromarray(TRUTH * 80).resize((40, 40)).resize((80, 80)).save("smooth.png")
    assert "with -c" in bench("scan.png", "--truth", "smooth.png", "-a", "fcm", status=1).stderr
    assert "each counts as a class" in bench("scan.png", "--truth", "smooth.png", "-a", "fcm", "-c", "3").stderr
    assert "Warning" not in bench("scan.png", "--truth", "truth.png", "-a", "fcm", "--force").stderr


def test_a_swept_parameter_is_named_first():
    assert expand_grid(["fcm_s2"], {"m": [3], "alpha": [1, 2]})[0].label == "fcm_s2 alpha=1 m=3"


def test_a_folder_that_another_sweep_holds_is_refused_even_with_force():
    with locked(Path("out", folder.LOCK)):
        assert "another sweep is running" in bench("--phantom", "disc", "--force", status=1).stderr
        assert not Path("out/sweep.json").exists()


def test_a_mask_reaches_an_own_method_or_is_made_up_for():
    truth = np.pad(np.random.default_rng(0).integers(1, 3, (8, 8), np.uint8).repeat(5, 0).repeat(5, 1), 20)
    Image.fromarray(np.array([0, 170, 220], np.uint8)[truth]).save("scan.png")
    Image.fromarray(truth).save("truth.png")
    given = ("scan.png", "--truth", "truth.png", "-a", "mine.py:halves,mine.py:needy,mine.py:blind,otsu")
    result = bench(*given, "--mask", "truth.png", small=AS_IT_IS)
    assert column("accuracy") == ["1.0"] * 4
    assert re.findall(r"(\w+), on 1 draw.*takes no mask", result.stderr) == ["blind"]
    assert "Warning" not in bench(*given, "--force", small=AS_IT_IS).stderr


@pytest.mark.parametrize("gap", [np.nan, 0])
def test_pixels_of_unknown_truth_are_neither_a_class_nor_scored(gap):
    truth = np.where(np.arange(80) % 3, gap, TRUTH).astype(np.float32)
    tifffile.imwrite("gaps.tif", truth, extratags=[] if np.isnan(gap) else [(42113, "s", 0, str(gap))])
    bench("scan.png", "--truth", "gaps.tif", "-a", "fcm", "--keep", small=AS_IT_IS)
    assert (column("clusters"), column("accuracy")) == (["3"], ["1.0"])
    assert np.isnan(tifffile.imread("out/kept/scan/truth.tif")[:, 1]).all()


def test_the_baselines_are_their_libraries_on_the_image_as_it_is():
    image = np.clip(np.random.default_rng(0).normal(CLEAN, 25), 0, 255).astype(np.uint8)
    Image.fromarray(image).save("scan.png")
    bench("scan.png", "--truth", "truth.png", "-a", "otsu,GMM,hcm", "--keep", small=AS_IT_IS)
    (otsu, gmm, hcm), kept = rows(), "out/kept/scan/none_0_repeat1"
    np.testing.assert_array_equal(picture(f"{kept}/noisy.png"), image)
    labels = 1 + np.digitize(image, threshold_multiotsu(image), right=True)
    np.testing.assert_array_equal(picture(f"{kept}/otsu_labels.png"), labels)
    assert float(otsu["dice"]) == pytest.approx(metrics.f1_score(TRUTH.ravel(), labels.ravel(), average="macro"))
    assert float(otsu["pri"]) == pytest.approx(metrics.rand_score(TRUTH.ravel(), labels.ravel()))
    assert otsu["partition_coefficient"] == otsu["xie_beni"] == hcm["partition_entropy_bits"] == ""
    points = image.reshape(-1, 1) / 255
    chances = GaussianMixture(3, random_state=0).fit(points).predict_proba(points)
    assert float(gmm["partition_coefficient"]) == pytest.approx(np.square(chances).sum(1).mean())


def test_memberships_give_the_labels_and_the_fuzzy_indices():
    bench("--phantom", "disc", "-a", "Ours=mine.py:fuzzy", "--param", "ours.axis=0,-1", "--keep")
    x = picture("out/kept/disc/gaussian_0.02_repeat1/noisy.png").ravel()
    weights = 1 / (1 + (x - np.array([[51.0], [128], [205]])) ** 2)
    u = weights / weights.sum(0)
    centres = (u**2 * x).sum(1) / (u**2).sum(1)
    expected = {
        "accuracy": np.mean(u.argmax(0) + 1 == TRUTH.ravel()),
        "partition_coefficient": (u**2).sum(0).mean(),
        "partition_entropy_bits": -(u * np.log2(u)).sum(0).mean(),
        "xie_beni": (u**2 * (x - centres[:, None]) ** 2).sum(0).mean() / np.diff(centres).min() ** 2,
    }
    assert [{name: float(row[name]) for name in expected} for row in rows()] == [pytest.approx(expected)] * 2
    assert "| Ours axis=0 | Ours axis=-1 |" in Path("out/summary.md").read_text(encoding="utf-8")


def test_with_neither_truth_nor_noise_nothing_is_scored_against_itself():
    bench("scan.png", "-a", "fcm,otsu", "-c", "2", small=AS_IT_IS)
    assert column("accuracy") == column("dice") == ["", ""]
    assert [(row["score"], bool(row["mean"])) for row in rows(name="ranking.csv")] == [
        ("xie_beni", True),
        ("xie_beni", False),
    ]
    assert "needs a truth" in bench("scan.png", "--score", "dice", small=AS_IT_IS, status=2).stderr
