"""Format 3 of a model, field by field. docs/internals/model-format.md says what each means.

Every stored name is spelt out here, and none comes from a class. Once a format is released, a change to those names,
or to what a step does with its fields, needs a new format number and a migration.
"""

from segclust.core.image import MAX_CHANNELS
from segclust.core.number_text import METRES
from segclust.core.scale import Scale
from segclust.features.filter_bank import KINDS, Feature
from segclust.features.groups import CellGroup, PixelGroup, StepGroup
from segclust.features.local_contrast import OwnHeight, Ridges, Roughness
from segclust.features.mixer import ChannelMixer
from segclust.features.pretrained import NAME
from segclust.features.space import FeatureSpace
from segclust.features.steps import Blur, Clip, CoarseBlur, Linear, Log, TopHat
from segclust.features.table import names_in
from segclust.features.texture.voting import Voting
from segclust.segmentation.corrections.drift import Calibration
from segclust.segmentation.corrections.edge_levels import Levels
from segclust.segmentation.corrections.fill import FillRules
from segclust.segmentation.engine import Fit
from segclust.segmentation.legacy.steps import Despike, HalfHeight, LocalLevels, Static
from segclust.segmentation.methods.seeded.deep_planes import Deep
from segclust.segmentation.methods.seeded.resampling import Resolution
from segclust.segmentation.novelty import Prototypes
from segclust.segmentation.parameters import MAX_CLUSTERS
from segclust.segmentation.settings import Settings
from segclust.segmentation.steps.classifiers import Rimless, Vote
from segclust.segmentation.steps.denoising import Diffusion, Median, MixedFilter
from segclust.segmentation.steps.ensemble import Ensemble, GuidedFilter, Network
from segclust.segmentation.steps.likelihood import BINS, Likelihood
from segclust.segmentation.steps.lines import Lines
from segclust.segmentation.steps.markov import Markov
from segclust.segmentation.stored.fields import Apart, Attribute, Items, Maybe, Numbers, OneOf, Plain, Record, Tagged

FORMAT = 3
KIND = "segclust model"
WIDEST = 256  # pixels; bounds the halo, and so the memory that a model can ask for
HUGE = 1e308

NUMBER, POSITIVE, FLAG = Numbers(), Numbers(least=1e-30), OneOf((False, True))
SIGMA = Numbers(least=1e-6, most=WIDEST)


def _count(least: int, most: int, *shape: str) -> Numbers:
    return Numbers(*shape, least=least, most=most, whole=True)


def _shares(*shape: int | str) -> Numbers:
    return Numbers(*shape, least=0, most=1)


def _sigmas(*rows: int | str) -> Numbers:
    return Numbers(*rows, "axes", least=0, most=WIDEST)


def _in_file_units(*shape: int | str) -> Numbers:
    return Numbers(*shape, least=-HUGE, most=HUGE)


