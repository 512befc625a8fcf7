"""The bounded sample of windows to which a feature space is fitted."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import islice
from math import ceil, gcd, prod
from typing import TypeVar

import numpy as np

from segclust.core.errors import SegclustError
from segclust.core.image import Array, Image, Window
from segclust.core.sampling import GOLDEN, spread
from segclust.features.texture.cells import CELL, Cells
from segclust.features.texture.descriptors import CellReader
from segclust.parallel.workers import Workers

Part = TypeVar("Part")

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


def _values(image: Image, window: Window) -> Array | None:
    block = image.read(window)
    values = block.values.reshape(-1, image.channels) if block.valid is None else block.values[block.valid]
    return values[spread(len(values), max(VALUES_A_WINDOW // image.channels, 16))] if len(values) else None


def _cells(reader: CellReader, image: Image, window: Window) -> Cells | None:
    (cells,), _ = reader.read(image, window)
    return cells if cells.weight.any() else None


def _sample(
    images: Sequence[Image], read: Callable[[Image, Window], Part | None], cell: int, workers: Workers
) -> list[Part]:
    """What `read` makes of some windows of some images. It gives None for a window with no valid pixel."""
    channels, share = images[0].channels, 1 / min(len(images), MOST_IMAGES)
    alike = (image for index in _scattered(len(images)) if (image := images[index]).channels == channels)
    found = (_sample_one(image, partial(read, image), cell, share, workers) for image in alike)
    parts = [part for of_image in islice(filter(None, found), MOST_IMAGES) for part in of_image]
    if not parts:
        raise SegclustError("every pixel is masked, transparent or without a value. Check the mask and the file.")
    return parts


def _sample_one(
    image: Image, read: Callable[[Window], Part | None], cell: int, share: float, workers: Workers
) -> list[Part]:
    cells = [ceil(size / cell) for size in image.shape[-2:]]
    whole = prod(image.shape[:-2]) * prod(cells) <= share * MOST_CELLS
    sides = [ceil(size / ceil(size / (WHOLE_SIDE if whole else SAMPLED_SIDE))) for size in cells]
    steps = (*[1] * (len(image.shape) - 2), *(side * cell for side in sides))
    counts = [ceil(size / step) for size, step in zip(image.shape, steps, strict=True)]

    def read_nth(index: int) -> Part | None:
        corner = (np.array(np.unravel_index(index, counts)) * steps).tolist()
        return read(tuple(slice(a, min(a + n, size)) for a, n, size in zip(corner, steps, image.shape, strict=True)))

    wanted = ceil(share * min(MOST_WINDOWS, MOST_CELLS / prod(sides)))
    order = _scattered(prod(counts))
    parts: list[Part] = []
    while 2 * len(parts) <= wanted and (batch := sorted(islice(order, wanted))):  # again if most were masked
        parts += [part for part in workers.local.map(read_nth, batch) if part is not None]
    return parts


def _scattered(count: int) -> Iterator[int]:
    """range(count) in an order in which any first few are evenly spread."""
    stride = next(n for n in range(round(count * GOLDEN), 2 * count + 1) if gcd(n, count) == 1)
    return (index * stride % count for index in range(count))
