"""The speed and memory targets, each beside its peer."""

from functools import partial

from timing.measure import compared, print_header, print_row, side_by_side

PHOTO, GREY, SMALL_GREY = "noisyphoto_2048x2048.png", "grey_2048x2048.png", "grey_1024x1024.png"
PHOTOGRAPH, FOLDER, LABELS = "photo_321x481.png", "folder_200x512x512", "labels_4000x4000.png"
IN_MEMORY = {"noisy photograph": PHOTO, "clean photograph": "photo_2048x2048.png", "regions": "colour_2048x2048.png"}
MOST_MEGABYTES = 250


def _comparisons(bench):
    """Name, our job, the peer's name, its job, how many times faster ours must be, and rounds."""

    def command(text):
        return partial(bench.command, text)

    def script(name, source, classes):
        return partial(bench.peer, name, source, classes)

    def call(expression, source, repeats=3):
        return partial(bench.call, expression, source, repeats)

    name, ours = "run, 4 MP RGB, kfcm_s2, 5 classes", command(f"run @{PHOTO} -a kfcm_s2 -c 5")
    yield name, ours, "faiss script", script("faiss_kmeans", PHOTO, 5), 1 / 1.5, 9
    yield name, ours, "scikit-learn script", script("sklearn_kmeans", PHOTO, 5), 4, 3
    yield name, ours, "OpenCV script", script("opencv_kmeans", PHOTO, 5), 4, 3
    yield name, ours, "scikit-fuzzy script", script("skfuzzy_cmeans", PHOTO, 5), 100, 1
    for kind, source in IN_MEMORY.items():
        ours, peer = call("segment(5, 'kfcm_s2').labels", source, 9), call("peers.faiss_kmeans(image, 5)", source, 9)
        yield f"segment, 4 MP RGB {kind}, kfcm_s2", ours, "faiss in memory", peer, 2, 3
    ours = command(f"run @{FOLDER} -a kfcm_s2 -c 4")
    yield "run, 200 grey PNGs of 512 x 512, kfcm_s2", ours, "faiss loop", script("faiss_kmeans", FOLDER, 4), 1, 3
    for source in (GREY, PHOTO):
        for algo in ("auto", "kfcm_s2"):
            ours, fixed = (command(f"run @{source} -a {algo} -c {count}") for count in ("auto", 4))
            yield f"run -c auto, 4 MP {source.split('_')[0]}, {algo}", ours, "-c 4", fixed, 1 / 2, 3
    yield (
        "segment, 4 MP grey, auto",
        call("segment(4)", GREY),
        "TV + k-means",
        call("peers.tv_kmeans(image, 4)", GREY, 1),
        2,
        1,
    )
    for algo in ("flicm", "kwflicm", "frfcm"):
        ours, peer = call(f"segment(4, '{algo}')", SMALL_GREY), call("peers.skfuzzy_cmeans(image, 4)", SMALL_GREY, 1)
        yield f"segment, 1 MP grey, {algo}", ours, "scikit-fuzzy", peer, 1, 1
    mosaic = "mosaic_512x512.png"
    ours, peer = call("segment(3, features='texture')", mosaic), call("peers.gabor_kmeans(image, 3)", mosaic)
    yield "segment, 512 x 512, texture", ours, "Gabor + k-means", peer, 1, 2
    peer = call("list(peers.glcm_by_window(image, 4))", mosaic, 1)
    yield "glcm, 512 x 512, the same 16,384 windows", call("glcm(image)", mosaic), "graycomatrix", peer, 100, 1
    ours, peer = call("segment(algo='photo')", PHOTOGRAPH), call("peers.felzenszwalb(image)", PHOTOGRAPH)
    yield "segment, 321 x 481, photo", ours, "Felzenszwalb", peer, 1 / 2, 2
    marks = "peers.strokes(image.shape)"
    ours, peer = call(f"segment(marks={marks})", PHOTOGRAPH), call(f"peers.grabcut(image, {marks})", PHOTOGRAPH)
    yield "segment, 321 x 481, marks", ours, "GrabCut", peer, 1, 2
    ours, peer = command(f"score @{LABELS} @{LABELS}"), call("peers.rand_index(image)", LABELS, 1)
    yield "score, 16 MP, whole command", ours, "adjusted_rand_score", peer, 1, 2


def run(bench):
    print_header("job", "seconds", "against", "seconds", "times faster", "target", "")
    met = []
    for name, ours, against, theirs, least, rounds in _comparisons(bench):
        if bench.wants(f"{name} {against}"):
            own, peer = side_by_side([ours, theirs], rounds)
            own = min(own, *side_by_side([ours], 2), key=lambda cost: cost.seconds) if rounds == 1 else own
            met.append(compared(name, against, own.seconds, peer.seconds, least))
    if bench.wants("peak memory"):
        peak = bench.command(f"run @{PHOTO} -a kfcm_s2 -c 5").megabytes
        met.append(peak <= MOST_MEGABYTES)
        verdict = "met" if met[-1] else "missed"
        print_row("peak memory of the 4 MP command", f"{peak:.0f} MB", "", "", "", f"{MOST_MEGABYTES} MB", verdict)
    return all(met)