FACTORS = _count(1, 16, "axes")
NETWORK = Record(
    Network,
    centres=Numbers("seen"),
    units=Numbers("seen", least=1e-30),
    hidden=Record(Linear, matrix=Numbers("hidden", "seen"), offsets=Numbers("hidden")),
    output=Record(Linear, matrix=Numbers("out", "hidden"), offsets=Numbers("out")),
    share=Attribute("weight", Numbers(least=1e-30, most=1)),
    relative=FLAG,
)
STEPS = {
    "linear": Record(Linear, matrix=Numbers("out", "in"), offsets=Numbers("out")),
    "clip": Record(Clip, bounds=Numbers("in", 2)),
    "blur": Record(Blur, sigmas=_sigmas()),
    "log": Record(Log, zeros=Numbers("in"), floor=POSITIVE),
    "coarse_blur": Record(CoarseBlur, factors=FACTORS, sigmas=Numbers("axes", least=0, most=8)),
    "top_hat": Record(TopHat, bright=FLAG, factors=FACTORS, radius=_count(0, 16), sigma=Numbers(least=0, most=8)),
    "ridges": Record(Ridges, bright=FLAG, factors=FACTORS, sigmas=Numbers("axes", least=0, most=8)),
    "roughness": Record(Roughness, factors=FACTORS),
    "own_height": Record(
        OwnHeight,
        bright=FLAG,
        ground=NUMBER,
        floor=POSITIVE,
        factors=FACTORS,
        radius=_count(0, 16),
        sigma=Numbers(least=0, most=8),
    ),
    "despike": Record(Despike, ends=Numbers("in", 2), window=OneOf(range(3, 32, 2)), sigma=SIGMA),
    "median": Record(Median, window=OneOf((3, 5)), tolerances=Numbers("in", least=0)),
    "static": Record(Static, limit=POSITIVE, level=NUMBER, window=OneOf(range(3, 32, 2))),
    "half_height": Record(HalfHeight, ground=NUMBER, threshold=NUMBER, radius=_count(1, 32)),
    "mixed_filter": Record(MixedFilter, sigmas=_sigmas("blurs"), weights=Numbers("details")),
    "diffusion": Record(Diffusion, along=NUMBER, across=NUMBER, variance=POSITIVE, sigma=SIGMA),
    "rimless": Record(
        Rimless, levels=Numbers("out", "in"), variance=POSITIVE, steepest=Numbers("out", least=0), halo=_count(1, 16)
    ),
    "local_levels": Record(
        LocalLevels,
        levels=Numbers("out", "in"),
        variance=POSITIVE,
        reach=_count(0, WIDEST, "axes"),
        spreads=Numbers("out", least=1e-6),
        rounds=_count(1, 8),
        inertia=POSITIVE,
    ),
    "likelihood": Record(
        Likelihood,
        ends=Numbers("in", 2),
        clipped=_shares("in", 2),
        skewed=_shares("in"),
        means=Numbers("in", "out", least=0, most=BINS),
        sigmas=Numbers("in", "out", least=1e-3),
        piles=_shares("in", "out", 2),
        parts=_shares("in", 3),
        tail=POSITIVE,
        least=Numbers(least=1e-30, most=1),
    ),
    "markov": Record(
        Markov,
        sigmas=Numbers(2, "axes", least=1e-6, most=16),
        weights=Numbers("sweeps", 2, 3),
        specks=Numbers("in", least=1e-30),
        strides=_count(1, 8, "axes"),
        lines=Record(
            Lines,
            reach=_count(1, 8),
            surprise=POSITIVE,
            most_say=Attribute("most_evidence", POSITIVE),
            least_say=Attribute("least_evidence", NUMBER),
            odds=POSITIVE,
        ),
        blend=SIGMA,
        floor=POSITIVE,
    ),
    "vote": Record(Vote, weight=NUMBER, temperature=POSITIVE),
    "committee": Record(
        Ensemble,
        grids=_count(0, 16, "octaves", "axes"),
        features=Items(Record(Feature, plane=_count(0, 255), kind=OneOf(KINDS), octave=_count(0, 7)), 512),
        networks=Items(Apart(NETWORK), 8),
        smoothing=Maybe(Record(GuidedFilter, sigma=Numbers(least=0, most=8), edge=POSITIVE, share=_shares())),
        temperature=POSITIVE,
    ),
}

CELLS = Numbers(least=1e-6, most=16)
VOTING = Record(
    Voting, narrow=CELLS, first_guess=CELLS, neighbours=CELLS, sweeps=_count(0, 16), strongest=POSITIVE, coupling=NUMBER
)
GROUPS = {
    "pixels": Record(PixelGroup, name=OneOf(names_in("pixels")), gain=NUMBER),
    "steps": Record(StepGroup, name=OneOf(names_in("steps")), gain=NUMBER, steps=Items(Tagged("step", STEPS))),
    "cells": Record(
        CellGroup,
        name=OneOf(names_in("pixels", "cells")),
        gain=NUMBER,
        matrix=Numbers("out", "features"),
        offsets=Numbers("out"),
        shrink=OneOf((1, 2, 4)),
        voting=Maybe(VOTING),
        sigma=CELLS,
        overshoot=Numbers(least=0),
    ),
}

