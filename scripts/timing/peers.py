"""What a user would write without segclust. peers.py NAME FILE|FOLDER CLASSES OUT reads, clusters and writes."""

import sys
from pathlib import Path

import cv2
import numpy as np


def rows(image):
    return np.atleast_3d(image).reshape(image.shape[0] * image.shape[1], -1).astype(np.float32)


def faiss_kmeans(image, classes):
    import faiss

    pixels = rows(image)
    kmeans = faiss.Kmeans(pixels.shape[1], classes, niter=25)
    kmeans.train(pixels)
    return kmeans.index.search(pixels, 1)[1]


def sklearn_kmeans(image, classes):
    from sklearn.cluster import KMeans

    return KMeans(classes, random_state=0).fit(rows(image)).labels_


def opencv_kmeans(image, classes):
    stop = (cv2.TERM_CRITERIA_EPS | cv2.TERM_CRITERIA_MAX_ITER, 100, 0.2)
    return cv2.kmeans(rows(image), classes, None, stop, 1, cv2.KMEANS_PP_CENTERS)[1]


def skfuzzy_cmeans(image, classes):
    from skfuzzy import cmeans

    return cmeans(rows(image).T, classes, m=2, error=0.005, maxiter=100, seed=0)[1].argmax(axis=0)


def sampled_kmeans(features, classes):
    from sklearn.cluster import KMeans

    pixels = rows(features).astype(float)
    return KMeans(classes, n_init=3, random_state=0).fit(pixels[:: len(pixels) // 20000 | 1]).predict(pixels)


def tv_kmeans(image, classes):
    from skimage.restoration import denoise_tv_chambolle, estimate_sigma

    grey = image / 255
    return sampled_kmeans(denoise_tv_chambolle(grey, weight=1.5 * estimate_sigma(grey)), classes)


def gabor_kmeans(image, classes):
    """Log energies of four periods in four directions, and the local mean."""
    grey = image.astype(np.float32)

    def energy(period, angle):
        size = (2 * period + 1, 2 * period + 1)
        kernels = (
            cv2.getGaborKernel(size, 0.56 * period, angle, period, 1, phase, cv2.CV_32F) for phase in (0, np.pi / 2)
        )
        even, odd = (cv2.filter2D(grey, -1, kernel - kernel.mean()) for kernel in kernels)
        return np.log1p(cv2.GaussianBlur(np.hypot(even, odd), (0, 0), 10))

    energies = [energy(period, np.radians(angle)) for period in (3, 5, 9, 16) for angle in (0, 45, 90, 135)]
    stack = np.dstack([*energies, cv2.GaussianBlur(grey, (0, 0), 10)])
    return sampled_kmeans((stack - stack.mean(axis=(0, 1))) / stack.std(axis=(0, 1)), classes)


def felzenszwalb(image):
    from skimage.segmentation import felzenszwalb

    return felzenszwalb(image, scale=400, sigma=0.8, min_size=2000)


def strokes(shape):
    """A bar across the middle (1) and a frame near the edge (2)."""
    height, width = shape[:2]
    marks = np.zeros((height, width), np.uint8)
    cv2.line(marks, (2 * width // 5, height // 2), (3 * width // 5, height // 2), 1, 3)
    return cv2.rectangle(marks, (width // 20, height // 20), (19 * width // 20, 19 * height // 20), 2, 3)


def grabcut(image, marks):
    to_object, to_ground = (cv2.distanceTransform(np.uint8(marks != k), cv2.DIST_L2, 3) for k in (1, 2))
    state = np.where(to_object < to_ground, cv2.GC_PR_FGD, cv2.GC_PR_BGD).astype(np.uint8)
    state[marks == 1], state[marks == 2] = cv2.GC_FGD, cv2.GC_BGD
    return cv2.grabCut(image, state, None, None, None, 3, cv2.GC_INIT_WITH_MASK)[0]


def glcm_by_window(image, step, side=20):
    from skimage.feature import graycomatrix, graycoprops

    levels = image // 16
    for y in range(0, len(levels), step):
        for x in range(0, levels.shape[1], step):
            matrix = graycomatrix(levels[y : y + side, x : x + side], [1], np.arange(4) * np.pi / 4, 16, True, True)
            yield [graycoprops(matrix, name) for name in ("contrast", "ASM", "entropy", "correlation")]


def rand_index(image):
    from sklearn.metrics import adjusted_rand_score

    return adjusted_rand_score(image.ravel(), image[::-1].ravel())


if __name__ == "__main__":
    name, source, classes, out = sys.argv[1:]
    Path(out).mkdir()
    for path in sorted(Path(source).iterdir()) if Path(source).is_dir() else [Path(source)]:
        picture = cv2.imread(path, cv2.IMREAD_UNCHANGED)
        found = globals()[name](picture, int(classes))
        cv2.imwrite(Path(out, path.name), found.reshape(picture.shape[:2]).astype(np.uint8))
