"""What people do without segclust. Each takes a case and gives labels from 1."""

import numpy as np
from scipy import ndimage
from skimage import feature, filters, measure, restoration, segmentation
from sklearn.cluster import KMeans
from sklearn.ensemble import RandomForestClassifier
from sklearn.mixture import GaussianMixture

SAMPLE = 20_000


def scaled(case):
    low, high = np.percentile(_inside(case, case.image), [0.1, 99.9])
    return ((case.image - low) / (high - low)).astype(np.float32)


def blurred(image, sigma=1):
    return filters.gaussian(image, sigma, channel_axis=-1)


def otsu(case):
    grey = blurred(scaled(case)).mean(-1)
    return 1 + np.digitize(grey, filters.threshold_multiotsu(_inside(case, grey), case.count, 128))


def kmeans(case, image=None):
    return _clustered(case, blurred(scaled(case)) if image is None else image, KMeans(case.count, random_state=0))


def mixture(case):
    return _clustered(case, blurred(scaled(case)), GaussianMixture(case.count, random_state=0))


def median_kmeans(case):
    return kmeans(case, ndimage.median_filter(scaled(case), 3, axes=range(case.truth.ndim)))


def tv_kmeans(case):
    image = scaled(case)
    return kmeans(case, restoration.denoise_tv_chambolle(image, 1.5 * _noise(image), channel_axis=-1))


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
