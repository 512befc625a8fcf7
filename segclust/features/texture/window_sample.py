"""The bounded sample of windows to which a feature space is fitted."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import islice
from math import ceil, prod

import numpy as np

from segclust.core.errors import SegclustError
from segclust.core.image import Array, Image, Window
from segclust.core.sampling import Part, spread, spread_windows
from segclust.features.texture.cells import CELL, Cells
from segclust.features.texture.descriptors import CellReader
from segclust.parallel.workers import Workers

MOST_IMAGES = 32
MOST_WINDOWS = 256
MOST_CELLS = 2**17
WHOLE_SIDE, SAMPLED_SIDE = 160, 56  # a window's largest side in cells, where all of an image is read and where part is
VALUES_A_WINDOW = 2**14
FEW_CHANNELS = 16
GAP = 8  # empty cells between windows on a sheet: more than any smoothing or comparison of cells reaches


def sample_values(images: Sequence[Image], workers: Workers) -> Array:
    """Valid pixels from all over the images, (n, channels)."""
    cell = CELL if images[0].channels <= FEW_CHANNELS else 1  # these windows are read with all their bands at once
    return np.concatenate(_sample(images, _values, cell, workers))


def sample_cells(images: Sequence[Image], reader: CellReader, workers: Workers) -> Cells:
    """The cells of windows from all over the images, one below another on a single sheet."""
    parts = _sample(images, partial(_cells, reader), reader.side, workers)
    tops = np.cumsum([0] + [len(part.weight) + GAP for part in parts])
    shape = (tops[-1] - GAP, max(part.weight.shape[1] for part in parts))
    sheet = Cells(np.zeros((len(parts[0].planes), *shape), np.float32), np.zeros(shape, np.float32))
    for top, part in zip(tops, parts, strict=False):
        place = slice(top, top + part.weight.shape[0]), slice(part.weight.shape[1])
        sheet.planes[:, *place], sheet.weight[place] = part.planes, part.weight
    return sheet


def _values(image: Image, windows: list[Window]) -> list[Array]:
    blocks = map(image.read, windows)
    found = (b.values.reshape(-1, image.channels) if b.valid is None else b.values[b.valid] for b in blocks)
    return [values[spread(len(values), max(VALUES_A_WINDOW // image.channels, 16))] for values in found if len(values)]


def _cells(reader: CellReader, image: Image, windows: list[Window]) -> list[Cells]:
    return [cells for window in windows for cells in reader.read(image, window)[0] if cells.weight.any()]


def _sample(
    images: Sequence[Image], read: Callable[[Image, list[Window]], list[Part]], cell: int, workers: Workers
) -> list[Part]:
    """What `read` makes of some flat windows of some images."""
    channels, share = images[0].channels, 1 / min(len(images), MOST_IMAGES)

    def parts_of(image: Image) -> list[Part]:
        cells = [ceil(size / cell) for size in image.shape[-2:]]
        whole = prod(image.shape[:-2]) * prod(cells) <= share * MOST_CELLS
        sides = [ceil(size / ceil(size / (WHOLE_SIDE if whole else SAMPLED_SIDE))) for size in cells]
        wanted = ceil(share * min(MOST_WINDOWS, MOST_CELLS / prod(sides)))
        pixels = (1, sides[0] * cell, sides[1] * cell)[-len(image.shape) :]
        return spread_windows(image, pixels, wanted, partial(read, image), workers.over(image).map)

    order = dict.fromkeys([*spread(len(images), MOST_IMAGES), *range(len(images))])  # the rest, if those are masked
    found = (parts_of(image) for index in order if (image := images[index]).channels == channels)
    if not (parts := [part for own in islice(filter(None, found), MOST_IMAGES) for part in own]):
        raise SegclustError("every pixel is masked, transparent or without a value. Check the mask and the file.")
    return parts