SPAN = Numbers(least=1e-308, most=HUGE)
OPTION = Plain(object)  # checked as if a user had typed it
SETTINGS = Record(
    Settings.parse,
    algo=OPTION,
    clusters=OPTION,
    features=OPTION,
    levels=OPTION,
    bias=FLAG,
    marks=FLAG,
    normalize=Maybe(FLAG),
    parameters=Plain(dict),
    channel=OPTION,
    nodata=OPTION,
    roi=OPTION,
)
IMAGE = Record(dict, channels=_count(1, MAX_CHANNELS), dimensions=OneOf((2, 3)))
FEATURES = Record(
    FeatureSpace,
    tones=Attribute(
        "mixer", Record(ChannelMixer, low=_in_file_units(), span=SPAN, mixtures=Numbers("mixtures", "channels"))
    ),
    groups=Items(Tagged("kind", GROUPS, chained=False)),
)
SCALE = Record(Scale, low=_in_file_units("planes"), span=SPAN, variance=Numbers(least=0))
FIT = Record(
    Fit,
    centres=Numbers("classes", "planes"),
    steps=Items(Tagged("step", STEPS)),
    state=Plain(dict),  # see STATES
    parameters=Plain(dict),  # checked as those that a user types are
    iterations=_count(0, 10**9),
    converged=FLAG,
    levels=Items(Plain(dict)),
    count=Maybe(Plain(dict)),
    notes=Maybe(Record(dict, reading=Plain(str), doubt=Maybe(_shares()), doubts=Items(Plain(str)))),
)
PROTOTYPES = Record(
    Prototypes,
    means=Numbers("taught planes"),
    spread=POSITIVE,
    grain=POSITIVE,
    centres=Numbers("prototypes", "traits"),
    distance=POSITIVE,
)
DEEP = Record(
    Deep,
    name=OneOf([NAME]),
    digest=Plain(str),
    colours=Numbers(3, "planes"),
    bounds=Maybe(Numbers(2)),
    side=_count(2, 64),
    components=Record(Linear, matrix=Numbers("deep", "tokens"), offsets=Numbers("deep")),
    span=_count(1, 64),
    margin=_count(0, 8),
)
TAUGHT_OBJECTS = Record(
    dict,
    way=OneOf(("evidence", "necks", "cores")),
    drop=FLAG,
    min_size=_count(0, 10**12),
    cores=Maybe(Record(dict, scale=SCALE, steps=Items(Tagged("step", STEPS)), core=_count(0, 3), deep=Maybe(DEEP))),
)
# What an engine that is not made of steps needs beside its centres and parameters.
STATES = {
    "seeded": Record(
        dict,
        held_out=Items(Maybe(_shares()), MAX_CLUSTERS),
        agreement=_shares(),
        marks=POSITIVE,
        adapts=FLAG,
        pixel_size=Maybe(Record(Resolution, sizes=Numbers("axes", least=1e-30), unit=Maybe(OneOf(METRES)))),
        deep=Maybe(DEEP),
        objects=Maybe(TAUGHT_OBJECTS),
        prototypes=PROTOTYPES,
        relative_prototypes=Maybe(PROTOTYPES),
    ),
    "cmeans.mrkfcm": Record(dict, coarse=Maybe(Numbers("classes", "planes"))),
    "cmeans.sffcm": Record(
        dict,
        colours=Numbers("classes", "planes"),
        wild=POSITIVE,
        radii=_count(1, 200),
        settled=_shares(),
        weakest=_shares(),
    ),
    "cmeans.flicm": Record(dict, passes=_count(1, 10_000), settled=_shares()),
}
INPUT = Record(dict, channel_names=Items(Plain(str), MAX_CHANNELS), crop=Maybe(Plain(str)))
CLASSES = Record(dict, labels=_count(1, 2**16 - 1, "classes"), centres=_in_file_units("classes", "channels"))
COLOUR = Numbers(3, least=0, most=255, whole=True)
EXPOSURE = _in_file_units(2, "channels")
FILL = Record(FillRules, bars=FLAG, shapes=FLAG, values=Items(_in_file_units("channels")), margin=_count(0, 4))
LEVELS = Record(
    Levels,
    means=_in_file_units("levels", "channels"),
    spreads=Numbers("levels", "channels", least=0, most=HUGE),
    noise=Numbers("levels", least=0, most=HUGE),
    ground=_in_file_units("channels"),
)
CALIBRATION = Record(Calibration, levels=LEVELS, follow=OneOf(("never", "moved", "always")))
