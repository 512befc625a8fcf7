"""Silencing the formats' libraries while we call them, and no longer."""

import logging
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

# These warn or log about flaws that they work around, which real files are full of. What they cannot work around they
# raise, and that reaches the user as one line. Some attribute their warnings to the module that called them.
WARNING_MODULES = re.compile(r"PIL|mrcfile|pydicom|rasterio|tifffile|segclust\.io\.(formats|geo)")
LOGGERS = tuple(map(logging.getLogger, ("imagecodecs", "liffile", "nibabel.global", "tifffile")))


@contextmanager
def quiet_libraries() -> Iterator[None]:
    """Add a warning filter and a log filter, and take just those away again.

    `warnings.catch_warnings` puts back the whole list, so threads that overlap would leave a filter in it for good.
    """

    def drop(record: logging.LogRecord) -> bool:
        return False

    filters: Any = warnings.filters
    entry = ("ignore", None, Warning, WARNING_MODULES, 0)
    filters.insert(0, entry)
    for logger in LOGGERS:
        logger.addFilter(drop)
    try:
        yield
    finally:
        for logger in LOGGERS:
            logger.removeFilter(drop)
        with suppress(ValueError):  # the host has reset its filters meanwhile
            filters.remove(entry)
