"""GDAL tags the last of any four 8-bit bands as alpha unless told not to, be it near infrared."""

from typing import Any

import numpy as np
from tifffile import EXTRASAMPLE

from segclust.io.formats.tiff_geometry import affine

PROBES = 5  # strips or tiles, spread over the page
OPAQUE = 255


def alpha_is_a_band(page: Any) -> bool:
    """Whether a map's "alpha" is mostly in between, and varies. A true one is opaque wherever it is not clear."""
    suspect = page.samplesperpixel == 4 and page.dtype == np.uint8 and page.extrasamples == (EXTRASAMPLE.UNASSALPHA,)
    if not suspect or affine(page) is None:
        return False
    total = len(page.dataoffsets)
    each_plane = total // page.shaped[0]
    counts = np.zeros(OPAQUE + 1, int)
    for number in {total - 1 - each_plane * (2 * probe + 1) // (2 * PROBES) for probe in range(PROBES)}:
        if length := page.databytecounts[number]:
            page.parent.filehandle.seek(page.dataoffsets[number])
            samples = page.decode(page.parent.filehandle.read(length), number, jpegtables=page.jpegtables)[0]
            counts += np.bincount(samples[..., -1].ravel(), minlength=len(counts))
    between = counts[1:OPAQUE]
    return bool(between.sum() > counts[OPAQUE] and np.count_nonzero(between) > 1)
