"""calls.py EXPRESSION FILE REPEATS prints the best time of an expression on the file's `image`, after a warm-up."""

import sys
import timeit
import warnings

import numpy as np
import peers

import segclust
from segclust.io import open_source


def glcm(image):
    from segclust.features.texture.glcm import grey_levels, window_statistics

    return window_statistics(grey_levels(image / np.float32(255)))


def main(expression, path, repeats):
    warnings.simplefilter("ignore")
    source = open_source(path)
    image = np.array(source.frames[0].read_all().values)
    channels = {"channel_axis": -1} if source.channels > 1 else {"channel_axis": None}
    image = image if source.channels > 1 else image[..., 0]

    def segment(*arguments, **options):
        return segclust.segment(names["image"], *arguments, **options, **channels)

    names = {"segment": segment, "peers": peers, "glcm": glcm, "np": np}
    names["image"] = image[(slice(96),) * len(source.shape)].copy()
    eval(expression, names)  # loads whatever the expression imports
    names["image"] = image
    print(min(timeit.repeat(expression, globals=names, number=1, repeat=int(repeats))))


if __name__ == "__main__":
    main(*sys.argv[1:])
