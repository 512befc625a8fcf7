"""calls.py EXPRESSION FILE REPEATS prints the best time of an expression on the file's `image`, after a warm-up.

Given a folder, it prints that of each file.
"""

import sys
import timeit
import warnings
from math import ceil
from pathlib import Path

import numpy as np
import peers

import segclust
from segclust.io import open_source

WARM_UP_SIDE = 128


def glcm(image):
    from segclust.features.texture.glcm import grey_levels, window_statistics

    return window_statistics(grey_levels(image / np.float32(255)))


def print_time(expression, path, repeats):
    warnings.simplefilter("ignore")
    source = open_source(path)
    image = np.array(source.frames[0].read_all().values)
    channels = {"channel_axis": -1} if source.channels > 1 else {"channel_axis": None}
    image = image if source.channels > 1 else image[..., 0]

    def segment(*arguments, **options):
        return segclust.segment(names["image"], *arguments, **options, **channels)

    names = {"segment": segment, "peers": peers, "glcm": glcm, "np": np}
    thumbnail = (slice(None, None, ceil(max(source.shape) / WARM_UP_SIDE)),) * len(source.shape)
    names["image"] = image[thumbnail].copy()
    eval(expression, names)  # loads whatever the expression imports
    names["image"] = image
    print(min(timeit.repeat(expression, globals=names, number=1, repeat=int(repeats))))


if __name__ == "__main__":
    expression, place, repeats = sys.argv[1:]
    for file in sorted(Path(place).iterdir()) if Path(place).is_dir() else [place]:
        print_time(expression, file, repeats)
