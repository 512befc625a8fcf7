"""How much memory an input takes, worked out from its header before any of it is decoded."""

from dataclasses import dataclass
from math import ceil, prod
from typing import Any

from segclust.batch.opened import OpenedInput
from segclust.batch.outputs import ASSUMED_CLASSES, Outputs
from segclust.core.errors import SegclustError
from segclust.core.image import Image
from segclust.core.tiles import extent
from segclust.io import Source
from segclust.io.raster import SMALL, STREAMING_MEMORY
from segclust.segmentation.excerpt import pixel_budget
from segclust.segmentation.settings import Settings

PROGRAM = 100 << 20  # Python with the libraries loaded
FIT_BYTES, FIT_BYTES_PER_CHANNEL = 16, 8  # for each pixel of the excerpt
TEACHING, NETWORK = 150 << 20, 700 << 20  # whatever the size; the second is PyTorch with --features deep
SIMILARITY_BYTES = {2: 40, 3: 110}  # a pixel's weight for each neighbour, by the number of dimensions
WEIGHTED_NEIGHBOURS = ("variation", "distance", "similar", "each")
VOLUME_FACTOR = 2.3  # what a whole-image method takes for a voxel, over what it takes for a pixel
ALWAYS_FITS = max(STREAMING_MEMORY, 2 * SMALL)  # the most that a file takes if it is small, or streams


@dataclass(frozen=True)
class MemoryNeeds:
    """The memory that one input takes, in bytes, beside the program itself."""

    files: int  # held from start to end
    work: int  # the fit, or a method that takes the whole image as its one tile
    whole_files: int  # the part of `files` that grows with the image
    whole_method: int  # likewise, of `work`
    decoding: int  # the part of `files` that each process needs for itself

    @classmethod
    def of(cls, opened: OpenedInput, outputs: Outputs, settings: Settings) -> "MemoryNeeds":
        source, image, pixels = opened.source, opened.images[0], prod(extent(opened.box))
        companions = (
            *opened.masks[:1],
            *opened.references[:1],
            *opened.given_objects[:1],
            *(truth[0] for truth in opened.truths[:1]),
        )
        companions += tuple(other[0] for other in opened.also_measured)
        sources = [source, *map(_file_of, companions)]
        files = [each.memory for each in sources] + outputs.memories
        decoding = sum(max(each.memory - STREAMING_MEMORY, 0) for each in sources if each.streams) // 2
        own, per_channel, per_class = _whole_image_bytes(settings, image)
        if not settings.method.whole_image_bytes:  # the one fit of --levels 0 holds every time point
            pixels *= len(source.frames)
        method = pixels * (own + per_channel * image.channels + per_class * (settings.clusters or ASSUMED_CLASSES))
        fit = min(pixels, pixel_budget(image)) * (FIT_BYTES + FIT_BYTES_PER_CHANNEL * image.channels)
        fit = max(fit, TEACHING * settings.taught) + NETWORK * settings.deep
        whole_files = sum(size for size in files if size > ALWAYS_FITS)
        return cls(sum(files) + outputs.measuring_memory, max(fit, method), whole_files, method, decoding)

    @property
    def total(self) -> int:
        return PROGRAM + self.files + self.work

    def require(self, budget: int, settings: Settings) -> None:
        """Refuse what cannot be tiled and does not fit. What can be tiled just goes a tile at a time."""
        room = max(budget - PROGRAM, budget // 2)
        if self.whole_files + self.whole_method <= room:
            return
        figures = f"about {memory_text(self.total)} of memory, and the budget is {memory_text(budget)}"
        culprit, remedy = settings.algo, "use a method that works tile by tile, such as auto or kfcm_s2"
        if not settings.method.whole_image_bytes:
            culprit, remedy = "--levels 0", "leave out --levels"
        if self.whole_files <= room:
            raise SegclustError(f"{culprit} needs the whole image at once: {figures}. Raise --memory, or {remedy}.")
        method = f" and {remedy}" if self.whole_method else ""
        raise SegclustError(
            f"its files cannot be read and written tile by tile, so it takes {figures}. "
            f"Raise --memory, or save them as tiled TIFF{method}."
        )

    def for_tiles(self, budget: int) -> int:
        """The part of the budget that is left for tiles in flight."""
        return max(budget - PROGRAM - self.files - (0 if self.whole_method else self.work // 2), 1)


def _whole_image_bytes(settings: Settings, image: Image) -> tuple[int, int, int]:
    """The bytes for a pixel, for each of its channels and for each class, if the method holds the whole image."""
    method, dimensions = settings.method, len(image.shape)
    # The other figures are for a window of 3. Each further neighbour may take a weight, as it does under a mask.
    further = max(settings.with_defaults().get("window", 3) ** dimensions - 3**dimensions, 0)
    wider = 4 * further if method.neighbours in WEIGHTED_NEIGHBOURS else 0
    if method.whole_image_bytes:
        own, per_channel, per_class = method.whole_image_bytes
        factor = VOLUME_FACTOR if len(image.shape) == 3 else 1
        return (ceil(own * factor) + wider, ceil(per_channel * factor), ceil(per_class * factor))
    if not method.has_pyramid or settings.levels != 0 or _fits_on_histogram(settings, image):
        return 0, 0, 0
    weights = SIMILARITY_BYTES[len(image.shape)] if method.neighbours == "similar" else 0
    return 24 + weights + wider, 8, 4


def _fits_on_histogram(settings: Settings, image: Image) -> bool:
    as_stored = not (settings.features or settings.bias or settings.normalize)
    widest = settings.method.histogram_bytes
    return as_stored and image.channels == 1 and image.dtype.kind in "iu" and image.dtype.itemsize <= widest


def _file_of(image: Any) -> Source:
    return image if isinstance(image, Source) else _file_of(image.source)


def memory_text(size: int) -> str:
    """Format a size as --memory takes it, rounded up."""
    return f"{ceil(size / 2**20)}M" if size < 2**30 else f"{ceil(10 * size / 2**30) / 10:g}G"
