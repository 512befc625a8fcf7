"""Results in the order of their items, so that the number of workers cannot change a sum."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from operator import methodcaller
from typing import Any


def in_order(
    submit: Callable[[Any], Any], items: Sequence[Any], ahead: int, wait: Callable[[Any], Any] = methodcaller("result")
) -> Iterator[Any]:
    """The results of the futures that `submit` makes, of which at most `ahead` exist at a time."""
    pending: deque[Any] = deque()
    for item in items:
        if len(pending) >= max(ahead, 1):
            yield wait(pending.popleft())
        pending.append(submit(item))
    while pending:
        yield wait(pending.popleft())
