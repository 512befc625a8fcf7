"""From format 2 to format 3, JSON to JSON: each field that is new gets the value under which nothing changes."""

from typing import Any


def migrated(old: dict[str, Any]) -> dict[str, Any]:
    return old | {"format": 3}
