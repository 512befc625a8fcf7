"""Reach the fixed point of the c-means iteration in fewer passes."""

from collections import deque
from collections.abc import Callable

import numpy as np

from segclust.clustering.cmeans import Solution
from segclust.core.image import Array

Pass = Callable[[Array], tuple[Array, float]]

SECANTS = 12
RIDGE, AGEING = 1e-4, 2.5  # an older secant, from another place or level, is trusted less
LONGEST_EXTRAPOLATION = 100  # plain steps
MOST_SETBACKS = 6


def nesterov(sweep: Pass, start: Array, max_iter: int, least_move: float) -> Solution:
    """Nesterov's momentum, dropped whenever it overshoots. Like the plain iteration, it rests only at a minimum."""
    centres = ahead = np.array(start, float)
    run = 0
    for iteration in range(1, max_iter + 1):
        before, centres = centres, sweep(ahead)[0]
        if centres.shape != before.shape:
            ahead, run = centres, 0
            continue
        step, stride = centres - ahead, centres - before
        if max(np.abs(step).max(), np.abs(stride).max() / 2) <= least_move:
            return Solution(centres, iteration, True)
        run = run + 1 if np.vdot(step, stride) > 0 else 0
        ahead = centres + stride * (max(run - 1, 0) / (run + 2))
    return Solution(centres, max_iter, False)


class Anderson:
    """Anderson acceleration (Anderson 1965), for one sample or level of the same data after another.

    Passes over one sample show how a step changes with the centres, and that holds for the next. From its first pass,
    Anderson's extrapolation then goes most of the way.
    """

    def __init__(self) -> None:
        self._secants: deque[tuple[Array, Array]] = deque(maxlen=SECANTS)  # changes of the step and of the outcome

    def solve(self, sweep: Pass, start: Array, max_iter: int, least_move: float) -> Solution:
        recording, centres, done = self._recording(sweep), start, 0
        best, shortest, setbacks = start, np.inf, 0
        while self._secants and done < max_iter - 1 and setbacks < MOST_SETBACKS:
            moved, done = recording(centres)[0], done + 1
            if moved.shape != centres.shape:
                break
            step = moved - centres
            if (length := np.linalg.norm(step)) < shortest:
                best, shortest = moved, float(length)
            else:
                setbacks += 1
            extrapolation = self._extrapolation(step)
            if np.abs(step + extrapolation).max() <= 2 * least_move and np.abs(step).max() <= 2 * least_move:
                return Solution(moved + extrapolation, done, True)
            centres = moved + extrapolation
        found = nesterov(recording, best, max_iter - done, least_move)
        return Solution(found.centres, done + found.iterations, found.converged)

    def _extrapolation(self, step: Array) -> Array:
        steps, outcomes = np.array(self._secants).transpose(1, 0, 2)
        ridge = RIDGE * AGEING ** np.arange(len(steps))[::-1]
        mix = np.linalg.solve(steps @ steps.T + np.diag(ridge), steps @ step.ravel())
        extrapolation = -(mix @ outcomes).reshape(step.shape)
        uphill = np.vdot(step + extrapolation, step) <= 0  # which would lead to a saddle
        return (
            0 * extrapolation
            if uphill or np.linalg.norm(extrapolation) > LONGEST_EXTRAPOLATION * np.linalg.norm(step)
            else extrapolation
        )

    def _recording(self, sweep: Pass) -> Pass:
        last: list[Array] = []

        def recording(centres: Array) -> tuple[Array, float]:
            moved, change = sweep(centres)
            if moved.shape != centres.shape:
                self._secants.clear()
                last.clear()
                return moved, change
            now = np.array([moved - centres, moved]).reshape(2, -1)
            if last and (size := np.linalg.norm(now[0] - last[0][0])):
                self._secants.append(tuple((now - last[0]) / size))
            last[:] = [now]
            return moved, change

        return recording
