"""Images with a truth, and how far labels are from it."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

import segclust


@dataclass(frozen=True)
class Case:
    image: np.ndarray  # channels last, even if there is one
    truth: np.ndarray  # 0 is not scored
    mask: np.ndarray | None = None
    path: Path | None = None

    @property
    def count(self):
        return len(np.unique(self.truth[self.truth > 0]))

    def segment(self, **options):
        return segclust.segment(self.image, mask=self.mask, channel_axis=-1, **{"clusters": self.count} | options)

    def wrong(self, labels, match=True):
        """Percent of the pixels."""
        return 100 * (1 - segclust.score(labels, self.truth, ignore=[0], match=match)["accuracy"])

    def loss(self, labels, match=True):
        """100 x (1 - the classes' mean Dice score), so that a small class counts as much as a large one."""
        return 100 * (1 - float(np.mean(segclust.score(labels, self.truth, ignore=[0], match=match)["dice"])))


def beside(path, kind):
    """What another folder of its set holds for this image, or None."""
    found = next((path.parents[1] / kind).glob(f"{path.stem}.*"), None)
    return found and segclust.read(found).values


def cases_in(folder, truth="truth"):
    return [
        Case(np.atleast_3d(segclust.read(path).values), beside(path, truth), beside(path, "mask"), path)
        for path in sorted((folder / "images").iterdir())
    ]


def sets_in(data, truth="truth"):
    return {path.parent.name: cases_in(path.parent, truth) for path in sorted(data.glob(f"field/*/{truth}"))}


def relative(rows, peer=-1):
    """For each column, the geometric mean over the rows of its share of the peer's column."""
    table = np.array(rows)
    return np.exp(np.log(table / table[:, peer, None]).mean(0))
