"""The cores and the memory that this process may really use, a container's limits included."""

import math
import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

CGROUPS, OWN_CGROUPS = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")


def usable_cores() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    quotas = [text.split() for text in _limits("", "cpu.max")]
    quotas += map(list, zip(_limits("cpu", "cpu.cfs_quota_us"), _limits("cpu", "cpu.cfs_period_us"), strict=False))
    return min([cores, *(math.ceil(int(quota) / int(period)) for quota, period in quotas if quota.isdecimal())])


def usable_memory() -> int:
    """The bytes of memory that the machine has, or the container's limit if that is less."""
    if sys.platform == "win32":
        import psutil

        return psutil.virtual_memory().total
    installed = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    limits = (*_limits("", "memory.max"), *_limits("memory", "memory.limit_in_bytes"))
    return min([installed, *(int(limit) for limit in limits if limit.isdecimal())])


def _limits(controller: str, name: str) -> Iterator[str]:
    """A limit of this process's control group and of each one above it. Version 2 has the one controller ""."""
    for line in OWN_CGROUPS.read_text().splitlines() if OWN_CGROUPS.exists() else []:
        _, controllers, group = line.split(":", 2)
        if controller in controllers.split(","):
            below = Path(group.lstrip("/"))
            for folder in (below, *below.parents):
                with suppress(OSError):  # a container sees only some of the groups
                    yield (CGROUPS / controller / folder / name).read_text().strip()
