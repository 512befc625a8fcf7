"""Models of flat classes under noise, which can take the place of a candidate's blur and do far better."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from segclust.core.classwise import largest
from segclust.core.image import Array
from segclust.features.steps import Clip, Linear, Step, run_steps
from segclust.segmentation.methods.auto.noise_models.evidence import describe_noise
from segclust.segmentation.methods.auto.noise_models.graded import fit_graded
from segclust.segmentation.methods.auto.noise_models.patches import Patches
from segclust.segmentation.methods.auto.noise_models.points import Start, at, medians, residuals, robust_sigma
from segclust.segmentation.methods.auto.noise_models.sharp import fit_sharp
from segclust.segmentation.methods.auto.partition import Partition
from segclust.segmentation.methods.auto.views import OWN_CHANNELS, VIEWS
from segclust.segmentation.steps.denoising import Median

POINTS = 2**15
GLANCE = 0.2  # of the patches are enough to choose a model
WILD = 3  # standard deviations of the noise, by which an impulse differs from its neighbours' median
BLURS = (0.6, 4.0)  # the range of the blur that a fit starts from


@dataclass(frozen=True)
class NoiseModel:
    name: str  # in reports
    title: str
    fit: Callable[[Patches, Start, Array], list[Step]]  # the array is each plane's usual range
    takes_impulses: bool = True


def _graded(patches: Patches, start: Start, ranges: Array) -> list[Step]:
    return [Clip(ranges), *fit_graded(replace(patches, planes=Clip(ranges)(patches.planes)), start)]


NOISE_MODELS = (
    NoiseModel("sharp", "as flat regions with sharp borders under noise", fit_sharp),
    NoiseModel("graded", "as flat regions with blurred borders under noise", _graded, takes_impulses=False),
)


def noise_descriptors(partition: Partition) -> Array:
    patches, start, _ = _started(partition, GLANCE)
    return describe_noise(patches, start)


def fit_noise_model(model: NoiseModel, partition: Partition) -> list[Step]:
    """The steps that replace those of `partition`, whose classes are where the fit starts."""
    patches, start, first = _started(partition, 1)
    positions = patches.some(POINTS)
    median = next((step for step in partition.plane.steps if isinstance(step, Median)), None)
    if median and not model.takes_impulses:
        deviations = residuals(at(patches.planes, positions), start.centres, start.classes.take(positions))
        first.append(Median(median.window, WILD * robust_sigma(deviations)))
        patches = replace(patches, planes=first[-1](patches.planes, patches.valid))
    ranges = _usual_ranges(at(patches.planes, positions), start.centres)
    return [partition.sample.clip, *first, *model.fit(patches, start, ranges)]


def _started(partition: Partition, share: float) -> tuple[Patches, Start, list[Step]]:
    """That share of the usual patches, their classes, and the steps that have mixed their channels."""
    plane, patches = partition.plane, Patches.of(partition.sample, share)
    classes = largest(run_steps(partition.steps, patches.planes, patches.valid))
    # A few channels are not mixed, because clipping and impulses strike channel by channel.
    unmixed = len(patches.planes) <= OWN_CHANNELS and not VIEWS[plane.view].drops_lightness
    first: list[Step] = [] if unmixed else [step for step in plane.steps if isinstance(step, Linear)]
    patches = replace(patches, planes=run_steps(first, patches.planes, patches.valid))
    positions = patches.some(int(share * POINTS))
    fallback = np.nan_to_num(run_steps(first, partition.centres.T.astype("f4"), None).T)
    centres = medians(at(patches.planes, positions), classes.take(positions), fallback)
    return patches, Start(float(np.clip(plane.blur, *BLURS)), centres, classes), first


def _usual_ranges(points: Array, centres: Array) -> Array:
    """(planes, 2): wide enough for the bulk of the values and for the centres, but not for a few wild values."""
    usual = np.column_stack([np.sort(points)[:, [points.shape[1] // 50, -1 - points.shape[1] // 50]], centres.T])
    low, high = usual.min(1), usual.max(1)
    return np.column_stack([low, high]) + ((high - low).max() or 4) * np.array([-0.25, 0.25])
