"""What people do without segclust. Each takes a case and gives labels from 1."""

from functools import partial

import cv2
import numpy as np
from scipy import ndimage
from skimage import color, feature, filters, measure, restoration, segmentation
from sklearn.cluster import KMeans
from sklearn.ensemble import RandomForestClassifier
from sklearn.mixture import GaussianMixture

SAMPLE = 20_000


def scaled(case):
    low, high = np.percentile(_inside(case, case.image), [0.1, 99.9])
    return ((case.image - low) / (high - low)).astype(np.float32)


def blurred(image, sigma=1):
    return filters.gaussian(image, sigma, channel_axis=-1)


def kmeans(case, image=None):
    return _clustered(case, blurred(scaled(case)) if image is None else image, KMeans(case.count, random_state=0))


def mixture(case):
    return _clustered(case, blurred(scaled(case)), GaussianMixture(case.count, random_state=0))


def median_kmeans(case):
    return kmeans(case, ndimage.median_filter(scaled(case), 3, axes=range(case.truth.ndim)))


def tv_kmeans(case):
    image = scaled(case)
    return kmeans(case, restoration.denoise_tv_chambolle(image, 1.5 * _noise(image), channel_axis=-1))


def _by_rule(case, plane, rule=filters.threshold_otsu):
    """None if the rule gives only two classes, and more are wanted."""
    values = _inside(case, plane)
    values = values[:: 1 + len(values) // (5 * SAMPLE)]
    if case.count > 2:
        is_otsu = rule is filters.threshold_otsu
        return 1 + np.digitize(plane, filters.threshold_multiotsu(values, case.count, 64)) if is_otsu else None
    return 1 + (plane > rule(values))


def recipes(case):
    """By name, the labels of what is usual in some field, or None where that does not apply to this image."""
    image = scaled(case)
    grey = image.mean(-1)
    smooth = cv2.GaussianBlur(grey, (0, 0), 1)
    rules = {"Li": partial(filters.threshold_li, tolerance=1e-3), "triangle": filters.threshold_triangle}
    found = {name: _by_rule(case, smooth, rule) for name, rule in (rules | {"Yen": filters.threshold_yen}).items()}
    planes = {
        "Otsu": smooth,
        "logarithm, median": cv2.medianBlur(np.log(grey.clip(0) + 0.01), 5),
        "flat field": smooth - cv2.blur(cv2.blur(grey, side := (max(grey.shape) // 8,) * 2), side),
        "white top-hat": cv2.morphologyEx(smooth, cv2.MORPH_TOPHAT, np.ones((15, 15))),
        "black top-hat": cv2.morphologyEx(smooth, cv2.MORPH_BLACKHAT, np.ones((15, 15))),
    }
    found |= {"k-means": kmeans(case, image), "wide blur, k-means": kmeans(case, blurred(image, 3))}
    found |= {"Gaussian mixture": mixture(case)}
    found["total variation"] = kmeans(
        case, restoration.denoise_tv_chambolle(image, 0.2, max_num_iter=60, channel_axis=-1)
    )
    if case.count == 2:
        found["Sauvola"] = 1 + (grey > filters.threshold_sauvola(grey, 51, r=0.5))
    if image.shape[-1] == 3:
        lab = blurred(color.rgb2lab(case.image))
        found |= {"Lab k-means": kmeans(case, lab), "ab k-means": kmeans(case, lab[..., 1:])}
        colours = {"excess green": case.image @ [-1.0, 2, -1], "haematoxylin": color.rgb2hed(case.image)[..., 0]}
        colours["saturation"] = color.rgb2hsv(case.image)[..., 1]
        planes |= {name: cv2.GaussianBlur(plane, (0, 0), 1.5) for name, plane in colours.items()}
    return found | {name: _by_rule(case, plane) for name, plane in planes.items()}


def non_local_kmeans(case):
    image = scaled(case)
    quiet = restoration.denoise_nl_means(image, 5, 6, 0.6 * _noise(image), sigma=_noise(image), channel_axis=-1)
    return kmeans(case, quiet.reshape(image.shape))


def forest(lessons):
    """ilastik's recipe, from (case, marks) pairs. Gives a function of a case."""

    def bank(case):
        planes = feature.multiscale_basic_features(case.image.astype(np.float32), sigma_max=16, channel_axis=-1)
        return planes.reshape(case.truth.size, -1)

    trees = RandomForestClassifier(100, random_state=0, n_jobs=-1).fit(
        np.vstack([bank(case)[marks.ravel() > 0] for case, marks in lessons]),
        np.hstack([marks[marks > 0] for _, marks in lessons]),
    )
    return lambda case: trees.classes_[
        blurred(trees.predict_proba(bank(case)).reshape(*case.truth.shape, -1)).argmax(-1)
    ]


def watershed(case, bright, threshold, distance):
    grey = blurred(scaled(case)).mean(-1)
    inside = ndimage.binary_fill_holes((grey > threshold(grey)) == bright)
    depth, seeds = filters.gaussian(ndimage.distance_transform_edt(inside)), np.zeros_like(inside)
    seeds[tuple(feature.peak_local_max(depth, distance, exclude_border=False).T)] = True
    return segmentation.watershed(-depth, measure.label(seeds), mask=inside)


def _inside(case, image):
    return (
        image.reshape(case.truth.size, *image.shape[case.truth.ndim :]) if case.mask is None else image[case.mask > 0]
    )


def _noise(image):
    return max(restoration.estimate_sigma(image, True, channel_axis=-1), 1e-3)


def _clustered(case, image, model):
    points = _inside(case, image).astype(float)
    model.fit(points[:: 1 + len(points) // SAMPLE])
    return 1 + model.predict(image.reshape(case.truth.size, -1).astype(float)).reshape(case.truth.shape)
