"""Labels against a truth."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from segclust import io
from segclust.api.image_data import ImageData, file_behind
from segclust.api.wording import public
from segclust.core.errors import SegclustError
from segclust.core.image import Array, both
from segclust.io.text import plain
from segclust.segmentation.arrays import snapshot, zero_where_hidden


@public
def score(
    labels: Any, truth: Any, *, ignore: int | Iterable[int] = (), match: bool = True, zero_is_class: bool = False
) -> dict[str, Any]:
    """Compare labels with a truth, as `segclust score --json` does.

    Parameters
    ----------
    labels : array of whole numbers, what `read` returns, or a file
        Pixels labelled 0 are left out and counted, unless `zero_is_class`.
    truth : likewise, of the same shape
        Every value is a class; NaN and masked pixels are left out. One more axis in front holds several people's
        truths, over which the scores are averaged.
    ignore : values of the truth to leave out
    match : bool
        Pair labels with classes in the best way. With False a label is right only if it equals the truth's value.

    Returns
    -------
    `accuracy`, `average_accuracy`, `kappa`, `ari`, `pri` and `covering` (1 is best), `vi` in bits (0 is best), `dice`,
    `precision` and `recall` for each of `truth_classes`, and the counts of pixels. `confusion` has a row for each of
    `truth_classes` and a column for each of `confusion_labels`, with the matched pairs on its diagonal.

    Examples
    --------
    >>> segclust.score([[1, 1, 2, 2]], [[5, 5, 5, 7]])["accuracy"]
    0.75
    """
    from segclust.scores.agreement import agreement
    from segclust.scores.contingency import Contingency

    path = file_behind(labels)
    found = io.read_labels(path) if path else _whole(zero_where_hidden(labels, "the labels"), "labels")
    values, known = _truth(truth)
    if values.ndim != found.ndim + 1:
        values, known = values[None], known[None]
    tables = [Contingency.count(found, *each) for each in zip(values, known, strict=True)]
    ignored = np.ravel(list(ignore) if isinstance(ignore, Iterable) else ignore).tolist()
    return plain(
        {"status": "ok"} | agreement(tables, ignore=ignored, match=match, unlabelled=None if zero_is_class else 0)
    )


def _truth(given: Any) -> tuple[Array, Array]:
    """Read a truth as whole-number classes, and a mask of the pixels where they are known."""
    if path := file_behind(given):
        from segclust.io.masks import Labels

        blocks = [Labels(frame).read_all() for frame in io.open_labels(path).frames]
        values = np.array([block.values[..., 0] for block in blocks])
        known = np.array([both(np.ones(block.shape, bool), block.valid) for block in blocks])
        return (values, known) if len(blocks) > 1 else (values[0], known[0])
    values, hidden = snapshot(given, "the truth")
    known = np.isfinite(values) if hidden is None else np.isfinite(values) & ~hidden
    if isinstance(given, ImageData) and given.mask is not None and not given.source.raster.painted:
        known &= given.mask
    return _whole(np.where(known, values, 0), "truth"), known


def _whole(values: Array, name: str) -> Array:
    if values.dtype.kind == "f" and not (np.isfinite(values).all() and np.array_equal(values, np.rint(values))):
        raise SegclustError(f"not every value of the {name} is a whole number. Give a class's number for each pixel.")
    return values.astype(np.int64) if values.dtype.kind in "fb" else values
